"""What `predict` gives, whatever the task."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PredictedSpan:
    """A stretch of a video in which a model found `label`, with its top score there."""

    label: str
    score: float
    start_s: float
    end_s: float


@dataclass(frozen=True)
class VideoPrediction:
    """What a model says of one video: its best label and score, and how they vary in time.

    `scores[i]` holds from `times_s[i]` to `times_s[i + 1]`; `spans` are what was found. Naming a
    whole video leaves those three empty.
    """

    file: Path
    label: str
    score: float
    spans: list[PredictedSpan]
    times_s: list[float]
    scores: list[float]
