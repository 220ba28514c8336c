"""Rewrite a network's layers in int8, from activation ranges measured beforehand."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# A CPU without VNNI adds pairs of products in 16 bits, which 8-bit weights would overflow.
WEIGHT_LIMIT = 63
# How much of a channel's range moves into the weights (SmoothQuant: Xiao et al., 2023).
SMOOTHING = 0.5


class Int8Linear(nn.Module):
    """A linear layer whose input channels have the given (mean, lowest, highest) values."""

    weight: Tensor
    weight_step: Tensor
    bias: Tensor
    mean: Tensor
    gain: Tensor

    def __init__(self, linear: nn.Linear, ranges: Tensor) -> None:
        super().__init__()
        mean, lowest, highest = ranges.float()
        weight = linear.weight.detach()
        self.outputs, self.inputs = weight.shape
        reach = torch.maximum(highest - mean, mean - lowest).clamp(min=1e-3)
        gain = weight.abs().amax(0).clamp(min=1e-6) ** (1 - SMOOTHING) / reach**SMOOTHING
        low, high = float(((lowest - mean) * gain).min()), float(((highest - mean) * gain).max())
        self.step = max(high - low, 1e-3) / 255
        self.zero = round(-low / self.step)
        weight_step = (weight / gain).abs().amax(1)[:, None, None, None] / WEIGHT_LIMIT
        levels = ((weight / gain)[:, :, None, None] / weight_step).round()
        self.register_buffer("weight", levels.to(torch.int8))
        self.register_buffer("weight_step", weight_step)
        self.register_buffer("bias", linear(mean).detach())
        self.register_buffer("mean", mean)
        self.register_buffer("gain", gain)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = (tokens - self.mean) * self.gain
        tokens = torch.fake_quantize_per_tensor_affine(tokens, self.step, self.zero, 0, 255)
        # On AVX2, OpenVINO runs an int8 1x1 convolution twice as fast as the same matrix product.
        image = tokens.reshape(1, -1, 1, self.inputs).permute(0, 3, 1, 2)
        image = nn.functional.conv2d(image, self.weight.float() * self.weight_step, self.bias)
        return image.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], self.outputs)


class Int8ReLU(nn.Module):
    """A ReLU whose output is in bytes, for the convolutions and the shortcut that follow it."""

    def __init__(self, ranges: Tensor) -> None:
        super().__init__()
        self.step = max(float(ranges[2].max()), 1e-3) / 255

    def forward(self, maps: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(maps.relu(), self.step, 0, 0, 255)


class Int8Conv(nn.Module):
    """A convolution with int8 weights. It runs in int8 where its input comes from an Int8ReLU."""

    weight: Tensor
    weight_step: Tensor

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        weight = conv.weight.detach()
        weight_step = weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-9) / WEIGHT_LIMIT
        self.register_buffer("weight", (weight / weight_step).round().to(torch.int8))
        self.register_buffer("weight_step", weight_step)
        self.bias = conv.bias
        self.layout: tuple[Any, ...] = (conv.stride, conv.padding, conv.dilation, conv.groups)

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.weight.float() * self.weight_step
        return nn.functional.conv2d(maps, weight, self.bias, *self.layout)


def measure_ranges(
    network: nn.Module, layers: Iterable[str], inputs: Iterable[tuple[Tensor, ...]]
) -> dict[str, Tensor]:
    """For each named layer, the (mean, lowest, highest) of each input channel, as (3, channels)."""
    seen: dict[str, list[Tensor]] = {name: [] for name in layers}

    def record(name: str, layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        rows = arguments[0] if isinstance(layer, nn.Linear) else arguments[0].movedim(1, -1)
        rows = rows.flatten(0, -2)
        seen[name].append(torch.stack([rows.mean(0), rows.amin(0), rows.amax(0)]))

    hooks = [
        network.get_submodule(name).register_forward_pre_hook(partial(record, name))
        for name in seen
    ]
    with torch.inference_mode():
        for arguments in inputs:
            network(*arguments)
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, rows in filter(lambda pair: pair[1], seen.items()):
        means, lows, highs = torch.stack(rows).unbind(1)
        ranges[name] = torch.stack([means.mean(0), lows.amin(0), highs.amax(0)]).half()
    return ranges


def use_int8(network: nn.Module, ranges: Mapping[str, Tensor]) -> None:
    """Replace each layer that `ranges` names, and the convolutions that follow those ReLUs."""
    follows_relu = False
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear) and name in ranges:
            network.set_submodule(name, Int8Linear(layer, ranges[name]))
        elif isinstance(layer, nn.ReLU) and name in ranges:
            network.set_submodule(name, Int8ReLU(ranges[name]))
            follows_relu = True
        elif type(layer) is nn.Conv2d and follows_relu:
            network.set_submodule(name, Int8Conv(layer))
