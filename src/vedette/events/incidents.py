"""Rank what happened. Incidents are worked out from stored moments, so this decodes nothing."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from vedette.archive import Archive, read_archive
from vedette.archive.annotations import Verdict
from vedette.archive.incidents import StoredIncident, Wanted
from vedette.archive.recordings import StoredRecording
from vedette.archive.selection import Selection, check_limit
from vedette.archive.timelines import MARGIN_S
from vedette.core.boxes import Box
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.periods import When
from vedette.core.progress import OnProgress, no_progress
from vedette.events.kind_files import kinds
from vedette.events.ranking import update_ranking
from vedette.events.scorers import Scorers
from vedette.perception.windows import WINDOW_S
from vedette.video.origin import TimeSource

QUIETED = " It is kept quiet, as several like it were rejected here."

VerdictFilter = Literal["confirmed", "rejected", "none"]


@dataclass(frozen=True)
class Incident:
    """`start_s`, `peak_s` and `end_s` count from the start of `file`, and may run past its end.

    `box` and `thumbnail` show the peak. `alert` says whether it alerts by its camera's policy,
    and `model` names the trained model that found it, if one did. `tracks` are the people and
    vehicles that were in its box. `also` holds the other kinds that the event may be; each of
    those is a candidate whose `part_of` is this one's id.
    """

    id: str
    kind: str
    score: float
    alert: bool
    verdict: Verdict | None
    measured: bool
    model: str | None
    camera: str
    recording: int
    file: Path
    start_s: float
    peak_s: float
    end_s: float
    start: datetime
    end: datetime
    time_source: TimeSource
    box: Box
    files: list[Path]
    thumbnail: Path
    tracks: list[int]
    why: str = ""
    also: list[str] = field(default_factory=list)
    part_of: str | None = None


def incidents(
    *,
    archive: PathLike | None = None,
    kind: str | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    files: Iterable[Path] | None = None,
    include_weak: bool = False,
    shortlist: bool = False,
    verdict: VerdictFilter | None = None,
    threshold: float | None = None,
    limit: int | None = None,
    kinds_file: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Incident]:
    """Incidents, alerts first and then by falling score.

    A kind that does not alert is listed only if it is named as `kind`.
    `include_weak` adds what is below the threshold: at least each kind's best candidate in every
    file with any activity. `shortlist` does too, but gives each event once, as its likeliest kind.
    `threshold` replaces every kind's own.
    """
    check_limit(limit)
    known = kinds(archive=archive, kinds_file=kinds_file)
    with read_archive(archive) as store:
        if kinds_file or threshold is not None:
            store.incidents.use_scratch_tables()
        scorers, chosen = Scorers(store, known, threshold), Selection(store, camera, since, until)
        wanted = wanted_of(chosen, scorers, kind, include_weak, verdict, shortlist)
        near = None if chosen.is_everything else chosen.recordings_within(MARGIN_S)
        update_ranking(store, scorers, near, on_progress)
        with store.transaction(write=False):
            if files is not None:
                records = store.recordings.at_paths([Path(path).absolute() for path in files])
                wanted = replace(wanted, recording_ids=[each.id for each in records.values()])
            found = store.incidents.best(wanted, limit)
            return [describe_incident(store, chosen, each) for each in found]


def silenced_incidents(
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> dict[tuple[str, str], int]:
    """By camera and kind, how many incidents would be listed but for that camera's own policy."""
    with read_archive(archive) as store:
        return silenced_in(store, Scorers(store), Selection(store, camera, since, until))


def silenced_in(store: Archive, scorers: Scorers, chosen: Selection) -> dict[tuple[str, str], int]:
    cameras = store.cameras.all()
    periods = {key: period for key, period in chosen.periods.items() if cameras[key].policy}
    counts = store.incidents.silenced(Wanted(periods)) if periods else {}
    usual = {kind.name for kind in scorers.kinds if kind.alerts}
    return {(cameras[key].name, kind): n for (key, kind), n in counts.items() if kind in usual}


def wanted_of(
    chosen: Selection,
    scorers: Scorers,
    kind: str | None,
    include_weak: bool,
    verdict: str | None,
    shortlist: bool = False,
) -> Wanted:
    if verdict not in (None, *get_args(VerdictFilter)):
        raise UsageError(f"the verdict must be {' or '.join(get_args(VerdictFilter))}")
    kind = kind and scorers.find_kind(kind)
    return Wanted(
        chosen.periods,
        kind,
        include_weak or shortlist,
        verdict,
        each_event_once=shortlist and not kind,
    )


def rank_if_unknown(store: Archive, incident_ids: Iterable[str]) -> None:
    """An upgrade or an erasure drops stored incidents, whose ids must go on working."""
    if any(
        re.fullmatch("[0-9a-f]{12}", n) and not store.incidents.find(id=n) for n in incident_ids
    ):
        update_ranking(store, Scorers(store))


def tracks_at_peak(store: Archive, found: StoredIncident) -> list[int]:
    if found.track_id:
        return [found.track_id]
    first_s = found.peak_s - found.peak_offset_s - WINDOW_S / 2
    return store.tracks.inside(found.peak_recording_id, found.box, first_s, first_s + WINDOW_S)


def picture_of(store: Archive, found: StoredIncident) -> bytes:
    if found.block_id:
        return store.moments.picture(found.block_id, found.row)
    return b"".join(store.tracks.crops(found.track_id or 0, 1))


def describe_incident(store: Archive, chosen: Selection, found: StoredIncident) -> Incident:
    thumbnail = store.thumbnail(found.picture, picture_of(store, found))
    records = [chosen.recording(recording_id) for recording_id in found.recording_ids]
    return as_incident(found, records, thumbnail, tracks_at_peak(store, found))


def as_incident(
    found: StoredIncident, records: Sequence[StoredRecording], thumbnail: Path, tracks: list[int]
) -> Incident:
    """As users see it, in a list or an alert. `records` are those that it runs through."""
    record = records[0]
    return Incident(
        id=found.id,
        kind=found.kind,
        score=round(found.score, 4),
        alert=bool(found.alert),
        verdict=found.verdict,
        measured=bool(found.measured),
        model=found.model,
        camera=record.camera.name,
        recording=record.id,
        file=record.path,
        start_s=round(found.start_s, 2),
        peak_s=round(found.peak_s, 2),
        end_s=round(found.end_s, 2),
        start=record.wall_time(found.start_s),
        end=record.wall_time(found.end_s),
        time_source=record.time_source,
        box=found.box,
        files=[each.path for each in records],
        thumbnail=thumbnail,
        tracks=tracks,
        why=found.why + QUIETED * (found.is_quieted and not found.alert),
        also=json.loads(found.also),
        part_of=found.part_of,
    )
