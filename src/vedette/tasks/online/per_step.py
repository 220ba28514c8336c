"""The baseline: logistic regression on each step by itself."""

from torch import Tensor, nn

from vedette.tasks.online.network import OnlineNetwork, Sizes, State, cross_entropy


class PerStep(OnlineNetwork):
    window = 1

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.classify = nn.Linear(sizes.features, sizes.classes)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        return self.classify(steps).softmax(-1)[:, None], state

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self.classify(steps), targets)
