"""Model files: safetensors, with a description in the header. Loading one runs no code from it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from vedette.errors import UsageError, VedetteError
from vedette.video.files import fingerprint

FORMAT = 1
Settings = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class ModelInfo:
    """`stages` lists the training steps at which a copy of the weights was kept.

    `trained_on` holds fingerprints of the videos, so that a test can tell whether it saw them.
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


def short_fingerprint(path: Path) -> str:
    try:
        return fingerprint(path)[:16]
    except OSError as error:
        raise VedetteError(f"{path}: cannot be opened: {error.strerror}") from error


def write_tensors(path: Path, tensors: Mapping[str, NDArray[Any]], header: object) -> None:
    """Replace the file in one step, so that it is never left half written."""
    partial = path.with_name(path.name + ".partial")
    try:
        contiguous = {name: array.copy() for name, array in tensors.items()}
        partial.write_bytes(save(contiguous, {"vedette": json.dumps(header)}))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_header(path: Path) -> Any:
    with safe_open(path, "np") as file:
        return json.loads((file.metadata() or {})["vedette"])


def save_model(
    path: Path, info: ModelInfo, weights: Tensors, stages: Mapping[int, Tensors]
) -> None:
    kept = {f"{step}/{name}": t for step, stage in stages.items() for name, t in stage.items()}
    write_tensors(path, {f"final/{name}": t for name, t in weights.items()} | kept, asdict(info))


def read_info(path: Path) -> ModelInfo:
    try:
        header = read_header(path)
        if header["format"] > FORMAT:
            raise UsageError(f"{path} has format {header['format']}; upgrade vedette to read it")
        return ModelInfo(**header)
    except OSError as error:
        raise UsageError(f"cannot read the model {path}: {error.strerror or error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is not a vedette model file, or is damaged") from error


def read_weights(path: Path, stages: Iterable[int]) -> tuple[Tensors, dict[int, Tensors]]:
    """The final weights, and those of each of the stages."""
    tensors = load_file(path)

    def under(prefix: str) -> Tensors:
        return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

    return under("final/"), {step: under(f"{step}/") for step in stages}
