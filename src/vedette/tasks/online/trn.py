"""Temporal Recurrent Networks (Xu et al., 2019)."""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State, cross_entropy, sliding

DROPOUT, WEIGHT_DECAY = 0.1, 5e-4


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())


class Trn(OnlineNetwork):
    """An LSTM that anticipates the coming steps, and uses them to classify the present."""

    window, learns_from = 64, "all"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        features, classes, hidden, self.horizon = sizes
        self.embed, self.accumulator = _dense(features, features), nn.LSTMCell(2 * features, hidden)
        self.pass_output, self.pass_cell = _dense(hidden, hidden), _dense(hidden, hidden)
        self.decoder, self.feed_back = nn.LSTMCell(hidden, hidden), _dense(classes, hidden)
        self.future_gate = _dense(hidden, features)
        self.classify, self.drop = nn.Linear(hidden, classes), nn.Dropout(DROPOUT)

    def start(self, batch: int = 1) -> State:
        cell = self.accumulator
        widths = cell.hidden_size, cell.hidden_size, cell.input_size // 2
        return tuple(self.classify.weight.new_zeros(batch, width) for width in widths)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        now, ahead, state = self.logits(steps[None], state)
        return torch.cat([now[0, :, None], ahead[0]], 1).softmax(-1), state

    def logits(self, steps: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """(batch, n, features) to (batch, n, classes) and (batch, n, horizon, classes)."""
        output, cell, future = state
        outputs, aheads = [], []
        for step in self.embed(steps).unbind(1):
            output, cell = self.accumulator(self.drop(torch.cat([step, future], 1)), (output, cell))
            ahead, future = self._anticipate(output, cell)
            outputs.append(output)
            aheads.append(ahead)
        now = self.classify(self.drop(torch.stack(outputs, 1)))
        return now, torch.stack(aheads, 1), (output, cell, future)

    def _anticipate(self, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        output, cell = self.pass_output(output), self.pass_cell(cell)
        outputs: list[Tensor] = []
        logits: list[Tensor] = []
        for _ in range(self.horizon):
            given = self.drop(self.feed_back(logits[-1])) if logits else torch.zeros_like(output)
            output, cell = self.decoder(given, (output, cell))
            outputs.append(output)
            logits.append(self.classify(self.drop(output)))
        return torch.stack(logits, 1), self.future_gate(torch.stack(outputs)).mean(0)

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        present = slice(-self.horizon)
        now, ahead, _ = self.logits(steps[:, present], self.start(len(steps)))
        future = sliding(targets[:, 1:], self.horizon)
        return cross_entropy(now, targets[:, present]) + cross_entropy(ahead, future)

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), learning_rate, weight_decay=WEIGHT_DECAY)
