"""The default head: each step is judged with its neighbours, and against the stretch around it.

Video-level labels tempt a model to learn which scenes are anomalous, and then to flag every step
of them. So two questions are kept apart. One branch asks whether anything within reach is
anomalous. The other, an ensemble trained on each video's top steps, asks which steps; half of what
it says of a whole stretch is put down to the scene, and taken off.

A step of all zeros is idle and scores 0, and past either end everything counts as idle.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from vedette.tasks.anomaly.base import BagMethod, Rows, Training
from vedette.tasks.anomaly.heads import (
    BASE_RATE,
    MEMBERS,
    NEIGHBOURS,
    SCENE_SHARE,
    STRETCH,
    WIDTH,
)
from vedette.tasks.folders import NORMAL
from vedette.tasks.loop import History, as_torch, best_device, cosine_decay, fit, weights_of
from vedette.tasks.metrics import best_threshold
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options

STEPS_PER_TOP = 16
WHOLE_WEIGHT, NAMING_WEIGHT = 0.1, 0.3
BENEFIT_OF_DOUBT = 1.5

MAX_CONTEXT_BAG = 128


class ContextHead(nn.Module):
    """Scores and classifies each step of a video from the steps around it.

    `prior` holds linear scorers that need no training, such as those made from sentences.
    """

    mean: Tensor
    spread: Tensor
    prior: Tensor
    alert_level: Tensor  # The raw score that is reported as 0.5.

    def __init__(self, inputs: int, classes: int, priors: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("prior", torch.zeros(priors, inputs))
        self.register_buffer("alert_level", torch.tensor(0.5))
        self.prior_gain = nn.Parameter(torch.ones(()))
        hidden = MEMBERS * WIDTH
        self.embed = nn.Linear(inputs, hidden + WIDTH)
        self.neighbours = nn.Conv1d(
            hidden, hidden, 2 * NEIGHBOURS + 1, 1, NEIGHBOURS, groups=MEMBERS
        )
        self.step_logit = nn.Conv1d(hidden, MEMBERS, 1, groups=MEMBERS)
        self.stretch_logit = nn.Conv1d(2 * WIDTH, 1, 1)
        self.class_logits = nn.Conv1d(hidden + 2 * WIDTH, classes, 1)
        # Before any training, the head says what its prior says.
        for parameter in [*self.step_logit.parameters(), *self.stretch_logit.parameters()]:
            nn.init.zeros_(parameter)
        nn.init.constant_(self.get_parameter("stretch_logit.bias"), BENEFIT_OF_DOUBT)

    def fit_scaling(self, steps: Tensor) -> None:
        """Set the inputs' mean and spread from the active ones of (steps, features)."""
        roots = _signed_root(steps[steps.any(dim=1)])
        self.mean.copy_(roots.mean(0))
        spread = roots.std(0, correction=0)
        self.spread.copy_(spread + 0.1 * spread.mean() + 1e-6)

    def forward(self, steps: Tensor) -> Tensor:
        """(..., steps, features) to (..., steps, 1 + classes): a score, and each class's share."""
        step, stretch, classes, active = self._logits(steps if steps.dim() == 3 else steps[None])
        step = step.mean(1, keepdim=True)
        step = (step + 3 * _mean_around(step, active, 1)) / 4
        step = step - SCENE_SHARE * _mean_around(step, active, STRETCH).relu()
        score = stretch.sigmoid() * (BASE_RATE + (1 - BASE_RATE) * step.sigmoid())
        raised = score * (1 - self.alert_level)
        score = raised / (raised + (1 - score) * self.alert_level)
        outputs = torch.cat([score * active, classes.softmax(1)], dim=1).transpose(1, 2)
        return outputs if steps.dim() == 3 else outputs[0]

    def loss(self, bags: Tensor, labels: Tensor) -> Tensor:
        """The loss of (bags, steps, features). `labels` holds each bag's class, or -1 if normal."""
        step, stretch, classes, active = self._logits(bags)
        is_anomalous = (labels >= 0).float()[:, None]
        for_members = is_anomalous.expand(-1, MEMBERS)
        idle = (active - 1) * 30
        count = active.sum(2, keepdim=True).clamp(min=1)
        ranks = torch.arange(bags.shape[1], device=bags.device)
        ranked = (step + idle).sort(descending=True).values
        is_top = ranks <= count // STEPS_PER_TOP

        top = cross_entropy(_mean_where(ranked, is_top), for_members)
        # Top steps alone can settle on the wrong ones for good, as no other gets a gradient.
        whole = cross_entropy(_mean_where(step, active), for_members)
        anything = cross_entropy((stretch + idle).amax(2), is_anomalous)
        attention = (step.detach().mean(1, keepdim=True) + idle).softmax(2)
        naming = functional.cross_entropy(
            (classes * attention).sum(2), labels, ignore_index=-1, reduction="sum"
        )
        return top + anything + WHOLE_WEIGHT * whole + NAMING_WEIGHT * naming / len(labels)

    def _logits(self, bags: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Step, stretch and class logits, and which steps are active: all (bags, _, steps)."""
        active = (bags.abs().amax(2) > 0).to(bags.dtype)[:, None]
        scaled = ((_signed_root(bags) - self.mean) / self.spread).transpose(1, 2)
        scaled = functional.dropout1d(scaled, 0.5, self.training).transpose(1, 2)
        embedded = self.embed(scaled).transpose(1, 2).relu() * active
        hidden, scene = embedded[:, :-WIDTH], embedded[:, -WIDTH:]

        hidden = functional.dropout(hidden, 0.3, self.training)
        local = functional.dropout(hidden + self.neighbours(hidden).relu(), 0.5, self.training)
        prior = (bags @ self.prior.T).amax(2)[:, None] * self.prior_gain

        peak = functional.max_pool1d(scene, 2 * STRETCH + 1, 1, STRETCH)
        stretch = torch.cat([peak, _mean_around(scene, active, STRETCH)], dim=1)
        stretch = functional.dropout1d(stretch, 0.3, self.training)
        classes = self.class_logits(torch.cat([local, stretch], dim=1))
        return self.step_logit(local) + prior, self.stretch_logit(stretch), classes, active


def _mean_around(values: Tensor, active: Tensor, reach: int) -> Tensor:
    """For each step, the mean of the active steps around it."""
    window = (2 * reach + 1, 1, reach)  # Size, stride and padding.
    total, count = (functional.avg_pool1d(each, *window) for each in (values * active, active))
    return total / count.clamp(min=1e-6)


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum(2) / chosen.sum(2).clamp(min=1)


def _signed_root(features: Tensor) -> Tensor:
    """Evens out the heavy tails of features that come from a ReLU."""
    return features * (features.abs() + 1e-12).rsqrt()


class Context(BagMethod):
    """The `context` method, which trains a `ContextHead` and then sets its alert level."""

    options: ClassVar[Options] = {
        "steps": Number(600, 1, MAX_STEPS),
        "learning_rate": Number(3e-4, 1e-7, 1),
    }

    def network(self, info: ModelInfo) -> nn.Module:
        return ContextHead(info.sizes["inputs"], len(info.classes), info.sizes["priors"])

    def bag(self, rows: Rows) -> Rows:
        """Steps keep their own pace while they fit. Past that, idle ones go and the rest merge."""
        if len(rows) > MAX_CONTEXT_BAG:
            rows = rows[rows.any(axis=1)] if rows.any() else rows[:1]
        parts = np.array_split(rows, min(len(rows), MAX_CONTEXT_BAG))
        return np.stack([part.mean(axis=0) for part in parts])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        bags = self.read_bags(training.train, training)
        inputs = bags.features.shape[2]
        prior = torch.zeros(1, inputs) if training.prior is None else torch.tensor(training.prior)
        head = ContextHead(inputs, len(training.classes), len(prior)).to(best_device())
        head.prior.copy_(prior)
        head.fit_scaling(bags.features.flatten(0, 1))
        settings = training.settings
        optimiser = torch.optim.AdamW(
            head.parameters(), settings["learning_rate"], weight_decay=0.1
        )
        validate = self.validator(
            head, training, lambda held, _: head.loss(held.features, held.labels)
        )
        history = fit(
            head,
            optimiser,
            lambda random: head.loss(*bags.draw(random)),
            settings["steps"],
            training.run,
            validate,
            schedule=cosine_decay,
        )
        head.load_state_dict(as_torch(history.weights))
        head.alert_level.fill_(self._alert_level(head, training))
        history.weights = weights_of(head)
        return history, {"inputs": inputs, "priors": len(prior)}

    def _alert_level(self, head: ContextHead, training: Training) -> float:
        """The score that best parts the labelled videos by their top steps."""
        videos = training.train + training.validation
        predictions = self.predict(head, videos, training.extractor, training.run.on_progress)
        tops = [prediction.scores.max() for prediction in predictions]
        level = best_threshold([video.label != NORMAL for video in videos], tops)
        return min(max(level, 0.05), 0.95)
