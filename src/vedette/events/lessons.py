"""How verdicts move the scores of their kind: a confirmation only up, and a rejection only down."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Boxes, shared_areas
from vedette.tasks.few_shot import logit, sigmoid

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class TeachingSettings:
    """Likeness is the cosine of two moments' vectors, and steps are in logits of the score."""

    # A verdict counts for nothing below the first likeness, and in full from the second.
    unlike: float = 0.7
    alike: float = 0.95
    step: float = 0.5
    elsewhere: float = 0.3  # How much it counts in another place.
    same_place_share: float = 0.3
    max_change: float = 1.5  # By all confirmations together, and by all rejections.
    # So many rejections of the same look quiet a place, but not for what is much surer than they.
    quiet_after: int = 3
    same_look: float = 0.7
    surer_by: float = 1.0


DEFAULT_TEACHING = TeachingSettings()


class Peaks(NamedTuple):
    """Incidents at their best moments, one a row. `scores` are from before any teaching."""

    vectors: Floats
    scores: Floats
    camera_ids: NDArray[np.int64]
    boxes: Boxes


@dataclass(frozen=True)
class Lessons:
    """What has been judged of one kind, and which of it was confirmed."""

    judged: Peaks
    are_true: NDArray[np.bool_]
    settings: TeachingSettings = DEFAULT_TEACHING

    def taught(self, peaks: Peaks) -> tuple[Floats, NDArray[np.bool_]]:
        """Give the incidents' new scores, and say which are quieted."""
        judged, are_true, settings = self.judged, self.are_true, self.settings
        likeness = peaks.vectors @ judged.vectors.T
        is_there = peaks.camera_ids[:, None] == judged.camera_ids
        is_there &= shared_areas(peaks.boxes, judged.boxes, True) > settings.same_place_share
        steps = ((likeness - settings.unlike) / (settings.alike - settings.unlike)).clip(0, 1)
        steps *= settings.step * np.where(is_there, 1, settings.elsewhere)
        rise, drop = (
            settings.max_change * np.tanh(steps[:, chosen].sum(axis=1) / settings.max_change)
            for chosen in (are_true, ~are_true)
        )
        own = logit(peaks.scores)
        is_same = is_there & (likeness >= settings.same_look)
        is_surer = own[:, None] > logit(judged.scores) + settings.surer_by
        are_quiet = (is_same & ~is_surer)[:, ~are_true].sum(axis=1) >= settings.quiet_after
        are_quiet &= ~is_same[:, are_true].any(axis=1)
        change = sigmoid(own + rise - drop) - sigmoid(own)
        return (peaks.scores + change).clip(0, 1), are_quiet
