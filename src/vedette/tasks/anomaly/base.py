"""The base classes of the anomaly methods, and what a method is given to train on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.features import SEGMENTS, Extractor, make_bag
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.loop import History, best_device
from vedette.tasks.metrics import roc_auc
from vedette.tasks.model_file import ModelInfo, Settings
from vedette.tasks.run import Run
from vedette.tasks.settings import Options

BAGS_OF_EACH_SORT = 30

Rows = NDArray[np.float32]


@dataclass(frozen=True)
class Training:
    """All that a method is given to train on. `prior` is the built-in kinds as linear scorers."""

    train: list[LabelledVideo]
    validation: list[LabelledVideo]
    classes: list[str]
    settings: Settings
    extractor: Extractor
    run: Run
    prior: NDArray[np.float32] | None = None


class Method(ABC):
    """One way to train and run an anomaly model. Its flags say what data it takes."""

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
    ) -> Iterator[Prediction]:
        """Run the trained network, and give one prediction for each video, in order."""


@dataclass(frozen=True)
class Bags:
    """Videos as bags of steps, padded with zeros to one length, and their video-level labels."""

    features: Tensor  # (videos, steps, features)
    labels: Tensor  # Each video's class, or -1 for normal.

    def draw(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """As many anomalous bags as normal ones, the anomalous first."""
        sorts = [np.flatnonzero((self.labels >= 0).cpu() == anomalous) for anomalous in (1, 0)]
        count = min(BAGS_OF_EACH_SORT, max(map(len, sorts)))
        chosen = np.concatenate([random.choice(s, count, replace=len(s) < count) for s in sorts])
        return self.features[chosen], self.labels[chosen]


class BagMethod(Method):
    """A method that learns from video-level labels, by multiple-instance learning on features."""

    uses_validation = True

    def bag(self, rows: Rows) -> Rows:
        """One video's (steps, features) to the rows of its bag, by default 32 segments."""
        return rows if len(rows) == SEGMENTS else make_bag(rows)

    def read_bags(self, videos: Sequence[LabelledVideo], training: Training) -> Bags:
        """Read the videos' features into bags, on the device that trains."""
        read = training.extractor.read(videos, training.run.on_progress)
        bags = [torch.from_numpy(self.bag(features.values)) for features in read]
        for video, bag in zip(videos, bags, strict=True):
            if video.label != NORMAL and not bag.any():
                raise UsageError(f"nothing moves in {video.path}, so it cannot show {video.label}")
        labels = [-1 if v.label == NORMAL else training.classes.index(v.label) for v in videos]
        padded = nn.utils.rnn.pad_sequence(bags, batch_first=True)
        return Bags(padded.to(best_device()), torch.tensor(labels, device=best_device()))

    def validator(
        self, network: nn.Module, training: Training, loss: Callable[[Bags, Tensor], Tensor]
    ) -> Callable[[], dict[str, float]] | None:
        """The `validate` function for `fit`, or None if no videos are held out.

        `loss` takes the validation bags and their (videos, steps) scores.
        """
        if not training.validation:
            return None
        bags = self.read_bags(training.validation, training)

        def validate() -> dict[str, float]:
            scores = network(bags.features)[..., 0]
            auc = roc_auc((bags.labels >= 0).cpu(), scores.amax(1).cpu())
            return {"loss": float(loss(bags, scores)), "video_auc": auc or 0.0}

        return validate

    @torch.no_grad()
    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        for features in extractor.read(videos, on_progress):
            outputs = network(torch.from_numpy(features.values).to(best_device())).cpu().numpy()
            scores = outputs[:, 0] * features.values.any(axis=1)  # An idle step scores 0.
            classes = outputs[features.rows, 1:].argmax(axis=1) if outputs.shape[1] > 1 else None
            yield Prediction(scores[features.rows], features.edges_s, classes)
