"""Feed a camera's results to the incident detector, and pick the incidents that are new alerts."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vedette.archive import Archive
from vedette.archive.alerts import StoredAlert
from vedette.archive.annotations import Annotation
from vedette.archive.cameras import Camera
from vedette.archive.erasures import erased_on, erasures_on
from vedette.archive.incidents import StoredIncident
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import MARGIN_S, Timeline
from vedette.core.boxes import Box, box_around
from vedette.events.action_classifiers import MomentClassifier
from vedette.events.actions import action_models
from vedette.events.detector import CONTEXT_S, IncidentDetector
from vedette.events.kinds import STILL_PAUSE_S, Kind
from vedette.events.lessons import Lessons
from vedette.events.proposals import KindProposer
from vedette.events.scorers import Scorers
from vedette.events.teaching import lessons_of, taught
from vedette.perception.pipeline import Result
from vedette.video.recent import RecentPictures

# An incident that was raised this long ago can still be found again.
REMEMBERED_S = 4 * CONTEXT_S + STILL_PAUSE_S


class NewAlert(NamedTuple):
    incident: StoredIncident
    recordings: list[StoredRecording]
    jpeg: bytes


@dataclass
class _Raised:
    """Times are by the camera's own clock, which no correction moves. They grow as it goes on."""

    kind: str
    model: str | None
    start: float
    end: float
    reach: Box
    track: int | None = None


