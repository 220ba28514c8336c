"""Deep multiple-instance ranking: an anomalous bag's top segment must outscore a normal bag's."""

import torch
from torch import Tensor, nn

CONSTRAINT_WEIGHT = 8e-5


class MilScorer(nn.Module):
    """The authors' release scales each segment to unit length; the paper scales each clip."""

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
