"""The binary baseline of Sultani, Chen and Shah (2018): a linear SVM on video-level labels."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vedette.tasks.anomaly.base import BagMethod, Training
from vedette.tasks.loop import History, best_device, cosine_decay, fit
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options


class LinearSvm(nn.Module):
    """A linear layer that is trained by the hinge loss."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.margin = nn.Linear(inputs, 1)
        nn.init.zeros_(self.margin.weight)
        nn.init.zeros_(self.margin.bias)

    def forward(self, segments: Tensor) -> Tensor:
        """(..., features) to scores of shape (..., 1), where 0.5 is the decision boundary."""
        margins: Tensor = self.margin(segments)
        return margins.sigmoid()

    def loss(self, bags: Tensor, is_anomalous: Tensor, by_top_segment: bool = False) -> Tensor:
        """A bag is its mean feature, or in the multiple-instance form its top segment."""
        margins: Tensor = self.margin(bags).amax(1) if by_top_segment else self.margin(bags.mean(1))
        hinges = (1 - (2 * is_anomalous - 1) * margins[:, 0]).relu()
        return hinges.mean() + self.margin.weight.square().sum() / 2


class Svm(BagMethod):
    """The `svm` method, which trains on each bag's mean or on its top segment."""

    options: ClassVar[Options] = {"bag": ("mean", "top"), "steps": Number(1000, 1, MAX_STEPS)}
    uses_validation = False

    def network(self, info: ModelInfo) -> nn.Module:
        return LinearSvm(info.sizes["inputs"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        bags = self.read_bags(training.train, training)
        by_top = training.settings["bag"] == "top"
        features = bags.features if by_top else bags.features.mean(1, keepdim=True)
        svm = LinearSvm(features.shape[2]).to(best_device())

        def batch_loss(random: np.random.Generator) -> Tensor:
            chosen = random.permutation(len(features))[: 64 if by_top else 2048]
            return svm.loss(features[chosen], (bags.labels[chosen] >= 0).float(), by_top)

        rates = [{"params": svm.margin.weight, "lr": 1e-3}, {"params": svm.margin.bias, "lr": 3e-2}]
        steps = training.settings["steps"]
        history = fit(
            svm, torch.optim.Adam(rates), batch_loss, steps, training.run, schedule=cosine_decay
        )
        return history, {"inputs": features.shape[2]}
