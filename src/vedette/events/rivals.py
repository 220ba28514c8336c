"""One event is one incident: its likeliest kind leads, and the others that it may be follow."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vedette.archive.incidents import StoredIncident
from vedette.events.kinds import MEASURED, PAUSE_S, Kind

# An alert that goes on for longer than this beside its leader tells of something more.
SPARE_S = 4.0
ALSO_SHARE = 0.9  # From this share of its threshold, another kind is worth naming.
# The fields that say where an incident stands among its rivals.
PLACE = "part_of", "also", "is_outranked", "outranks"


def joined(found: Sequence[StoredIncident], kinds: Iterable[Kind]) -> list[StoredIncident]:
    """The same incidents in the same order, each with `part_of` and `also` worked out.

    What a rule or a trained model found is a fact of its own. Verdicts play no part, so a
    rejection raises no other kind.
    """
    joining = {kind.name: kind for kind in kinds if kind.joins and kind.model is None}
    rivals = [each for each in found if each.model is None and each.track_id is None]
    by_file: dict[int, list[StoredIncident]] = defaultdict(list)
    for each in sorted(rivals, key=_peak):
        by_file[each.peak_recording_id].append(each)
    settled: dict[str, StoredIncident] = {}
    for leader in sorted(rivals, key=_rank):
        if leader.id in settled:
            continue
        followers = [
            (each, is_outranked)
            for recording_id in {*leader.recording_ids, leader.peak_recording_id}
            for each in _peaking_in(leader, by_file[recording_id])
            if each.id not in settled
            and each.kind != leader.kind
            and each.box.overlaps(leader.reach)
            for is_outranked in [_speaks_for(leader, each, joining)]
            if is_outranked or not each.alerts_untaught
        ]
        followers.sort(key=lambda pair: (-pair[0].own_score, pair[0].id))
        also = [e.kind for e, _ in followers if e.own_score >= ALSO_SHARE * e.threshold]
        outranks = any(each.alerts_untaught for each, _ in followers)
        settled[leader.id] = _placed(
            leader, None, json.dumps([*dict.fromkeys(also)]), False, outranks
        )
        for each, is_outranked in followers:
            settled[each.id] = _placed(each, leader.id, "[]", is_outranked, False)
    return [settled.get(each.id, each) for each in found]


def _rank(incident: StoredIncident) -> tuple[bool, bool, float, str]:
    """Scores of kinds that were never measured together say little of which is likelier."""
    is_trusted = incident.alerts_untaught and incident.kind in MEASURED
    return not is_trusted, not incident.alerts_untaught, -incident.own_score, incident.id


def _peak(incident: StoredIncident) -> float:
    return incident.start + incident.peak_s - incident.start_s


def _peaking_in(leader: StoredIncident, by_peak: list[StoredIncident]) -> list[StoredIncident]:
    first = bisect_left(by_peak, leader.start - PAUSE_S, key=_peak)
    return by_peak[first : bisect_right(by_peak, leader.end + PAUSE_S, key=_peak)]


def _speaks_for(leader: StoredIncident, other: StoredIncident, joining: Mapping[str, Kind]) -> bool:
    """Whether the leader's alert tells of all that the other's would."""
    if not (leader.alerts_untaught and {leader.kind, other.kind} <= joining.keys()):
        return False
    # A fall is over at once, so one in the course of something long is news.
    if joining[other.kind].needs == "going_down" and (
        abs(_peak(other) - _peak(leader)) > SPARE_S or not other.box.overlaps(leader.box)
    ):
        return False
    return leader.start - SPARE_S <= other.start and other.end <= leader.end + SPARE_S


def _placed(own: StoredIncident, *place: Any) -> StoredIncident:
    if place == tuple(getattr(own, name) for name in PLACE):
        return own
    return replace(own, **dict(zip(PLACE, place, strict=True))).settled()
