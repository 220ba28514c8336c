"""The paper's binary baseline: a linear SVM on video-level labels."""

from torch import Tensor, nn


class LinearSvm(nn.Module):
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
