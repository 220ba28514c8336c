"""C3D (Tran et al., 2015): 3-D convolutions over clips of 16 frames."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

FPS, CLIP_FRAMES = 30, 16
HEIGHT, WIDTH, CROP = 128, 171, 112
PIXEL_MEAN = (104.0, 117.0, 128.0)
PIXEL_SPREAD = 64  # Pixels come on a scale of 0 to 255.
CHANNELS = {
    "conv1a": 64,
    "conv2a": 128,
    "conv3a": 256,
    "conv3b": 256,
    "conv4a": 512,
    "conv4b": 512,
    "conv5a": 512,
    "conv5b": 512,
}
POOL_AFTER = {"conv1a": (1, 2, 2), "conv2a": (2, 2, 2), "conv3b": (2, 2, 2), "conv4b": (2, 2, 2)}


class C3D(nn.Module):
    """`width` scales every layer; the paper's is 1."""

    def __init__(self, classes: int = 487, width: float = 1.0) -> None:
        super().__init__()
        inputs = 3
        for name, channels in CHANNELS.items():
            outputs = max(1, round(channels * width))
            self.add_module(name, nn.Conv3d(inputs, outputs, 3, padding=1))
            inputs = outputs
        hidden = max(1, round(4096 * width))
        self.fc6, self.fc7 = nn.Linear(inputs * 16, hidden), nn.Linear(hidden, hidden)
        self.fc8 = nn.Linear(hidden, classes)
        self.dropout = nn.Dropout(0.5)
        for name, parameter in self.named_parameters():
            if name.endswith("weight") and not name.startswith("fc8"):
                nn.init.kaiming_normal_(parameter)
        self.get_parameter("conv1a.weight").data /= PIXEL_SPREAD

    def last_maps(self, clips: Tensor) -> Tensor:
        """(n, 3, 16, 112, 112) RGB from 0 to 255, to conv5b's maps of (n, 512, 2, 7, 7)."""
        maps = clips - torch.tensor(PIXEL_MEAN, device=clips.device)[:, None, None, None]
        for name in CHANNELS:
            maps = self.get_submodule(name)(maps).relu()
            if name in POOL_AFTER:
                maps = functional.max_pool3d(maps, POOL_AFTER[name])
        return maps

    def pool5(self, clips: Tensor) -> Tensor:
        return functional.max_pool3d(self.last_maps(clips), 2, padding=(0, 1, 1))

    def features(self, clips: Tensor) -> Tensor:
        """fc6 after its ReLU: (n, 4096)."""
        return torch.relu(self.fc6(self.pool5(clips).flatten(1)))

    def classify(self, pooled: Tensor) -> Tensor:
        hidden = self.dropout(self.fc6(pooled.flatten(1)).relu())
        return torch.as_tensor(self.fc8(self.dropout(self.fc7(hidden).relu())))

    def forward(self, clips: Tensor) -> Tensor:
        return self.classify(self.pool5(clips))


def published_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Layers up to fc7 under this network's names, from `conv1` or `backbone.conv1a.conv` alike."""
    renamed = {}
    for name, tensor in weights.items():
        if match := re.search(r"(?:^|\.)(conv\d[ab]?|fc[67])(?:\.conv)?\.(weight|bias)$", name):
            layer = match[1] + "a" * (match[1] in ("conv1", "conv2"))
            renamed[f"{layer}.{match[2]}"] = tensor
    return renamed
