"""Whole frames of a recording, for the methods that learn from pixels."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UnreadableVideoError, VedetteError
from vedette.video.decoder import packet_time_s
from vedette.video.picture import Picture, Pixels
from vedette.video.recording import Recording

MAX_HOLD_S = 10.0


@contextmanager
def _opened(path: Path, fps: float | None = None) -> Iterator[Recording]:
    try:
        with Recording(path, fps=fps) as recording:
            yield recording
    except UnreadableVideoError as error:
        raise VedetteError(f"{path}: {error}") from error


def duration_s(path: Path) -> float:
    with _opened(path) as recording:
        return max(chunk.end_s for chunk in recording.chunks())


def frame_times_and_size(
    source: Path | Recording, fps: float | None = None
) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """When each frame is shown, and the upright width and height in stored pixels."""
    times_s: list[float] = []
    first = None
    with _opened(source, fps) if isinstance(source, Path) else nullcontext(source) as recording:
        for chunk in recording.chunks():
            if first is None and chunk.starts_with_keyframe:
                (first,) = recording.decoder.keyframes(chunk.packets[:1])
            times_s += [packet_time_s(packet) for packet in chunk.packets if not packet.is_discard]
        if first is None:
            raise UnreadableVideoError("none of its pictures can be decoded")
        return np.sort(times_s), first.stored_size


def read_pictures(path: Path, fps: float) -> Iterator[Picture]:
    """Pictures are repeated or dropped to fit the rate. There is always at least one."""
    for _, _, picture in _timed_pictures(path, fps):
        yield picture


def read_frames(
    path: Path, width: int, height: int, grey: bool = False, fps: float | None = None
) -> Iterator[tuple[float, float, Pixels]]:
    """Each frame's start, end and pixels. With `fps`, pictures are repeated or dropped to fit."""
    last, pixels = None, np.empty(0, np.uint8)
    for start_s, end_s, picture in _timed_pictures(path, fps):
        if picture is not last:
            pixels = (picture.grey_crop if grey else picture.crop)(WHOLE_PICTURE, width, height)
        last = picture
        yield start_s, end_s, pixels


def _timed_pictures(path: Path, fps: float | None) -> Iterator[tuple[float, float, Picture]]:
    with _opened(path) as recording:
        has_begun = False
        for picture, following in pairwise(chain(recording.pictures(), [None])):
            assert picture is not None
            start_s = picture.time_s
            end_s = following.time_s if following else recording.duration_s
            spans = [(start_s, end_s)]
            if fps:
                first, last = round(start_s * fps), round(min(end_s, start_s + MAX_HOLD_S) * fps)
                last += last == first and not (has_begun or following)
                spans = [(slot / fps, (slot + 1) / fps) for slot in range(first, last)]
            has_begun |= bool(spans)
            yield from ((start, end, picture) for start, end in spans)
        if not recording.decoder.pictures_decoded:
            raise UnreadableVideoError("none of its pictures can be decoded")
