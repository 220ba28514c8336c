"""Train each stream of an action model, and weigh them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.actions.cache import clip_features, stored_inputs
from vedette.tasks.actions.linear import (
    Array,
    accuracy_of,
    choose_fusion,
    fit_linear,
    is_clear_gain,
    linear_logits,
)
from vedette.tasks.actions.options import BN_INCEPTION, LINEAR_STREAMS, METHODS, parse_streams
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import ModelInfo, Settings, Tensors, Trained, short_fingerprint
from vedette.tasks.run import Run
from vedette.tasks.settings import choose_method, choose_settings
from vedette.tasks.splits import folds
from vedette.video.frames import duration_s

FOLDS = 3


def train_actions(
    videos: Sequence[LabelledVideo], method: str, given: Mapping[str, object], run: Run
) -> Trained:
    """Train each stream that the settings name, and choose the fusion weights left open."""
    settings = choose_settings(choose_method(METHODS, method), given)
    if run.weights and settings["backbone"] != BN_INCEPTION:
        raise UsageError(f"--weights is for backbone={BN_INCEPTION}; the others are downloaded")
    streams, paths = parse_streams(settings["streams"]), [video.path for video in videos]
    classes, labels = np.unique([video.label for video in videos], return_inverse=True)
    if len(classes) < 2:
        raise UsageError(
            f"training needs folders of at least two actions; found {classes.tolist()}"
        )
    info = ModelInfo(
        task="actions",
        method=method,
        classes=classes.tolist(),
        extractor=EXTRACTOR if "encoder" in streams else "pixels",
        settings=settings,
        sizes={"clip_ms": round(1000 * median(map(duration_s, paths[:: len(paths) // 25 + 1])))},
        seed=run.seed,
        trained_on=[short_fingerprint(path) for path in paths],
    )
    run = run.of_recipe([vars(info), labels.tolist()])
    is_open = len(streams) > 1 and None in streams.values()
    trainer = _Trainer(videos, labels, settings, run)
    fusion, accuracy = _validate(trainer, list(streams)) if is_open else ({}, {})
    fusion = {name: fusion.get(name, 1.0) if own is None else own for name, own in streams.items()}
    if not any(fusion.values()):
        raise UsageError("at least one stream needs a weight above 0")
    # A stream that counts for nothing would only cost time.
    fusion = {name: weight for name, weight in fusion.items() if weight}
    tensors = {f"{name}/{key}": t for name in fusion for key, t in trainer.final(name).items()}
    settings = settings | {"streams": "+".join(f"{name}:{w:g}" for name, w in fusion.items())}
    return Trained(replace(info, settings=settings, validation=accuracy), tensors)


class _Trainer:
    def __init__(
        self,
        videos: Sequence[LabelledVideo],
        labels: NDArray[np.intp],
        settings: Settings,
        run: Run,
    ) -> None:
        self.videos, self.labels, self._settings, self._run = videos, labels, settings, run
        self._paths, self._classes = [video.path for video in videos], int(labels.max()) + 1

    def final(self, name: str) -> Tensors:
        everything = np.ones(len(self.labels), bool)
        if name in LINEAR_STREAMS:
            return {"weights": self._linear(name, everything)[0]}
        return self._network(name, everything, self._run.part(name))[0]

    def held_out_logits(self, name: str, is_held: NDArray[np.bool_]) -> Array:
        if name in LINEAR_STREAMS:
            return self._linear(name, ~is_held)[1]
        return self._network(name, ~is_held, self._run.part(f"{name}-trial"))[1]

    def _linear(self, name: str, is_used: NDArray[np.bool_]) -> tuple[Array, Array]:
        features = clip_features(self._paths, name, self._settings, self._run.on_progress)
        ridge = LINEAR_STREAMS[name]
        weights = fit_linear(features[is_used], self.labels[is_used], self._classes, ridge)
        return weights, linear_logits(features[~is_used], weights)

    def _network(self, name: str, is_used: NDArray[np.bool_], run: Run) -> tuple[Tensors, Array]:
        # PyTorch is imported only by the streams that need it.
        from vedette.tasks.actions.tsn import train_stream, validation_logits

        inputs = stored_inputs(self._paths, name, self._settings, run.on_progress)
        used, labels = list(compress(inputs, is_used)), self.labels[is_used]
        network, tensors = train_stream(name, used, labels, self._classes, self._settings, run)
        held, size = compress(inputs, ~is_used), self._settings["size"]
        return tensors, np.array([validation_logits(network, video, size) for video in held])


def _validate(trainer: _Trainer, names: list[str]) -> tuple[dict[str, float], dict[str, float]]:
    """Each stream's weight and accuracy, by a trial without a third of the sources.

    The encoder is the quickest and travels best, so it stands alone unless it is clearly beaten.
    """
    held = {video.source for video in folds(trainer.videos, FOLDS)[1][1]}
    if not (is_held := np.array([video.source in held for video in trainer.videos])).any():
        return {}, {}
    labels = trainer.labels[is_held]
    logits: dict[str, Array] = {}
    accuracy: dict[str, float] = {}
    encoder_alone = {name: float(name == "encoder") for name in names}
    for name in sorted(names, key=lambda name: name != "encoder"):
        logits[name] = trainer.held_out_logits(name, is_held)
        accuracy[name] = accuracy_of(logits[name], labels)
        if not is_clear_gain(accuracy.get("encoder", -1), 1.0, len(labels)):
            return encoder_alone, accuracy
    fusion = choose_fusion(logits, labels)
    together = accuracy_of(np.tensordot(list(fusion.values()), list(logits.values()), 1), labels)
    is_better = is_clear_gain(accuracy.get("encoder", -1), together, len(labels))
    return fusion if is_better else encoder_alone, accuracy
