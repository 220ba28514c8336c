"""Reinforced Encoder-Decoder networks (Gao, Yang and Nevatia, 2017)."""

import torch
from torch import Tensor, nn

from vedette.tasks.online.base import OnlineNetwork, Sizes, State, cross_entropy, sliding

MAX_CLASSIFIER_WIDTH = 1024


def rewards(targets: Tensor, actions: Tensor) -> Tensor:
    """(batch, horizon): 1, 1/2, 1/3... for each right answer, from the action's first step on."""
    has_begun = (targets[..., 1:].sum(-1) > 0).cumsum(1) > 0
    is_right = targets.gather(2, actions[..., None])[..., 0]
    return is_right * has_begun / has_begun.cumsum(1).clamp(min=1)


class Red(OnlineNetwork):
    """Forecasts the coming steps' features from the last 16, and classifies the forecasts."""

    window = 16

    def __init__(self, sizes: Sizes, reward: bool = True) -> None:
        super().__init__()
        features, classes, hidden, self.horizon = sizes
        self.reward, width = reward, min(hidden, MAX_CLASSIFIER_WIDTH)
        self.encoder = nn.LSTM(features, hidden, batch_first=True)
        self.decoder, self.forecast = nn.LSTMCell(features, hidden), nn.Linear(hidden, features)
        self.classify = nn.Sequential(
            nn.Linear(features, width), nn.ReLU(), nn.Linear(width, classes)
        )
        self.baseline = nn.Sequential(nn.Linear(hidden, width), nn.ReLU(), nn.Linear(width, 1))

    def start(self) -> State:
        return (self.forecast.weight.new_zeros(self.window, self.encoder.input_size),)

    def forward(self, steps: Tensor, state: State) -> tuple[Tensor, State]:
        seen = torch.cat([*state, steps])
        chances = self.classify(self._decode(sliding(seen, self.window))[0]).softmax(-1)
        # What it detects is what it foresaw one step before.
        return torch.cat([chances[:-1, :1], chances[1:]], 1), (seen[-self.window :],)

    def _decode(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The features that it forecasts, and the decoder's outputs."""
        output, cell = (part[0] for part in self.encoder(windows)[1])
        forecasts, outputs = [windows[:, -1]], []
        for _ in range(self.horizon):
            output, cell = self.decoder(forecasts[-1], (output, cell))
            forecasts.append(self.forecast(output))
            outputs.append(output)
        return torch.stack(forecasts[1:], 1), torch.stack(outputs, 1)

    def first_stage_loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        """The error of the forecast features. `targets` only says which steps exist."""
        return self._regression(self._decode(steps[:, : self.window])[0], steps, targets)

    def _regression(self, forecasts: Tensor, steps: Tensor, targets: Tensor) -> Tensor:
        errors = (forecasts - steps[:, self.window :]).square().mean(-1)
        return (errors * targets[:, self.window :].any(-1)).mean()

    def loss(self, steps: Tensor, targets: Tensor) -> Tensor:
        forecasts, outputs = self._decode(steps[:, : self.window])
        logits, future = self.classify(forecasts), targets[:, self.window :]
        loss = self._regression(forecasts, steps, targets) + cross_entropy(logits, future)
        if not self.reward:
            return loss
        policy_loss, baseline_loss = self.reward_losses(logits, outputs, future)
        return loss + policy_loss + baseline_loss

    def reward_losses(
        self, logits: Tensor, outputs: Tensor, future: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The policy-gradient loss that rewards early answers, and its baseline's error."""
        policy = torch.distributions.Categorical(logits=logits)
        actions = policy.sample()
        returns = rewards(future, actions).flip(1).cumsum(1).flip(1)
        advantages = (returns - self.baseline(outputs.detach())[..., 0]) * future.any(-1)
        policy_loss = -(policy.log_prob(actions) * advantages.detach()).sum(1).mean()
        return policy_loss, advantages.square().mean()
