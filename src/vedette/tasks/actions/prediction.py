"""Name a clip, or the stretches of a long video."""

from itertools import groupby
from pathlib import Path

import numpy as np

from vedette.core.batches import batches
from vedette.perception.change import find_patches
from vedette.tasks.actions.classifier import ActionClassifier
from vedette.tasks.actions.clip import Clip
from vedette.tasks.actions.inputs import as_clip, read_clip
from vedette.tasks.predictions import PredictedSpan, VideoPrediction
from vedette.video.frames import duration_s, read_pictures

IDLE = "idle"
MIN_WINDOW_S, MAX_WINDOW_S = 1.0, 10.0
# A video this many times as long as the training clips is named a stretch at a time.
LONG_RATIO = 3


def name_video(classifier: ActionClassifier, path: Path) -> VideoPrediction:
    classes, length_s = classifier.info.classes, duration_s(path)
    window_s = min(max(classifier.info.sizes["clip_ms"] / 1000, MIN_WINDOW_S), MAX_WINDOW_S)
    if length_s <= LONG_RATIO * window_s:
        chances = classifier(read_clip(path, classifier.settings))
        return VideoPrediction(path, classes[chances.argmax()], _rounded(chances.max()), [], [], [])
    times_s, named = [0.0], []
    for pictures in batches(read_pictures(path, classifier.fps), round(window_s * classifier.fps)):
        times_s.append(round(min(pictures[-1].time_s + 1 / classifier.fps, length_s), 3))
        is_active = bool(find_patches(Clip(pictures, classifier.fps).energy()))
        chances = classifier(as_clip(pictures, classifier.settings)) if is_active else np.zeros(1)
        named.append(
            (classes[chances.argmax()] if chances.any() else IDLE, _rounded(chances.max()))
        )
    spans = [
        PredictedSpan(label, max(named[n][1] for n in run), times_s[run[0]], times_s[run[-1] + 1])
        for label, steps in groupby(range(len(named)), lambda n: named[n][0])
        for run in [list(steps)]
        if label != IDLE
    ]
    label, score = max(named, key=lambda pair: pair[1])
    return VideoPrediction(path, label, score, spans, times_s, [score for _, score in named])


def _rounded(score: np.floating) -> float:
    return round(float(score), 4)
