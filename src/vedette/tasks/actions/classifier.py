"""Run an action model: the one code path of `eval`, `predict` and `scan`."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.networks.runtime import Network, best_precision
from vedette.perception.change import find_patches
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.actions.clip import Clip, as_clip, read_clip
from vedette.tasks.actions.linear import Array, linear_logits, log_softmax
from vedette.tasks.actions.options import LINEAR_STREAMS, METHODS, parse_streams
from vedette.tasks.actions.sampling import (
    STREAMS,
    even_starts,
    fixed_crops,
    frame_side,
    snippet_frames,
)
from vedette.tasks.model_file import Tensors, content_digest, read_info
from vedette.tasks.predictions import PredictedSpan, VideoPrediction
from vedette.tasks.settings import choose_method, choose_settings
from vedette.video.frames import duration_s, read_pictures
from vedette.video.picture import Picture

SNIPPETS, QUICK_SNIPPETS = 25, 5
CHUNK_FRAMES = 6

IDLE = "idle"
MIN_WINDOW_S, MAX_WINDOW_S = 1.0, 10.0
# A video this many times as long as the training clips is named a stretch at a time.
LONG_RATIO = 3


class ActionClassifier:
    """Classifies clips with an action model's file. `fusion` holds each stream's weight.

    `quick` looks at five snippets whole, and not at ten crops of 25. `fuse` reweighs streams.
    """

    def __init__(self, file: Path, quick: bool, fuse: str | None = None, keep: bool = True) -> None:
        self.info = read_info(file, "actions")
        if self.info.extractor not in ("pixels", EXTRACTOR):
            raise UsageError(
                f"{file} was trained on {self.info.extractor} features; train it again"
            )
        self.settings = choose_settings(
            choose_method(METHODS, self.info.method), self.info.settings
        )
        own = parse_streams(self.settings["streams"])
        wanted = parse_streams(fuse) if fuse else own
        if missing := wanted.keys() - own.keys():
            raise UsageError(f"the model has no stream {min(missing)}; it has: {', '.join(own)}")
        self.fusion = {
            n: (own[n] or 0.0) if weight is None else weight for n, weight in wanted.items()
        }
        self.fps: float = self.settings["fps"]
        self._file, self._quick, self._keep, self._lock = file, quick, keep, Lock()
        self._networks: dict[str, Network] = {}

    def __call__(self, clip: Clip) -> Array:
        """The chance of each class."""
        return self.fused({name: self.logits(clip, name) for name, w in self.fusion.items() if w})

    def fused(self, logits: dict[str, Array]) -> Array:
        """Fuse each stream's (classes,) logits into the chance of each class."""
        total = sum((self.fusion[name] * each for name, each in logits.items()), np.zeros(1))
        return np.exp(log_softmax(total + np.zeros(len(self.info.classes))))

    def logits(self, clip: Clip, name: str) -> Array:
        """The (classes,) logits of the stream `name`, averaged over snippets and crops."""
        if name in LINEAR_STREAMS:
            return linear_logits(clip.features_of(name), self._tensors(name)["weights"])
        frames = self._input(clip, name)
        starts = even_starts(
            len(frames), STREAMS[name].length, QUICK_SNIPPETS if self._quick else SNIPPETS
        )
        starts, repeats = np.unique(starts, return_counts=True)
        outputs = self._run(name, frames, starts, ten=not self._quick)
        return np.asarray(np.average(outputs[:, : len(self.info.classes)], axis=0, weights=repeats))

    def chunk_features(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        """Each network stream's pooled features of up to six frames; RGB takes the centre one."""
        clip = Clip([*pictures, *[pictures[-1]] * CHUNK_FRAMES][:CHUNK_FRAMES], self.fps)
        parts = [
            self._run(name, self._input(clip, name), np.array([(name == "rgb") * 3]), ten=False)
            for name in self.fusion
            if name in STREAMS
        ]
        return np.hstack([part[0, len(self.info.classes) :] for part in parts])

    def _input(self, clip: Clip, name: str) -> NDArray[np.uint8]:
        return clip.input_of(name, frame_side(self.settings["size"]), self.settings["flow"])

    def _run(
        self, name: str, frames: NDArray[np.uint8], starts: NDArray[np.intp], ten: bool
    ) -> NDArray[np.float32]:
        """A row for each snippet, as the mean of its crops."""
        stream, network = STREAMS[name], self._network(name)
        snippets = (
            np.dstack([frames[n] for n in snippet_frames(s, stream.length, len(frames))])
            for s in starts
        )
        started = [
            [
                network.submit(crop[None])
                for crop in fixed_crops(each, stream, self.settings["size"], ten)
            ]
            for each in snippets
        ]
        return np.array([np.mean([crop.result()[0] for crop in row], axis=0) for row in started])

    def _network(self, name: str) -> Network:
        with self._lock:
            if name not in self._networks:
                key = f"tsn-v1-{content_digest(self._file)}-{name}-{best_precision()}"
                self._networks[name] = Network(key, partial(self._build, name), keep=self._keep)
        return self._networks[name]

    def _build(self, name: str) -> tuple[Any, list[NDArray[Any]]]:
        from vedette.tasks.actions.tsn import load_stream

        stream, size, int8 = STREAMS[name], self.settings["size"], best_precision() == "int8"
        network = load_stream(
            name, self.settings, len(self.info.classes), self._tensors(name), int8
        )
        channels = stream.length * (2 if stream.is_flow else 3)
        return network, [np.zeros((1, size, size, channels), np.uint8)]

    def _tensors(self, name: str) -> Tensors:
        with safe_open(self._file, "np") as file:
            keys = [key for key in file.keys() if key.startswith(prefix := f"final/{name}/")]  # noqa: SIM118
            return {key.removeprefix(prefix): file.get_tensor(key) for key in keys}


def classify_video(classifier: ActionClassifier, path: Path) -> VideoPrediction:
    """Classify a short video as a whole, and a long one a window at a time."""
    classes, length_s = classifier.info.classes, duration_s(path)
    window_s = min(max(classifier.info.sizes["clip_ms"] / 1000, MIN_WINDOW_S), MAX_WINDOW_S)
    if length_s <= LONG_RATIO * window_s:
        chances = classifier(read_clip(path, classifier.settings))
        return VideoPrediction(path, classes[chances.argmax()], _rounded(chances.max()), [], [], [])
    times_s, named = [0.0], []
    for pictures in batches(read_pictures(path, classifier.fps), round(window_s * classifier.fps)):
        times_s.append(round(min(pictures[-1].time_s + 1 / classifier.fps, length_s), 3))
        is_active = bool(find_patches(Clip(pictures, classifier.fps).energy()))
        chances = classifier(as_clip(pictures, classifier.settings)) if is_active else np.zeros(1)
        named.append(
            (classes[chances.argmax()] if chances.any() else IDLE, _rounded(chances.max()))
        )
    spans = [
        PredictedSpan(label, max(named[n][1] for n in run), times_s[run[0]], times_s[run[-1] + 1])
        for label, steps in groupby(range(len(named)), lambda n: named[n][0])
        for run in [list(steps)]
        if label != IDLE
    ]
    label, score = max(named, key=lambda pair: pair[1])
    return VideoPrediction(path, label, score, spans, times_s, [score for _, score in named])


def _rounded(score: np.floating) -> float:
    return round(float(score), 4)
