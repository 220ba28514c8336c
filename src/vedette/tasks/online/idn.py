"""The Information Discrimination Network (Eun et al., 2020)."""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State, cross_entropy, sliding

EMBEDDING_WEIGHT, MARGIN = 0.3, 1.0


class DiscriminationUnit(nn.Module):
    """A GRU whose gates weigh each past step against the present."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_step = nn.Linear(width, 2 * width, bias=False)
        self.of_present = nn.Linear(width, 2 * width, bias=False)
        self.reset, self.renew = (nn.Linear(width, width, bias=False) for _ in range(2))
        for matrix in (part for weight in self.parameters() for part in weight.split(width)):
            nn.init.xavier_uniform_(matrix)

    def forward(self, windows: Tensor, state: Tensor) -> Tensor:
        """The state after a window of embeddings, the last of which is the present."""
        to_reset, to_update = self.of_present(windows[:, -1:]).chunk(2, -1)
        updates, proposals = self.of_step(windows).chunk(2, -1)
        updates = (updates + to_update).sigmoid()
        for update, proposal in zip(updates.unbind(1), proposals.unbind(1), strict=True):
            reset = (self.reset(state) + to_reset[:, 0]).sigmoid()
            state = state.lerp((proposal + self.renew(reset * state)).tanh(), update)
        return state


class Idn(OnlineNetwork):
    """Runs a `DiscriminationUnit` over the last 16 steps, to classify the present one."""

    window, learns_from = 16, "last, half background"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        features, classes, hidden, _ = sizes
        self.embed, self.classify_early = nn.Linear(features, hidden), nn.Linear(hidden, classes)
        self.unit = DiscriminationUnit(hidden)
        self.classify = nn.Sequential(
            nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, classes)
        )

    def start(self) -> State:
        return (self.embed.bias.relu().expand(self.window - 1, -1),)  # Steps of zeros, embedded.

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        seen = torch.cat([*state, self.embed(steps).relu()])
        chances = self._logits(sliding(seen, self.window)).softmax(-1)
        return chances[:, None], (seen[1 - self.window :],)

    def _logits(self, windows: Tensor) -> Tensor:
        return torch.as_tensor(self.classify(self.unit(windows, torch.zeros_like(windows[:, 0]))))

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        embedded = self.embed(steps).relu()
        early = cross_entropy(self.classify_early(embedded), targets)
        distances = (embedded - embedded[:, -1:]).square().sum(-1)
        is_same = (targets * targets[:, -1:]).any(-1)
        contrast = torch.where(is_same, distances, (MARGIN - distances).relu()) * targets.any(-1)
        action = cross_entropy(self._logits(embedded), targets[:, -1])
        return action + EMBEDDING_WEIGHT * (early + contrast.mean())
