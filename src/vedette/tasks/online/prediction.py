"""Timed actions in untrimmed videos."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vedette.core.progress import OnProgress
from vedette.tasks.online.features import edges_of
from vedette.tasks.online.stream import OnlineStream
from vedette.tasks.predictions import PredictedSpan, VideoPrediction


def detect_actions(
    model: Path, paths: Sequence[Path], on_progress: OnProgress
) -> Iterator[VideoPrediction]:
    """`scores` are the chances that any action is under way."""
    stream = OnlineStream(model)
    for path, rows in zip(paths, stream.features.read(paths, on_progress), strict=True):
        stream.reset()
        chances = stream.run(rows)[:, 0].astype(float)
        named, times_s = chances.argmax(axis=1), edges_of(rows, stream.step_s).round(3).tolist()
        runs = np.split(np.arange(len(named)), np.flatnonzero(np.diff(named)) + 1)
        spans = [
            PredictedSpan(stream.classes[action], score, times_s[run[0]], times_s[run[-1] + 1])
            for run in runs
            if (action := named[run[0]])
            for score in [round(float(chances[run, action].max()), 4)]
        ]
        scores = (1 - chances[:, 0]).clip(min=0).round(4).tolist()
        best = max(spans, key=lambda span: span.score, default=None)
        label, score = (best.label, best.score) if best else (stream.classes[0], max(scores))
        yield VideoPrediction(path, label, score, spans, times_s, scores)
