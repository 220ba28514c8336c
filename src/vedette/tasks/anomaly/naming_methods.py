"""Training for the methods that name a whole video: nearest and tcnn."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vedette.core.batches import batches
from vedette.core.progress import OnProgress, no_progress
from vedette.tasks.anomaly import c3d
from vedette.tasks.anomaly.c3d_features import (
    CLIPS_PER_BATCH,
    as_batch,
    load_c3d_weights,
    read_c3d_weights,
    read_clips,
)
from vedette.tasks.anomaly.method import Method, Training
from vedette.tasks.anomaly.nearest import NearestNeighbour, describe
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.anomaly.tcnn import TubeCnn
from vedette.tasks.features import Extractor, cached, reading
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History, best_device, fit, half_precision, weights_of
from vedette.tasks.model_file import ModelInfo, Tensors
from vedette.tasks.settings import MAX_STEPS, Number, Options
from vedette.video.frames import duration_s


def _named(index: int, score: float) -> Prediction:
    return Prediction(np.array([score], np.float32), None, np.array([index]))


class Nearest(Method):
    names_whole_videos = True

    def network(self, info: ModelInfo) -> nn.Module:
        return NearestNeighbour(info.sizes["videos"], info.sizes["inputs"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        read = training.extractor.read(training.train, training.run.on_progress)
        videos = torch.stack([describe(torch.from_numpy(features.values)) for features in read])
        model = NearestNeighbour(*videos.shape)
        model.videos = videos
        model.labels = torch.tensor([training.classes.index(v.label) for v in training.train])
        return History(weights=weights_of(model)), {
            "videos": len(videos),
            "inputs": videos.shape[1],
        }

    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        for features in extractor.read(videos, on_progress):
            index, similarity = network(torch.from_numpy(features.values).to(best_device()))
            yield _named(index, min(max(similarity, 0), 1))


class Tcnn(Method):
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
                logits = torch.stack([model.name_video([each]) for each in clips])
            labels = torch.tensor([training.classes.index(video.label) for video in chosen])
            return nn.functional.cross_entropy(logits.float(), labels.to(best_device()))

        rate = settings["learning_rate"]
        first, *others = model.parameters()
        # From scratch, raw pixels make the first layer's steps far too long for its small weights.
        first_rate = rate if training.run.weights else rate / c3d.PIXEL_SPREAD**2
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
            logits = network.name_video(map(as_batch, batches(clips, CLIPS_PER_BATCH)))
            yield _named(int(logits.argmax()), float(logits.softmax(0).max()))


def _spread_clips(path: Path, most: int) -> Tensors:
    """Gradients for every clip of a long video would not fit in memory, so training takes some."""
    every = max(1, int(np.ceil(duration_s(path) * c3d.FPS // c3d.CLIP_FRAMES / most)))
    return {"clips": np.stack([c for n, (*_, c) in enumerate(read_clips(path)) if n % every == 0])}
