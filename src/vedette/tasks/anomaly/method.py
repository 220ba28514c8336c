"""What every anomaly method provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import nn

from vedette.core.progress import OnProgress
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.features import Extractor
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History
from vedette.tasks.model_file import ModelInfo, Settings
from vedette.tasks.run import Run
from vedette.tasks.settings import Options


@dataclass(frozen=True)
class Training:
    """`prior` is the built-in kinds as linear scorers."""

    train: list[LabelledVideo]
    validation: list[LabelledVideo]
    classes: list[str]
    settings: Settings
    extractor: Extractor
    run: Run
    prior: NDArray[np.float32] | None = None


class Method(ABC):
    options: ClassVar[Options] = {}
    reads_pixels = False
    learns_from_normal_alone = False
    names_whole_videos = False
    uses_validation = False

    @abstractmethod
    def network(self, info: ModelInfo) -> nn.Module:
        """The untrained network that a model file's weights fit."""

    @abstractmethod
    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        """Train, and give the sizes that `network` needs."""

    @abstractmethod
    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]: ...
