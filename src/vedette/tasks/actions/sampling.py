"""What Temporal Segment Networks look at: four streams, their snippets, and crops of those."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

Snippet = NDArray[np.uint8]  # (height, width, channels), one frame after another.


@dataclass(frozen=True)
class Stream:
    """One kind of input to a TSN. A snippet is `length` frames, or fields of flow."""

    length: int
    channels: int
    is_flow: bool
    dropout: float
    scales: tuple[float, ...] = (1, 0.875, 0.75)


STREAMS = {
    "rgb": Stream(1, 3, False, 0.8, scales=(1, 0.875, 0.75, 168 / 256)),
    "difference": Stream(6, 15, False, 0.8),
    "flow": Stream(5, 10, True, 0.7),
    "warped": Stream(5, 10, True, 0.7),
}
# Where a crop may lie, in quarters of the room that it leaves.
CORNERS = ((0, 0), (4, 0), (0, 4), (4, 4), (2, 2))
PLACES = (*product((0, 2, 4), repeat=2), *product((1, 3), repeat=2))


def frame_side(size: int) -> int:
    """The shorter side of the frames that crops of `size` are taken from."""
    return round(size * 256 / 224)


def jitter_sizes(stream: Stream, side: int) -> list[tuple[int, int]]:
    """Widths and heights that are at most one step of scale apart."""
    sides = list(enumerate(round(side * scale) for scale in stream.scales))
    return [(w, h) for (i, w), (j, h) in product(sides, repeat=2) if abs(i - j) <= 1]


def _crop(snippet: Snippet, width: int, height: int, place: tuple[int, ...]) -> Snippet:
    left = place[0] * ((snippet.shape[1] - width) // 4)
    top = place[1] * ((snippet.shape[0] - height) // 4)
    return snippet[top : top + height, left : left + width]


def _resized(snippet: Snippet, size: int) -> Snippet:
    return np.asarray(cv2.resize(snippet, (size, size)))


def flipped(snippet: Snippet, stream: Stream) -> Snippet:
    """The snippet's mirror image, in which horizontal flow also changes sign."""
    mirror = snippet[:, ::-1].copy()
    if stream.is_flow:
        mirror[..., ::2] = 255 - mirror[..., ::2]
    return mirror


def random_crops(
    snippets: list[Snippet], stream: Stream, size: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    """Crop and flip one video's snippets alike, to (snippets, size, size, channels)."""
    width, height = random.choice(jitter_sizes(stream, min(snippets[0].shape[:2])))
    place, is_flipped = tuple(random.choice(PLACES)), random.random() < 0.5
    crops = [_resized(_crop(each, width, height, place), size) for each in snippets]
    return np.stack([flipped(crop, stream) if is_flipped else crop for crop in crops])


def fixed_crops(snippet: Snippet, stream: Stream, size: int, ten: bool) -> Iterator[Snippet]:
    """The corners and centre with their mirrors; or else one view of the middle square."""
    if not ten:
        side = min(snippet.shape[:2])
        yield _resized(_crop(snippet, side, side, (2, 2)), size)
        return
    for place in CORNERS:
        yield (crop := np.ascontiguousarray(_crop(snippet, size, size, place)))
        yield flipped(crop, stream)


def random_starts(
    frames: int, length: int, segments: int, random: np.random.Generator
) -> NDArray[np.intp]:
    """One snippet of `length` frames from anywhere in each of the equal segments."""
    room = frames - length + 1
    if (each := room // segments) > 0:
        return np.arange(segments) * each + random.integers(each, size=segments)
    if frames > segments and room > 0:
        return np.sort(random.integers(room, size=segments))
    return np.zeros(segments, np.intp)


def even_starts(frames: int, length: int, segments: int) -> NDArray[np.intp]:
    """The first frame of the snippet in the middle of each of the equal segments."""
    room = max(frames - length + 1, 0)
    return ((np.arange(segments) + 0.5) * room / segments).astype(np.intp)


def snippet_frames(start: int, length: int, frames: int) -> list[int]:
    """The indexes of a snippet's frames. Past the video's end, the last one repeats."""
    return [min(start + n, frames - 1) for n in range(length)]
