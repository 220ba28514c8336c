"""The kinds of action and online models. Their scores are dear, so they are stored as opinions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.archive.opinions import MODEL
from vedette.events.kinds import Kind
from vedette.events.models import Model, models
from vedette.perception.moments import Moments
from vedette.tasks.model_file import content_digest

THRESHOLD = 0.6


def action_models(archive: Path) -> dict[str, Model]:
    """By the name under which their opinions are stored."""
    found = [model for model in models(archive=archive) if model.task in ("actions", "online")]
    return {MODEL + content_digest(model.file): model for model in found}


class ActionScorer:
    """Gives a model's stored opinions, and not a number where it has given none yet."""

    def __init__(self, name: str, model: Model) -> None:
        self.kinds = [
            Kind(kind, (), (), "any", THRESHOLD, False, model.name) for kind in model.kinds
        ]
        self._name = name

    def load(self) -> None:
        """It runs no network."""

    def basis(self) -> object:
        return self._name

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        unknown = np.full((len(moments), len(self.kinds)), np.nan, np.float32)
        return moments.opinions.get(self._name, unknown)
