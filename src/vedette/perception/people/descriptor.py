"""Embed a crop of a person as a vector that can be compared with another's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.networks.runtime import Network
from vedette.video.picture import Pixels, resize

STRIPES_RESNET = "resnet18.a1_in1k"


@dataclass(frozen=True)
class Descriptor:
    """Embeds RGB crops of people, giving one row for each.

    `name` is stored with every vector, and `build` gives the PyTorch module. `changes_clothes` says
    that it was trained on people in several outfits.
    """

    name: str
    height: int
    build: Callable[[], Any]
    changes_clothes: bool = False
    keep: bool = True

    def __call__(self, crops: Iterable[Pixels]) -> NDArray[np.float32]:
        started = [self._network.submit(fit_crop(crop, self.height)[None]) for crop in crops]
        return np.concatenate([vector.result() for vector in started])

    @cached_property
    def _network(self) -> Network:
        example = np.zeros((1, self.height, self.height // 2, 3), np.uint8)
        return Network(self.name, lambda: (self.build(), [example]), keep=self.keep)


def fit_crop(crop: Pixels, height: int) -> Pixels:
    """Resize an RGB crop to the shape (height, height // 2, 3)."""
    return resize(crop, height // 2, height)


def _build_stripes() -> Any:
    from vedette.networks.stripes import Stripes

    return Stripes(STRIPES_RESNET)


OUTFIT = Descriptor("stripes-r18-v1", 128, _build_stripes)
