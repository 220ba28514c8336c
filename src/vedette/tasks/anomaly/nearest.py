"""Name a video after the training video whose mean feature is nearest."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vedette.core.progress import OnProgress
from vedette.tasks.anomaly.base import Method, Training
from vedette.tasks.anomaly.prediction import Prediction, whole_video_prediction
from vedette.tasks.features import Extractor
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import History, best_device, weights_of
from vedette.tasks.model_file import ModelInfo


class NearestNeighbour(nn.Module):
    """Holds a vector and a class for each training video."""

    videos: Tensor
    labels: Tensor

    def __init__(self, videos: int, inputs: int) -> None:
        super().__init__()
        self.register_buffer("videos", torch.zeros(videos, inputs))
        self.register_buffer("labels", torch.zeros(videos, dtype=torch.long))

    def forward(self, clips: Tensor) -> tuple[int, float]:
        """(clips, features) to the nearest video's class, and their cosine similarity."""
        similarity, nearest = (self.videos @ video_vector(clips)).max(0)
        return int(self.labels[nearest]), float(similarity)


def video_vector(clips: Tensor) -> Tensor:
    """(clips, features) to their mean, at unit length."""
    return functional.normalize(clips.mean(0), dim=0)


class Nearest(Method):
    """The `nearest` method, whose training only stores the videos' vectors."""

    names_whole_videos = True

    def network(self, info: ModelInfo) -> nn.Module:
        return NearestNeighbour(info.sizes["videos"], info.sizes["inputs"])

    def fit(self, training: Training) -> tuple[History, dict[str, int]]:
        read = training.extractor.read(training.train, training.run.on_progress)
        videos = torch.stack([video_vector(torch.from_numpy(features.values)) for features in read])
        model = NearestNeighbour(*videos.shape)
        model.videos = videos
        model.labels = torch.tensor([training.classes.index(v.label) for v in training.train])
        return History(weights=weights_of(model)), {
            "videos": len(videos),
            "inputs": videos.shape[1],
        }

    def predict(
        self,
        network: nn.Module,
        videos: Sequence[LabelledVideo],
        extractor: Extractor,
        on_progress: OnProgress,
    ) -> Iterator[Prediction]:
        for features in extractor.read(videos, on_progress):
            index, similarity = network(torch.from_numpy(features.values).to(best_device()))
            yield whole_video_prediction(index, min(max(similarity, 0), 1))
