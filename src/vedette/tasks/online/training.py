"""Build the network that a model file describes, and train it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vedette.core.errors import UsageError
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import best_device, cosine_decay, fit
from vedette.tasks.model_file import ModelInfo, Trained, short_fingerprint
from vedette.tasks.online.base import OnlineNetwork, PerStep, Sizes
from vedette.tasks.online.data import OnlineData, targets_of
from vedette.tasks.online.features import (
    TWO_STREAM,
    FileSteps,
    Rows,
    Steps,
    TwoStreamSteps,
    edges_of,
    steps_for,
)
from vedette.tasks.online.idn import Idn
from vedette.tasks.online.memory import Memory
from vedette.tasks.online.miniroad import MiniRoad
from vedette.tasks.online.options import ANTICIPATED_S, METHODS
from vedette.tasks.online.red import Red
from vedette.tasks.online.tfn import Tfn
from vedette.tasks.online.trn import Trn
from vedette.tasks.run import Run
from vedette.tasks.settings import choose_method, choose_settings
from vedette.video.files import find_files

MAX_GRADIENT = 5.0


def build_network(info: ModelInfo) -> OnlineNetwork:
    """The untrained network that a model file's header describes."""
    settings = info.settings
    builders: dict[str, Callable[[Sizes], OnlineNetwork]] = {
        "memory": Memory,
        "red": lambda sizes: Red(sizes, settings["reward"] == "yes"),
        "trn": Trn,
        "idn": Idn,
        "tfn": lambda sizes: Tfn(sizes, settings["filter"]),
        "miniroad": MiniRoad,
        "per-step": PerStep,
    }
    sizes = Sizes(
        info.sizes["features"], len(info.classes), settings["hidden"], info.sizes["horizon"]
    )
    return choose_method(builders, info.method)(sizes)


def train_online(
    data: OnlineData,
    videos: Sequence[LabelledVideo],
    method: str,
    given: Mapping[str, object],
    run: Run,
) -> Trained:
    """Train the named method on `videos`, with the `given` settings.

    The last step's weights are kept, so nothing is picked on any data.
    """
    settings = choose_settings(choose_method(METHODS, method), given)
    if len(classes := data.classes(videos)) < 2:
        raise UsageError("no action is marked in the training videos; list some in spans.csv")
    steps, paths = steps_for(data, settings), [video.path for video in videos]
    features = list(steps.read(paths, run.on_progress))
    targets = [
        targets_of(data.spans(video, edges_s), edges_s, classes)
        for video, rows in zip(videos, features, strict=True)
        for edges_s in [edges_of(rows, steps.step_s)]
    ]
    if not any(rows[:, 1:].any() for rows in targets):
        raise UsageError(f"no span holds the middle of a step, and steps last {steps.step_s:g} s")
    unlabelled = _unlabelled(settings.pop("unlabelled", ""), steps, run)
    if len(widths := {rows.shape[1] for rows in features + unlabelled}) > 1:
        raise UsageError(f"the files differ in their number of features: {sorted(widths)}")
    folders = "+".join(steps.folders) if isinstance(steps, FileSteps) else ""
    info = ModelInfo(
        task="online",
        method=method,
        classes=classes,
        extractor=steps.name,
        settings=settings | {"features": folders, "step_s": steps.step_s},
        sizes={"features": widths.pop(), "horizon": max(1, round(ANTICIPATED_S / steps.step_s))},
        seed=run.seed,
        trained_on=[short_fingerprint(path) for path in paths],
    )
    mean, spread = _mean_and_spread(features)
    digest = [float(rows.sum()) for rows in (*features, *unlabelled, *targets)]
    features, unlabelled = (
        [(rows - mean) / spread for rows in each] for each in (features, unlabelled)
    )
    tensors = _fit(info, features, targets, unlabelled, run.of_recipe([vars(info), digest]))
    tensors |= {"mean": mean, "spread": spread}
    if isinstance(steps, TwoStreamSteps):  # So that the model file is all that a user needs.
        tensors[TWO_STREAM] = np.fromfile(steps.file, np.uint8)
    return Trained(replace(info, step=settings["steps"]), tensors)


