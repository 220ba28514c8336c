"""Let verdicts re-rank each kind's incidents, and marked spans make new kinds."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.annotations import Annotation, Verdict
from vedette.archive.incidents import StoredIncident
from vedette.core.batches import batches
from vedette.core.boxes import shared_areas
from vedette.core.halves import widened
from vedette.events.kinds import EXAMPLES, Kind
from vedette.perception.moments import Moments
from vedette.tasks import few_shot as teaching

# The same event may peak a moment away after another scan or with another model.
SAME_PEAK_S, SAME_BOX = 1.1, 0.5
BACKGROUND_BLOCKS, BACKGROUND_MOMENTS = 400, 4000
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
    taught = store.incidents.taught()
    for kind in by_kind.keys() | taught.keys():
        version = hashlib.sha256(repr(by_kind[kind]).encode()).hexdigest()
        if taught.get(kind) != version:
            _keep_features(store, kind)
            with store.transaction(write=False):
                scores = _taught_scores(store, scorer, kind, by_kind[kind])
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
            shown = Moments.join(peaks)
            features = teaching.teaching_features(shown.vectors, shown.facts).astype(np.float16)
            store.incidents.add_features(zip(ids, map(np.ndarray.tobytes, features), strict=True))


def _taught_scores(
    store: Archive, scorer: KindScorer, kind: str, annotations: list[Annotation]
) -> Iterable[tuple[float, int]]:
    numbers, features = [], []
    for batch in batches(store.incidents.features(kind), AT_ONCE):
        *columns, packed = zip(*batch, strict=True)
        numbers.append(np.array(columns))
        features.append(np.frombuffer(b"".join(packed), np.float16).reshape(len(batch), -1))
    if not numbers:
        return []
    row_ids, scores, before = np.hstack(numbers)
    examples, own_scorer = [], scorer.of_kind(kind)
    for said in annotations:
        if moments := moments_meant(store, said):
            own_scores = own_scorer(moments)
            meant = teaching.teaching_features(moments.vectors, moments.facts)
            examples.append((meant[own_scores.argmax()], own_scores.max(), said.says != "rejected"))
    if examples:
        shown, their_scores, is_true = map(np.array, zip(*examples, strict=True))
        mean = np.sum([widened(rows).sum(axis=0) for rows in features], axis=0) / len(scores)
        # Centred on the verdicts, the correction sorts incidents and does not sink them all.
        centre = (shown.sum(axis=0) + mean) / (len(shown) + 1)
        weights = teaching.fit_correction(
            shown - centre, np.nan_to_num(their_scores, nan=0.5), is_true
        )
        corrections = np.concatenate([widened(rows) @ weights for rows in features])
        scores = teaching.sigmoid(teaching.logit(scores) + corrections - centre @ weights)
    changed = np.abs(scores - before) > 1e-6
    return zip(scores[changed].tolist(), row_ids[changed].astype(int).tolist(), strict=True)


class ExampleScorer:
    """Scores the kinds that have no description and no model, only marked spans."""

    def __init__(self, store: Archive, marks: Sequence[Annotation]) -> None:
        names = sorted({mark.kind for mark in marks})
        self.kinds = [Kind(name, (), (), "any", 0.5, False, EXAMPLES) for name in names]
        self._store, self._marks = store, marks

    def load(self) -> None:
        _ = self._fitted

    def basis(self) -> object:
        return self._marks

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        weights, biases = self._fitted
        features = teaching.teaching_features(moments.vectors, moments.facts)
        return teaching.sigmoid(features @ weights.T + biases)

    @cached_property
    def _fitted(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A kind whose spans hold no activity scores nothing at all."""
        seen = self._store.moments.sample(BACKGROUND_BLOCKS, BACKGROUND_MOMENTS)
        background = teaching.teaching_features(seen.vectors, seen.facts)
        weights = np.full((len(self.kinds), background.shape[1] + 1), np.nan, np.float32)
        for row, kind in zip(weights, self.kinds, strict=True):
            spans = [moments_meant(self._store, m) for m in self._marks if m.kind == kind.name]
            if examples := [teaching.teaching_features(m.vectors, m.facts) for m in spans if m]:
                row[:-1], row[-1] = teaching.fit_examples(examples, background)
        return weights[:, :-1], weights[:, -1]
