"""C3D's clips and features, with weights that the user supplies."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.anomaly import c3d
from vedette.tasks.anomaly.bags import unit_rows
from vedette.tasks.features import Features, as_bag, cached
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import best_device, read_tensors
from vedette.tasks.model_file import Tensors
from vedette.video.frames import duration_s, read_frames
from vedette.video.picture import Pixels

CLIPS_PER_BATCH = 4


def read_clips(path: Path) -> Iterator[tuple[float, float, Pixels]]:
    """Disjoint clips of (3, 16, 112, 112) with their times. A short video holds its last frame."""
    top, left = (c3d.HEIGHT - c3d.CROP) // 2, (c3d.WIDTH - c3d.CROP) // 2
    frames = read_frames(path, c3d.WIDTH, c3d.HEIGHT, fps=c3d.FPS)
    for n, clip in enumerate(batches(frames, c3d.CLIP_FRAMES)):
        if n == 0 or len(clip) == c3d.CLIP_FRAMES:
            clip += clip[-1:] * (c3d.CLIP_FRAMES - len(clip))
            pixels = np.stack(
                [frame[top : top + c3d.CROP, left : left + c3d.CROP] for *_, frame in clip]
            )
            yield clip[0][0], clip[-1][1], pixels.transpose(3, 0, 1, 2)


def as_batch(clips: Iterable[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack(list(clips))).to(best_device()).float()


def read_c3d_weights(path: Path) -> dict[str, Tensor]:
    """From safetensors, a vedette TCNN model, or a PyTorch file, of which only tensors are read."""
    weights = c3d.published_weights(read_tensors(path))
    for layer in [*c3d.CHANNELS, "fc6"]:
        if not {f"{layer}.weight", f"{layer}.bias"} <= weights.keys():
            raise UsageError(f"{path} is not C3D: it lacks the layer {layer}")
    return weights


def load_c3d_weights(network: c3d.C3D, weights: dict[str, Tensor]) -> None:
    try:
        network.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise UsageError(f"the C3D weights do not fit a network of this width: {error}") from error


class C3dFeatures:
    """fc6 for every 16 frames, at unit length, in 32 segments."""

    def __init__(self, weights_file: Path) -> None:
        weights = read_c3d_weights(weights_file)
        self._network = c3d.C3D(width=len(weights["fc6.bias"]) / 4096)
        load_c3d_weights(self._network, weights)
        self._network.eval().to(best_device())
        with weights_file.open("rb") as file:
            self.name = "c3d-" + hashlib.file_digest(file, "sha256").hexdigest()[:12]

    def read(self, videos: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[Features]:
        paths = [video.path for video in videos]
        for kept in cached(self.name, paths, lambda paths: map(self._compute, paths), on_progress):
            yield as_bag(unit_rows(kept["clips"]), kept["edges_s"])

    @torch.no_grad()
    def _compute(self, path: Path) -> Tensors:
        rows, starts_s = [], []
        for clips in batches(read_clips(path), CLIPS_PER_BATCH):
            rows.append(self._network.features(as_batch(pixels for *_, pixels in clips)).cpu())
            starts_s += [start_s for start_s, *_ in clips]
        return {
            "clips": torch.cat(rows).numpy(),
            "edges_s": np.array([*starts_s, duration_s(path)]),
        }
