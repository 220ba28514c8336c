"""Deep multiple-instance ranking (Sultani, Chen and Shah, 2018).

An anomalous bag's top segment must outscore a normal bag's.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vedette.tasks.anomaly.base import BagMethod, Bags, Training
from vedette.tasks.loop import History, best_device, fit
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options

CONSTRAINT_WEIGHT = 8e-5


class MilScorer(nn.Module):
    """The three-layer network that scores each segment by itself.

    The authors' release scales each segment to unit length; the paper scales each clip.
    """

    def __init__(self, inputs: int, release: bool = False) -> None:
        super().__init__()
        self.release = release
        self.linears = nn.ModuleList([nn.Linear(inputs, 512), nn.Linear(512, 32), nn.Linear(32, 1)])
        self.dropout = nn.Dropout(0.6)
        for name, parameter in self.named_parameters():
            (nn.init.xavier_normal_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def forward(self, segments: Tensor) -> Tensor:
        """(..., features) to scores of shape (..., 1)."""
        first, second, last = self.linears
        if self.release:
            segments = nn.functional.normalize(segments, dim=-1)
        hidden = self.dropout(first(segments).relu())
        return torch.sigmoid(last(self.dropout(second(hidden))))

    def weight_penalty(self) -> Tensor:
        """The loss's term for the size of the weights, by the paper or the release."""
        squares = [p.square().sum() for name, p in self.named_parameters() if "weight" in name]
        total = torch.stack(squares).sum()
        return 0.001 * total if self.release else 0.01 * total.sqrt()


def ranking_loss(
    anomalous: Tensor,
    normal: Tensor,
    smoothness: float = CONSTRAINT_WEIGHT,
    sparsity: float = CONSTRAINT_WEIGHT,
    release: bool = False,
) -> Tensor:
    """The loss of (bags, segments) scores, without the weight penalty.

    The paper averages over pairs of bags. The authors' release ranks every anomalous bag against
    every normal one, and sums where the paper averages.
    """
    constraints = smoothness * anomalous.diff().square().sum(1) + sparsity * anomalous.sum(1)
    top_anomalous, top_normal = anomalous.amax(1), normal.amax(1)
    if release:
        hinges = (1 - top_anomalous[:, None] + top_normal[None]).relu()
        return hinges.sum() / len(normal) + constraints.sum()
    return ((1 - top_anomalous + top_normal).relu() + constraints).mean()


class Mil(BagMethod):
    """The `mil` method, which trains a `MilScorer` by the ranking loss."""

    options: ClassVar[Options] = {
        "recipe": ("paper", "release"),
        "steps": Number(1500, 1, MAX_STEPS),
        "smoothness": Number(CONSTRAINT_WEIGHT, 0, 1),
        "sparsity": Number(CONSTRAINT_WEIGHT, 0, 1),
    }

    def network(self, info: ModelInfo) -> nn.Module:
        return MilScorer(info.sizes["inputs"], info.settings["recipe"] == "release")

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        settings, bags = training.settings, self.read_bags(training.train, training)
        release = settings["recipe"] == "release"
        scorer = MilScorer(bags.features.shape[2], release).to(best_device())

        def batch_loss(random: np.random.Generator) -> Tensor:
            anomalous, normal = scorer(bags.draw(random)[0])[..., 0].chunk(2)
            ranking = ranking_loss(
                anomalous, normal, settings["smoothness"], settings["sparsity"], release
            )
            return ranking + scorer.weight_penalty()

        def validation_loss(held: Bags, scores: Tensor) -> Tensor:
            return (
                1 - scores[held.labels >= 0].amax(1).mean() + scores[held.labels < 0].amax(1).mean()
            )

        optimiser = torch.optim.Adagrad(scorer.parameters(), 0.01 if release else 0.001, eps=1e-8)
        validate = self.validator(scorer, training, validation_loss)
        history = fit(scorer, optimiser, batch_loss, settings["steps"], training.run, validate)
        return history, {"inputs": bags.features.shape[2]}
