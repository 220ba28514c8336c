"""The default: a few small networks with fading memories, trained on steps that mislead them.

Features are cleaner on the videos that their extractor was fitted to than on any other. A network
that only sees clean ones learns to believe the present step, and never learns how long actions
last or in which order they come.
"""

import torch
from torch import Tensor, nn

from vedette.methods.online.network import OnlineNetwork, Sizes, State, cross_entropy, sliding

MEMBERS, LAYERS = 3, 3
SHORTEST_MEMORY, LONGEST_MEMORY = 2.0, 512.0  # In steps.
DROPOUT, WEIGHT_DECAY, ANTICIPATION_WEIGHT = 0.2, 0.05, 0.3
BLEND_STEPS = 24


def fading_means(steps: Tensor, keep: Tensor, before: Tensor) -> Tensor:
    """mean[t] = keep * mean[t - 1] + (1 - keep) * step[t], for all t at once, as a convolution."""
    count = steps.shape[-2]
    left = keep ** torch.arange(count, device=keep.device)[:, None]
    spectra = (torch.fft.rfft(each, 2 * count, -2) for each in (steps, (1 - keep) * left))
    means = torch.fft.irfft(torch.mul(*spectra), 2 * count, -2)[..., :count, :]
    return torch.as_tensor(means + keep * left * before)


def misleading(steps: Tensor) -> Tensor:
    """Each example is blended with another, by a share that drifts, and to its own degree."""
    batch, count, _ = steps.shape
    knots = torch.rand(batch, 1, count // BLEND_STEPS + 2, device=steps.device)
    drift = nn.functional.interpolate(knots, count, mode="linear").transpose(1, 2)
    degree = torch.rand(batch, 1, 1, device=steps.device) ** 0.25
    others = steps.roll((1, int(torch.randint(count, ()))), (0, 1))
    return steps.lerp(others, degree * drift)


class Member(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        features, self.classes, hidden, horizon = sizes
        self.embed = nn.Linear(features, hidden)
        self.notice = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, 2 * hidden), nn.GLU())
            for _ in range(LAYERS)
        )
        self.recall = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * hidden, hidden), nn.GELU(), nn.Dropout(DROPOUT))
            for _ in range(LAYERS)
        )
        self.classify = nn.Linear(hidden, (1 + horizon) * self.classes)

    def forward(self, steps: Tensor, keep: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and each layer's memory after the last step."""
        values, after = self.embed(steps), []
        for notice, recall, memory in zip(self.notice, self.recall, before, strict=True):
            means = fading_means(notice(values), keep, memory)
            values = values + recall(torch.cat([values, means], -1))
            after.append(means[..., -1, :])
        return self.classify(values).unflatten(-1, (-1, self.classes)), torch.stack(after)


class Memory(OnlineNetwork):
    """A memory is a mean, so it stays in its range however long a camera runs."""

    window, learns_from = 1024, "all"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.horizon, self.hidden = sizes.horizon, sizes.hidden
        self.members = nn.ModuleList(Member(sizes) for _ in range(MEMBERS))
        lengths = SHORTEST_MEMORY * (LONGEST_MEMORY / SHORTEST_MEMORY) ** torch.linspace(
            0, 1, sizes.hidden
        )
        self.keep = nn.Buffer(1 - 1 / lengths)

    def start(self) -> State:
        return (self.keep.new_zeros(LAYERS, self.hidden),) * MEMBERS

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        pairs = zip(self.members, state, strict=True)
        logits, after = zip(
            *(member(steps, self.keep, before) for member, before in pairs), strict=True
        )
        return torch.stack(logits).softmax(-1).mean(0), after

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        """Each member has its own share of the batch."""
        losses = []
        wanted = sliding(targets, 1 + self.horizon)
        for n, (member, before) in enumerate(zip(self.members, self.start(), strict=True)):
            own = wanted[n::MEMBERS]
            logits, _ = member(misleading(steps[n::MEMBERS, : -self.horizon]), self.keep, before)
            ahead = cross_entropy(logits[:, :, 1:], own[:, :, 1:])
            losses.append(
                cross_entropy(logits[:, :, 0], own[:, :, 0]) + ANTICIPATION_WEIGHT * ahead
            )
        return torch.stack(losses).mean()

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), learning_rate, weight_decay=WEIGHT_DECAY)
