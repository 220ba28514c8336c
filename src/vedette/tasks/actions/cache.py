"""The cache of features, frames and flow that spares training from decoding clips again."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from safetensors import safe_open

from vedette.core.progress import OnProgress
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.actions.clip import read_clip
from vedette.tasks.actions.sampling import frame_side, snippet_frames
from vedette.tasks.features import cache_files, cached, parallel_map
from vedette.tasks.model_file import Settings, Tensors
from vedette.video.picture import Pixels

VERSION = "actions-v1"
JPEG_QUALITY = 95


def clip_features(
    paths: Sequence[Path], stream: str, settings: Settings, on_progress: OnProgress
) -> np.ndarray:
    """The (videos, features) input of a linear stream, computed once for each video."""

    def compute(path: Path) -> Tensors:
        return {"features": read_clip(path, settings).features_of(stream)}

    name = f"{VERSION}-{EXTRACTOR}-{stream}-{settings['view']}-{settings['fps']}"
    kept = cached(name, paths, lambda missing: parallel_map(compute, missing), on_progress)
    return np.stack([each["features"] for each in kept])


class StoredInput:
    """A video's frames or flow as JPEGs, as the paper keeps them. A snippet reads only its own."""

    def __init__(self, file: Path) -> None:
        self._file = file
        with safe_open(file, "np") as stored:
            self._ends = stored.get_tensor("ends").tolist()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def snippet(self, start: int, length: int) -> Pixels:
        """Decode `length` frames from `start`, stacked as (height, width, channels)."""
        with safe_open(self._file, "np") as stored:
            jpegs, ends = stored.get_slice("jpegs"), self._ends
            parts = [jpegs[ends[n] : ends[n + 1]] for n in snippet_frames(start, length, len(self))]
        images = [np.asarray(cv2.imdecode(part, cv2.IMREAD_UNCHANGED)) for part in parts]
        # Flow is stored as one grey picture, with x above y.
        return np.dstack(
            [each if each.ndim == 3 else np.dstack(np.split(each, 2)) for each in images]
        )


def stored_inputs(
    paths: Sequence[Path], stream: str, settings: Settings, on_progress: OnProgress
) -> list[StoredInput]:
    """Each video's input to a TSN stream, computed the first time that it is asked for."""
    side, solver = frame_side(settings["size"]), settings["flow"]

    def compute(path: Path) -> Tensors:
        images = read_clip(path, settings).input_of(stream, side, solver)
        if images.shape[3] == 2:
            images = np.concatenate([images[..., 0], images[..., 1]], axis=1)
        jpegs = [
            cv2.imencode(".jpg", i, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1] for i in images
        ]
        return {"jpegs": np.concatenate(jpegs).ravel(), "ends": np.cumsum([0, *map(len, jpegs)])}

    kind = "frames" if stream in ("rgb", "difference") else f"{stream}-{solver}"
    name = f"{VERSION}-{kind}-{side}-{settings['view']}-{settings['fps']}"
    files = cache_files(name, paths, lambda missing: parallel_map(compute, missing), on_progress)
    return list(map(StoredInput, files))
