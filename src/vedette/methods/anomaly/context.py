"""The default head: each step is judged with its neighbours, and with the stretch around it.

Several small members are trained side by side and averaged. Each gives two opinions: whether this
step is anomalous, learnt from a bag's top steps, and whether anything within reach is. A step of
all zeros is idle and scores 0, and past either end everything counts as idle.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

REACH = 31  # Steps each way that can change a score.
MEMBERS, WIDTH = 4, 96
STEPS_PER_TOP = 16
BENEFIT_OF_DOUBT = 1.5


class ContextHead(nn.Module):
    """`prior` holds linear scorers that need no training, such as those made from sentences."""

    mean: Tensor
    spread: Tensor
    prior: Tensor

    def __init__(self, inputs: int, classes: int, priors: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("prior", torch.zeros(priors, inputs))
        self.prior_gain = nn.Parameter(torch.ones(()))
        hidden = MEMBERS * WIDTH
        self.embed = nn.Linear(inputs, hidden)
        self.neighbours = nn.Conv1d(hidden, hidden, 5, padding=2, groups=MEMBERS)
        self.step_logit = nn.Conv1d(hidden, MEMBERS, 1, groups=MEMBERS)
        self.peak_logit = nn.Conv1d(hidden, MEMBERS, 1, groups=MEMBERS)
        self.mean_logit = nn.Conv1d(hidden, MEMBERS, 1, groups=MEMBERS)
        self.class_logits = nn.Conv1d(hidden, classes, 1)
        # Before any training, the head says what its prior says.
        for layer in (self.step_logit, self.peak_logit, self.mean_logit):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def fit_scaling(self, steps: Tensor) -> None:
        roots = _signed_root(steps[steps.any(dim=1)])
        self.mean.copy_(roots.mean(0))
        spread = roots.std(0, correction=0)
        self.spread.copy_(spread + 0.1 * spread.mean() + 1e-6)

    def forward(self, steps: Tensor) -> Tensor:
        """(..., steps, features) to (..., steps, 1 + classes): the score, then each class's share."""
        step, stretch, classes, active = self._logits(steps if steps.dim() == 3 else steps[None])
        # A quiet stretch can talk a step down, but no step scores high for its company alone.
        doubt = (stretch.mean(1, keepdim=True) + BENEFIT_OF_DOUBT).sigmoid()
        score = step.mean(1, keepdim=True).sigmoid() * doubt * active
        outputs = torch.cat([score, classes.softmax(1)], dim=1).transpose(1, 2)
        return outputs if steps.dim() == 3 else outputs[0]

    def loss(self, bags: Tensor, labels: Tensor) -> Tensor:
        """`labels` holds each bag's class, or -1 for a normal bag."""
        step, stretch, classes, active = self._logits(bags)
        is_anomalous = (labels >= 0).float()[:, None].expand(-1, MEMBERS)
        idle = (active - 1) * 30
        count = active.sum(2, keepdim=True).clamp(min=1)
        is_top = torch.arange(bags.shape[1], device=bags.device) <= count // STEPS_PER_TOP
        ranked = (step + idle).sort(descending=True).values
        top = (ranked * is_top).sum(2) / is_top.sum(2)
        ranking = functional.binary_cross_entropy_with_logits(top, is_anomalous)
        context = functional.binary_cross_entropy_with_logits(
            (stretch + idle).amax(2), is_anomalous
        )
        # Top steps alone can settle on the wrong ones for good, as no other gets a gradient.
        whole = functional.binary_cross_entropy_with_logits(
            (step * active / count).sum(2), is_anomalous
        )
        attention = (step.detach().mean(1, keepdim=True) + idle).softmax(2)
        naming = functional.cross_entropy(
            (classes * attention).sum(2), labels, ignore_index=-1, reduction="sum"
        )
        return ranking + context + whole + 0.3 * naming / len(labels)

    def _logits(self, bags: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Step, stretch and class logits, and which steps are active: all (bags, _, steps)."""
        active = (bags.abs().amax(2) > 0).to(bags.dtype)[:, None]
        scaled = ((_signed_root(bags) - self.mean) / self.spread).transpose(1, 2)
        scaled = functional.dropout1d(scaled, 0.5, self.training).transpose(1, 2)
        hidden = self.embed(scaled).relu().transpose(1, 2) * active
        hidden = functional.dropout(hidden, 0.3, self.training)
        local = functional.dropout(hidden + self.neighbours(hidden).relu(), 0.5, self.training)
        prior = (bags @ self.prior.T).amax(2)[:, None] * self.prior_gain

        window = (2 * REACH + 1, 1, REACH)  # Size, stride and padding.
        peak = self.peak_logit(functional.max_pool1d(hidden, *window))
        total = functional.avg_pool1d(self.mean_logit(hidden) * active, *window)
        share = functional.avg_pool1d(active, *window).clamp(min=1e-6)
        stretch = peak + total / share
        return self.step_logit(local) + prior, stretch, self.class_logits(local), active


def _signed_root(features: Tensor) -> Tensor:
    """Evens out the heavy tails of features that come from a ReLU."""
    return features * (features.abs() + 1e-12).rsqrt()
