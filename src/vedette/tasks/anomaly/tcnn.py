"""TCNN (Hou, Chen and Shah, 2017): C3D with tube-of-interest pooling in place of pool5."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vedette.core.batches import batches
from vedette.core.progress import OnProgress, no_progress
from vedette.tasks.anomaly.base import Method, Training
from vedette.tasks.anomaly.c3d import (
    C3D,
    CLIP_FRAMES,
    CLIPS_PER_BATCH,
    FPS,
    PIXEL_SPREAD,
    as_batch,
    load_c3d_weights,
    read_c3d_weights,
    read_clips,
)
from vedette.tasks.anomaly.prediction import Prediction, whole_video_prediction
from vedette.tasks.features import Extractor, cached, reading
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History, best_device, fit, half_precision
from vedette.tasks.model_file import ModelInfo, Tensors
from vedette.tasks.settings import MAX_STEPS, Number, Options
from vedette.video.frames import duration_s

CELLS = 4


def pool_tube(maps: Tensor, boxes: Sequence[tuple[int, int, int, int]] | None = None) -> Tensor:
    """(channels, time, height, width) to (channels, 4, 4): the maximum in space, then in time.

    `boxes` gives left, top, right and bottom for each slice of time; without it, the whole frame.
    """
    slices = maps.unbind(1)
    if boxes is not None:
        slices = tuple(s[:, t:b, x:r] for s, (x, t, r, b) in zip(slices, boxes, strict=True))
    return torch.stack([functional.adaptive_max_pool2d(s, CELLS) for s in slices]).amax(0)


class TubeCnn(C3D):
    """Classifies a whole video, which is pooled as one tube."""

    def video_logits(self, batches: Iterable[Tensor]) -> Tensor:
        """Logits for one video, from its clips in batches of (n, 3, 16, 112, 112)."""
        # A maximum over time can be taken batch by batch, so a video of any length fits.
        pooled = None
        for clips in batches:
            tube = pool_tube(self.last_maps(clips).transpose(0, 1).flatten(1, 2))
            pooled = tube if pooled is None else torch.maximum(pooled, tube)
        assert pooled is not None
        return self.classify(pooled[None])[0]


class Tcnn(Method):
    """The `tcnn` method, which trains a `TubeCnn` on clips spread over each video."""

    options: ClassVar[Options] = {
        "width": Number(1.0, 0.01, 2),
        "steps": Number(5000, 1, MAX_STEPS),
        "batch": Number(4, 1, 256),
        "clips": Number(16, 1, 1000),
        "learning_rate": Number(1e-4, 1e-7, 1),
    }
    reads_pixels = names_whole_videos = True

    def network(self, info: ModelInfo) -> nn.Module:
        return TubeCnn(len(info.classes), info.settings["width"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        settings, videos = training.settings, training.train
        model = TubeCnn(len(training.classes), settings["width"])
        if training.run.weights:
            load_c3d_weights(model, read_c3d_weights(training.run.weights))
        model.to(best_device())

        def read(chosen: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[Tensors]:
            def compute(paths: list[Path]) -> Iterator[Tensors]:
                return (_spread_clips(path, settings["clips"]) for path in paths)

            paths = [video.path for video in chosen]
            return cached(f"c3d-clips-{settings['clips']}", paths, compute, on_progress)

        for _ in read(videos, training.run.on_progress):
            pass  # Decode everything now, so that a bad file fails before any training.

        def batch_loss(random: np.random.Generator) -> Tensor:
            chosen = [videos[n] for n in random.integers(len(videos), size=int(settings["batch"]))]
            clips = (as_batch(kept["clips"]) for kept in read(chosen, no_progress))
            with half_precision():
                logits = torch.stack([model.video_logits([each]) for each in clips])
            labels = torch.tensor([training.classes.index(video.label) for video in chosen])
            return nn.functional.cross_entropy(logits.float(), labels.to(best_device()))

        rate = settings["learning_rate"]
        first, *others = model.parameters()
        # From scratch, raw pixels make the first layer's steps far too long for its small weights.
        first_rate = rate if training.run.weights else rate / PIXEL_SPREAD**2
        groups: list[dict[str, Any]] = [{"params": [first], "lr": first_rate}, {"params": others}]
        optimiser = torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=5e-4)
        return fit(model, optimiser, batch_loss, settings["steps"], training.run), {}

    @torch.no_grad()
    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        assert isinstance(network, TubeCnn)
        for video in reading(videos, on_progress):
            clips = (pixels for *_, pixels in read_clips(video.path))
            logits = network.video_logits(map(as_batch, batches(clips, CLIPS_PER_BATCH)))
            yield whole_video_prediction(int(logits.argmax()), float(logits.softmax(0).max()))


def _spread_clips(path: Path, most: int) -> Tensors:
    """Gradients for every clip of a long video would not fit in memory, so training takes some."""
    every = max(1, int(np.ceil(duration_s(path) * FPS // CLIP_FRAMES / most)))
    return {"clips": np.stack([c for n, (*_, c) in enumerate(read_clips(path)) if n % every == 0])}
