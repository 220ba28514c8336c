"""MiniROAD (An et al., 2023): one GRU, trained only where its state has warmed up."""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State

DROPOUT, WEIGHT_DECAY = 0.2, 0.05


class MiniRoad(OnlineNetwork):
    """A GRU whose state runs on through a video, and whose loss is on a window's last step."""

    window = 128

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        features, classes, hidden, _ = sizes
        self.embed = nn.Sequential(
            nn.Linear(features, 2 * hidden),
            nn.LayerNorm(2 * hidden),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
        )
        self.recur = nn.GRU(2 * hidden, hidden, batch_first=True)
        self.classify = nn.Linear(hidden, classes)

    def start(self) -> State:
        return (self.classify.weight.new_zeros(1, self.recur.hidden_size),)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, last = self.recur(self.embed(steps), *state)
        return self.classify(outputs.relu()).softmax(-1)[:, None], (last,)

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        logits = self.classify(self.recur(self.embed(steps))[0][:, -1].relu())
        return nn.functional.cross_entropy(logits, nn.functional.normalize(targets[:, -1]))

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), learning_rate, weight_decay=WEIGHT_DECAY)
