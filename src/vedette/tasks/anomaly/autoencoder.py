"""A convolutional autoencoder (Hasan et al., 2016): what it cannot rebuild is irregular."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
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
from vedette.tasks.loop import History, best_device, fit, half_precision
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.settings import MAX_STEPS, Number, Options

SIDE = 227
MAX_STACK_BYTES = 1_000_000_000


class FrameAutoencoder(nn.Module):
    """Rebuilds a stack of frames through a narrow code.

    A stack of grey frames goes in as channels. `width` scales every layer; the paper's is 1.
    """

    def __init__(self, frames: int, width: float = 1.0) -> None:
        super().__init__()
        wide, middle, narrow = (max(1, round(channels * width)) for channels in (512, 256, 128))
        self.encode1 = nn.Conv2d(frames, wide, 11, stride=4)
        self.encode2 = nn.Conv2d(wide, middle, 5, padding=2)
        self.encode3 = nn.Conv2d(middle, narrow, 3, padding=1)
        self.decode3 = nn.ConvTranspose2d(narrow, middle, 3, padding=1)
        self.decode2 = nn.ConvTranspose2d(middle, wide, 5, padding=2)
        self.decode1 = nn.ConvTranspose2d(wide, frames, 11, stride=4)

    def forward(self, stacks: Tensor) -> Tensor:
        """(n, frames, 227, 227) bytes to each frame's mean squared error: (n, frames)."""
        pixels = stacks / 255 - 0.5
        hidden, places1 = functional.max_pool2d_with_indices(self.encode1(pixels).tanh(), [2, 2])
        hidden, places2 = functional.max_pool2d_with_indices(self.encode2(hidden).tanh(), [2, 2])
        hidden = self.decode3(self.encode3(hidden).tanh()).tanh()
        hidden = functional.max_unpool2d(hidden, places2, [2, 2], output_size=[27, 27])
        hidden = self.decode2(hidden).tanh()
        hidden = functional.max_unpool2d(hidden, places1, [2, 2], output_size=[55, 55])
        rebuilt: Tensor = self.decode1(hidden)
        return (rebuilt - pixels).square().mean((2, 3))


def irregularity(errors: Tensor) -> Tensor:
    """One video's (frames,) errors to scores from 0 to 1, relative to that video alone."""
    return (errors - errors.min()) / errors.max().clamp(min=1e-12)


class Autoencoder(Method):
    """The `autoencoder` method, which learns to rebuild stacks of normal frames."""

    options: ClassVar[Options] = {
        "frames": Number(40, 1, 256),
        "width": Number(1.0, 0.01, 4),
        "steps": Number(10_000, 1, MAX_STEPS),
        "batch": Number(32, 1, 1024),
        "learning_rate": Number(0.01, 1e-7, 1),
    }
    reads_pixels = learns_from_normal_alone = True
    SIZE = (SIDE, SIDE)

    def network(self, info: ModelInfo) -> nn.Module:
        return FrameAutoencoder(info.settings["frames"], info.settings["width"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        settings, length = training.settings, training.settings["frames"]
        hop = max(1, length // 4)
        found = (
            stack[None, -length:]
            for video in reading(training.train, training.run.on_progress)
            for stretch in normal_stretches(video, *self.SIZE)
            for stack in overlapping_stacks(stretch, length - 1, hop)
        )
        stacks = reservoir_sample(found, MAX_STACK_BYTES // (length * SIDE**2))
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
            for frames in batches(timed_frames(video, *self.SIZE, edges_s), length):
                stack = torch.stack(frames + frames[-1:] * (length - len(frames)))
                errors.append(network(stack[None].to(best_device()))[0, : len(frames)].cpu())
            yield Prediction(irregularity(torch.cat(errors)).numpy(), np.array(edges_s))
