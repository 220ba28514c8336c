"""Run an online model: the one code path of `eval`, `predict`, `scan` and `watch`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.model_file import Trained
from vedette.tasks.online.features import Steps, edges_of, steps_of_model
from vedette.tasks.predictions import PredictedSpan, VideoPrediction

AT_ONCE = 512
Chances = NDArray[np.float32]


@dataclass(frozen=True)
class OnlineStep:
    """What a model says after one step.

    `now` has a chance for each class. `ahead` has such a row for each step to come, if any.
    """

    now: Chances
    ahead: Chances


class OnlineStream:
    """One video's or camera's way through a model. `classes` starts with the background."""

    def __init__(self, model: str | Path | Trained) -> None:
        from vedette.tasks.loop import load_network
        from vedette.tasks.online.training import build_network

        trained = model if isinstance(model, Trained) else Trained.load(Path(model), "online")
        self.info, tensors = trained.info, trained.weights
        self.classes: list[str] = self.info.classes
        own = {
            n.removeprefix("network/"): t for n, t in tensors.items() if n.startswith("network/")
        }
        self._network: Any = load_network(lambda: build_network(self.info), own).requires_grad_(
            False
        )
        try:
            self.features: Steps = steps_of_model(self.info, tensors)
            self._mean, self._spread = tensors["mean"], tensors["spread"]
        except KeyError as error:
            raise UsageError("the model file's weights do not fit its description") from error
        self.step_s: float = self.features.step_s
        self.reset()

    def reset(self) -> None:
        """Forget the past, as at the start of another video."""
        self._state = self._network.start()

    def step(self, features: ArrayLike) -> OnlineStep:
        """Take the next step's (features,), and give the chances for now and ahead."""
        chances = self.run(np.asarray(features)[None])[0]
        return OnlineStep(chances[0], chances[1:])

    def run(self, features: ArrayLike) -> Chances:
        """Several steps at once, to (steps, now and each step ahead, classes)."""
        import torch

        rows = np.asarray(features, np.float32)
        if rows.shape[1:] != self._mean.shape or not rows.size or not np.isfinite(rows).all():
            raise UsageError(f"a step must be {len(self._mean)} finite numbers")
        parts = []
        with torch.inference_mode():
            for steps in torch.from_numpy((rows - self._mean) / self._spread).split(AT_ONCE):
                chances, self._state = self._network(steps, self._state)
                parts.append(chances.numpy())
        return np.concatenate(parts)


def detect_actions(
    model: Path, paths: Sequence[Path], on_progress: OnProgress
) -> Iterator[VideoPrediction]:
    """Give the timed actions in each untrimmed video.

    `scores` are the chances that any action is under way.
    """
    stream = OnlineStream(model)
    for path, rows in zip(paths, stream.features.read(paths, on_progress), strict=True):
        stream.reset()
        chances = stream.run(rows)[:, 0].astype(float)
        named, times_s = chances.argmax(axis=1), edges_of(rows, stream.step_s).round(3).tolist()
        runs = np.split(np.arange(len(named)), np.flatnonzero(np.diff(named)) + 1)
        spans = [
            PredictedSpan(stream.classes[action], score, times_s[run[0]], times_s[run[-1] + 1])
            for run in runs
            if (action := named[run[0]])
            for score in [round(float(chances[run, action].max()), 4)]
        ]
        scores = (1 - chances[:, 0]).clip(min=0).round(4).tolist()
        best = max(spans, key=lambda span: span.score, default=None)
        label, score = (best.label, best.score) if best else (stream.classes[0], max(scores))
        yield VideoPrediction(path, label, score, spans, times_s, scores)
