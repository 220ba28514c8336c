"""What someone wears, from the early layers of an ImageNet network. It has no notion of faces."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vedette.networks.backbones import backbone
from vedette.networks.imagenet import normalise

STRIPES = 6
CENTRE_SPREAD = 0.25  # The sides of a crop are mostly background.


class Stripes(nn.Module):
    """Describes a person's crop by a ResNet's early maps, averaged in horizontal stripes."""

    def __init__(self, resnet_name: str) -> None:
        super().__init__()
        resnet = backbone(resnet_name)
        stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1)
        first = nn.Sequential(resnet.maxpool, resnet.layer1)
        self.stages = nn.ModuleList([stem, first, resnet.layer2])

    def forward(self, pixels: Tensor) -> Tensor:
        """(1, height, width, 3) RGB bytes to (1, 1536), over mirrored and recoloured copies."""
        levels = pixels.float().permute(0, 3, 1, 2)
        levels = levels - levels.mean((2, 3), keepdim=True)
        balanced = levels / ((levels**2).mean((2, 3), keepdim=True).sqrt() + 5)
        maps = torch.cat([normalise(pixels), balanced])
        maps = torch.cat([maps, maps.flip(3)])
        parts = []
        for stage in self.stages:
            maps = stage(maps)
            across = (torch.arange(maps.shape[3], device=maps.device) + 0.5) / maps.shape[3] - 0.5
            rows = maps @ torch.softmax(-0.5 * (across / CENTRE_SPREAD) ** 2, 0)
            stripes = functional.adaptive_avg_pool1d(rows, STRIPES).flatten(1)
            parts.append(functional.normalize(stripes.sqrt()))
        return torch.cat(parts, 1).mean(0, keepdim=True)
