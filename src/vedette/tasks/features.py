"""A video as a sequence of feature vectors, the cache of those, and bags of 32 segments."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from vedette.core.batches import batches
from vedette.core.errors import UsageError, VedetteError
from vedette.core.machine import cores
from vedette.core.progress import OnProgress, Progress
from vedette.networks.pretrained import cache_folder
from vedette.perception.encoder import EXTRACTOR, ClipEncoder
from vedette.perception.moments import FACTS, Moments, unknown_cues
from vedette.perception.pace import PACE
from vedette.perception.pipeline import Perceivers, analyse_clips
from vedette.perception.steps import SPARE_S, pool_steps, steps_of
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import Tensors, short_fingerprint, write_tensors

CLIP_FRAMES = 16
MAX_FEATURE_BYTES = 2_000_000_000

SEGMENTS = 32

FPS = 30  # Of the videos that files of features come from, as in UCF-Crime.
FEATURE_SUFFIXES = (".npy", ".txt")
WORKERS = min(cores(), 8)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Features:
    """One video's feature vectors, as `values` of shape (rows, features), and their times.

    Step i of the video lasts from `edges_s[i]` to `edges_s[i + 1]`, and has row `rows[i]`.
    `edges_s` is None where a file of features does not say how long its video is.
    """

    values: NDArray[np.float32]
    rows: NDArray[np.intp]
    edges_s: NDArray[np.float64] | None


class Extractor(Protocol):
    """A source of features for videos.

    A model records `name`, and is only ever given features of that name.
    """

    name: str

    def read(self, videos: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[Features]:
        """Give each video's features, in order."""


