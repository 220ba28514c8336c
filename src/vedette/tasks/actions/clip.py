"""A short run of frames, and each form in which an action model looks at it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.batches import batches
from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.errors import UsageError
from vedette.perception.change import Change, measure_change
from vedette.perception.encoder import ClipEncoder, Vectors
from vedette.perception.light import brighten
from vedette.perception.regions import Region, find_regions
from vedette.tasks.actions.flow import NOISE_SHARE, clip_flow, quantise, summarise_motion
from vedette.tasks.actions.sampling import STREAMS
from vedette.tasks.model_file import Settings
from vedette.video.frames import read_pictures
from vedette.video.picture import Picture, Pixels, cut_box

FOCUS_SIDE, SUMMARY_SIDE = 64, 64
MARGIN = 0.35  # A region is cut close around the motion.
MAX_SHAPE = 2.0
MAX_CLIP_S = 120


class Clip:
    """A few seconds of pictures, from which each stream takes its input.

    `box` is the part of the pictures that is meant, and `vector` the scan's own for it.
    """

    def __init__(
        self,
        pictures: Sequence[Picture],
        fps: float,
        box: Box = WHOLE_PICTURE,
        vector: Vectors | None = None,
    ) -> None:
        self.pictures, self._fps, self._box, self._vector = pictures, fps, box, vector
        self._kept: dict[tuple[object, ...], Pixels] = {}

    def frames(self, side: int) -> Pixels:
        """(frames, height, width, 3), with the shorter side given, and brightened if dark."""
        shape = self.pictures[0].aspect * self._box.width / self._box.height
        width, height = (round(side * min(max(s, 1), MAX_SHAPE)) for s in (shape, 1 / shape))
        if (side,) not in self._kept:
            crops = [picture.crop(self._box, width, height) for picture in self.pictures]
            self._kept[side,] = brighten(np.stack(crops))
        return self._kept[side,]

    def focused(self) -> "Clip":
        """Cut to the square in which most moves, apart from the camera: as a scan's regions are."""
        flow = clip_flow(self.frames(FOCUS_SIDE))
        speed = np.linalg.norm(flow - np.median(flow, axis=(2, 3), keepdims=True), axis=1)
        energy = ((speed - NOISE_SHARE * np.percentile(speed, 99.5)).clip(min=0) ** 2).sum(axis=0)
        regions = find_regions(energy, self.pictures[0].shorter_side_pixels)
        return Clip(self.pictures, self._fps, regions[0].box.grown(MARGIN)) if regions else self

    def input_of(self, stream: str, side: int, solver: str) -> Pixels:
        """A TSN stream's input: RGB frames, or quantised flow as (fields, height, width, 2)."""
        if not STREAMS[stream].is_flow:
            return self.frames(side)
        flow = clip_flow(self.frames(side), solver, warped=stream == "warped")
        return quantise(flow).transpose(0, 2, 3, 1)

    def features_of(self, stream: str) -> NDArray[np.float32]:
        """The clip encoder's vector of the box and the whole, or a summary of the flow."""
        if stream != "encoder":
            return summarise_motion(clip_flow(self.frames(SUMMARY_SIDE)), self._fps)
        if self._vector is not None:
            return self._vector
        energy = self.energy()
        inside = cut_box(energy, self._box)
        views = [Region(self._box, inside), Region(WHOLE_PICTURE, energy)]
        started = [ClipEncoder().submit(self.pictures, view) for view in views]
        return np.asarray(np.mean([vector.result() for vector in started], axis=0))

    def energy(self) -> Change:
        """How much each pixel changes; all zeros if nothing moves."""
        greys = [picture.grey for picture in self.pictures[:: max(1, len(self.pictures) // 8)]]
        greys = [grey for grey in greys if grey.shape == greys[0].shape]
        pairs = zip(greys, greys[1:] + greys[:1], strict=True)
        return np.asarray(np.sum([measure_change(*pair) for pair in pairs], axis=0))


def as_clip(pictures: list[Picture], settings: Settings) -> Clip:
    """Make a clip of the pictures, cut to the motion if the model's `view` setting says so."""
    clip = Clip(pictures, settings["fps"])
    return clip.focused() if settings["view"] == "motion" else clip


def read_clip(path: Path, settings: Settings) -> Clip:
    """Read a whole video at the model's frame rate. One longer than MAX_CLIP_S is refused."""
    fps = settings["fps"]
    pictures = next(batches(read_pictures(path, fps), round(MAX_CLIP_S * fps) + 1))
    if len(pictures) > MAX_CLIP_S * fps:
        raise UsageError(f"{path} is longer than {MAX_CLIP_S} s; cut out the clip of the action")
    return as_clip(pictures, settings)
