"""Model files: safetensors, with a description in the header. Loading one runs no code from it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import replace_file
from vedette.video.files import fingerprint

FORMAT = 1
Settings = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class ModelInfo:
    """The header of a model file: what the model is, and how it was trained.

    `stages` lists the training steps at which a copy of the weights was kept. `trained_on` holds
    fingerprints of the videos, so that a test can tell whether it saw them.
    """

    task: str
    method: str
    classes: list[str]
    extractor: str
    settings: Settings
    sizes: dict[str, int]
    seed: int
    step: int = 0
    validation: dict[str, float] = field(default_factory=dict)
    stages: list[int] = field(default_factory=list)
    trained_on: list[str] = field(default_factory=list)
    format: int = FORMAT


@dataclass(frozen=True)
class Trained:
    """A model file's content: the final weights, and copies by the step at which they were made."""

    info: ModelInfo
    weights: Tensors
    stages: dict[int, Tensors] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, task: str) -> Self:
        """Read a model file, which must be one for `task`."""
        info, tensors = read_info(path, task), load_file(path)

        def under(prefix: str) -> Tensors:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        return cls(info, under("final/"), {step: under(f"{step}/") for step in info.stages})


def content_digest(path: Path) -> str:
    """A short hash of a model file, computed once for each version of it."""
    read_info(path)
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns)


@cache
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def short_fingerprint(path: Path) -> str:
    """Sixteen characters that identify a video by its content."""
    try:
        return fingerprint(path)[:16]
    except OSError as error:
        raise VedetteError(f"{path}: cannot be opened: {error.strerror}") from error


def write_tensors(path: Path, tensors: Mapping[str, NDArray[Any]], header: object) -> None:
    """Write a safetensors file in one step, with `header` as JSON in its metadata."""
    contiguous = {name: array.copy() for name, array in tensors.items()}
    replace_file(path, save(contiguous, {"vedette": json.dumps(header)}))


def read_header(path: Path) -> Any:
    """The `header` that `write_tensors` stored, read without the tensors."""
    with safe_open(path, "np") as file:
        return json.loads((file.metadata() or {})["vedette"])


def save_model(path: Path, model: Trained) -> None:
    """Write a model file, which `Trained.load` reads."""
    groups = {"final": model.weights} | {str(step): kept for step, kept in model.stages.items()}
    tensors = {f"{group}/{name}": t for group, named in groups.items() for name, t in named.items()}
    write_tensors(path, tensors, asdict(model.info))


def read_info(path: Path, task: str | None = None) -> ModelInfo:
    """Read a model file's header. Another task's model, or a newer format, is refused."""
    try:
        header = read_header(path)
        if header["format"] > FORMAT:
            raise UsageError(f"{path} has format {header['format']}; upgrade vedette to read it")
        if task and header["task"] != task:
            raise UsageError(f"{path} is a model for {header['task']}, not for {task}")
        return ModelInfo(**header)
    except OSError as error:
        raise UsageError(f"cannot read the model {path}: {error.strerror or error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is not a vedette model file, or is damaged") from error
