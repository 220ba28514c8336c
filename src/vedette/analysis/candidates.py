"""From a scored timeline to the incidents in it, and the weaker candidates for review."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from vedette.analysis.kinds import Kind
from vedette.analysis.runs import find_alerts, find_runs
from vedette.analysis.timelines import ScoredTimeline
from vedette.archive.candidates import Candidate
from vedette.boxes import Box

# Below a kind's threshold, what scores at least this is still worth listing for review.
REVIEW_SCORE = 0.35
NEVER = 2.0


def find_candidates(timeline: ScoredTimeline, kinds: list[Kind]) -> Iterator[Candidate]:
    for column, kind in enumerate(kinds):
        for run in _runs(timeline, column, kind):
            yield _describe(timeline, column, kind, run)


def _runs(timeline: ScoredTimeline, column: int, kind: Kind) -> Iterator[list[int]]:
    facts, scores = timeline.facts, timeline.scores[:, column]
    threshold = kind.threshold
    alerts = find_alerts(facts, scores, threshold, kind.pause_s)
    # A run that holds an alert is the same event, already listed.
    weak = find_runs(facts, np.flatnonzero(scores >= min(REVIEW_SCORE, threshold)), kind.pause_s)
    runs = alerts + [run for run in weak if scores[run].max() < threshold]
    yield from runs
    starts_in = np.searchsorted(timeline.offsets_s[1:], facts["start_s"], side="right")
    is_unlisted = ~np.isin(starts_in, [starts_in[run].min() for run in runs])
    is_unlisted &= ~np.isnan(scores)  # The kind has nothing to say about these yet.
    is_unlisted[[moment for run in runs for moment in run]] = False
    by_score = np.flatnonzero(is_unlisted)[np.argsort(-scores[is_unlisted], kind="stable")]
    for best in np.unique(starts_in[by_score], return_index=True)[1]:
        yield [int(by_score[best])]


def _file_at(timeline: ScoredTimeline, time_s: float) -> int:
    return int(np.searchsorted(timeline.offsets_s[1:], time_s, side="right"))


def _describe(timeline: ScoredTimeline, column: int, kind: Kind, run: list[int]) -> Candidate:
    facts, scores = timeline.facts[run], timeline.scores[run, column]
    peak, score = facts[scores.argmax()], float(scores.max())
    peak_index, block_id, row = timeline.origins[run[scores.argmax()]].tolist()
    start_s, end_s = max(float(facts["start_s"].min()), 0.0), float(facts["end_s"].max())
    first, last = _file_at(timeline, start_s), _file_at(timeline, end_s - 1e-3)
    record, offset_s = timeline.recordings[first], float(timeline.offsets_s[first])
    peak_record, peak_offset_s = timeline.recordings[peak_index], timeline.offsets_s[peak_index]
    box = Box(*peak["box"].tolist()).rounded()
    identity = (
        f"{peak_record.id} {peak_record.fingerprint} {peak['start_s'] - peak_offset_s:.2f} {box}"
    )
    picture, candidate_id = (
        hashlib.sha256(text.encode()).hexdigest()[:12]
        for text in (identity, f"{identity} {kind.name} {kind.model}")
    )
    zero = record.wall_time(timeline.camera).timestamp() - offset_s
    return Candidate(
        id=candidate_id,
        kind=kind.name,
        model=kind.model,
        measured=kind.measured,
        threshold=kind.threshold if kind.alerts else NEVER,
        camera=timeline.camera.name,
        recording_id=record.id,
        later_recording_ids=json.dumps(
            [each.id for each in timeline.recordings[first + 1 : last + 1]]
        ),
        start_s=start_s - offset_s,
        peak_s=max(float(peak["start_s"] + peak["end_s"]) / 2 - offset_s, 0.0),
        end_s=end_s - offset_s,
        start=zero + start_s,
        end=zero + end_s,
        box=box,
        picture=picture,
        peak_recording_id=peak_record.id,
        peak_offset_s=float(peak_offset_s - offset_s),
        block_id=block_id,
        row=row,
        own_score=score,
        score=score,
        alert=kind.alerts and score >= kind.threshold,
    )
