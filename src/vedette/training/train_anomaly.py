"""Train an anomaly model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vedette.events.kind_files import load_kinds
from vedette.events.kinds import described_kinds
from vedette.events.prompts import PromptScorer
from vedette.tasks.anomaly.data import read_anomaly_data
from vedette.tasks.features import is_feature_file
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.run import Run

if TYPE_CHECKING:
    from vedette.tasks.anomaly.training import AnomalyModel

DEFAULT_METHOD = "context"
PIXEL_METHODS = ("dictionary", "autoencoder", "tcnn")


def train_anomaly(
    data: Path, method: str | None, settings: Mapping[str, object], run: Run
) -> "AnomalyModel":
    """Train an anomaly model on the training part of the data set in the folder `data`."""
    method = method or DEFAULT_METHOD
    videos = read_anomaly_data(data, needs_videos(method, run.weights)).part("train")
    return fit_anomaly(videos, method, settings, run)


def needs_videos(method: str, weights: Path | None) -> bool:
    """Whether the method must have videos, where a data set also has files of features."""
    return method in (*PIXEL_METHODS, "unusual") or weights is not None


def fit_anomaly(
    videos: Sequence[LabelledVideo],
    method: str,
    settings: Mapping[str, object],
    run: Run,
) -> "AnomalyModel":
    """Train on `videos`. The default method starts from the built-in kinds where it can."""
    # PyTorch is imported only by the calls that need it.
    from vedette.tasks.anomaly.training import train_model

    prior = None
    if method == DEFAULT_METHOD and not run.weights and not is_feature_file(videos[0].path):
        # Trained heads travel badly, so this one starts from what the built-in kinds know.
        built_in = described_kinds(load_kinds())
        labels = {video.label.removesuffix("ing").removesuffix("s") for video in videos}
        named = [kind for kind in built_in if kind.name in labels]
        prior = PromptScorer(
            named if named and len(named) == len(labels) - 1 else built_in
        ).as_linear()
    return train_model(videos, method, settings, run, prior)
