"""Convolutions of tiny maps as matrix products, which a CPU trains twice as fast."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import Tensor, nn

MAX_SIDE = 2


@contextmanager
def quick_on_small_maps(network: nn.Module) -> Iterator[None]:
    """Within this context, the network's 3x3 convolutions of tiny maps are products."""
    convs = [
        layer
        for layer in network.modules()
        if type(layer) is nn.Conv2d
        and (layer.kernel_size, layer.padding, layer.dilation) == ((3, 3), (1, 1), (1, 1))
        and (layer.groups, layer.padding_mode, layer.weight.device.type) == (1, "zeros", "cpu")
    ]
    for conv in convs:
        conv.forward = partial(_convolve, conv)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for conv in convs:
            del conv.forward


def _convolve(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    down, across = conv.stride
    if maps.shape[2] > MAX_SIDE * down or maps.shape[3] > MAX_SIDE * across:
        return nn.Conv2d.forward(conv, maps)
    padded = nn.functional.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    patches = padded.unfold(1, 3, down).unfold(2, 3, across).permute(0, 1, 2, 4, 5, 3).flatten(3)
    weight = conv.weight.permute(0, 2, 3, 1).flatten(1)
    return nn.functional.linear(patches, weight, conv.bias).permute(0, 3, 1, 2)
