"""A video as steps that each depend on nothing after their own end."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.files import replace_file
from vedette.core.progress import OnProgress, reporting
from vedette.networks.pretrained import cache_folder
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.steps import pool_past_steps, steps_of
from vedette.tasks.actions.classifier import CHUNK_FRAMES, ActionClassifier
from vedette.tasks.actions.sampling import STREAMS
from vedette.tasks.features import ScanFeatures, cached, load_rows, parallel_map, second_edges_s
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import ModelInfo, Settings, Tensors, content_digest
from vedette.tasks.online.data import TARGETS, OnlineData
from vedette.video.frames import read_pictures

TWO_STREAM, FILES = "tsn", "files"
Rows = NDArray[np.float32]


class ScanSteps:
    """One step a second, from the moments that a scan stores."""

    name, step_s = EXTRACTOR, 1.0

    def read(self, paths: Sequence[Path], on_progress: OnProgress) -> Iterator[Rows]:
        """Give each video's (steps, features), in order."""
        videos = [LabelledVideo(path, "", "") for path in paths]
        for moments, duration_s in ScanFeatures().moments(videos, on_progress):
            count = len(second_edges_s(duration_s)) - 1
            yield pool_past_steps(moments, steps_of(moments)[:, 1], count)


class TwoStreamSteps:
    """One step for every six frames, at the rate that the TSN was trained at."""

    name = TWO_STREAM

    def __init__(self, file: Path, streams: str) -> None:
        self.file, self.classifier = file, ActionClassifier(file, quick=True, fuse=streams or None)
        self.step_s = CHUNK_FRAMES / self.classifier.fps
        self._streams = [name for name in self.classifier.fusion if name in STREAMS]
        if not self._streams:
            raise UsageError(f"{file} has no network stream; train one with --method tsn")

    def read(self, paths: Sequence[Path], on_progress: OnProgress) -> Iterator[Rows]:
        """Give each video's (steps, features), in order."""

        def compute(path: Path) -> Tensors:
            chunks = batches(read_pictures(path, self.classifier.fps), CHUNK_FRAMES)
            return {"rows": np.stack([self.classifier.chunk_features(chunk) for chunk in chunks])}

        name = f"chunks-v1-{content_digest(self.file)}-{'-'.join(self._streams)}"
        kept = cached(name, paths, lambda missing: parallel_map(compute, missing), on_progress)
        return (each["rows"] for each in kept)


class FileSteps:
    """A video's files have the same name in `folders`, which lie side by side."""

    name = FILES

    def __init__(self, folders: str, step_s: float) -> None:
        self.folders, self.step_s = folders.split("+"), step_s

    def read(self, paths: Sequence[Path], on_progress: OnProgress) -> Iterator[Rows]:
        """Give each video's (steps, features), with those of all the folders joined."""
        for path in reporting(paths, "Reading features", len(paths), on_progress):
            files = [path.parent.parent / folder / path.name for folder in self.folders]
            is_itself = len(files) == 1 and path.parent.name.casefold() != TARGETS
            parts = [load_rows(file) for file in ([path] if is_itself else files)]
            if len({len(part) for part in parts}) > 1:
                raise UsageError(f"the files called {path.name} differ in length")
            yield np.hstack(parts)


Steps = ScanSteps | TwoStreamSteps | FileSteps


def steps_for(data: OnlineData, settings: Settings) -> Steps:
    """The features that training is asked to use."""
    chosen = settings["features"]
    if data.columns:
        return FileSteps(chosen or _feature_folders(data.root), settings["step_s"])
    if settings["streams"] and not chosen:
        raise UsageError("streams applies to a TSN's features; add --set features=MODEL_FILE")
    return TwoStreamSteps(Path(chosen), settings["streams"]) if chosen else ScanSteps()


def steps_of_model(info: ModelInfo, tensors: Tensors) -> Steps:
    """The features that a trained model needs. A TSN inside it is unpacked into the cache."""
    if info.extractor == FILES:
        return FileSteps(info.settings["features"], info.settings["step_s"])
    if info.extractor == TWO_STREAM:
        (folder := cache_folder() / "networks").mkdir(mode=0o700, parents=True, exist_ok=True)
        content = tensors[TWO_STREAM].tobytes()
        file = folder / f"tsn-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
        if not file.exists():
            replace_file(file, content)
        return TwoStreamSteps(file, info.settings["streams"])
    if info.extractor != EXTRACTOR:
        raise UsageError(f"the model was trained on {info.extractor} features; train it again")
    return ScanSteps()


def edges_of(rows: Rows, step_s: float) -> NDArray[np.float64]:
    """The times between which the rows' steps lie, one more than there are rows."""
    return np.linspace(0, len(rows) * step_s, len(rows) + 1)


def _feature_folders(root: Path) -> str:
    names = sorted((f.name for f in root.iterdir() if next(f.glob("*.npy"), None)), reverse=True)
    names = [name for name in names if name.casefold() != TARGETS]
    if len(names) == 1 or [name.lower()[:3] for name in names] == ["rgb", "flo"]:
        return "+".join(names)
    raise UsageError(
        f"say which folders of {root} hold the features, as in --set features=rgb+flow; "
        f"there are: {', '.join(names) or 'none'}"
    )
