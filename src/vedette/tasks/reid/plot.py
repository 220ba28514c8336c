"""Queries beside the first five pictures found for them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from vedette.perception.people.descriptor import fit_crop
from vedette.tasks.reid.data import PersonImage
from vedette.tasks.reid.metrics import KEPT_RANKS, Ranking
from vedette.video.images import read_image, to_jpeg
from vedette.video.picture import Pixels

HEIGHT, FRAME = 128, 4
ROWS, COLUMNS = 6, 3
GREEN, RED, GREY, WHITE = (0, 170, 0), (220, 0, 0), (90, 90, 90), (255, 255, 255)


def draw_rankings(folder: Path, rankings: Sequence[Ranking]) -> None:
    """Every query, a page at a time. A right picture has a green frame, and a wrong one red."""
    folder.mkdir(exist_ok=True)
    for page, first in enumerate(range(0, len(rankings), ROWS * COLUMNS), 1):
        strips = [_strip(ranking) for ranking in rankings[first : first + ROWS * COLUMNS]]
        strips += [np.full_like(strips[0], 255)] * (-len(strips) % COLUMNS)
        rows = [np.hstack(strips[n : n + COLUMNS]) for n in range(0, len(strips), COLUMNS)]
        (folder / f"top5-{page:03}.jpg").write_bytes(to_jpeg(np.vstack(rows)))


def _strip(ranking: Ranking) -> Pixels:
    tiles = [_framed(ranking.query, GREY)]
    tiles += [_framed(i, GREEN if i.person == ranking.query.person else RED) for i in ranking.best]
    tiles += [np.full_like(tiles[0], 255)] * (KEPT_RANKS - len(ranking.best))
    return _border(np.hstack(tiles), 3 * FRAME, WHITE)


def _framed(image: PersonImage, colour: tuple[int, ...]) -> Pixels:
    return _border(_border(fit_crop(read_image(image.source), HEIGHT), FRAME, colour), 1, WHITE)


def _border(pixels: Pixels, width: int, colour: tuple[int, ...]) -> Pixels:
    sides = (width, width, width, width)
    return np.asarray(cv2.copyMakeBorder(pixels, *sides, cv2.BORDER_CONSTANT, value=colour))
