"""The one incident detector. `watch` feeds it a second at a time, and ranking whole files."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.archive.annotations import Annotation, Erasure
from vedette.archive.incidents import StoredIncident
from vedette.archive.sightings import SAME_BOX
from vedette.archive.timelines import MARGIN_S, Timeline, TimelineTrack
from vedette.core.boxes import Box, shared_areas
from vedette.core.spans import Span
from vedette.core.zones import Zone, are_watched
from vedette.events.cues import Lines
from vedette.events.kinds import Kind
from vedette.events.policy import Policy
from vedette.events.rivals import joined
from vedette.events.runs import Runs, alert_runs, kept_apart, runs_among
from vedette.events.scorers import Columns, Scores
from vedette.events.unusual import event_zero
from vedette.perception.moments import Moments
from vedette.perception.people.detector import Label
from vedette.perception.people.tracks import TrackPath
from vedette.perception.steps import MAX_REACH_STEPS
from vedette.perception.windows import WINDOW_S

# Below a kind's threshold, what scores at least this is still worth listing for review.
REVIEW_SCORE = 0.35
BATCH_MOMENTS = 2048
CONTEXT_S = MAX_REACH_STEPS + 5

# Where a moment is stored: its recording's place on the timeline, its block, and its row there.
ORIGIN = np.dtype([("offset_s", float), ("block_id", int), ("row", int)])
# An event, in seconds of the timeline. `shown_s` is the start of what its picture shows.
EVENT = np.dtype(
    [
        *((name, float) for name in ("start_s", "peak_s", "end_s", "shown_s", "score", "offset_s")),
        *((name, float, 4) for name in ("box", "reach")),
        *((name, int) for name in ("block_id", "row", "track_id")),
        ("why", object),
    ]
)
Rows = NDArray[np.void]


@dataclass(frozen=True)
class _Scored:
    """Moments without their vectors. `scores` and `lines` have the shape (moments, kinds)."""

    facts: Rows
    moved_boxes: NDArray[np.float32]
    origins: Rows
    scores: Scores
    lines: Lines


class IncidentDetector:
    """Takes one timeline's moments and tracks in order, and says at any time what is in them.

    Vectors are dropped batch by batch, so memory stays small. `timeline` may be replaced by a
    longer one, and so may `columns` while no batch has been filled, as with a live camera.
    """

    def __init__(self, timeline: Timeline, columns: Columns) -> None:
        self.timeline, self.columns = timeline, columns
        self._settled: list[_Scored] = []
        # What is not settled yet, after the `_done` moments that are only its context.
        self._held: list[tuple[Moments, Rows]] = []
        self._count = self._done = 0
        self._tracks: dict[int, TimelineTrack] = {}

    def add_moments(self, moments: Moments, offset_s: float, blocks: Mapping[int, int]) -> None:
        """In seconds of the recording at `offset_s`. `blocks` has their blocks' sizes, by id."""
        sizes, origins = np.array(list(blocks.values())), np.empty(len(moments), ORIGIN)
        origins["offset_s"], origins["block_id"] = offset_s, np.repeat(list(blocks), sizes)
        origins["row"] = np.arange(len(moments)) - (sizes.cumsum() - sizes).repeat(sizes)
        self._held.append((moments.shifted(offset_s), origins))
        self._count += len(moments)
        if self._count - self._done >= BATCH_MOMENTS:
            self._settle()

    def add_path(self, track_id: int, label: Label, path: TrackPath, offset_s: float) -> None:
        """More of a track, in seconds of the recording at `offset_s`."""
        path = path.copy()
        path["time_s"] += offset_s
        if track_id in self._tracks:
            path = np.append(self._tracks[track_id].path, path)
        self._tracks[track_id] = TimelineTrack(track_id, label, path)

    def erase(self, erasure: Erasure, offset_s: float) -> None:
        """Drop what it holds of an erasure in the recording at `offset_s`. Tracks start anew."""
        held = []
        for moments, origins in self._held:
            facts = moments.shifted(-offset_s).facts.tolist()
            is_left = np.array([not erasure.hides(a, b, Box(*box)) for a, b, box, *_ in facts])
            held += [(moments[is_left], origins[is_left])] if is_left.any() else []
        self._held, self._count = held, sum(len(moments) for moments, _ in held)
        for key, track in list(self._tracks.items()):
            times_s, boxes = (track.path["time_s"] - offset_s).tolist(), track.path["box"].tolist()
            if any(
                erasure.hides(t, t, Box(*box), SAME_BOX)
                for t, box in zip(times_s, boxes, strict=True)
            ):
                self._tracks[key] = track._replace(
                    path=track.path[np.greater(times_s, erasure.end_s)]
                )
        self._tracks = {key: track for key, track in self._tracks.items() if len(track.path)}

    def keep_recent(self, now_s: float) -> set[int]:
        """Let go of what can no longer change an incident. Returns the block and track ids kept."""
        self._held = [
            (moments, origins)
            for moments, origins in self._held
            if moments.facts["end_s"][-1] > now_s - 2 * CONTEXT_S
        ]
        self._count = sum(len(moments) for moments, _ in self._held)
        self._tracks = {
            key: track._replace(path=track.path[track.path["time_s"] > now_s - 2 * MARGIN_S])
            for key, track in self._tracks.items()
            if track.path["time_s"][-1] > now_s - 2 * CONTEXT_S
        }
        return {int(origins["block_id"][0]) for _, origins in self._held} | set(self._tracks)

    def incidents(
        self,
        policies: Mapping[Kind, Policy],
        zones: tuple[Zone, ...],
        erased: Sequence[Span] = (),
        include_weak: bool = True,
        confirmed: Sequence[Annotation] = (),
    ) -> list[StoredIncident]:
        """Of the kinds in `policies`, as far as they are known by now.

        None touches an `erased` span of the timeline, or runs across one. The weak ones include
        what was `confirmed`, however it scores by now.
        """
        scored, found = self._scored(), list[StoredIncident]()
        if scored:
            is_shown = are_watched(zones, scored.moved_boxes) & _are_clear(scored.facts, erased)
            apart = kept_apart(scored.facts, erased)
        for kind, policy in policies.items():
            if kind.rule:
                events = self._rule_events(kind, zones, erased)
            elif scored:
                column = self.columns.index(kind)
                scores = np.where(is_shown, scored.scores[:, column], np.nan)
                runs = alert_runs(apart, scores, policy.threshold, kind.pause_s)
                if include_weak:
                    files = self.timeline.file_at(scored.facts["start_s"])
                    runs = _with_weak(runs, apart, files, scores, policy.threshold, kind.pause_s)
                    own = [each for each in confirmed if each.kind == kind.name]
                    runs = self._with_confirmed(runs, scored.facts, scores, own)
                events = _events_of(runs, scored, scores, scored.lines[:, column])
            else:
                continue
            found += _describe(events, self.timeline, kind, policy)
        return joined(found, policies)

    def vector(self, block_id: int, row: int) -> NDArray[np.float16]:
        """Of a moment that it still holds."""
        return next(
            np.asarray(moments.vectors[at])
            for moments, origins in self._held
            for at in np.flatnonzero((origins["block_id"] == block_id) & (origins["row"] == row))
        )

    def _with_confirmed(
        self, runs: Runs, facts: Rows, scores: Scores, confirmed: Sequence[Annotation]
    ) -> Runs:
        records, middles_s = self.timeline.recordings, (facts["start_s"] + facts["end_s"]) / 2
        offsets_s = dict(zip((each.id for each in records), self.timeline.offsets_s, strict=True))
        for said in (each for each in confirmed if each.start_s <= each.peak_s <= each.end_s):
            is_then = np.abs(middles_s - offsets_s[said.recording_id] - said.peak_s) <= WINDOW_S / 2
            rows = np.flatnonzero(is_then & ~np.isnan(scores))
            overlaps = shared_areas(facts["box"][rows], np.array(said.box))[:, 0]
            if overlaps.any() and not np.isin(rows[overlaps > 0], runs.rows).any():
                runs += Runs(rows[[overlaps.argmax()]], np.ones(1, np.intp))
        return runs

    def _settle(self) -> None:
        """Score what has all of its context by now."""
        batch, origins = self._joined()
        ends_s = batch.facts["end_s"]
        ready = int(np.searchsorted(ends_s, ends_s[-1] - CONTEXT_S))
        if ready > self._done:
            self._settled.append(self._score(batch, origins, slice(self._done, ready)))
            kept = int(np.searchsorted(ends_s, ends_s[ready] - CONTEXT_S))
            self._held = [(batch[kept:], origins[kept:])]
            self._count, self._done = self._count - kept, ready - kept

    def _joined(self) -> tuple[Moments, Rows]:
        parts, origins = zip(*self._held, strict=True)
        return Moments.join(parts), np.frombuffer(b"".join(o.tobytes() for o in origins), ORIGIN)

    def _score(self, batch: Moments, origins: Rows, rows: slice) -> _Scored:
        ends_s = batch.facts["end_s"]
        files, file_of = np.unique(self.timeline.file_at(ends_s - 1e-6), return_inverse=True)
        zeros = np.array([event_zero(self.timeline.recordings[n]) for n in files.tolist()])
        times_s = ends_s + (zeros - self.timeline.offsets_s[files])[file_of]
        columns: Any = batch.facts, batch.moved_boxes, origins, *self.columns.score(batch, times_s)
        return _Scored(*(each[rows] for each in columns))

    def _scored(self) -> _Scored | None:
        parts = list(self._settled)
        if self._count > self._done:
            parts.append(self._score(*self._joined(), slice(self._done, None)))
        columns: Any = zip(*(vars(part).values() for part in parts), strict=True)
        return _Scored(*map(np.concatenate, columns)) if parts else None

    def _rule_events(self, kind: Kind, zones: tuple[Zone, ...], erased: Sequence[Span]) -> Rows:
        assert kind.rule
        found = list(kind.rule.find(list(self._tracks.values())))
        events = np.zeros(len(found), EVENT)
        for name in ("track_id", "start_s", "peak_s", "end_s"):
            events[name] = [getattr(each, name) for each in found]
        events["box"] = events["reach"] = np.reshape([each.box for each in found], (-1, 4))
        events["score"], events["shown_s"] = 1.0, events["peak_s"]
        events["offset_s"] = self.timeline.offsets_s[self.timeline.file_at(events["peak_s"])]
        return events[are_watched(zones, events["box"]) & _are_clear(events, erased)]


