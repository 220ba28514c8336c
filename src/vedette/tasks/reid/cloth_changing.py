"""A ResNet that keeps what clothes say about a person, and drops their colour.

Two branches shape the identity features in training, and are thrown away afterwards.
"""

import colorsys
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from vedette.networks.imagenet import normalise

SMOOTHING = 0.1
MARGIN = 0.3
COSINE_WEIGHT = 0.1

HUES = 12
BLACK, GREY, WHITE = HUES, HUES + 1, HUES + 2
GARMENT_COLUMNS = (0.35, 0.65)
TOP_ROWS, BOTTOM_ROWS = (0.2, 0.45), (0.55, 0.8)


@dataclass(frozen=True)
class Parts:
    """One row of the component ablation."""

    clothing: bool
    diversification: bool
    colour: bool


METHODS = {
    "cloth-changing": Parts(clothing=True, diversification=True, colour=True),
    "diversified": Parts(clothing=True, diversification=True, colour=False),
    "clothing": Parts(clothing=True, diversification=False, colour=False),
    "baseline": Parts(clothing=False, diversification=False, colour=False),
}


@dataclass(frozen=True)
class Labels:
    """The targets of a batch of pictures, as indexes."""

    person: Tensor
    outfit: Tensor
    colours: Tensor  # (n, 2): top and bottom.


def pool(maps: Tensor) -> Tensor:
    """(n, c, h, w) to (n, 2c): each channel's maximum, and then its mean."""
    return torch.cat([maps.amax((2, 3)), maps.mean((2, 3))], dim=1)


def stack_halves(maps: Tensor) -> Tensor:
    """(n, c, h, w) to (n, 2c, h/2, w)."""
    return torch.cat(maps.chunk(2, dim=2), dim=1)


def cosine(first: Tensor, second: Tensor) -> Tensor:
    """The (n,) cosine similarities of two batches of maps, each map taken as one vector."""
    return functional.cosine_similarity(first.flatten(1), second.flatten(1))


def triplet_loss(features: Tensor, people: Tensor) -> Tensor:
    """Each image against its hardest positive and hardest negative in the batch."""
    features = features.float()  # Half precision would lose small differences.
    distances = ((features[:, None] - features) ** 2).sum(2).clamp(min=1e-12).sqrt()
    is_same = people[:, None] == people
    furthest_same = distances.masked_fill(~is_same, 0).amax(1)
    nearest_other = distances.masked_fill(is_same, torch.inf).amin(1)
    return (furthest_same - nearest_other + MARGIN).relu().mean()


def _classifier(features: int, classes: int) -> nn.Linear:
    linear = nn.Linear(features, classes)
    nn.init.normal_(linear.weight, std=0.001)
    nn.init.zeros_(linear.bias)
    return linear


def _head(features: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm1d(features), _classifier(features, classes))


class IdentityPath(nn.Module):
    """All that inference runs. `resnet` is timm's; its last stage loses its stride."""

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        for layer in resnet.layer4.modules():
            if isinstance(layer, nn.Conv2d):
                layer.stride = (1, 1)
        stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        self.stages = nn.Sequential(
            stem, resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4
        )
        self.norm = nn.BatchNorm1d(2 * resnet.num_features)

    def forward(self, pixels: Tensor) -> Tensor:
        """(n, height, width, 3) RGB bytes to unit vectors, from each image and its mirror."""
        images = normalise(pixels)
        straight, mirrored = self.norm(
            pool(self.stages(torch.cat([images, images.flip(3)])))
        ).chunk(2)
        return functional.normalize(straight + mirrored)


class ClothChanging(nn.Module):
    """The identity path with the branches and classifiers that only training uses.

    The clothing branch has its own copy of every stage from `branch_stage` on.
    """

    def __init__(
        self,
        identity: IdentityPath,
        parts: Parts,
        people: int,
        outfits: int,
        colours: int,
        branch_stage: int = 4,
    ) -> None:
        super().__init__()
        self.identity, self.parts, self.branch_stage = identity, parts, branch_stage
        features = identity.norm.num_features
        self.name_person = _classifier(features, people)
        if parts.clothing:
            self.clothing = deepcopy(identity.stages[branch_stage:])
            self.name_outfit = _head(features, outfits)
        if parts.colour:
            self.colour = deepcopy(identity.stages[4])
            self.name_colours = nn.ModuleList(_head(features, colours) for _ in range(2))

    def maps(self, images: Tensor) -> dict[str, Tensor]:
        """The feature maps of the shared stages and of each branch, by name."""
        inputs = [images]
        for stage in self.identity.stages:
            inputs.append(stage(inputs[-1]))
        maps = {"shared": inputs[4], "identity": inputs[5]}
        if self.parts.clothing:
            maps["clothing"] = self.clothing(inputs[self.branch_stage])
        if self.parts.colour:  # Detached, so that the shared stages are not taught colour.
            maps["colour"] = self.colour(inputs[4].detach())
        return maps

    def losses(self, images: Tensor, labels: Labels) -> dict[str, Tensor]:
        """The weighted terms, whose sum is the loss."""
        maps = self.maps(images)
        features = pool(maps["identity"])
        logits = self.name_person(self.identity.norm(features))
        losses = {
            "identity": functional.cross_entropy(logits, labels.person, label_smoothing=SMOOTHING),
            "triplet": triplet_loss(features, labels.person),
        }
        if self.parts.clothing:
            logits = self.name_outfit(pool(maps["clothing"]))
            losses["clothing"] = functional.cross_entropy(logits, labels.outfit)
        if self.parts.diversification:
            alike = cosine(maps["identity"], maps["clothing"].detach())
            losses["diversification"] = COSINE_WEIGHT * (1 - alike).mean()
        if self.parts.colour:
            halves = zip(
                self.name_colours, maps["colour"].chunk(2, 2), labels.colours.T, strict=True
            )
            losses["colour"] = torch.stack(
                [functional.cross_entropy(head(pool(half)), hues) for head, half, hues in halves]
            ).sum()
            colour = stack_halves(maps["colour"]).detach()
            overlaps = [
                cosine(stack_halves(maps[name]), colour) for name in ("identity", "clothing")
            ]
            losses["exclusion"] = COSINE_WEIGHT * torch.stack(overlaps).abs().sum(0).mean()
        return losses


def garment_colours(image: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The mean RGB of the top and of the bottom, as (2, 3)."""
    height, width, _ = image.shape
    middle = image[:, int(GARMENT_COLUMNS[0] * width) : int(GARMENT_COLUMNS[1] * width) + 1]
    parts = (middle[int(a * height) : int(b * height) + 1] for a, b in (TOP_ROWS, BOTTOM_ROWS))
    return np.stack([part.mean(axis=(0, 1)) for part in parts])


def colour_label(rgb: NDArray[np.float64], greys: bool = False) -> int:
    """One of 12 hues. Greys have no stable hue, so `greys` gives them three labels of their own."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(np.asarray(rgb) / 255))
    if greys and value < 0.2:
        return BLACK
    if greys and saturation < 0.15:
        return WHITE if value > 0.7 else GREY
    return int((hue * 360 + 15) % 360 // 30)
