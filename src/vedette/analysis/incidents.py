"""Rank what happened. Incidents are worked out from stored moments, so this decodes nothing."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from vedette.analysis.cameras import matching_cameras
from vedette.analysis.kinds import Kind, kinds
from vedette.analysis.periods import When, period
from vedette.analysis.runs import find_alerts, find_runs
from vedette.analysis.scorers import Scorers
from vedette.analysis.selection import check_limit
from vedette.analysis.timelines import ScoredTimeline, Timeline, score_timeline, timelines
from vedette.archive.store import Archive, PathLike, open_archive
from vedette.boxes import Box
from vedette.perception.people.tracks import passes_through
from vedette.video.origin import TimeSource

# Below a kind's threshold, what scores at least this is still worth listing for review.
REVIEW_SCORE = 0.35
# Files this close to the period asked for are scored too, so an incident at its edge stays whole.
PERIOD_MARGIN_S = 600


@dataclass(frozen=True)
class Incident:
    """`start_s`, `peak_s` and `end_s` count from the start of `file`, and may run past its end.

    `box` and `thumbnail` show the peak. `alert` says whether it reaches its kind's threshold,
    and `model` names the trained model that found it, if one did. `tracks` are the people and
    vehicles that were in its box.
    """

    id: str
    kind: str
    score: float
    alert: bool
    measured: bool
    model: str | None
    camera: str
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


def incidents(
    *,
    archive: PathLike | None = None,
    kind: str | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    files: Iterable[Path] | None = None,
    include_weak: bool = False,
    threshold: float | None = None,
    limit: int | None = None,
    kinds_file: PathLike | None = None,
) -> list[Incident]:
    """Incidents, alerts first and then by falling score.

    `include_weak` adds what is below the threshold: at least each kind's best candidate in every
    file with any activity. `threshold` replaces every kind's own.
    """
    check_limit(limit)
    known = kinds(archive=archive, kinds_file=kinds_file)
    paths = None if files is None else {Path(path).absolute() for path in files}
    with open_archive(archive) as store, store.transaction(write=False):
        cameras = matching_cameras(camera, store.cameras()) if camera else store.cameras()
        scorer = Scorers(store, known, kind, threshold)
        found: list[tuple[Incident, tuple[int, int]]] = []
        for timeline in timelines(store):
            start, end = period(since, until, timeline.camera.zone)
            timeline = _near_period(timeline, start, end)
            is_wanted = paths is None or any(r.path in paths for r in timeline.recordings)
            if timeline.camera.name not in cameras or not is_wanted:
                continue
            if scored := score_timeline(store, timeline, scorer):
                found += [
                    (incident, picture)
                    for column, each in enumerate(scorer.kinds)
                    for run in _runs(scored, column, each.threshold, include_weak)
                    for incident, picture in [_describe(store, scored, column, each, run)]
                    if incident.end.timestamp() > start and incident.start.timestamp() <= end
                    if paths is None or not paths.isdisjoint(incident.files)
                ]
        found.sort(key=lambda pair: (not pair[0].alert, -pair[0].score, pair[0].id))
        for incident, picture in found[:limit]:
            store.thumbnail(incident.thumbnail.stem, store.moment_picture(*picture))
        return [incident for incident, _ in found[:limit]]


def _near_period(timeline: Timeline, start: float, end: float) -> Timeline:
    near = [
        record
        for record in timeline.recordings
        for first in [record.wall_time(timeline.camera).timestamp()]
        if start - record.scanned_s - PERIOD_MARGIN_S <= first <= end + PERIOD_MARGIN_S
    ]
    return Timeline(timeline.camera, near)


def _runs(
    timeline: ScoredTimeline, column: int, threshold: float, include_weak: bool
) -> Iterator[list[int]]:
    facts, scores = timeline.facts, timeline.scores[:, column]
    if np.isnan(scores[0]):  # This kind has nothing to say about this camera yet.
        return
    alerts = find_alerts(facts, scores, threshold)
    yield from alerts
    if not include_weak:
        return
    # A run that holds an alert is the same event, already listed.
    weak = find_runs(facts, np.flatnonzero(scores >= min(REVIEW_SCORE, threshold)))
    weak = [run for run in weak if scores[run].max() < threshold]
    yield from weak
    listed = {_file_at(timeline, facts["start_s"][run].min()) for run in alerts + weak}
    is_unlisted = np.ones(len(scores), bool)
    is_unlisted[[moment for run in alerts + weak for moment in run]] = False
    starts_in = np.searchsorted(timeline.offsets_s[1:], facts["start_s"], side="right")
    for moment in np.argsort(-scores, kind="stable").tolist():
        if starts_in[moment] not in listed and is_unlisted[moment]:
            listed.add(starts_in[moment])
            yield [moment]


def _file_at(timeline: ScoredTimeline, time_s: float) -> int:
    return int(np.searchsorted(timeline.offsets_s[1:], time_s, side="right"))


def _describe(
    store: Archive, timeline: ScoredTimeline, column: int, kind: Kind, run: list[int]
) -> tuple[Incident, tuple[int, int]]:
    """The incident that a run of moments makes, and the block and row of its thumbnail."""
    facts, scores = timeline.facts[run], timeline.scores[run, column]
    peak, (peak_index, block_id, row) = (
        facts[scores.argmax()],
        timeline.origins[run[scores.argmax()]],
    )
    start_s, end_s = max(float(facts["start_s"].min()), 0.0), float(facts["end_s"].max())
    first, last = _file_at(timeline, start_s), _file_at(timeline, end_s - 1e-3)
    record, offset_s = timeline.recordings[first], float(timeline.offsets_s[first])
    peak_record = timeline.recordings[peak_index]
    peak_in_file_s = peak["start_s"] - timeline.offsets_s[peak_index]
    identity = f"{peak_record.id} {peak_record.fingerprint} {peak_in_file_s:.2f} {peak['box']}"
    picture_id, incident_id = (
        hashlib.sha256(text.encode()).hexdigest()[:12]
        for text in (identity, f"{identity} {kind.name} {kind.model}")
    )
    incident = Incident(
        id=incident_id,
        kind=kind.name,
        score=round(float(scores.max()), 4),
        alert=bool(scores.max() >= kind.threshold),
        measured=kind.measured,
        model=kind.model,
        camera=timeline.camera.name,
        file=record.path,
        start_s=round(start_s - offset_s, 2),
        peak_s=round(max(float(peak["start_s"] + peak["end_s"]) / 2 - offset_s, 0.0), 2),
        end_s=round(end_s - offset_s, 2),
        start=record.wall_time(timeline.camera, start_s - offset_s),
        end=record.wall_time(timeline.camera, end_s - offset_s),
        time_source=record.time_source,
        box=Box(*(round(side, 4) for side in peak["box"].tolist())),
        files=[each.path for each in timeline.recordings[first : last + 1]],
        thumbnail=store.folder / "thumbnails" / f"{picture_id}.jpg",
        tracks=[
            path.track_id
            for path in store.tracks.paths(peak_record.id, None, peak_in_file_s, peak_in_file_s + 2)
            if passes_through(path.rows, Box(*peak["box"]), peak_in_file_s, peak_in_file_s + 2)
        ],
    )
    return incident, (int(block_id), int(row))