def _unlabelled(folder: str, steps: Steps, run: Run) -> list[Rows]:
    if not folder:
        return []
    found = find_files([Path(folder)])
    found.raise_if_unreadable()
    is_files = isinstance(steps, FileSteps)
    paths = [p for p in found.sidecars if p.suffix == ".npy"] if is_files else found.videos
    if not paths:
        raise UsageError(f"there are no {'.npy files' if is_files else 'videos'} in {folder}")
    return list(steps.read(paths, run.on_progress))


def _mean_and_spread(features: list[Rows]) -> tuple[Rows, Rows]:
    count = sum(map(len, features))
    mean = np.sum([rows.sum(axis=0, dtype=float) for rows in features], axis=0) / count
    variance = np.sum([((rows - mean) ** 2).sum(axis=0) for rows in features], axis=0) / count
    # Scaling up what hardly varies would make its noise count as much as anything else.
    spread = np.sqrt(variance.clip(min=max(variance.mean(), 1e-12)))
    return mean.astype(np.float32), spread.astype(np.float32)


def _fit(
    info: ModelInfo, features: list[Rows], targets: list[Rows], unlabelled: list[Rows], run: Run
) -> dict[str, np.ndarray]:
    torch.manual_seed(run.seed)
    network, settings = build_network(info).to(best_device()), info.settings

    def stage(
        loss: Callable[[Tensor, Tensor], Tensor], examples: Examples, run: Run
    ) -> dict[str, np.ndarray]:
        return fit(
            network,
            network.optimiser(settings["learning_rate"]),
            lambda random: loss(*examples.draw(settings["batch"], settings["noise"], random)),
            settings["steps"],
            run,
            schedule=cosine_decay,
            max_gradient=MAX_GRADIENT,
        ).weights

    if isinstance(network, Red):
        every = features + unlabelled
        exists = [np.ones((len(rows), 1), np.float32) for rows in every]
        stage(network.first_stage_loss, Examples(network, every, exists), run.part("forecast"))
    weights = stage(network.loss, Examples(network, features, targets), run)
    return {f"network/{name}": tensor for name, tensor in weights.items()}


class Examples:
    """Draws windows of videos, with zeros for what lies before or after a video."""

    def __init__(self, network: OnlineNetwork, features: list[Rows], targets: list[Rows]) -> None:
        self._videos = features, targets
        self._is_dense, self._horizon = network.learns_from == "all", network.horizon
        self._window = (
            min(network.window, max(map(len, features))) if self._is_dense else network.window
        )
        known = [np.flatnonzero(rows.any(axis=1)) for rows in targets]
        self._places = np.array([(n, step) for n, steps in enumerate(known) for step in steps])
        is_background = np.concatenate(
            [rows[s, 0] > 0 for rows, s in zip(targets, known, strict=True)]
        )
        is_halved = network.learns_from == "last, half background"
        weights = 1 / np.bincount(is_background)[is_background.astype(int)] ** is_halved
        self._shares = np.cumsum(weights) / weights.sum()

    def draw(self, count: int, noise: float, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A batch of steps with added noise, and their targets, as `OnlineNetwork.loss` takes."""
        places = self._places[np.searchsorted(self._shares[:-1], random.random(count))]
        length = self._window + self._horizon
        drawn = [np.zeros((count, length, each[0].shape[1]), np.float32) for each in self._videos]
        for row, (video, step) in enumerate(places.tolist()):
            first = step + 1 - self._window
            if self._is_dense:
                room = len(self._videos[0][video]) - self._window
                first = max(min(step - self._window // 2, room), 0)
            for batch, each in zip(drawn, self._videos, strict=True):
                part = each[video][max(first, 0) : first + length]
                batch[row, max(-first, 0) :][: len(part)] = part
        steps, targets = (torch.from_numpy(batch).to(best_device()) for batch in drawn)
        steps[:, : self._window] += noise * torch.randn_like(steps[:, : self._window])
        return steps, targets