def _are_clear(rows: Rows, erased: Sequence[Span]) -> NDArray[np.bool_]:
    """`erased` is in order, and its spans do not overlap."""
    starts_s, ends_s = np.reshape(erased, (-1, 2)).T
    begun = np.searchsorted(starts_s, rows["end_s"], side="right")
    return np.asarray(begun == np.searchsorted(ends_s, rows["start_s"]))


def _with_weak(
    alerts: Runs, facts: Rows, files: NDArray[np.intp], scores: Scores, level: float, pause_s: float
) -> Runs:
    """With the runs below the threshold, and the best moment of each file in which none starts."""
    weak = runs_among(facts, np.flatnonzero(scores >= min(REVIEW_SCORE, level)), pause_s)
    # A run that holds an alert is the same event, already listed.
    runs = alerts + weak[weak.highest(scores) < level]
    is_unlisted = ~np.isin(files, runs.lowest(files))
    is_unlisted &= ~np.isnan(scores)  # The kind has nothing to say about these yet.
    is_unlisted[runs.rows] = False
    unlisted = np.flatnonzero(is_unlisted)
    by_file = Runs(
        unlisted[np.argsort(files[unlisted], kind="stable")],
        np.unique_counts(files[unlisted]).counts,
    )
    return runs + Runs(by_file.peaks(scores), np.ones_like(by_file.sizes))


