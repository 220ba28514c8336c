"""Training for the baselines that learn normal video from its pixels: dictionary, autoencoder."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress, Progress
from vedette.tasks.anomaly import autoencoder, dictionary
from vedette.tasks.anomaly.autoencoder import FrameAutoencoder
from vedette.tasks.anomaly.dictionary import SparseCombinations
from vedette.tasks.anomaly.method import Method, Training
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.features import Extractor, reading
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History, best_device, fit, half_precision, weights_of
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options
from vedette.video.frames import read_frames

MAX_CUBES_PER_VIDEO, MAX_CUBES = 7000, 300_000
MAX_STACK_BYTES = 1_000_000_000
USUAL_PERCENTILE = 0.99
FRAMES_AT_ONCE = 64


def normal_stretches(video: LabelledVideo, width: int, height: int) -> Iterator[Iterator[Tensor]]:
    """The runs of grey frames that no span marks."""
    frames = read_frames(video.path, width, height, grey=True)
    for is_marked, run in groupby(frames, lambda f: video.is_marked((f[0] + f[1]) / 2)):
        if not is_marked:
            yield (torch.from_numpy(pixels) for *_, pixels in run)


def sliding(frames: Iterable[Tensor], overlap: int, size: int) -> Iterator[Tensor]:
    """Stacks of up to `overlap + size` frames, each starting `size` after the one before."""
    held: list[Tensor] = []
    for batch in batches(frames, size):
        held += batch
        if len(held) > overlap:
            yield torch.stack(held).to(best_device())
            held = held[len(held) - overlap :]


def sample(parts: Iterable[Tensor], most: int) -> Tensor:
    """Up to `most` rows, drawn evenly from all the parts without holding them all."""
    rows: list[Tensor] = []
    keys = torch.zeros(0)
    for part in parts:
        new_keys = torch.rand(len(part))
        wanted = new_keys < (keys.max() if len(keys) >= most else 1)
        rows.append(part[wanted.to(part.device)].cpu())
        keys = torch.cat([keys, new_keys[wanted]])
        if len(keys) > 1.25 * most:
            keys, kept = keys.topk(most, largest=False)
            rows = [torch.cat(rows)[kept]]
    return torch.cat(rows)[keys.argsort()[:most]] if rows else torch.zeros(0)


def _timed_frames(
    video: LabelledVideo, width: int, height: int, edges_s: list[float]
) -> Iterator[Tensor]:
    """Grey frames; `edges_s` is filled with their times as they are read."""
    for start_s, end_s, pixels in read_frames(video.path, width, height, grey=True):
        edges_s[-1:] = [start_s, end_s]
        yield torch.from_numpy(pixels)


class Dictionary(Method):
    options: ClassVar[Options] = {"combinations": Number(100, 1, 10_000)}
    reads_pixels = learns_from_normal_alone = True
    SIZE = (dictionary.WIDTH, dictionary.HEIGHT)

    def network(self, info: ModelInfo) -> nn.Module:
        return SparseCombinations(info.sizes["combinations"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        on_progress = training.run.on_progress
        most = min(MAX_CUBES_PER_VIDEO, MAX_CUBES // len(training.train) + 1)
        cubes = torch.cat(
            [sample(self._moving_cubes(v), most) for v in reading(training.train, on_progress)]
        )
        if len(cubes) < dictionary.COMPONENTS:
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
        return map(dictionary.motion_cubes, sliding(frames, dictionary.CUBE_FRAMES, FRAMES_AT_ONCE))

    def _moving_cubes(self, video: LabelledVideo) -> Iterator[Tensor]:
        for stretch in normal_stretches(video, *self.SIZE):
            yield from (cubes[dictionary.is_moving(cubes)] for cubes in self._cubes(stretch))

    def _frame_errors(self, model: SparseCombinations, frames: Iterable[Tensor]) -> Tensor:
        errors = [model.cube_errors(cubes).cpu() for cubes in self._cubes(frames)]
        return dictionary.frame_errors(torch.cat(errors)) if errors else torch.zeros(0)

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
            errors = self._frame_errors(network, _timed_frames(video, *self.SIZE, edges_s)).numpy()
            scores = np.zeros(len(edges_s) - 1, np.float32)
            if len(errors):  # A cube speaks for the frame in its middle.
                scores = np.pad(errors / (errors + float(network.usual)), (3, 2), "edge")
            yield Prediction(scores, np.array(edges_s))


class Autoencoder(Method):
    options: ClassVar[Options] = {
        "frames": Number(40, 1, 256),
        "width": Number(1.0, 0.01, 4),
        "steps": Number(10_000, 1, MAX_STEPS),
        "batch": Number(32, 1, 1024),
        "learning_rate": Number(0.01, 1e-7, 1),
    }
    reads_pixels = learns_from_normal_alone = True
    SIZE = (autoencoder.SIDE, autoencoder.SIDE)

    def network(self, info: ModelInfo) -> nn.Module:
        return FrameAutoencoder(info.settings["frames"], info.settings["width"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        settings, length = training.settings, training.settings["frames"]
        hop = max(1, length // 4)
        found = (
            stack[None, -length:]
            for video in reading(training.train, training.run.on_progress)
            for stretch in normal_stretches(video, *self.SIZE)
            for stack in sliding(stretch, length - 1, hop)
        )
        stacks = sample(found, MAX_STACK_BYTES // (length * autoencoder.SIDE**2))
        if not len(stacks):
            raise UsageError(f"no normal stretch is {length} frames long; set frames lower")
        model = FrameAutoencoder(length, settings["width"]).to(best_device())

        def batch_loss(random: np.random.Generator) -> Tensor:
            chosen = stacks[random.integers(len(stacks), size=settings["batch"])]
            with half_precision():
                errors: Tensor = model(chosen.to(best_device()))
            return errors.mean()

        optimiser = torch.optim.Adagrad(
            model.parameters(), settings["learning_rate"], weight_decay=1e-6
        )
        return fit(model, optimiser, batch_loss, settings["steps"], training.run), {}

    @torch.no_grad()
    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        assert isinstance(network, FrameAutoencoder)
        length = network.encode1.in_channels
        for video in reading(videos, on_progress):
            edges_s: list[float] = []
            errors = []
            for frames in batches(_timed_frames(video, *self.SIZE, edges_s), length):
                stack = torch.stack(frames + frames[-1:] * (length - len(frames)))
                errors.append(network(stack[None].to(best_device()))[0, : len(frames)].cpu())
            yield Prediction(autoencoder.irregularity(torch.cat(errors)).numpy(), np.array(edges_s))
