"""Temporal Filtering Networks (Eun et al., 2021). The layers are our own choice."""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State, cross_entropy, sliding

RELEVANCE_WEIGHT = 1.0


def true_relevance(targets: Tensor) -> Tensor:
    """(batch, steps): 1 on the unbroken run of the present's label."""
    return (targets * targets[:, -1:]).any(-1).flip(1).cumprod(1).flip(1).float()


def filtered(windows: Tensor, relevance: Tensor) -> Tensor:
    """Strengthen each step of (batch, steps, features) by its (batch, steps) relevance."""
    return windows + relevance[..., None] * windows


def _conv(inputs: int, outputs: int, stride: int = 1, rate: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, outputs, 3, stride, rate, rate), nn.ReLU())


class EncoderDecoder(nn.Module):
    """The filter that looks at a window at half and at a quarter of its rate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_half, self.to_quarter = _conv(2 * width, width, 2), _conv(width, width, 2)
        self.from_quarter, self.from_half = _conv(width, width), _conv(width, width)

    def forward(self, pairs: Tensor) -> Tensor:
        half = self.to_half(pairs)
        half = half + self.from_quarter(self.to_quarter(half).repeat_interleave(2, -1))
        own = pairs.chunk(2, 1)[0]
        return torch.as_tensor(own + self.from_half(half.repeat_interleave(2, -1)))


def _filter(kind: str, width: int) -> nn.Module:
    if kind == "encoder_decoder":
        return EncoderDecoder(width)
    rates = (2, 4) if kind == "dilated" else (1, 1)
    return nn.Sequential(_conv(2 * width, width), *(_conv(width, width, 1, rate) for rate in rates))


class Tfn(OnlineNetwork):
    """Weighs each of the last 16 steps by its relevance to the present, and classifies them."""

    window = 16

    def __init__(self, sizes: Sizes, filter: str = "encoder_decoder") -> None:
        super().__init__()
        features, classes, hidden, _ = sizes
        self.embed = nn.Linear(features, hidden)
        self.filter = nn.Sequential(_filter(filter, hidden), nn.Conv1d(hidden, 1, 1), nn.Sigmoid())
        self.classify = nn.Sequential(
            _conv(features, hidden, 2),
            _conv(hidden, hidden, 2),
            nn.Flatten(),
            nn.Dropout(0.5),
            nn.Linear(hidden * self.window // 4, classes),
        )

    def start(self) -> State:
        return (self.embed.weight.new_zeros(self.window - 1, self.embed.in_features),)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        seen = torch.cat([*state, steps])
        logits, _ = self._logits_and_relevance(sliding(seen, self.window))
        return logits.softmax(-1)[:, None], (seen[1 - self.window :],)

    def _logits_and_relevance(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embed(windows).relu()
        pairs = torch.cat([embedded, embedded[:, -1:].expand_as(embedded)], 2)
        relevance = self.filter(pairs.transpose(1, 2))[:, 0]
        return self.classify(filtered(windows, relevance).transpose(1, 2)), relevance

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        logits, relevance = self._logits_and_relevance(steps)
        misjudged = (relevance - true_relevance(targets)).abs().mean()
        return cross_entropy(logits, targets[:, -1]) + RELEVANCE_WEIGHT * misjudged
