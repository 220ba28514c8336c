"""Tie verdicts and marks to incidents and moments, and let them re-rank their kind."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.annotations import Annotation, Verdict
from vedette.archive.incidents import StoredIncident
from vedette.core.batches import batches
from vedette.core.boxes import shared_areas
from vedette.core.halves import widened
from vedette.events.lessons import Lessons, Peaks
from vedette.events.motion_cues import LANDING_S
from vedette.perception.moments import Moments

# The same event may peak a moment away after another scan or with another model.
SAME_PEAK_S, SAME_BOX = 1.1, 0.5
AT_ONCE = 2048


class KindScorer(Protocol):
    def of_kind(self, name: str) -> Callable[[Moments], NDArray[np.float32]]: ...


def verdict_on(incident: StoredIncident, annotations: Iterable[Annotation]) -> Verdict | None:
    """A verdict holds if the incident peaks in what was judged, and not merely nearby.

    A confirmation also holds if the incident has since gone on to a higher peak. A rejection does
    not, as nobody has seen that yet.
    """
    offsets_s = {incident.recording_id: 0.0, incident.peak_recording_id: incident.peak_offset_s}
    verdict = None
    for said in annotations:
        if (
            said.kind != incident.kind
            or said.says == "marked"
            or said.recording_id not in offsets_s
        ):
            continue
        offset_s = offsets_s[said.recording_id]
        peaks_in_it = said.start_s <= incident.peak_s - offset_s < said.end_s
        if incident.track_id:  # A rule finds people side by side, and a verdict is on one of them.
            is_then = abs(incident.peak_s - offset_s - said.peak_s) <= SAME_PEAK_S
            is_there = shared_areas(np.array(said.box), np.array(incident.box)).item() > SAME_BOX
            verdict = said.says if is_then and is_there else verdict
        elif peaks_in_it and said.recording_id == incident.peak_recording_id:
            verdict = said.says if said.box.overlaps(incident.box) else verdict
        elif said.says == "confirmed" and said.start_s <= said.peak_s <= said.end_s:
            went_on = incident.start_s <= said.peak_s + offset_s <= incident.end_s
            verdict = said.says if went_on and said.box.overlaps(incident.reach) else verdict
    return verdict


def moments_meant(store: Archive, said: Annotation) -> Moments:
    """Those inside a marked span, or the one that a verdict was given on."""
    first_s, last_s = said.start_s, said.end_s
    if said.says != "marked":
        if not first_s <= said.peak_s <= last_s:  # It is in another file, or has been erased.
            return Moments.join([])
        first_s, last_s = said.peak_s - SAME_PEAK_S, said.peak_s + SAME_PEAK_S
    moments = store.moments.between(said.recording_id, first_s, last_s)
    overlaps = shared_areas(moments.facts["box"], np.array(said.box))[:, 0]
    if said.says == "marked" or not overlaps.any():
        return moments[overlaps > 0]
    middles_s = (moments.facts["start_s"] + moments.facts["end_s"]) / 2
    return moments[np.argmax(overlaps / (1 + np.abs(middles_s - said.peak_s)), keepdims=True)]


def apply_teaching(store: Archive, scorer: KindScorer) -> None:
    """Rescore the kinds whose verdicts have changed or whose incidents have."""
    by_kind = defaultdict(list)
    for said in store.annotations.find():
        by_kind[said.kind].append(said)
    versions = store.incidents.taught()
    for kind in by_kind.keys() | versions.keys():
        version = hashlib.sha256(repr(by_kind[kind]).encode()).hexdigest()
        if versions.get(kind) != version:
            _keep_features(store, kind)
            with store.transaction(write=False):
                scores = list(_taught_scores(store, kind, lessons_of(store, scorer, kind)))
            with store.transaction():
                store.incidents.set_scores(kind, version if by_kind[kind] else None, scores)


def _keep_features(store: Archive, kind: str) -> None:
    """Only kinds with verdicts need them, and they are read far faster than whole blocks are."""
    for batch in batches(store.incidents.without_features(kind), AT_ONCE):
        with store.transaction():
            wanted = defaultdict(list)
            for block_id, row, incident_id in batch:
                wanted[block_id].append((row, incident_id))
            ids: list[str] = []
            peaks = []
            for block_id, block in store.moments.with_ids(list(wanted)):
                rows, own_ids = zip(*wanted[block_id], strict=True)
                ids += own_ids
                peaks.append(block[np.array(rows)])
            features = Moments.join(peaks).vectors
            store.incidents.add_features(zip(ids, map(np.ndarray.tobytes, features), strict=True))


def lessons_of(store: Archive, scorer: KindScorer, kind: str) -> Lessons | None:
    """None if nothing that is still stored has been judged or marked as this kind."""
    rows, own_scorer = [], scorer.of_kind(kind)
    for said in store.annotations.find(kind=kind):
        if moments := moments_meant(store, said):
            best = (scores := _in_context(store, said.recording_id, moments, own_scorer)).argmax()
            place = (
                store.recordings.get_any(said.recording_id).camera.id,
                moments.facts["box"][best],
            )
            rows.append(
                (widened(moments.vectors)[best], scores[best], *place, said.says != "rejected")
            )
    if not rows:
        return None
    *columns, are_true = map(np.array, zip(*rows, strict=True))
    return Lessons(Peaks(*columns), are_true)


def _in_context(
    store: Archive,
    recording_id: int,
    moments: Moments,
    scorer: Callable[[Moments], NDArray[np.float32]],
) -> NDArray[np.float32]:
    """Their scores as a list has them, which also go by the moments just before; 1 if unknown."""
    starts_s, ends_s = moments.facts["start_s"], moments.facts["end_s"]
    around = store.moments.between(recording_id, starts_s.min() - LANDING_S - 1, ends_s.max())
    by_facts = dict(zip(map(np.void.tobytes, around.facts), scorer(around), strict=True))
    return np.nan_to_num([by_facts.get(each.tobytes(), np.nan) for each in moments.facts], nan=1)


def taught(
    incident: StoredIncident, vector: NDArray[np.float16], lessons: Lessons
) -> StoredIncident:
    """One incident that is not stored yet, as a list will have it."""
    known = incident.own_score, incident.camera_id, incident.box
    peaks = Peaks(widened(vector[None]), *(np.array([each]) for each in known))
    scores, are_quiet = lessons.taught(peaks)
    return replace(incident, score=scores.item(), is_quieted=are_quiet.item()).settled()


def _taught_scores(
    store: Archive, kind: str, lessons: Lessons | None
) -> Iterator[tuple[float, bool, int]]:
    """Only of the incidents that change."""
    for batch in batches(store.incidents.features(kind), AT_ONCE):
        *columns, boxes, packed = zip(*batch, strict=True)
        row_ids, camera_ids, scores, before, were_quiet = map(np.array, columns)
        are_quiet = np.zeros(len(batch), bool)
        if lessons:
            vectors = widened(np.frombuffer(b"".join(packed), np.float16).reshape(len(batch), -1))
            peaks = Peaks(vectors, scores, camera_ids, np.array(json.loads(f"[{','.join(boxes)}]")))
            scores, are_quiet = lessons.taught(peaks)
        changed = (np.abs(scores - before) > 1e-6) | (are_quiet != were_quiet)
        yield from zip(
            *(each[changed].tolist() for each in (scores, are_quiet, row_ids)), strict=True
        )
