"""What every online network is, and the baseline that judges each step by itself."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

State = tuple[Tensor, ...]


class Sizes(NamedTuple):
    """The dimensions of an online network.

    Class 0 is the background. `horizon` counts the steps that may be anticipated.
    """

    features: int
    classes: int
    hidden: int
    horizon: int


class OnlineNetwork(nn.Module):
    """A function from some steps and a state to the classes' chances and the next state.

    A training example is `window` steps, and the `horizon` steps after them. Its targets are multi-
    hot rows; a row of zeros, such as padding, is left out of every loss. `learns_from` says whether
    all steps of the window have a loss, or only the last.
    """

    window: int
    horizon: int = 0
    learns_from: Literal["all", "last", "last, half background"] = "last"

    def start(self) -> State:
        """The state before a video's first step."""
        return ()

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        """(n, features) to chances of shape (n, 1 + horizon, classes): now, then each step on."""
        raise NotImplementedError

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        """From (batch, window + horizon, features) and (batch, window + horizon, classes)."""
        raise NotImplementedError

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        """The optimiser that this method is trained with."""
        return torch.optim.Adam(self.parameters(), learning_rate)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean loss of (..., classes) logits over the multi-hot targets that are not all zero."""
    counts = targets.sum(-1)
    each = -(targets * logits.log_softmax(-1)).sum(-1) / counts.clamp(min=1)
    return each.sum() / (counts > 0).sum().clamp(min=1)


def sliding(steps: Tensor, length: int) -> Tensor:
    """(..., n, width) to every run of `length` steps, as (..., runs, length, width)."""
    return steps.unfold(-2, length, 1).transpose(-1, -2)


class PerStep(OnlineNetwork):
    """The baseline: logistic regression on each step by itself."""

    window = 1

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.classify = nn.Linear(sizes.features, sizes.classes)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        return self.classify(steps).softmax(-1)[:, None], state

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self.classify(steps), targets)