class Alerter:
    """`proposer` looks for the kinds that alert, and changes in place with the policy."""

    def __init__(self, store: Archive, raised_before: Iterable[StoredAlert]) -> None:
        self.proposer = KindProposer()
        self._classifiers: dict[str, MomentClassifier] = {}
        # Learning from many verdicts takes a while, so a kind does so only when its own change.
        self._lessons: dict[str, Lessons | None] = {}
        self._said: dict[Kind, list[Annotation]] = {}
        self._detector: IncidentDetector | None = None
        # Results are not stored yet, so blocks and tracks go by serial numbers of their own.
        self._serials, self._track_serials = count(1), WeakKeyDictionary[object, int]()
        self._jpegs: dict[int, list[bytes]] = {}
        self._erased_until_s = -np.inf
        self._raised = []
        for alert in (each for each in raised_before if each.recording_id):
            start = _clock(store.recordings.get_any(alert.recording_id or 0)) + alert.start_s
            message, end = json.loads(alert.message), start + alert.end - alert.start
            self._raised.append(
                _Raised(alert.kind, message["model"], start, end, Box(*message["box"]))
            )

    @property
    def needs_pictures(self) -> bool:
        return any(each.needs_pictures for each in self._classifiers.values())

    def configure(self, store: Archive, camera: Camera) -> None:
        """Take up the archive's present kinds, models and marks, and the camera's policy."""
        scorers = Scorers(store)
        policies = scorers.alerting(camera)
        columns, used = scorers.columns(camera, policies), {kind.model for kind in policies}
        self._classifiers = {
            name: self._classifiers.get(name) or MomentClassifier(model)
            for name, model in action_models(store.folder).items()
            if model.name in used
        }
        said = {kind: store.annotations.find(kind=kind.name) for kind in policies}
        self._lessons = {
            kind.name: self._lessons[kind.name]
            if own and own == self._said.get(kind)
            else lessons_of(store, scorers, kind.name)
            for kind, own in said.items()
        }
        self._policies, self._columns, self._said = policies, columns, said
        self.proposer.look_for(list(policies))
        self.proposer.load()

    def add(
        self, store: Archive, result: Result, record: StoredRecording, recent: RecentPictures
    ) -> list[NewAlert]:
        """`record` is the result's recording, as far as it has been read."""
        detector = self._detector_up_to(record)
        offset_s, has_news = float(detector.timeline.offsets_s[-1]), bool(result.moments)
        if result.moments:
            named = {name: run(result.moments, recent) for name, run in self._classifiers.items()}
            moments = replace(result.moments, opinions={**result.moments.opinions, **named})
            self._jpegs[serial := next(self._serials)] = result.thumbnails
            detector.add_moments(moments, offset_s, {serial: len(moments)})
        now_s, timeline = offset_s + record.scanned_s, detector.timeline
        recent_files = timeline.part(
            np.flatnonzero(timeline.ends_s > now_s - 2 * CONTEXT_S).tolist()
        )
        has_news |= self._add_tracks_and_erase(store, result, detector, recent_files)
        if result.mark.is_final or not result.mark.runs_on:
            for classifier in self._classifiers.values():
                classifier.next_file(result.mark.until_s if result.mark.runs_on else None)
        self._jpegs = {serial: self._jpegs[serial] for serial in detector.keep_recent(now_s)}
        if not has_news:
            return []
        erased = erased_on(store, recent_files)
        found = detector.incidents(self._policies, record.camera.zones, erased, include_weak=False)
        return list(self._new((self._taught(each, detector) for each in found), timeline))

    def _taught(self, incident: StoredIncident, detector: IncidentDetector) -> StoredIncident:
        if incident.block_id and (lessons := self._lessons[incident.kind]):
            return taught(incident, detector.vector(incident.block_id, incident.row), lessons)
        return incident

    def _add_tracks_and_erase(
        self, store: Archive, result: Result, detector: IncidentDetector, recent_files: Timeline
    ) -> bool:
        """Whether any track has grown. Only rules need them."""
        offset_s, now_s = recent_files.offsets_s[-1], recent_files.ends_s[-1]
        erasures = list(erasures_on(store, recent_files))
        ends_s = [min(own_offset_s + each.end_s, now_s) for each, own_offset_s in erasures]
        self._erased_until_s = max([self._erased_until_s, *ends_s])
        updates = result.tracks if any(kind.rule for kind in self._policies) else []
        for update in updates:
            serial = self._track_serials.setdefault(update.key, next(self._serials))
            # The tracker still holds the crops of a time that has been forgotten.
            crops = [c for c in update.crops if offset_s + c.time_s > self._erased_until_s]
            self._jpegs[serial] = [max(crops, key=lambda c: c.quality).jpeg if crops else b""]
            detector.add_path(serial, update.label, update.path, offset_s)
        for erasure, own_offset_s in erasures:
            detector.erase(erasure, own_offset_s)
        return bool(updates)

    def _detector_up_to(self, record: StoredRecording) -> IncidentDetector:
        timeline = Timeline.of([record])
        if self._detector is None:
            self._detector = IncidentDetector(timeline, self._columns)
        else:
            timeline = _extended(self._detector.timeline, record)
        self._detector.timeline, self._detector.columns = timeline, self._columns
        return self._detector

    def _new(self, found: Iterable[StoredIncident], timeline: Timeline) -> Iterator[NewAlert]:
        records = {record.id: record for record in timeline.recordings}
        now = _clock(timeline.recordings[-1]) + timeline.recordings[-1].scanned_s
        self._raised = [each for each in self._raised if now - each.end < REMEMBERED_S]
        pauses_s = {kind.name: kind.pause_s for kind in self._policies}
        for incident in (each for each in found if each.alert):
            own = [records[recording_id] for recording_id in incident.recording_ids]
            start, end = (_clock(own[0]) + each for each in (incident.start_s, incident.end_s))
            new = _Raised(
                incident.kind, incident.model, start, end, incident.reach, incident.track_id
            )
            if not any(_extends(old, new, pauses_s[new.kind]) for old in self._raised):
                self._raised.append(new)
                jpegs = self._jpegs[incident.block_id or incident.track_id or 0]
                yield NewAlert(incident, own, jpegs[incident.row])


def _extended(timeline: Timeline, record: StoredRecording) -> Timeline:
    """With the recording at its end, and without those that are long past."""
    last, offsets_s = timeline.recordings[-1], timeline.offsets_s
    records = timeline.recordings
    if record.camera != last.camera:
        records = [replace(each, camera=record.camera) for each in records]
    if (record.path, record.identity) == (last.path, last.identity):
        return Timeline([*records[:-1], record], offsets_s)
    offset_s = Timeline.of([records[-1], record], offsets_s[-1]).offsets_s[-1]
    first = int(np.searchsorted(timeline.ends_s, offset_s - 2 * MARGIN_S))
    return Timeline([*records[first:], record], np.append(offsets_s[first:], offset_s))


def _extends(old: _Raised, new: _Raised, pause_s: float) -> bool:
    """If `new` is more of `old`, that grows by it."""
    is_near = max(new.start - old.end, old.start - new.end) <= pause_s
    is_alike = (old.kind, old.model, old.track or new.track) == (new.kind, new.model, new.track)
    if is_alike and is_near and old.reach.overlaps(new.reach):
        old.end, old.reach = max(old.end, new.end), box_around([old.reach, new.reach])
        return True
    return False


def _clock(record: StoredRecording) -> float:
    return record.recorded_time.replace(tzinfo=record.recorded_time.tzinfo or UTC).timestamp()
