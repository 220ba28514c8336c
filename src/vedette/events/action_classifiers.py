"""Action and online models, applied to one timeline's moments in order."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.events.models import Model
from vedette.perception.moments import Moments
from vedette.perception.steps import pool_past_steps, steps_of
from vedette.tasks.actions.classifier import ActionClassifier
from vedette.tasks.actions.clip import MARGIN, Clip
from vedette.tasks.online.features import TwoStreamSteps
from vedette.tasks.online.stream import OnlineStream
from vedette.video.recent import RecentPictures

# A longer pause is fed to an online model as if it had lasted this long.
MAX_IDLE_STEPS = 1024
Chances = NDArray[np.floating]


class ClipClassifier:
    """Names each moment from its own pictures."""

    needs_pictures, warm_up_s = True, 0.0

    def __init__(self, file: Path) -> None:
        self._classifier = ActionClassifier(file, quick=True)
        self.classes = self._classifier.info.classes

    def __call__(self, moments: Moments, pictures: RecentPictures) -> Chances:
        fps, chances = self._classifier.fps, []
        for facts, vector in zip(moments.facts, moments.vectors.astype(np.float32), strict=True):
            shown = pictures.between(float(facts["start_s"]), float(facts["end_s"]), fps)
            box = Box(*facts["box"].tolist()).grown(MARGIN)
            chances.append(self._classifier(Clip(shown, fps, box, vector)))
        return np.array(chances)

    def next_file(self, runs_on_after_s: float | None) -> None:
        """It remembers nothing."""


class StepClassifier:
    """Gives each moment what an online model said at the moment's end."""

    def __init__(self, file: Path) -> None:
        self._stream = OnlineStream(file)
        self.classes = self._stream.classes
        self.needs_pictures = isinstance(self._stream.features, TwoStreamSteps)
        self.warm_up_s = 30.0 if self.needs_pictures else float(MAX_IDLE_STEPS)
        self._last_step = -1
        self.next_file(None)

    def next_file(self, runs_on_after_s: float | None) -> None:
        """Give the length of the file before if the timeline runs on, and None if it breaks."""
        if runs_on_after_s is not None:
            self._last_step -= math.floor(runs_on_after_s / self._stream.step_s + 0.5)
            return
        self._stream.reset()
        self._last_step, self._last_moments = -1, Moments.join([])
        self._last_chances: Chances = np.eye(1, len(self.classes))

    def __call__(self, moments: Moments, pictures: RecentPictures) -> Chances:
        feed = self._chunks if self.needs_pictures else self._seconds
        rows, fed_by_end = feed(moments, pictures)
        chances = self._last_chances
        if len(rows):
            chances = np.concatenate([chances, self._stream.run(rows)[:, 0]])
        self._last_chances = chances[-1:]
        return chances[fed_by_end]

    def _seconds(self, moments: Moments, _: RecentPictures) -> tuple[Chances, NDArray[np.intp]]:
        """The steps to feed, and how many of them each moment waits for."""
        steps = np.maximum.accumulate(np.r_[self._last_step, steps_of(moments)[:, 1]])
        ends = np.diff(steps).clip(max=MAX_IDLE_STEPS).cumsum()
        seen = Moments.join([self._last_moments, moments])
        seen_ends = np.r_[np.zeros(len(self._last_moments), np.intp), ends]
        self._last_step, self._last_moments = steps[-1], seen[seen_ends == ends[-1]]
        return pool_past_steps(seen, seen_ends, ends[-1] + 1)[1:], ends

    def _chunks(
        self, moments: Moments, pictures: RecentPictures
    ) -> tuple[Chances, NDArray[np.intp]]:
        assert isinstance(self._stream.features, TwoStreamSteps)
        classifier, step_s = self._stream.features.classifier, self._stream.step_s
        rows: list[NDArray[np.float32]] = []
        ends = []
        for start_s, end_s in moments.facts[["start_s", "end_s"]].tolist():
            first = max(math.floor(start_s / step_s), self._last_step + 1, 0)
            self._last_step, idle = first - 1, min(first - self._last_step - 1, MAX_IDLE_STEPS)
            if idle:  # Nothing moved, so the pause looked as its end does.
                still = pictures.between(first * step_s, first * step_s, classifier.fps)
                rows += [classifier.chunk_features(still)] * idle
            for step in range(first, math.floor(end_s / step_s + 1e-6)):
                shown = pictures.between(step * step_s, (step + 1) * step_s, classifier.fps)
                rows.append(classifier.chunk_features(shown))
                self._last_step = step
            ends.append(len(rows))
        return np.array(rows), np.array(ends)


class MomentClassifier:
    """An archive's action or online model. It gives opinions with one column for each kind."""

    def __init__(self, model: Model) -> None:
        self._model = (ClipClassifier if model.task == "actions" else StepClassifier)(model.file)
        self._columns = [self._model.classes.index(name) for name in model.kinds]
        self.needs_pictures, self.warm_up_s = self._model.needs_pictures, self._model.warm_up_s
        self.next_file = self._model.next_file

    def __call__(self, moments: Moments, pictures: RecentPictures) -> NDArray[np.float32]:
        """Not a number for a follow-up, as no model was trained on anything still."""
        chances = np.full((len(moments), len(self._columns)), np.nan, np.float32)
        if (moves := ~moments.are_still).any():
            chances[moves] = self._model(moments[moves], pictures)[:, self._columns]
        return chances
