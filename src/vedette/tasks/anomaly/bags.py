"""A video as a bag of 32 segments, and the way back from segments to clips."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

SEGMENTS = 32


def segment_bounds(clips: int) -> list[int]:
    """Segment i holds the clips from bound i up to bound i + 1, and always at least the first."""
    return [int(i * (clips - 1) / SEGMENTS + 0.5) for i in range(SEGMENTS + 1)]


def make_bag(clips: NDArray[np.float32]) -> NDArray[np.float32]:
    """(clips, features) to (32, features)."""
    bounds = pairwise(segment_bounds(len(clips)))
    return np.stack([clips[first : max(last, first + 1)].mean(axis=0) for first, last in bounds])


def segment_of_clips(clips: int) -> NDArray[np.intp]:
    """Each clip's segment. Of those that share a clip the later wins; the last takes the tail."""
    return np.searchsorted(segment_bounds(clips)[:-1], np.arange(clips), side="right") - 1


def unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))
