"""Train an anomaly model by the name of its method, and run a trained one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.tasks.anomaly.autoencoder import Autoencoder
from vedette.tasks.anomaly.base import Method, Training
from vedette.tasks.anomaly.c3d import C3dFeatures
from vedette.tasks.anomaly.context import Context
from vedette.tasks.anomaly.data import with_normal_time
from vedette.tasks.anomaly.dictionary import Dictionary
from vedette.tasks.anomaly.mil import Mil
from vedette.tasks.anomaly.nearest import Nearest
from vedette.tasks.anomaly.prediction import UNNAMED, Prediction
from vedette.tasks.anomaly.svm import Svm
from vedette.tasks.anomaly.tcnn import Tcnn
from vedette.tasks.features import Extractor, FeatureFiles, ScanFeatures, is_feature_file
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.loop import best_device, load_network
from vedette.tasks.model_file import (
    ModelInfo,
    Trained,
    short_fingerprint,
)
from vedette.tasks.run import Run
from vedette.tasks.settings import choose_method, choose_settings
from vedette.tasks.splits import hold_out

METHODS: dict[str, Method] = {
    "context": Context(),
    "mil": Mil(),
    "svm": Svm(),
    "dictionary": Dictionary(),
    "autoencoder": Autoencoder(),
    "nearest": Nearest(),
    "tcnn": Tcnn(),
}
VALIDATION_SHARE = 0.15
PIXELS = "pixels"


def find_method(name: str) -> Method:
    """The method called `name`, or an error that lists those there are."""
    if name == "unusual":
        raise UsageError("`unusual` has no model file: it learns from the archive as you scan")
    return choose_method(METHODS, name)


def choose_extractor(method: Method, example: Path, weights: Path | None) -> Extractor:
    """The features for files like `example`: its own, C3D's if given weights, or a scan's."""
    if is_feature_file(example):
        if method.reads_pixels or weights:
            raise UsageError(f"this needs videos, and {example.name} holds features")
        return FeatureFiles(example)
    return C3dFeatures(weights) if weights and not method.reads_pixels else ScanFeatures()


@dataclass(frozen=True)
class AnomalyModel(Trained):
    """The content of an anomaly model's file, which can score videos."""

    @property
    def method(self) -> Method:
        return find_method(self.info.method)

    def network(self, stage: int | None = None) -> nn.Module:
        """The network with its final weights, or with those from training step `stage`."""
        weights = self.weights if stage is None else self.stages[stage]
        return load_network(lambda: self.method.network(self.info), weights)

    def predict(
        self,
        videos: Sequence[LabelledVideo],
        weights: Path | None,
        on_progress: OnProgress,
        stage: int | None = None,
    ) -> Iterator[Prediction]:
        """Score each video. `weights` is the C3D file, for a model trained on its features."""
        extractor = choose_extractor(self.method, videos[0].path, weights)
        if self.info.extractor not in (PIXELS, extractor.name):
            hint = "; give its C3D file with --weights" * self.info.extractor.startswith("c3d")
            raise UsageError(
                f"the model was trained on {self.info.extractor} features, "
                f"and cannot score {extractor.name} features{hint}"
            )
        network = self.network(stage).to(best_device())
        return self.method.predict(network, videos, extractor, on_progress)


def train_model(
    videos: Sequence[LabelledVideo],
    method_name: str,
    given: Mapping[str, object],
    run: Run,
    prior: NDArray[np.float32] | None = None,
) -> AnomalyModel:
    """Train the named method with the `given` settings, holding out sources if it validates."""
    method = find_method(method_name)
    settings = choose_settings(method.options, given)
    extractor = choose_extractor(method, videos[0].path, run.weights)
    labels = sorted({video.label for video in videos})
    classes = labels if method.names_whole_videos else [c for c in labels if c != NORMAL]
    if method.learns_from_normal_alone:
        videos, classes = with_normal_time(videos), [UNNAMED]
    elif len(labels) < 2 or not (method.names_whole_videos or NORMAL in labels):
        raise UsageError(f"training needs normal/ and at least one other folder; found {labels}")
    train, validation = hold_out(videos, VALIDATION_SHARE * method.uses_validation, run.seed)
    if len({video.label == NORMAL for video in validation}) < 2:
        train, validation = list(videos), []
    info = ModelInfo(
        task="anomaly",
        method=method_name,
        classes=classes,
        extractor=PIXELS if method.reads_pixels else extractor.name,
        settings=settings,
        sizes={},
        seed=run.seed,
        trained_on=[short_fingerprint(video.path) for video in videos],
    )
    recipe = [vars(info), [(v.label, v.source, v.spans) for v in videos]]
    run = run.of_recipe(recipe)
    torch.manual_seed(run.seed)
    training = Training(train, validation, classes, settings, extractor, run, prior)
    history, sizes = method.fit(training)
    info = replace(
        info,
        sizes=sizes,
        step=history.step,
        validation=history.validation,
        stages=sorted(history.stages),
    )
    return AnomalyModel(info, history.weights, history.stages)
