"""Find incidents in a camera's moments as they come, by the rules that a scan's ranking uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from vedette.archive.recordings import Camera
from vedette.archive.timelines import CONTEXT_S
from vedette.core.boxes import WHOLE_PICTURE, Box, box_around
from vedette.core.zones import are_watched
from vedette.events.action_scorers import NAMERS, name_moments
from vedette.events.kinds import Kind
from vedette.events.models import Model
from vedette.events.runs import find_alerts
from vedette.events.scorers import Scorers
from vedette.perception.moments import Moments
from vedette.perception.pipeline import Result
from vedette.video.recent import RecentPictures

KEPT_S = 2 * CONTEXT_S


@dataclass
class Spotted:
    """Unix times. `end` and `reach`, the box around all of it, grow while it goes on."""

    kind: Kind
    start: float
    end: float
    reach: Box
    peak: float = 0.0
    score: float = 0.0
    box: Box = WHOLE_PICTURE
    jpeg: bytes = b""


class Spotter:
    """`known` are the incidents that were raised just before a restart."""

    def __init__(self, kinds: list[Kind], models: list[Model], known: list[Spotted]) -> None:
        self.kinds, self._known = kinds, known
        self._namers = {m.name: NAMERS[m.task](m.file) for m in models if m.task in NAMERS}
        self.needs_pictures = any(classifier.needs_pictures for classifier in self._namers.values())
        self._moments, self._named = Moments.join([]), np.empty((0, len(kinds)))
        self._jpegs: list[bytes] = []

    def add(
        self, result: Result, zero: float, camera: Camera, scorers: Scorers, recent: RecentPictures
    ) -> list[Spotted]:
        """The incidents that are new. `zero` is the Unix time at which the result's file starts."""
        found = []
        if result.moments:
            is_kept = self._moments.facts["end_s"] > zero + result.mark.until_s - KEPT_S
            self._moments = Moments.join([self._moments[is_kept], result.moments.shifted(zero)])
            self._jpegs = [*compress(self._jpegs, is_kept), *result.thumbnails]
            self._named = np.vstack([self._named[is_kept], self._name(result.moments, recent)])
            found = list(self._new(camera, scorers))
        if result.mark.is_final or not result.mark.runs_on:
            for classifier in self._namers.values():
                classifier.next_file(result.mark.until_s if result.mark.runs_on else None)
        return found

    def _name(self, moments: Moments, recent: RecentPictures) -> NDArray[np.float64]:
        named = np.full((len(moments), len(self.kinds)), np.nan)
        for model, classifier in self._namers.items():
            chances = name_moments(classifier, moments, recent)
            for column, kind in enumerate(self.kinds):
                if kind.model == model:
                    named[:, column] = chances[:, classifier.classes.index(kind.name)]
        return named

    def _new(self, camera: Camera, scorers: Scorers) -> Iterator[Spotted]:
        facts = self._moments.facts
        scores = scorers(camera, self._moments, facts["end_s"])
        columns = dict(zip(((k.name, k.model) for k in scorers.kinds), scores.T, strict=False))
        is_watched = are_watched(camera.zones, self._moments.moved_boxes)
        self._known = [each for each in self._known if each.end > facts["end_s"][-1] - 3 * KEPT_S]
        for kind, named in zip(self.kinds, self._named.T, strict=True):
            column = np.where(is_watched, columns.get((kind.name, kind.model), named), np.nan)
            for run in find_alerts(facts, column, kind.threshold, kind.pause_s):
                peak, own = run[int(column[run].argmax())], facts[run]
                spotted = Spotted(
                    kind,
                    float(own["start_s"].min()),
                    float(own["end_s"].max()),
                    box_around(Box(*box) for box in own["box"].tolist()),
                    float(facts["start_s"][peak] + facts["end_s"][peak]) / 2,
                    float(column[peak]),
                    Box(*facts["box"][peak].tolist()).rounded(),
                    self._jpegs[peak],
                )
                if not self._extends_known(spotted):
                    self._known.append(replace(spotted, jpeg=b""))
                    yield spotted

    def _extends_known(self, new: Spotted) -> bool:
        for old in self._known:
            is_near = max(new.start - old.end, old.start - new.end) <= new.kind.pause_s
            if old.kind == new.kind and is_near and old.reach.overlaps(new.reach):
                old.end, old.reach = max(old.end, new.end), box_around([old.reach, new.reach])
                return True
        return False
