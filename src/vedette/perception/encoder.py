"""Embed a region of a window as an X-CLIP vector, which can be compared with a sentence's."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.networks.pretrained import Pretrained
from vedette.networks.runtime import Network, Precision, best_precision
from vedette.perception.light import brighten
from vedette.perception.regions import Region
from vedette.video.picture import Picture, Pixels

XCLIP = Pretrained(
    "microsoft/xclip-base-patch32", ("config.json", "model.safetensors", "tokenizer.json")
)
# Stored with every vector. Change it with anything that changes what a moment's numbers mean.
EXTRACTOR = "xclip-b32-v2"
RANGES_FILE = Path(__file__).with_name("xclip_ranges.safetensors")

DIMENSIONS = 512
FRAMES, GRID, PATCH_SIDE = 8, 7, 32
# The half of the patches that moves most costs half as much to encode, and scores as well.
KEPT_PATCHES = 25

Vectors = NDArray[np.float32]


def clip_inputs(pictures: Sequence[Picture], region: Region) -> tuple[Pixels, NDArray[np.int64]]:
    """Give the network's inputs for a region: the patches that move most, and their places.

    The patches have the shape (FRAMES, KEPT_PATCHES, PATCH_SIDE**2 * 3). Their places are indices
    into the grid, row by row.
    """
    energy = cv2.resize(region.energy, (GRID, GRID), interpolation=cv2.INTER_AREA)
    # Among still patches, those beside the motion come first.
    energy = energy + 0.2 * cv2.blur(energy, (3, 3))
    places = np.sort(np.argsort(-energy, axis=None, kind="stable")[:KEPT_PATCHES])
    side = GRID * PATCH_SIDE
    chosen = [pictures[(2 * n + 1) * len(pictures) // (2 * FRAMES)] for n in range(FRAMES)]
    clip = brighten(np.stack([picture.crop(region.box, side, side) for picture in chosen]))
    grid = clip.reshape(FRAMES, GRID, PATCH_SIDE, GRID, PATCH_SIDE * 3).swapaxes(2, 3)
    patches = grid[:, places // GRID, places % GRID].reshape(FRAMES, KEPT_PATCHES, -1)
    return np.ascontiguousarray(patches), places


class ClipEncoder:
    """Embeds regions. The network loads on first use."""

    def __init__(self, precision: Precision | None = None) -> None:
        self.precision = precision or best_precision()

    def submit(self, pictures: Sequence[Picture], region: Region) -> Future[Vectors]:
        """Start embedding a region of the pictures, as a unit vector of shape (512,)."""
        return self.load().submit(*clip_inputs(pictures, region))

    def load(self) -> Network:
        """Give the network, which all encoders of this precision share."""
        return _load(self.precision)


@cache
def _load(precision: Precision) -> Network:
    name = f"{EXTRACTOR}-{precision}"
    if precision == "int8":
        name += "-" + hashlib.sha256(RANGES_FILE.read_bytes()).hexdigest()[:8]
    return Network(name, partial(_build, precision), cpu_only=precision == "int8")


def _build(precision: Precision) -> tuple[Any, list[NDArray[Any]]]:
    from safetensors.torch import load_file

    from vedette.networks.int8 import use_int8
    from vedette.networks.xclip import VideoTower, load_xclip

    tower = VideoTower(load_xclip(XCLIP.folder()))
    if precision == "int8":
        use_int8(tower, load_file(RANGES_FILE))
    patches = np.zeros((FRAMES, KEPT_PATCHES, PATCH_SIDE**2 * 3), np.uint8)
    return tower, [patches, np.arange(KEPT_PATCHES)]
