"""BN-Inception (Ioffe and Szegedy, 2015), with the layer names of the published weights."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

# Channels of: 1x1; 3x3's reduction and itself; the double 3x3's reduction and itself; the pool's
# projection. A block with no 1x1 halves the picture, and passes its pool straight on.
BLOCKS = {
    "3a": (64, 64, 64, 64, 96, 32),
    "3b": (64, 64, 96, 64, 96, 64),
    "3c": (0, 128, 160, 64, 96, 0),
    "4a": (224, 64, 96, 96, 128, 128),
    "4b": (192, 96, 128, 96, 128, 128),
    "4c": (160, 128, 160, 128, 160, 128),
    "4d": (96, 128, 192, 160, 192, 128),
    "4e": (0, 128, 192, 192, 256, 0),
    "5a": (352, 192, 320, 160, 224, 128),
    "5b": (352, 192, 320, 192, 224, 128),
}


class BNInception(nn.Module):
    """Gives 1,024 pooled features. `pretrained_cfg` describes its input, as timm's does."""

    pretrained_cfg: ClassVar = {
        "first_conv": "conv1_7x7_s2",
        "mean": (123 / 255, 117 / 255, 104 / 255),
        "std": (1 / 255,) * 3,
        "is_bgr": True,
    }

    def __init__(self) -> None:
        super().__init__()
        self._add("conv1_7x7_s2", 3, 64, 7, 2)
        self._add("conv2_3x3_reduce", 64, 64, 1)
        self._add("conv2_3x3", 64, channels := 192, 3)
        for block, (one, reduced, three, twice_reduced, twice, projected) in BLOCKS.items():
            name, stride = f"inception_{block}", 1 if one else 2
            if one:
                self._add(f"{name}_1x1", channels, one, 1)
                self._add(f"{name}_pool_proj", channels, projected, 1)
            self._add(f"{name}_3x3_reduce", channels, reduced, 1)
            self._add(f"{name}_3x3", reduced, three, 3, stride)
            self._add(f"{name}_double_3x3_reduce", channels, twice_reduced, 1)
            self._add(f"{name}_double_3x3_1", twice_reduced, twice, 3)
            self._add(f"{name}_double_3x3_2", twice, twice, 3, stride)
            channels = one + three + twice + (projected or channels)

    def _add(self, name: str, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        self.add_module(name, nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2))
        self.add_module(f"{name}_bn", nn.BatchNorm2d(outputs))
        self.add_module(f"{name}_relu", nn.ReLU())

    def _through(self, maps: Tensor, *names: str) -> Tensor:
        for name in names:
            for part in ("", "_bn", "_relu"):
                maps = self.get_submodule(name + part)(maps)
        return maps

    def forward(self, images: Tensor) -> Tensor:
        maps = _halve(self._through(images, "conv1_7x7_s2"))
        maps = _halve(self._through(maps, "conv2_3x3_reduce", "conv2_3x3"))
        for block, (one, *_) in BLOCKS.items():
            name = f"inception_{block}"
            doubled = (f"{name}_double_3x3_{part}" for part in ("reduce", "1", "2"))
            branches = [
                self._through(maps, f"{name}_3x3_reduce", f"{name}_3x3"),
                self._through(maps, *doubled),
            ]
            if one:
                pool = functional.max_pool2d if block == "5b" else functional.avg_pool2d
                pooled = self._through(pool(maps, 3, 1, 1), f"{name}_pool_proj")
                maps = torch.cat([self._through(maps, f"{name}_1x1"), *branches, pooled], 1)
            else:
                maps = torch.cat([*branches, _halve(maps)], 1)
        return maps.mean((2, 3))


def _halve(maps: Tensor) -> Tensor:
    return functional.max_pool2d(maps, 3, 2, ceil_mode=True)
