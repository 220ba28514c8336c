"""Sparse combinations (Lu, Shi and Jia, 2013): normal motion is what a small basis can rebuild."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress, Progress
from vedette.tasks.anomaly.base import Method, Training
from vedette.tasks.anomaly.frames import (
    normal_stretches,
    overlapping_stacks,
    reservoir_sample,
    timed_frames,
)
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.features import Extractor, reading
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History, best_device, weights_of
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import Number, Options

HEIGHT, WIDTH = 120, 160
CUBE_SIDE, CUBE_FRAMES = 10, 5
MIN_CUBE_SUM = 5.0
COMPONENTS, BASIS_SIZE, MAX_ERROR = 100, 20, 0.2
ROUNDS_OF_K_MEANS, ROUNDS_OF_DESCENT = 10, 30

MAX_CUBES_PER_VIDEO, MAX_CUBES = 7000, 300_000
USUAL_PERCENTILE = 0.99
FRAMES_AT_ONCE = 64


def motion_cubes(frames: Tensor) -> Tensor:
    """(n, 120, 160) grey bytes to the cubes that start at each frame: (n - 5, 12, 16, 500)."""
    taps = torch.tensor([-0.5, 0, -0.5], device=frames.device).softmax(0)  # A Gaussian of sigma 1.
    padded = functional.pad(frames[:, None] / 255, (1, 1, 1, 1), "replicate")
    change = functional.conv2d(padded, torch.outer(taps, taps)[None, None])[:, 0].diff(dim=0).abs()
    cubes = change.unfold(0, CUBE_FRAMES, 1)
    return cubes.unfold(1, CUBE_SIDE, CUBE_SIDE).unfold(2, CUBE_SIDE, CUBE_SIDE).flatten(3)


def is_moving(cubes: Tensor) -> Tensor:
    """Which of the (..., 500) cubes hold enough change to be judged."""
    return cubes.sum(-1) > MIN_CUBE_SUM


class SparseCombinations(nn.Module):
    """The learnt combinations, which give each cube of motion an error.

    `bases` holds each combination as orthonormal columns. An error of `usual` scores 0.5.
    """

    mean: Tensor
    components: Tensor
    bases: Tensor
    usual: Tensor

    def __init__(self, combinations: int) -> None:
        super().__init__()
        size = CUBE_FRAMES * CUBE_SIDE**2
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("components", torch.zeros(size, COMPONENTS))
        self.register_buffer("bases", torch.zeros(combinations, COMPONENTS, BASIS_SIZE))
        self.register_buffer("usual", torch.ones(()))

    @classmethod
    def learn(cls, cubes: Tensor, max_combinations: int) -> "SparseCombinations":
        """Add combinations until they rebuild all of the (n, 500) moving cubes."""
        cubes = functional.normalize(cubes, dim=1)
        mean = cubes.mean(0)
        components = torch.linalg.eigh(cubes.T.cov()).eigenvectors[:, -COMPONENTS:]
        uncovered = (cubes - mean) @ components
        bases: list[Tensor] = []
        while len(uncovered) >= BASIS_SIZE and len(bases) < max_combinations:
            bases.append(_learn_combination(uncovered))
            uncovered = uncovered[_errors(uncovered, bases[-1]) >= MAX_ERROR]
        model = cls(len(bases))
        model.mean, model.components, model.bases = mean, components, torch.stack(bases)
        return model

    def cube_errors(self, cubes: Tensor) -> Tensor:
        """Each cube's error under the combination that suits it best; 0 where nothing moves."""
        moving = is_moving(cubes)
        points = (functional.normalize(cubes[moving], dim=1) - self.mean) @ self.components
        errors = torch.zeros_like(moving, dtype=points.dtype)
        errors[moving] = torch.stack([_errors(points, basis) for basis in self.bases]).amin(0)
        return errors


def frame_errors(cube_errors: Tensor) -> Tensor:
    """(frames, 12, 16) to (frames,): the worst cell after a 5x5x5 box filter."""
    padded = functional.pad(cube_errors[None, None], (2, 2, 2, 2, 0, 0))
    padded = functional.pad(padded, (0, 0, 0, 0, 2, 2), "replicate")
    return functional.avg_pool3d(padded, 5, 1)[0, 0].amax((1, 2))


