"""Detect the people and vehicles in a picture."""

import hashlib
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, Boxes, shared_areas
from vedette.networks.pretrained import Pretrained, choose_model
from vedette.networks.runtime import Network, Precision, best_precision
from vedette.perception.light import brighten
from vedette.video.picture import Picture, Pixels

DETR = Pretrained(
    "facebook/detr-resnet-50", ("config.json", "model.safetensors", "preprocessor_config.json")
)
RANGES_FILE = Path(__file__).with_name("detr_ranges.safetensors")
WIDTH, HEIGHT = 576, 384
# Enough to fill the input with a 4:3 or a 16:9 picture. Other shapes get a grey border.
MAX_STRETCH = 1.2

Size = tuple[int, int]
Label = Literal["person", "vehicle"]
LABELS: tuple[Label, ...] = ("person", "vehicle")


@dataclass(frozen=True)
class DetectionSettings:
    """Which of the network's boxes are kept."""

    min_score: float = 0.3
    max_overlap: float = 0.65  # The IoU above which the weaker of two boxes is suppressed.
    edge: float = 0.01  # A box this near the edge of a zoomed view is cut by it.


DEFAULT_DETECTION = DetectionSettings()


@dataclass(frozen=True)
class Detection:
    """One object, with a score from 0 to 1 and its box in the whole picture."""

    label: Label
    score: float
    box: Box


class DetectorInput(NamedTuple):
    """RGB pixels, the shares of their width and height that `view` fills, and that view."""

    pixels: Pixels
    filled: tuple[float, float]
    view: Box


def detector_input(
    picture: Picture, view: Box, size: Size = (WIDTH, HEIGHT)
) -> tuple[Pixels, tuple[float, float]]:
    """Give the RGB input for a view, and the shares of its width and height that the view fills."""
    shape = picture.aspect * view.width / view.height * size[1] / size[0]
    width = max(1, round(size[0] * min(1, shape * MAX_STRETCH)))
    height = max(1, round(size[1] * min(1, MAX_STRETCH / shape)))
    pixels = np.full((size[1], size[0], 3), 115, np.uint8)
    pixels[:height, :width] = brighten(picture.crop(view, width, height))
    return pixels, (width / size[0], height / size[1])


@dataclass(frozen=True)
class PendingDetections:
    """The network's answer to come: rows of a box in its input and a score for each label."""

    rows: Future[NDArray[np.float32]]
    view: Box
    filled: tuple[float, float]

    def result(
        self, whole_only: bool = True, settings: DetectionSettings = DEFAULT_DETECTION
    ) -> list[Detection]:
        """Wait for the detections, and give the best first.

        `whole_only` leaves out those that the edge of a zoomed view cuts through.
        """
        rows = self.rows.result()
        rows = rows[np.argsort(-rows[:, 4:].max(axis=1), kind="stable")]
        rows = rows[rows[:, 4:].max(axis=1) >= settings.min_score]
        in_view = (rows[:, :4] / np.tile(self.filled, 2)).clip(0, 1)
        view = np.array(self.view)
        is_inner_side = (view > 0) & (view < 1)
        is_cut = (is_inner_side & (np.abs(in_view - [0, 0, 1, 1]) < settings.edge)).any(axis=1)
        boxes: Boxes = in_view * np.tile(view[2:] - view[:2], 2) + np.tile(view[:2], 2)
        is_whole = ~(is_cut & whole_only) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        rows, boxes = rows[is_whole], boxes[is_whole]
        labels, overlaps = rows[:, 4:].argmax(axis=1), shared_areas(boxes, boxes)
        kept: list[int] = []
        for n, label in enumerate(labels):
            if not any(labels[k] == label and overlaps[n, k] > settings.max_overlap for k in kept):
                kept.append(n)
        return [
            Detection(LABELS[labels[n]], float(rows[n, 4:].max()), Box(*boxes[n].tolist()))
            for n in kept
        ]


class Detector:
    """Finds people and vehicles. `model` is a hub name or a folder, and loads on first use."""

    def __init__(
        self,
        model: str | None = None,
        precision: Precision | None = None,
        size: Size = (WIDTH, HEIGHT),
    ) -> None:
        self.name, self._size = model, size
        self.model = choose_model(model, DETR)
        # Only DETR's activation ranges have been measured.
        self._precision = (precision or best_precision()) if self.model == DETR else "float"

    def submit(self, picture: Picture, view: Box) -> PendingDetections:
        """Start detecting in the part of the picture that `view` covers."""
        return self.start(self.prepare(picture, view))

    def prepare(self, picture: Picture, view: Box) -> DetectorInput:
        """Cut out the input for `start`, so that the picture need not be kept."""
        return DetectorInput(*detector_input(picture, view, self._size), view)

    def start(self, given: DetectorInput) -> PendingDetections:
        """Start detecting in a prepared input."""
        return PendingDetections(self.load().submit(given.pixels), given.view, given.filled)

    def load(self) -> Network:
        """Give the network, which all detectors of this model, precision and size share."""
        return _load(self.model, self._precision, self._size)


@cache
def _load(model: Pretrained, precision: Precision, size: Size) -> Network:
    source = model.identity().encode() + (RANGES_FILE.read_bytes() if precision == "int8" else b"")
    name = f"detector-v1-{size[0]}x{size[1]}-{precision}-{hashlib.sha256(source).hexdigest()[:8]}"
    # Other detectors choose their queries by score, so half precision could change their answers.
    cpu_only = precision == "int8" or model != DETR
    return Network(name, partial(_build, model, precision, size), cpu_only=cpu_only)


def _build(model: Pretrained, precision: Precision, size: Size) -> tuple[Any, list[NDArray[Any]]]:
    from safetensors.torch import load_file

    from vedette.networks.detr import PeopleAndVehicles
    from vedette.networks.int8 import use_int8

    network = PeopleAndVehicles(model.folder())
    if precision == "int8":
        use_int8(network, load_file(RANGES_FILE))
    return network, [np.zeros((size[1], size[0], 3), np.uint8)]
