"""One stream of a Temporal Segment Network (Wang et al., 2016)."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from vedette.tasks.actions.streams import Stream

WEIGHT_DECAY = 5e-4


def agree(logits: Tensor, consensus: str, weights: Tensor) -> Tensor:
    """(videos, segments, classes) to (videos, classes)."""
    if consensus == "max":
        return logits.amax(1)
    return weights.softmax(0) @ logits if consensus == "weighted" else logits.mean(1)


def widen(conv: nn.Conv2d, channels: int) -> None:
    """Cross-modality pre-training: every new channel starts as the mean of the RGB kernel."""
    conv.weight = nn.Parameter(conv.weight.detach().mean(1, keepdim=True).repeat(1, channels, 1, 1))
    conv.in_channels = channels


class TsnStream(nn.Module):
    """`backbone` gives `features` pooled values, and describes its input as timm's networks do."""

    def __init__(
        self,
        backbone: Any,
        features: int,
        stream: Stream,
        classes: int,
        segments: int = 3,
        consensus: str = "mean",
        partial_bn: bool = True,
    ) -> None:
        super().__init__()
        self.backbone, self.stream = backbone, stream
        self.consensus, self.partial_bn = consensus, partial_bn
        self._input = backbone.pretrained_cfg
        if stream.channels != 3:
            widen(backbone.get_submodule(self._input["first_conv"]), stream.channels)
        self.dropout, self.classify = nn.Dropout(stream.dropout), nn.Linear(features, classes)
        nn.init.normal_(self.classify.weight, std=0.001)
        nn.init.zeros_(self.classify.bias)
        self.segment_weights = nn.Parameter(torch.zeros(segments))
        for norm in self._frozen_norms():
            norm.requires_grad_(False)

    def _frozen_norms(self) -> list[nn.Module]:
        norms = [m for m in self.backbone.modules() if isinstance(m, nn.BatchNorm2d)]
        return list(norms[1:]) if self.partial_bn else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._frozen_norms():
            norm.eval()
        return self

    def forward(self, snippets: Tensor) -> Tensor:
        """(n, height, width, channels) bytes to (n, classes + features): logits, then features."""
        levels, spread = snippets.float(), 255 * sum(self._input["std"]) / 3
        if self.stream.is_flow:
            levels = (levels - 128) / spread
        elif self.stream.length > 1:
            levels = (levels[..., 3:] - levels[..., :-3]) / spread
        else:
            mean, std = (levels.new_tensor(self._input[name]) for name in ("mean", "std"))
            levels = (levels / 255 - mean) / std
            levels = levels.flip(3) if self._input.get("is_bgr") else levels
        features = self.backbone(levels.permute(0, 3, 1, 2))
        return torch.cat([self.classify(self.dropout(features)), features], 1)

    def loss(self, videos: Tensor, labels: Tensor) -> Tensor:
        """`videos` is (n, segments, height, width, channels). Softmax comes after consensus."""
        logits = self(videos.flatten(0, 1))[:, : self.classify.out_features]
        agreed = agree(logits.unflatten(0, videos.shape[:2]), self.consensus, self.segment_weights)
        return nn.functional.cross_entropy(agreed, labels)

    def optimiser(self, learning_rate: float) -> torch.optim.SGD:
        """Biases learn twice as fast, and the first layer of flow five times."""
        groups = []
        first = self.backbone.get_submodule(self._input["first_conv"])
        for layer in self.modules():
            is_norm = isinstance(layer, nn.BatchNorm2d)
            for name, parameter in layer.named_parameters(recurse=False):
                rate = (5 if layer is first and self.stream.is_flow else 1) * learning_rate
                rate *= 2 if name == "bias" and not is_norm else 1
                decay = WEIGHT_DECAY * (parameter.ndim > 1)
                groups += [
                    {"params": [parameter], "lr": rate, "weight_decay": decay}
                ] * parameter.requires_grad
        return torch.optim.SGD(groups, momentum=0.9, fused=True)
