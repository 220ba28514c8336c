"""The trained models that an archive scores its moments with."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.archive import archive_folder, open_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.events.kinds import Kind
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import Moments
from vedette.perception.steps import STEP_FEATURES, pool_steps, steps_of
from vedette.tasks.actions.classifier import ActionClassifier
from vedette.tasks.actions.clip import Clip
from vedette.tasks.anomaly.heads import ContextSteps, Head, mil_head, svm_head
from vedette.tasks.anomaly.prediction import THRESHOLD, UNNAMED
from vedette.tasks.model_file import Trained, content_digest, read_info
from vedette.tasks.online.features import FILES
from vedette.tasks.online.stream import OnlineStream
from vedette.tasks.reid.descriptors import descriptor_of
from vedette.video.images import as_picture

HEADS: dict[str, Callable[[Trained], Head]] = {
    "context": lambda model: ContextSteps(model.weights),
    "mil": lambda model: mil_head(model.weights, model.info.settings["recipe"] == "release"),
    "svm": lambda model: svm_head(model.weights),
}
NO_ACTION = ("normal", "background", "other", "none")
SUFFIX = ".safetensors"


@dataclass(frozen=True)
class Model:
    name: str
    task: str
    method: str
    kinds: list[str]
    file: Path


def models(*, archive: PathLike | None = None) -> list[Model]:
    """The trained models in an archive."""
    return [_model(path) for path in _model_files(archive)]


def add_model(file: PathLike, *, archive: PathLike | None = None) -> Model:
    """Copy a model in, replacing one of the same name. `refresh` applies it to what is stored."""
    source = Path(file)
    # A network that does not run must fail now, and not at every later question.
    if (model := _model(source)).task == "reid":
        descriptor_of(source)([np.zeros((2, 1, 3), np.uint8)])
    elif model.task == "actions":
        ActionClassifier(source, quick=True)(Clip([as_picture(np.zeros((64, 64, 3), np.uint8))], 1))
    elif model.task == "online":
        OnlineStream(source)
    else:
        ModelScorer(model).load()
    with open_archive(archive, create=True) as store:
        target = store.folder / "models" / f"{source.stem}{SUFFIX}"
        target.parent.mkdir(mode=0o700, exist_ok=True)
        Path(shutil.copyfile(source, f"{target}.partial")).replace(target)
    return _model(target)


def remove_model(name: str, *, archive: PathLike | None = None) -> None:
    """Delete the archive's copy of a model, and with it that model's incidents."""
    files = {path.stem: path for path in _model_files(archive)}
    if name not in files:
        raise UsageError(f"no model is called {name!r}; there are: {', '.join(files) or 'none'}")
    files[name].unlink()


def _model_files(archive: PathLike | None) -> list[Path]:
    return sorted((archive_folder(archive) / "models").glob(f"*{SUFFIX}"))


def _model(path: Path) -> Model:
    info = read_info(path)
    if info.task == "online" and info.extractor == FILES:
        raise UsageError(f"{path} was trained on files of features, so it cannot score video")
    if info.task != "anomaly":
        kinds = [name for name in info.classes if name not in NO_ACTION]
        return Model(path.stem, info.task, info.method, kinds, path)
    if info.method not in HEADS or info.extractor != EXTRACTOR:
        raise UsageError(
            f"{path} ({info.method} on {info.extractor}) cannot score a scan's moments; "
            f"train {', '.join(HEADS)} on videos, with no C3D weights"
        )
    can_name = info.method == "context" or len(info.classes) == 1
    return Model(path.stem, info.task, info.method, info.classes if can_name else [UNNAMED], path)


class ModelScorer:
    """Scores moments by their better second, as `eval` does."""

    def __init__(self, model: Model) -> None:
        self.kinds = [
            Kind(name, (), (), "any", THRESHOLD, False, model.name) for name in model.kinds
        ]
        self._file = model.file

    def load(self) -> None:
        _ = self._head

    def basis(self) -> object:
        return content_digest(self._file)

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        """Scores from 0 to 1, of shape (moments, kinds)."""
        seconds, rows = np.unique(steps_of(moments), return_inverse=True)
        rows = rows.reshape(-1, 2)
        outputs = self._head(pool_steps(moments, rows, len(seconds)), seconds)
        scores, names = outputs[:, :1], outputs[:, 1:]
        if names.size:
            scores = scores * names / names.max(axis=1, keepdims=True)
        return np.asarray(np.maximum(*scores[rows.T]))

    @cached_property
    def _head(self) -> Head:
        model = Trained.load(self._file, "anomaly")
        try:
            head = HEADS[model.info.method](model)
            outputs = head(np.ones((1, STEP_FEATURES), np.float32), np.zeros(1, np.intp))
            scores = outputs[:, 1:] if outputs.shape[1] > 1 else outputs
            scores.reshape(len(self.kinds))
        except (KeyError, ValueError, IndexError, TypeError) as error:
            raise UsageError(f"the weights in {self._file} do not fit its description") from error
        return head