def reading(videos: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[LabelledVideo]:
    """Each video in turn, reporting it as the one being read."""
    for done, video in enumerate(videos):
        on_progress(Progress(f"Reading {video.path.name}", done, len(videos)))
        yield video


def cached(
    name: str,
    paths: Sequence[Path],
    compute: Callable[[list[Path]], Iterator[Tensors]],
    on_progress: OnProgress,
) -> Iterator[Tensors]:
    """What `compute` gives for each path, worked out once for each version of a file."""
    return map(load_file, cache_files(name, paths, compute, on_progress))


def cache_files(
    name: str,
    paths: Sequence[Path],
    compute: Callable[[list[Path]], Iterator[Tensors]],
    on_progress: OnProgress,
) -> Iterator[Path]:
    """As `cached`, but gives the paths of the safetensors files and does not load them."""
    folder = cache_folder() / "features" / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = {path: folder / f"{_version(path)}.safetensors" for path in paths}
    missing = {file: path for path, file in files.items() if not file.exists()}
    computed = compute(list(missing.values()))
    for done, path in enumerate(paths):
        on_progress(Progress(f"Reading {path.name}", done, len(paths)))
        if missing.pop(files[path], None):
            write_tensors(files[path], next(computed), name)
        yield files[path]


def _version(path: Path) -> str:
    return f"{short_fingerprint(path)}-{path.stat().st_mtime_ns}"


def as_bag(clips: NDArray[np.float32], edges_s: NDArray[np.float64]) -> Features:
    """(clips, features) as a bag of 32 segments, of which each clip takes one."""
    return Features(make_bag(clips), segment_of_clips(len(clips)), edges_s)


def second_edges_s(duration_s: float) -> NDArray[np.float64]:
    """The edges of a video's steps of one second. The last step ends with the video."""
    return np.append(np.arange(max(1, math.ceil(duration_s - SPARE_S))), duration_s)


class ScanFeatures:
    """The moments that `scan` stores, pooled into one step a second."""

    name = EXTRACTOR

    def moments(
        self, videos: Sequence[LabelledVideo], on_progress: OnProgress
    ) -> Iterator[tuple[Moments, float]]:
        """Each video's moments and its length in seconds, from the cache if they are there."""

        def compute(paths: list[Path]) -> Iterator[Tensors]:
            for moments, duration_s in analyse_clips(paths, Perceivers(ClipEncoder())):
                facts = moments.facts.view(np.uint8)
                yield {"facts": facts, "vectors": moments.vectors, "length": np.array([duration_s])}

        paths = [video.path for video in videos]
        for kept in cached(f"{self.name}-{PACE}", paths, compute, on_progress):
            facts, vectors = kept["facts"].view(FACTS), kept["vectors"]
            yield Moments(facts, vectors, unknown_cues(len(facts))), float(kept["length"][0])

    def read(self, videos: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[Features]:
        for moments, duration_s in self.moments(videos, on_progress):
            count = len(edges_s := second_edges_s(duration_s)) - 1
            yield Features(pool_steps(moments, steps_of(moments), count), np.arange(count), edges_s)


class FeatureFiles:
    """Arrays of 32 segments, or of one row per 16 frames; a middle axis of crops is averaged."""

    def __init__(self, example: Path) -> None:
        self._width = load_rows(example).shape[1]
        self.name = f"files-{self._width}"

    def read(self, videos: Sequence[LabelledVideo], on_progress: OnProgress) -> Iterator[Features]:
        for video in reading(videos, on_progress):
            rows = load_rows(video.path)
            if rows.shape[1] != self._width:
                raise VedetteError(
                    f"{video.path} has {rows.shape[1]} features a row, not {self._width}"
                )
            if len(rows) != SEGMENTS:
                yield as_bag(
                    rows, _clip_edges_s(len(rows), video.frames or len(rows) * CLIP_FRAMES)
                )
            elif video.frames:
                clips = max(1, video.frames // CLIP_FRAMES)
                yield Features(rows, segment_of_clips(clips), _clip_edges_s(clips, video.frames))
            else:
                yield Features(rows, np.arange(SEGMENTS), None)


def is_feature_file(path: Path) -> bool:
    """Whether the suffix is that of a file of features, and not of a video."""
    return path.suffix.lower() in FEATURE_SUFFIXES


def _clip_edges_s(clips: int, frames: int) -> NDArray[np.float64]:
    """The last clip takes the frames that are left over."""
    return np.append(np.minimum(np.arange(clips) * CLIP_FRAMES, frames) / FPS, frames / FPS)


def load_rows(path: Path) -> NDArray[np.float32]:
    """Read a .npy or .txt file as (rows, features), averaging a middle axis of crops."""
    if not is_feature_file(path):
        raise UsageError(f"{path} is not a file of features, as the others are")
    try:
        if path.stat().st_size > MAX_FEATURE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_FEATURE_BYTES:,} bytes")
        is_text = path.suffix.lower() == ".txt"
        rows = np.array(np.loadtxt(path, ndmin=2) if is_text else np.load(path, "r"), np.float32)
        rows = rows.mean(axis=1) if rows.ndim == 3 else rows
        if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
            raise ValueError(f"expected rows of finite numbers, and its shape is {rows.shape}")
    except (OSError, ValueError, EOFError) as error:
        raise VedetteError(f"{path}: not a readable file of features: {error}") from error
    return rows


def segment_bounds(clips: int) -> list[int]:
    """Segment i holds the clips from bound i up to bound i + 1, and always at least the first."""
    return [int(i * (clips - 1) / SEGMENTS + 0.5) for i in range(SEGMENTS + 1)]


def make_bag(clips: NDArray[np.float32]) -> NDArray[np.float32]:
    """Average (clips, features) into (32, features), one row a segment."""
    bounds = pairwise(segment_bounds(len(clips)))
    return np.stack([clips[first : max(last, first + 1)].mean(axis=0) for first, last in bounds])


def segment_of_clips(clips: int) -> NDArray[np.intp]:
    """Each clip's segment. Of those that share a clip the later wins; the last takes the tail."""
    return np.searchsorted(segment_bounds(clips)[:-1], np.arange(clips), side="right") - 1


def parallel_map(work: Callable[[Path], Result], paths: Sequence[Path]) -> Iterator[Result]:
    """Run `work` on each path in threads. Results come in order, only a few ahead of use."""
    with ThreadPoolExecutor(WORKERS) as pool:
        for batch in batches(paths, 4 * WORKERS):
            yield from pool.map(work, batch)
