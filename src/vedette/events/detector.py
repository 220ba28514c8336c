"""From a scored timeline to the incidents in it, and the weaker candidates for review."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from vedette.archive.incidents import StoredIncident
from vedette.archive.timelines import ScoredTimeline
from vedette.core.boxes import Box
from vedette.events.kinds import Kind
from vedette.events.runs import Runs, alert_runs, runs_among

# Below a kind's threshold, what scores at least this is still worth listing for review.
REVIEW_SCORE = 0.35
NEVER = 2.0


def find_candidates(timeline: ScoredTimeline, kinds: Iterable[Kind]) -> Iterator[StoredIncident]:
    for kind in kinds:
        scores = timeline.scores[kind.name, kind.model]
        yield from _describe(timeline, scores, kind, _runs(timeline, scores, kind))


def _runs(timeline: ScoredTimeline, scores: NDArray[np.float32], kind: Kind) -> Runs:
    """With the best moment of each file in which no run starts."""
    facts, threshold = timeline.facts, kind.threshold
    weak = runs_among(facts, np.flatnonzero(scores >= min(REVIEW_SCORE, threshold)), kind.pause_s)
    # A run that holds an alert is the same event, already listed.
    runs = alert_runs(facts, scores, threshold, kind.pause_s)
    runs += weak[weak.highest(scores) < threshold]
    starts_in = timeline.file_at(facts["start_s"])
    is_unlisted = ~np.isin(starts_in, runs.lowest(starts_in))
    is_unlisted &= ~np.isnan(scores)  # The kind has nothing to say about these yet.
    is_unlisted[runs.rows] = False
    unlisted = np.flatnonzero(is_unlisted)
    files = Runs(
        unlisted[np.argsort(starts_in[unlisted], kind="stable")],
        np.unique_counts(starts_in[unlisted]).counts,
    )
    return runs + Runs(files.peaks(scores), np.ones_like(files.sizes))


def _describe(
    timeline: ScoredTimeline, scores: NDArray[np.float32], kind: Kind, runs: Runs
) -> Iterator[StoredIncident]:
    facts, records, offsets_s = timeline.facts, timeline.recordings, timeline.offsets_s.tolist()
    firsts = timeline.file_at(starts_s := runs.lowest(facts["start_s"]))
    starts_s = starts_s.clip(min=timeline.offsets_s[firsts])
    ends_s, peaks = runs.highest(facts["end_s"]), runs.peaks(scores)
    columns = (
        *(starts_s, ends_s, firsts, timeline.file_at(ends_s - 1e-3), timeline.zeros[firsts]),
        *(scores[peaks], timeline.origins[peaks]),
        *(facts[name][peaks] for name in ("start_s", "end_s")),
        facts["box"][peaks].astype(float).round(4),
    )
    for start_s, end_s, first, last, zero, score, origin, peak_start_s, peak_end_s, sides in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        peak_file, block_id, row = origin
        box, offset_s, peak_offset_s = Box(*sides), offsets_s[first], offsets_s[peak_file]
        shown = records[peak_file]
        in_file_s = round(peak_start_s - peak_offset_s, 6)  # The same wherever its file lies.
        identity = f"{shown.id} {shown.fingerprint} {in_file_s:.2f} {box}"
        yield StoredIncident(
            id=_short_hash(f"{identity} {kind.name} {kind.model}"),
            kind=kind.name,
            model=kind.model,
            measured=kind.measured,
            threshold=kind.threshold if kind.alerts else NEVER,
            camera=timeline.camera.name,
            recording_id=records[first].id,
            later_recording_ids=str([each.id for each in records[first + 1 : last + 1]]),
            start_s=start_s - offset_s,
            peak_s=max((peak_start_s + peak_end_s) / 2 - offset_s, 0.0),
            end_s=end_s - offset_s,
            start=zero + start_s,
            end=zero + end_s,
            box=box,
            picture=_short_hash(identity),
            peak_recording_id=shown.id,
            peak_offset_s=peak_offset_s - offset_s,
            block_id=block_id,
            row=row,
            own_score=score,
            score=score,
            alert=kind.alerts and score >= kind.threshold,
        )


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