def _events_of(runs: Runs, scored: _Scored, scores: Scores, lines: Lines) -> Rows:
    facts, peaks = scored.facts, runs.peaks(scores)
    events = np.zeros(len(peaks), EVENT)
    events["start_s"], events["end_s"] = runs.lowest(facts["start_s"]), runs.highest(facts["end_s"])
    events["shown_s"], events["score"] = facts["start_s"][peaks], scores[peaks]
    events["peak_s"] = (facts["start_s"][peaks] + facts["end_s"][peaks]) / 2
    events["box"], events["why"] = facts["box"][peaks], lines[peaks]
    events["reach"] = np.hstack(
        [runs.lowest(facts["box"][:, :2]), runs.highest(facts["box"][:, 2:])]
    )
    for name in ("offset_s", "block_id", "row"):
        events[name] = scored.origins[name][peaks]
    return events


def _describe(
    events: Rows, timeline: Timeline, kind: Kind, policy: Policy
) -> Iterator[StoredIncident]:
    """From seconds of the timeline to seconds of the recordings."""
    records, offsets_s, camera = timeline.recordings, timeline.offsets_s.tolist(), timeline.camera
    firsts, lasts = timeline.file_at(events["start_s"]), timeline.file_at(events["end_s"] - 1e-3)
    peak_files = np.searchsorted(timeline.offsets_s, events["offset_s"], side="right") - 1
    columns = (
        *(firsts, lasts, peak_files, timeline.zeros[firsts]),
        events["start_s"].clip(min=timeline.offsets_s[firsts]),
        events[["peak_s", "end_s", "shown_s", "score", "block_id", "row", "track_id", "why"]],
        *(events[name].round(4) for name in ("box", "reach")),
    )
    for first, last, peak_file, zero, start_s, event, sides, reach in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        peak_s, end_s, shown_s, score, block_id, row, track_id, why = event
        shown, box, offset_s = records[peak_file], Box(*sides), offsets_s[first]
        in_file_s = round(shown_s - offsets_s[peak_file], 6)  # The same wherever its file lies.
        identity = f"{shown.id} {shown.identity} {in_file_s:.2f} {box}"
        may_alert = policy.may_alert(zero + start_s, zero + end_s, camera.zone)
        yield StoredIncident(
            id=_short_hash(f"{identity} {kind.name} {kind.model}"),
            kind=kind.name,
            model=kind.model,
            measured=kind.measured,
            threshold=policy.threshold,
            may_alert=may_alert,
            camera_id=camera.id,
            recording_id=records[first].id,
            later_recording_ids=str([each.id for each in records[first + 1 : last + 1]]),
            start_s=start_s - offset_s,
            peak_s=max(peak_s - offset_s, 0.0),
            end_s=end_s - offset_s,
            start=zero + start_s,
            end=zero + end_s,
            box=box,
            reach=Box(*reach),
            picture=_short_hash(identity),
            peak_recording_id=shown.id,
            peak_offset_s=offsets_s[peak_file] - offset_s,
            block_id=block_id or None,
            row=row,
            track_id=track_id or None,
            own_score=score,
            score=score,
            alert=may_alert and score >= policy.threshold,
            why=why or kind.why,
        )


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
