"""Fit descriptors to a site from its own tracks, with no labels.

Each camera's mean is taken off. Then whatever varies within a track, or between tracks on two
cameras that are each other's best match, is scaled down: that is pose and light, not the person.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 256
MAX_TRACKS = 600
# The mean of a camera with few tracks is mostly those people, so it is drawn towards the site's.
PRIOR_TRACKS = 3
RIDGE = 0.4
LINK_WEIGHT, LINK_ROUNDS, MIN_LINKS = 1.5, 2, 10

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Calibration:
    """A site's correction of descriptors: a mean to take off, and then a projection."""

    site_mean: Vectors
    camera_means: Mapping[str, Vectors]
    projection: Vectors

    def __call__(self, vectors: Vectors, cameras: Sequence[str | None]) -> Vectors:
        """Unit vectors. One from an unknown camera is taken to be from an average one."""
        return unit(self.centre(vectors, cameras) @ self.projection)

    def centre(self, vectors: Vectors, cameras: Sequence[str | None]) -> Vectors:
        """Take each camera's mean off the (n, features) vectors that came from it."""
        means = [self.camera_means.get(camera or "", self.site_mean) for camera in cameras]
        return np.asarray(vectors - np.stack(means), np.float32)


def unit(vectors: Vectors) -> Vectors:
    """Scale each vector to length 1."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9))


def camera_sums(means: Iterable[tuple[str, NDArray[Any]]]) -> dict[str, tuple[Vectors, int]]:
    """From each track's camera and mean vector, to each camera's total and count."""
    sums: dict[str, tuple[Vectors, int]] = {}
    for camera, mean in means:
        total, count = sums.get(camera, (0, 0))
        sums[camera] = total + mean.astype(np.float32), count + 1
    return sums


def calibrate(
    sums: Mapping[str, tuple[Vectors, int]], tracks: Sequence[Vectors], cameras: Sequence[str]
) -> Calibration:
    """Fit a calibration to a site's tracks.

    `sums` covers the whole site. `tracks` is a sample of it, each with a row for every crop.
    """
    count = sum(n for _, n in sums.values())
    # Taking off the whole mean of two tracks would make them opposites, however alike they are.
    site_mean = np.sum([total for total, _ in sums.values()], axis=0) / (count + 1 / count)
    camera_means = {
        camera: (total + PRIOR_TRACKS * site_mean) / (n + PRIOR_TRACKS)
        for camera, (total, n) in sums.items()
    }
    centred = [crops - camera_means[camera] for crops, camera in zip(tracks, cameras, strict=True)]
    basis = _main_directions(np.concatenate(centred))
    reduced = [crops @ basis for crops in centred]
    means = np.stack([crops.mean(axis=0) for crops in reduced])
    within = _scatter(np.concatenate([crops - crops.mean(axis=0) for crops in reduced]))
    whitening = _whitening(within)
    for _ in range(LINK_ROUNDS):
        first, second = _links(unit(means @ whitening), np.array(cameras))
        if len(first) >= MIN_LINKS:
            whitening = _whitening(
                within + LINK_WEIGHT * _scatter(means[first] - means[second]) / 2
            )
    return Calibration(site_mean, camera_means, (basis @ whitening).astype(np.float32))


def sample_tracks(count: int) -> NDArray[np.intp]:
    """Places in a list that is in time order. Neighbours stay together: they hold the links."""
    if count <= MAX_TRACKS:
        return np.arange(count)
    run = MAX_TRACKS // 6
    return np.ravel(np.linspace(0, count - run, 6).astype(int)[:, None] + np.arange(run))


def _main_directions(rows: Vectors) -> Vectors:
    """By randomised subspace iteration (Halko et al., 2011), far quicker than a full SVD."""
    sketch = np.random.default_rng(0).standard_normal((len(rows), 2 * DIMENSIONS), np.float32)
    basis = np.linalg.qr(rows.T @ sketch[:, : len(rows)])[0]
    basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    rotation = np.linalg.eigh(_scatter(rows @ basis))[1]
    return np.asarray(basis @ rotation[:, ::-1][:, :DIMENSIONS])


def _scatter(rows: Vectors) -> Vectors:
    return np.asarray(rows.T @ rows / len(rows))


def _whitening(scatter: Vectors) -> Vectors:
    spreads, directions = np.linalg.eigh(scatter)
    spreads = spreads.clip(min=0)
    return np.asarray(directions / np.sqrt(spreads + RIDGE * spreads.mean() + 1e-12))


def _links(means: Vectors, cameras: NDArray[np.str_]) -> tuple[list[int], list[int]]:
    """The likeliest pairs among those that are each other's best match between two cameras."""
    alike = means @ means.T
    members = [np.flatnonzero(cameras == camera) for camera in np.unique(cameras)]
    pairs = []
    for here, there in combinations(members, 2):
        between = alike[np.ix_(here, there)]
        best, best_back = between.argmax(axis=1), between.argmax(axis=0)
        pairs += [(here[n], there[m]) for n, m in enumerate(best) if best_back[m] == n]
    pairs = sorted(pairs, key=lambda pair: -alike[pair])[: len(means)]
    return [first for first, _ in pairs], [second for _, second in pairs]
