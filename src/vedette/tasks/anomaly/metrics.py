"""AUC and the rate of false alarms, frame by frame where spans are marked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.tasks.anomaly.prediction import THRESHOLD, Prediction
from vedette.tasks.features import FPS
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.metrics import auc_interval, roc_auc


@dataclass(frozen=True)
class Samples:
    """Frames, or whole videos. Those that are alike stand once, with their number in `counts`."""

    labels: NDArray[np.bool_]
    scores: NDArray[np.float32]
    counts: NDArray[np.intp]
    sources: NDArray[np.str_]

    def auc(self) -> float | None:
        """The area under the ROC curve, or None unless both labels occur."""
        return roc_auc(self.labels, self.scores, self.counts)

    def auc_interval(self) -> tuple[float, float] | None:
        """The AUC's 95% interval, from drawing whole sources with replacement."""
        return auc_interval(self.labels, self.scores, self.sources, self.counts)


def has_frame_labels(videos: Sequence[LabelledVideo]) -> bool:
    """Whether every anomalous video has spans. It is an error if only some have."""
    unmarked = [video for video in videos if video.label != NORMAL and not video.spans]
    if unmarked and any(video.spans for video in videos):
        raise UsageError(f"{unmarked[0].path} has no span, though other test videos have")
    return not unmarked


def frame_samples(videos: Sequence[LabelledVideo], predictions: Sequence[Prediction]) -> Samples:
    """Every thirtieth of a second, with the score of the step that it falls in."""
    parts = []
    for video, prediction in zip(videos, predictions, strict=True):
        edges_s = prediction.known_edges_s(video.path)
        times_s = (np.arange(max(1, round(edges_s[-1] * FPS))) + 0.5) / FPS
        marked = np.zeros(len(times_s), bool)
        for start_s, end_s in video.spans:
            if start_s >= edges_s[-1]:
                raise UsageError(
                    f"{video.path} ends at {edges_s[-1]:.1f} s, before its span at {start_s:g} s"
                )
            marked |= (start_s <= times_s) & (times_s < end_s)
        steps = np.searchsorted(edges_s[1:-1], times_s, side="right")
        keys, counts = np.unique(steps * 2 + marked, return_counts=True)
        sources = np.full(len(keys), video.source)
        parts.append((keys % 2 == 1, prediction.scores[keys // 2], counts, sources))
    return Samples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def video_samples(videos: Sequence[LabelledVideo], predictions: Sequence[Prediction]) -> Samples:
    """One sample for each video, with its top score."""
    return Samples(
        np.array([video.label != NORMAL for video in videos]),
        np.array([prediction.scores.max() for prediction in predictions]),
        np.ones(len(videos), np.intp),
        np.array([video.source for video in videos]),
    )


def false_alarm_rate(
    videos: Sequence[LabelledVideo], predictions: Sequence[Prediction]
) -> float | None:
    """The share of normal videos' frames above 0.5; with no such video, of all unmarked frames."""
    pairs = list(zip(videos, predictions, strict=True))
    normal = [pair for pair in pairs if pair[0].label == NORMAL] or [p for p in pairs if p[0].spans]
    if not normal:
        return None
    samples = frame_samples(
        [video for video, _ in normal], [prediction for _, prediction in normal]
    )
    counts = samples.counts * ~samples.labels
    return float(counts @ (samples.scores > THRESHOLD) / counts.sum()) if counts.any() else None
