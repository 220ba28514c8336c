"""C3D (Tran et al., 2015): 3-D convolutions over clips of 16 frames, and their features.

The user supplies the weights.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.features import Features, as_bag, cached
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import best_device, read_tensors
from vedette.tasks.model_file import Tensors
from vedette.video.frames import duration_s, read_frames
from vedette.video.picture import Pixels

FPS, CLIP_FRAMES = 30, 16
HEIGHT, WIDTH, CROP = 128, 171, 112
PIXEL_MEAN = (104.0, 117.0, 128.0)
PIXEL_SPREAD = 64  # Pixels come on a scale of 0 to 255.
CHANNELS = {
    "conv1a": 64,
    "conv2a": 128,
    "conv3a": 256,
    "conv3b": 256,
    "conv4a": 512,
    "conv4b": 512,
    "conv5a": 512,
    "conv5b": 512,
}
POOL_AFTER = {"conv1a": (1, 2, 2), "conv2a": (2, 2, 2), "conv3b": (2, 2, 2), "conv4b": (2, 2, 2)}

CLIPS_PER_BATCH = 4


class C3D(nn.Module):
    """The network, with `width` scaling every layer; the paper's is 1."""

    def __init__(self, classes: int = 487, width: float = 1.0) -> None:
        super().__init__()
        inputs = 3
        for name, channels in CHANNELS.items():
            outputs = max(1, round(channels * width))
            self.add_module(name, nn.Conv3d(inputs, outputs, 3, padding=1))
            inputs = outputs
        hidden = max(1, round(4096 * width))
        self.fc6, self.fc7 = nn.Linear(inputs * 16, hidden), nn.Linear(hidden, hidden)
        self.fc8 = nn.Linear(hidden, classes)
        self.dropout = nn.Dropout(0.5)
        for name, parameter in self.named_parameters():
            if name.endswith("weight") and not name.startswith("fc8"):
                nn.init.kaiming_normal_(parameter)
        self.get_parameter("conv1a.weight").data /= PIXEL_SPREAD

    def last_maps(self, clips: Tensor) -> Tensor:
        """(n, 3, 16, 112, 112) RGB from 0 to 255, to conv5b's maps of (n, 512, 2, 7, 7)."""
        maps = clips - torch.tensor(PIXEL_MEAN, device=clips.device)[:, None, None, None]
        for name in CHANNELS:
            maps = self.get_submodule(name)(maps).relu()
            if name in POOL_AFTER:
                maps = functional.max_pool3d(maps, POOL_AFTER[name])
        return maps

    def pool5(self, clips: Tensor) -> Tensor:
        """Clips as `last_maps` takes them, to pooled maps of (n, 512, 1, 4, 4)."""
        return functional.max_pool3d(self.last_maps(clips), 2, padding=(0, 1, 1))

    def features(self, clips: Tensor) -> Tensor:
        """fc6 after its ReLU: (n, 4096)."""
        return torch.relu(self.fc6(self.pool5(clips).flatten(1)))

    def classify(self, pooled: Tensor) -> Tensor:
        """Pooled maps to (n, classes) logits."""
        hidden = self.dropout(self.fc6(pooled.flatten(1)).relu())
        return torch.as_tensor(self.fc8(self.dropout(self.fc7(hidden).relu())))

    def forward(self, clips: Tensor) -> Tensor:
        return self.classify(self.pool5(clips))


def published_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Layers up to fc7 under this network's names, from `conv1` or `backbone.conv1a.conv` alike."""
    renamed = {}
    for name, tensor in weights.items():
        if match := re.search(r"(?:^|\.)(conv\d[ab]?|fc[67])(?:\.conv)?\.(weight|bias)$", name):
            layer = match[1] + "a" * (match[1] in ("conv1", "conv2"))
            renamed[f"{layer}.{match[2]}"] = tensor
    return renamed


def read_clips(path: Path) -> Iterator[tuple[float, float, Pixels]]:
    """Disjoint clips of (3, 16, 112, 112) with their times. A short video holds its last frame."""
    top, left = (HEIGHT - CROP) // 2, (WIDTH - CROP) // 2
    frames = read_frames(path, WIDTH, HEIGHT, fps=FPS)
    for n, clip in enumerate(batches(frames, CLIP_FRAMES)):
        if n == 0 or len(clip) == CLIP_FRAMES:
            clip += clip[-1:] * (CLIP_FRAMES - len(clip))
            pixels = np.stack([frame[top : top + CROP, left : left + CROP] for *_, frame in clip])
            yield clip[0][0], clip[-1][1], pixels.transpose(3, 0, 1, 2)


def as_batch(clips: Iterable[Pixels]) -> Tensor:
    """Stack clips into a float tensor of (n, 3, 16, 112, 112), on the device that computes."""
    return torch.from_numpy(np.stack(list(clips))).to(best_device()).float()


def read_c3d_weights(path: Path) -> dict[str, Tensor]:
    """From safetensors, a vedette TCNN model, or a PyTorch file, of which only tensors are read."""
    weights = published_weights(read_tensors(path))
    for layer in [*CHANNELS, "fc6"]:
        if not {f"{layer}.weight", f"{layer}.bias"} <= weights.keys():
            raise UsageError(f"{path} is not C3D: it lacks the layer {layer}")
    return weights


def load_c3d_weights(network: C3D, weights: dict[str, Tensor]) -> None:
    """Copy what `read_c3d_weights` gave into the network. Other layers stay as they are."""
    try:
        network.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise UsageError(f"the C3D weights do not fit a network of this width: {error}") from error


class C3dFeatures:
    """fc6 for every 16 frames, at unit length, in 32 segments."""

    def __init__(self, weights_file: Path) -> None:
        weights = read_c3d_weights(weights_file)
        self._network = C3D(width=len(weights["fc6.bias"]) / 4096)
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


def unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))
