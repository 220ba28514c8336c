"""Run an action model: the one code path of `eval`, `predict` and `scan`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from vedette.core.errors import UsageError
from vedette.networks.runtime import Network, best_precision
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.actions.clip import Clip
from vedette.tasks.actions.linear import Array, linear_logits, log_softmax
from vedette.tasks.actions.options import LINEAR_STREAMS, METHODS, parse_streams
from vedette.tasks.actions.sampling import even_starts, snippet_frames
from vedette.tasks.actions.streams import STREAMS, fixed_crops, frame_side
from vedette.tasks.model_file import Tensors, content_digest, read_info
from vedette.tasks.settings import choose_method, choose_settings
from vedette.video.picture import Picture

SNIPPETS, QUICK_SNIPPETS = 25, 5
CHUNK_FRAMES = 6


class ActionClassifier:
    """`quick` looks at five snippets whole, and not at ten crops of 25. `fuse` reweighs streams."""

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
        self.trust = {
            n: (own[n] or 0.0) if weight is None else weight for n, weight in wanted.items()
        }
        self.fps: float = self.settings["fps"]
        self._file, self._quick, self._keep, self._lock = file, quick, keep, Lock()
        self._networks: dict[str, Network] = {}

    def __call__(self, clip: Clip) -> Array:
        """The chance of each class."""
        return self.fused({name: self.logits(clip, name) for name, w in self.trust.items() if w})

    def fused(self, logits: dict[str, Array]) -> Array:
        total = sum((self.trust[name] * each for name, each in logits.items()), np.zeros(1))
        return np.exp(log_softmax(total + np.zeros(len(self.info.classes))))

    def logits(self, clip: Clip, name: str) -> Array:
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
            for name in self.trust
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
        from vedette.tasks.actions.tsn_training import load_stream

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
