"""Name a video after the training video whose mean feature is nearest."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class NearestNeighbour(nn.Module):
    videos: Tensor
    labels: Tensor

    def __init__(self, videos: int, inputs: int) -> None:
        super().__init__()
        self.register_buffer("videos", torch.zeros(videos, inputs))
        self.register_buffer("labels", torch.zeros(videos, dtype=torch.long))

    def forward(self, clips: Tensor) -> tuple[int, float]:
        """(clips, features) to the nearest video's class, and their cosine similarity."""
        similarity, nearest = (self.videos @ describe(clips)).max(0)
        return int(self.labels[nearest]), float(similarity)


def describe(clips: Tensor) -> Tensor:
    return functional.normalize(clips.mean(0), dim=0)
