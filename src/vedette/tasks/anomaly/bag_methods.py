"""Training for the methods that learn from video-level labels: mil, svm and context."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.anomaly.bags import SEGMENTS, make_bag
from vedette.tasks.anomaly.context import ContextHead
from vedette.tasks.anomaly.method import Method, Training
from vedette.tasks.anomaly.mil import CONSTRAINT_WEIGHT, MilScorer, ranking_loss
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.anomaly.svm import LinearSvm
from vedette.tasks.features import Extractor
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.loop import History, as_torch, best_device, cosine_decay, fit, weights_of
from vedette.tasks.metrics import best_threshold, roc_auc
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options

BAGS_OF_EACH_SORT = 30
MAX_CONTEXT_BAG = 128

Rows = NDArray[np.float32]


@dataclass(frozen=True)
class Bags:
    features: Tensor  # (videos, steps, features)
    labels: Tensor  # Each video's class, or -1 for normal.

    def draw(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """As many anomalous bags as normal ones, the anomalous first."""
        sorts = [np.flatnonzero((self.labels >= 0).cpu() == anomalous) for anomalous in (1, 0)]
        count = min(BAGS_OF_EACH_SORT, max(map(len, sorts)))
        chosen = np.concatenate([random.choice(s, count, replace=len(s) < count) for s in sorts])
        return self.features[chosen], self.labels[chosen]


class BagMethod(Method):
    uses_validation = True

    def bag(self, rows: Rows) -> Rows:
        return rows if len(rows) == SEGMENTS else make_bag(rows)

    def read_bags(self, videos: Sequence[LabelledVideo], training: Training) -> Bags:
        read = training.extractor.read(videos, training.run.on_progress)
        bags = [torch.from_numpy(self.bag(features.values)) for features in read]
        for video, bag in zip(videos, bags, strict=True):
            if video.label != NORMAL and not bag.any():
                raise UsageError(f"nothing moves in {video.path}, so it cannot show {video.label}")
        labels = [-1 if v.label == NORMAL else training.classes.index(v.label) for v in videos]
        padded = nn.utils.rnn.pad_sequence(bags, batch_first=True)
        return Bags(padded.to(best_device()), torch.tensor(labels, device=best_device()))

    def validator(
        self, network: nn.Module, training: Training, loss: Callable[[Bags, Tensor], Tensor]
    ) -> Callable[[], dict[str, float]] | None:
        """`loss` takes the validation bags and their (videos, steps) scores."""
        if not training.validation:
            return None
        bags = self.read_bags(training.validation, training)

        def validate() -> dict[str, float]:
            scores = network(bags.features)[..., 0]
            auc = roc_auc((bags.labels >= 0).cpu(), scores.amax(1).cpu())
            return {"loss": float(loss(bags, scores)), "video_auc": auc or 0.0}

        return validate

    @torch.no_grad()
    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        for features in extractor.read(videos, on_progress):
            outputs = network(torch.from_numpy(features.values).to(best_device())).cpu().numpy()
            scores = outputs[:, 0] * features.values.any(axis=1)  # An idle step scores 0.
            classes = outputs[features.rows, 1:].argmax(axis=1) if outputs.shape[1] > 1 else None
            yield Prediction(scores[features.rows], features.edges_s, classes)


class Mil(BagMethod):
    options: ClassVar[Options] = {
        "recipe": ("paper", "release"),
        "steps": Number(1500, 1, MAX_STEPS),
        "smoothness": Number(CONSTRAINT_WEIGHT, 0, 1),
        "sparsity": Number(CONSTRAINT_WEIGHT, 0, 1),
    }

    def network(self, info: ModelInfo) -> nn.Module:
        return MilScorer(info.sizes["inputs"], info.settings["recipe"] == "release")

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        settings, bags = training.settings, self.read_bags(training.train, training)
        release = settings["recipe"] == "release"
        scorer = MilScorer(bags.features.shape[2], release).to(best_device())

        def batch_loss(random: np.random.Generator) -> Tensor:
            anomalous, normal = scorer(bags.draw(random)[0])[..., 0].chunk(2)
            ranking = ranking_loss(
                anomalous, normal, settings["smoothness"], settings["sparsity"], release
            )
            return ranking + scorer.weight_penalty()

        def validation_loss(held: Bags, scores: Tensor) -> Tensor:
            return (
                1 - scores[held.labels >= 0].amax(1).mean() + scores[held.labels < 0].amax(1).mean()
            )

        optimiser = torch.optim.Adagrad(scorer.parameters(), 0.01 if release else 0.001, eps=1e-8)
        validate = self.validator(scorer, training, validation_loss)
        history = fit(scorer, optimiser, batch_loss, settings["steps"], training.run, validate)
        return history, {"inputs": bags.features.shape[2]}


class Svm(BagMethod):
    options: ClassVar[Options] = {"bag": ("mean", "top"), "steps": Number(1000, 1, MAX_STEPS)}
    uses_validation = False

    def network(self, info: ModelInfo) -> nn.Module:
        return LinearSvm(info.sizes["inputs"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        bags = self.read_bags(training.train, training)
        by_top = training.settings["bag"] == "top"
        features = bags.features if by_top else bags.features.mean(1, keepdim=True)
        svm = LinearSvm(features.shape[2]).to(best_device())

        def batch_loss(random: np.random.Generator) -> Tensor:
            chosen = random.permutation(len(features))[: 64 if by_top else 2048]
            return svm.loss(features[chosen], (bags.labels[chosen] >= 0).float(), by_top)

        rates = [{"params": svm.margin.weight, "lr": 1e-3}, {"params": svm.margin.bias, "lr": 3e-2}]
        steps = training.settings["steps"]
        history = fit(
            svm, torch.optim.Adam(rates), batch_loss, steps, training.run, schedule=cosine_decay
        )
        return history, {"inputs": features.shape[2]}


class Context(BagMethod):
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
