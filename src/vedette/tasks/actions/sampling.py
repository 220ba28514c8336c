"""Which snippets of a video Temporal Segment Networks look at."""

import numpy as np
from numpy.typing import NDArray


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
    room = max(frames - length + 1, 0)
    return ((np.arange(segments) + 0.5) * room / segments).astype(np.intp)


def snippet_frames(start: int, length: int, frames: int) -> list[int]:
    return [min(start + n, frames - 1) for n in range(length)]
