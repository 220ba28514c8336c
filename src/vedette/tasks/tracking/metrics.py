"""HOTA (Luiten et al., 2021), IDF1 (Ristani et al., 2016) and MOTA (Bernardin et al., 2008)."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import best_pairs, shared_areas

# One box a row: frame, id, left, top, width, height.
Rows = NDArray[np.float64]
# A frame's true ids, its found ids, and the overlap of each pair.
Frame = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]

MIN_OVERLAP = 0.5
HOTA_OVERLAPS = np.arange(1, 20) / 20
TINY = 1e-9


@dataclass(frozen=True)
class TrackingScores:
    """HOTA with its two parts, IDF1, MOTA, and the number of switches of identity."""

    hota: float
    detection_accuracy: float
    association_accuracy: float
    idf1: float
    mota: float
    switches: int


def score_tracking(true: Rows, found: Rows) -> TrackingScores:
    """Measure found boxes against true ones. Both are rows in MOTChallenge's order."""
    if not len(found):
        return TrackingScores(0.0, 0.0, 0.0, 0.0, 0.0, 0)
    _, true_ids, true_lengths = np.unique(true[:, 1], return_inverse=True, return_counts=True)
    _, found_ids, found_lengths = np.unique(found[:, 1], return_inverse=True, return_counts=True)
    in_true, in_found = _by_frame(true), _by_frame(found)
    frames = [
        (true_ids[t], found_ids[f], shared_areas(corners(true[t]), corners(found[f])))
        for frame in sorted(in_true.keys() & in_found.keys())
        for t, f in [(in_true[frame], in_found[frame])]
    ]
    lengths, total = np.add.outer(true_lengths, found_lengths), len(true) + len(found)
    detection, association = _hota_parts(frames, lengths, total)
    matches, switches = _clear_matches(frames)
    return TrackingScores(
        hota=float(np.sqrt(detection * association).mean()),
        detection_accuracy=float(detection.mean()),
        association_accuracy=float(association.mean()),
        idf1=2 * _identity_matches(frames, lengths.shape) / total,
        mota=(2 * matches - len(found) - switches) / len(true),
        switches=switches,
    )


def matched_rows(true: Rows, found: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of each that pair up, frame by frame."""
    in_true, in_found, pairs = _by_frame(true), _by_frame(found), []
    for frame in in_true.keys() & in_found.keys():
        t, f = in_true[frame], in_found[frame]
        overlap = shared_areas(corners(true[t]), corners(found[f]))
        overlap[overlap < MIN_OVERLAP - TINY] = 0
        best = zip(*best_pairs(overlap), strict=True)
        pairs += [(t[n], f[m]) for n, m in best if overlap[n, m]]
    true_rows, found_rows = np.array(pairs, np.intp).reshape(-1, 2).T
    return true_rows, found_rows


def corners(rows: Rows) -> NDArray[np.float64]:
    """The rows' boxes as (n, 4): left, top, right and bottom."""
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def _by_frame(rows: Rows) -> dict[float, list[int]]:
    by_frame = defaultdict(list)
    for n, frame in enumerate(rows[:, 0].tolist()):
        by_frame[frame].append(n)
    return by_frame


def _hota_parts(
    frames: list[Frame], lengths: NDArray[np.intp], total: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Detection and association accuracy at each of HOTA_OVERLAPS."""
    together = np.zeros(lengths.shape)
    for true, found, overlap in frames:
        rivals = overlap.sum(axis=0) + overlap.sum(axis=1, keepdims=True) - overlap
        together[np.ix_(true, found)] += overlap / rivals.clip(min=TINY)
    alignment = together / (lengths - together)
    matches = np.zeros((*lengths.shape, len(HOTA_OVERLAPS)))
    for true, found, overlap in frames:
        t, f = best_pairs(alignment[np.ix_(true, found)] * overlap)
        matches[true[t], found[f]] += overlap[t, f, None] >= HOTA_OVERLAPS - TINY
    hits = matches.sum(axis=(0, 1))
    association = (matches**2 / (lengths[..., None] - matches)).sum(axis=(0, 1))
    return hits / (total - hits), association / hits.clip(min=1)


def _identity_matches(frames: list[Frame], shape: tuple[int, ...]) -> float:
    together = np.zeros(shape)
    for true, found, overlap in frames:
        together[np.ix_(true, found)] += overlap >= MIN_OVERLAP
    return float(together[best_pairs(together)].sum())


def _clear_matches(frames: list[Frame]) -> tuple[int, int]:
    """Matches and switches of identity. A pair from the frame before is kept while it overlaps."""
    matches = switches = 0
    before: dict[int, int] = {}
    latest: dict[int, int] = {}
    for true, found, overlap in frames:
        continues = np.equal.outer([before.get(t, -1) for t in true.tolist()], found)
        worth = (overlap + 1000 * continues) * (overlap >= MIN_OVERLAP - TINY)
        pairs = zip(*best_pairs(worth), strict=True)
        before = {int(true[t]): int(found[f]) for t, f in pairs if worth[t, f] > 0}
        matches += len(before)
        switches += sum(latest.get(t, f) != f for t, f in before.items())
        latest |= before
    return matches, switches
