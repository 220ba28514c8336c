"""The default: a few small networks with fading memories, trained on steps that mislead them.

Features are cleaner on the videos that their extractor was fitted to than on any other. A network
that only sees clean ones learns to believe the present step, and never learns how long actions
last or in which order they come.
"""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State, cross_entropy, sliding

MEMBERS, LAYERS = 6, 3
SHORTEST_MEMORY, LONGEST_MEMORY = 2.0, 512.0  # In steps.
DROPOUT, WEIGHT_DECAY, ANTICIPATION_WEIGHT = 0.2, 0.05, 0.3
MAX_BLEND, BLEND_STEPS, OFFSET, MAX_STRETCH = 0.9, 24, 0.3, 1.4


def fading_means(steps: Tensor, keep: Tensor, before: Tensor) -> Tensor:
    """mean[t] = keep * mean[t - 1] + (1 - keep) * step[t], for all t at once, as a convolution."""
    if (count := steps.shape[-2]) == 1:
        return steps.lerp(before, keep)
    left = keep ** torch.arange(count, device=keep.device)[:, None]
    size = 2 ** (2 * count - 1).bit_length()
    spectra = (torch.fft.rfft(each, size, -2) for each in (steps, (1 - keep) * left))
    means = torch.fft.irfft(torch.mul(*spectra), size, -2)[..., :count, :]
    return torch.as_tensor(means + keep * left * before)


def misleading(steps: Tensor) -> Tensor:
    """Each example is blended with another, by a share that drifts, and shifted as a whole."""
    batch, count, _ = steps.shape
    knots = torch.rand(batch, 1, count // BLEND_STEPS + 2, device=steps.device)
    drift = nn.functional.interpolate(knots, count, mode="linear").transpose(1, 2)
    degree = torch.rand(batch, 1, 1, device=steps.device).sqrt()
    others = steps.roll((1, int(torch.randint(count, ()))), (0, 1))
    offsets = OFFSET * others[:, torch.randint(count, (1,))]
    return steps.lerp(others, MAX_BLEND * degree * drift) + offsets


def at_another_pace(steps: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Repeat or skip steps of a batch, to stretch it in time by one random factor."""
    count, pace = steps.shape[1], MAX_STRETCH ** (2 * float(torch.rand(())) - 1)
    rows = (torch.arange(count, device=steps.device) * pace).long()
    exists, rows = (rows < count)[:, None], rows.clamp(max=count - 1)
    return steps[:, rows], targets[:, rows] * exists


class Linears(nn.Module):
    """A linear layer for each member, applied to (members, examples, steps, inputs)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * torch.rand(MEMBERS, inputs, outputs) - 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(MEMBERS, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return self.bias.baddbmm(values.flatten(1, 2), self.weight).view(*values.shape[:3], -1)


class Memory(OnlineNetwork):
    """An ensemble whose layers each keep fading means of what they have seen.

    A memory is a mean, so it stays in its range however long a camera runs.
    """

    window, learns_from = 1024, "all"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        features, classes, self.hidden, self.horizon = sizes
        hidden = self.hidden
        self.embed, self.classify = (
            Linears(features, hidden),
            Linears(hidden, (1 + self.horizon) * classes),
        )
        self.notice = nn.ModuleList(Linears(hidden, 2 * hidden) for _ in range(LAYERS))
        self.recall = nn.ModuleList(Linears(2 * hidden, hidden) for _ in range(LAYERS))
        self.drop = nn.Dropout(DROPOUT)
        spread = torch.linspace(0, 1, hidden)
        self.keep = nn.Buffer(1 - 1 / (SHORTEST_MEMORY ** (1 - spread) * LONGEST_MEMORY**spread))

    def start(self) -> State:
        return (self.keep.new_zeros(MEMBERS, 1, 1, self.hidden),) * LAYERS

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        logits, state = self._logits(steps.expand(MEMBERS, 1, -1, -1), state)
        return logits.softmax(-1).mean((0, 1)), state

    def _logits(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        values, after = self.embed(steps), []
        for notice, recall, before in zip(self.notice, self.recall, state, strict=True):
            noticed = nn.functional.glu(notice(nn.functional.layer_norm(values, [self.hidden])))
            means = fading_means(noticed, self.keep, before)
            values = values + self.drop(nn.functional.gelu(recall(torch.cat([values, means], -1))))
            after.append(means[:, :, -1:])
        return self.classify(values).unflatten(-1, (1 + self.horizon, -1)), tuple(after)

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        """Each member has its own share of the batch."""
        used = len(steps) // MEMBERS * MEMBERS
        steps, targets = at_another_pace(steps[:used], targets[:used])
        shown = misleading(steps[:, : -self.horizon]).unflatten(0, (MEMBERS, -1))
        logits = self._logits(shown, self.start())[0].flatten(0, 1)
        wanted = sliding(targets, 1 + self.horizon)
        ahead = cross_entropy(logits[:, :, 1:], wanted[:, :, 1:])
        return cross_entropy(logits[:, :, 0], wanted[:, :, 0]) + ANTICIPATION_WEIGHT * ahead

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), learning_rate, weight_decay=WEIGHT_DECAY)
