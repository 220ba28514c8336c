"""TCNN (Hou, Chen and Shah, 2017): C3D with tube-of-interest pooling in place of pool5."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from vedette.tasks.anomaly.c3d import C3D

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
    def name_video(self, batches: Iterable[Tensor]) -> Tensor:
        """Logits for one video, from its clips in batches of (n, 3, 16, 112, 112)."""
        # A maximum over time can be taken batch by batch, so a video of any length fits.
        pooled = None
        for clips in batches:
            tube = pool_tube(self.last_maps(clips).transpose(0, 1).flatten(1, 2))
            pooled = tube if pooled is None else torch.maximum(pooled, tube)
        assert pooled is not None
        return self.classify(pooled[None])[0]
