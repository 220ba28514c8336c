"""An anomaly method's scores for one video, and their conversion to what `predict` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.tasks.folders import NORMAL
from vedette.tasks.predictions import PredictedSpan, VideoPrediction

THRESHOLD = 0.5
UNNAMED = "anomaly"


@dataclass(frozen=True)
class Prediction:
    """An anomaly method's scores for the steps of one video.

    Score i holds from `edges_s[i]` to `edges_s[i + 1]`, and `classes[i]` names it. A method that
    only names whole videos gives one step, and no times.
    """

    scores: NDArray[np.float32]
    edges_s: NDArray[np.float64] | None
    classes: NDArray[np.intp] | None = None

    def name_at(self, step: int, classes: Sequence[str]) -> str:
        """The class of one step, or UNNAMED if the method cannot tell classes apart."""
        if self.classes is not None:
            return classes[int(self.classes[step])]
        return classes[0] if len(classes) == 1 else UNNAMED

    def name(self, classes: Sequence[str]) -> str:
        """The name of the highest-scoring step."""
        return self.name_at(int(self.scores.argmax()), classes)

    def known_edges_s(self, path: Path) -> NDArray[np.float64]:
        """The steps' edges, or an error that says how to supply the video's length."""
        if self.edges_s is None:
            raise UsageError(
                f"{path} holds 32 segments, which do not say how long the video is; "
                "add it to a frame_counts.csv with the columns video and frames"
            )
        return self.edges_s


def as_video_prediction(
    path: Path, prediction: Prediction, classes: Sequence[str], names_only: bool
) -> VideoPrediction:
    """Convert to what `predict` gives, with a span for each run of steps above 0.5."""
    best = round(float(prediction.scores.max()), 4)
    if names_only:
        return VideoPrediction(path, prediction.name(classes), best, [], [], [])
    times_s = prediction.known_edges_s(path).round(3).tolist()
    scores = prediction.scores.astype(float).round(4).tolist()
    spans = []
    for is_above, run in groupby(range(len(scores)), lambda step: scores[step] > THRESHOLD):
        if is_above:
            steps = list(run)
            peak = max(steps, key=scores.__getitem__)
            name = prediction.name_at(peak, classes)
            spans.append(
                PredictedSpan(name, scores[peak], times_s[steps[0]], times_s[steps[-1] + 1])
            )
    label = prediction.name(classes) if spans else NORMAL
    return VideoPrediction(path, label, best, spans, times_s, scores)


def whole_video_prediction(index: int, score: float) -> Prediction:
    """The prediction that a whole video is of the class `index`."""
    return Prediction(np.array([score], np.float32), None, np.array([index]))