def _errors(points: Tensor, orthonormal: Tensor) -> Tensor:
    return (points.square().sum(1) - (points @ orthonormal).square().sum(1)).clamp(min=0)


def _learn_combination(points: Tensor) -> Tensor:
    basis, members = _k_means(points).T, points
    for _ in range(ROUNDS_OF_DESCENT):
        weights = members @ torch.linalg.pinv(basis).T
        gradient = (weights @ basis.T - members).T @ weights
        # One over the largest curvature is the longest step that cannot overshoot.
        basis = basis - gradient / torch.linalg.matrix_norm(weights.T @ weights, 2).clamp(min=1e-9)
        covered = _errors(points, torch.linalg.qr(basis).Q) < MAX_ERROR
        members = points[covered] if covered.sum() >= BASIS_SIZE else points
    return torch.as_tensor(torch.linalg.qr(basis).Q)


def _k_means(points: Tensor) -> Tensor:
    centres = points[torch.randperm(len(points))[:BASIS_SIZE]]
    for _ in range(ROUNDS_OF_K_MEANS):
        nearest = torch.cdist(points, centres).argmin(1)[:, None].expand_as(points)
        centres = centres.scatter_reduce(0, nearest, points, "mean", include_self=False)
    return centres


class Dictionary(Method):
    """The `dictionary` method, which learns sparse combinations from normal frames."""

    options: ClassVar[Options] = {"combinations": Number(100, 1, 10_000)}
    reads_pixels = learns_from_normal_alone = True
    SIZE = (WIDTH, HEIGHT)

    def network(self, info: ModelInfo) -> nn.Module:
        return SparseCombinations(info.sizes["combinations"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        on_progress = training.run.on_progress
        most = min(MAX_CUBES_PER_VIDEO, MAX_CUBES // len(training.train) + 1)
        cubes = torch.cat(
            [
                reservoir_sample(self._moving_cubes(v), most)
                for v in reading(training.train, on_progress)
            ]
        )
        if len(cubes) < COMPONENTS:
            raise UsageError("too little moves in the normal footage to learn a dictionary")
        on_progress(Progress("Learning combinations"))
        model = SparseCombinations.learn(cubes.to(best_device()), training.settings["combinations"])
        # The paper gives no threshold. Here, 1% of the normal training frames score above 0.5.
        stretches = (
            s for v in reading(training.train, on_progress) for s in normal_stretches(v, *self.SIZE)
        )
        errors = torch.cat([self._frame_errors(model, stretch) for stretch in stretches])
        model.usual = errors.kthvalue(round(USUAL_PERCENTILE * len(errors))).values.clamp(min=1e-6)
        return History(weights=weights_of(model)), {"combinations": len(model.bases)}

    def _cubes(self, frames: Iterable[Tensor]) -> Iterator[Tensor]:
        return map(motion_cubes, overlapping_stacks(frames, CUBE_FRAMES, FRAMES_AT_ONCE))

    def _moving_cubes(self, video: LabelledVideo) -> Iterator[Tensor]:
        for stretch in normal_stretches(video, *self.SIZE):
            yield from (cubes[is_moving(cubes)] for cubes in self._cubes(stretch))

    def _frame_errors(self, model: SparseCombinations, frames: Iterable[Tensor]) -> Tensor:
        errors = [model.cube_errors(cubes).cpu() for cubes in self._cubes(frames)]
        return frame_errors(torch.cat(errors)) if errors else torch.zeros(0)

    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        assert isinstance(network, SparseCombinations)
        for video in reading(videos, on_progress):
            edges_s: list[float] = []
            errors = self._frame_errors(network, timed_frames(video, *self.SIZE, edges_s)).numpy()
            scores = np.zeros(len(edges_s) - 1, np.float32)
            if len(errors):  # A cube speaks for the frame in its middle.
                scores = np.pad(errors / (errors + float(network.usual)), (3, 2), "edge")
            yield Prediction(scores, np.array(edges_s))
