"""Measure how well people are found again, by a data set's own protocols."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Literal

import cv2
import numpy as np

from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.perception.people.descriptor import Descriptor, fit_crop
from vedette.perception.people.tracks import MAX_CROPS
from vedette.tasks.model_file import read_info, save_model
from vedette.tasks.reid.calibration import Vectors, calibrate, camera_sums, sample_tracks, unit
from vedette.tasks.reid.data import PersonImage, ReidData, read_reid_data, share_who_change
from vedette.tasks.reid.descriptors import descriptor_of
from vedette.tasks.reid.metrics import KEPT_RANKS, Ranking, rank_gallery
from vedette.tasks.report import mean_and_spread, seeds_to_run, start_report
from vedette.tasks.run import Run
from vedette.video.images import read_image, to_jpeg
from vedette.video.picture import Pixels

ReidProtocol = Literal["general", "cloth-changing"]
CalibratedOn = Literal["train", "train+gallery", "none"]
Projection = Callable[[Vectors, Sequence[str]], Vectors]
BATCH = 64

TILE_HEIGHT, BORDER = 128, 4
PAGE_ROWS, PAGE_COLUMNS = 6, 3
GREEN, RED, GREY, WHITE = (0, 170, 0), (220, 0, 0), (90, 90, 90), (255, 255, 255)


@dataclass(frozen=True)
class ReidFigures:
    """The results under one protocol and one calibration.

    Means over seeds; `spread` holds their standard deviations.
    """

    protocol: ReidProtocol
    calibrated_on: CalibratedOn
    queries: int
    rank1: float
    rank5: float
    map: float
    spread: dict[str, float]


@dataclass(frozen=True)
class ReidEvaluation:
    """How well a descriptor finds people again in a data set.

    `rank1` and `map` are the first of `figures`: general, calibrated on the training people.
    """

    protocol: str
    rank1: float
    map: float
    figures: list[ReidFigures]
    sizes: dict[str, int]


Rankings = dict[tuple[ReidProtocol, CalibratedOn], list[Ranking]]


def evaluate_reid(
    data: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> ReidEvaluation:
    """Give `model`, or a `method` to train for each of `seeds`; with neither, test the default."""
    dataset = read_reid_data(Path(data))
    if not (dataset.train and dataset.query and dataset.gallery):
        raise UsageError(f"{data} lacks training, query or gallery pictures")
    runs = []
    with TemporaryDirectory() as scratch:
        for each in seeds_to_run(model, method, seed, seeds, settings):
            if method:
                # PyTorch is imported only by the calls that need it.
                from vedette.tasks.reid.training import train_reid

                model = Path(scratch, "model")
                run = Run(each, on_progress=on_progress)
                save_model(model, train_reid(dataset.train, method, settings or {}, run))
            descriptor = replace(descriptor_of(Path(model) if model else None), keep=not model)
            runs.append(_rank(dataset, descriptor, on_progress))
        info = read_info(Path(model)) if model else None
    if not runs[0]:
        raise UsageError("no query has a picture of the same person from another camera")
    figures = [_figures(*key, [run[key] for run in runs]) for key in runs[0]]
    if out:
        _save(Path(out), runs[0])
    protocol = (
        f"{info.method if info else 'the built-in descriptor'} on the {dataset.layout} layout, "
        f"{len(dataset.gallery):,} gallery pictures, single query, no re-ranking. A person's own "
        "pictures from the query's camera are left out, and for cloth-changing those in its "
        "outfit too. Calibration takes one person's pictures in one outfit on one camera as a "
        "track, and uses no label across cameras"
    )
    return ReidEvaluation(
        protocol, figures[0].rank1, figures[0].map, figures, info.sizes if info else {}
    )


def _rank(dataset: ReidData, descriptor: Descriptor, on_progress: OnProgress) -> Rankings:
    train_tracks, gallery_tracks = _tracks(dataset.train), _tracks(dataset.gallery)
    sampled = [image for track in train_tracks for image in track]
    images = list(dict.fromkeys([*dataset.query, *dataset.gallery, *sampled]))
    vectors: dict[PersonImage, Vectors] = {}
    for first in range(0, len(images), BATCH):
        on_progress(Progress("Describing pictures", first, len(images)))
        batch = images[first : first + BATCH]
        vectors.update(zip(batch, descriptor(read_image(i.source) for i in batch), strict=True))

    def stacked(images: Sequence[PersonImage]) -> Vectors:
        return np.stack([vectors[image] for image in images])

    queries: dict[ReidProtocol, list[PersonImage]] = {
        "general": dataset.general_query or dataset.query
    }
    if share_who_change(dataset.query + dataset.gallery):
        queries["cloth-changing"] = dataset.query
    sites: dict[CalibratedOn, list[list[PersonImage]]] = {
        "train": train_tracks,
        "train+gallery": train_tracks + gallery_tracks,
        "none": [],
    }
    rankings: Rankings = {}
    for calibrated_on, tracks in sites.items():
        project = _calibration([(t[0].camera, stacked(t)) for t in tracks])
        gallery = project(stacked(dataset.gallery), [image.camera for image in dataset.gallery])
        for protocol, query in queries.items():
            asked = project(stacked(query), [image.camera for image in query])
            found = rank_gallery(query, dataset.gallery, asked, gallery, protocol != "general")
            rankings[protocol, calibrated_on] = list(found)
    return {key: found for key, found in rankings.items() if found}


def _tracks(images: Sequence[PersonImage]) -> list[list[PersonImage]]:
    """As a scan would keep them: a few pictures of each, evenly spread."""
    tracks = defaultdict(list)
    for image in images:
        tracks[image.person, image.outfit, image.camera].append(image)
    return [
        [track[n] for n in np.unique(np.linspace(0, len(track) - 1, MAX_CROPS).round().astype(int))]
        for track in tracks.values()
    ]


def _calibration(tracks: list[tuple[str, Vectors]]) -> Projection:
    if not tracks:
        return lambda vectors, _: unit(vectors)
    sums = camera_sums((camera, crops.mean(axis=0)) for camera, crops in tracks)
    cameras, crops_of = zip(*(tracks[n] for n in sample_tracks(len(tracks))), strict=True)
    return calibrate(sums, crops_of, cameras)


def _figures(
    protocol: ReidProtocol, calibrated_on: CalibratedOn, runs: list[list[Ranking]]
) -> ReidFigures:
    means, spread = mean_and_spread(
        {
            "rank1": fmean(ranking.first_match == 1 for ranking in run),
            "rank5": fmean(ranking.first_match <= 5 for ranking in run),
            "map": fmean(ranking.average_precision for ranking in run),
        }
        for run in runs
    )
    return ReidFigures(protocol, calibrated_on, len(runs[0]), **means, spread=spread)


def _save(folder: Path, rankings: Rankings) -> None:
    start_report(
        folder,
        (
            {
                "protocol": protocol,
                "calibrated_on": calibrated_on,
                "query": ranking.query.source,
                "best": [image.source for image in ranking.best],
                "first_match": ranking.first_match,
                "average_precision": ranking.average_precision,
            }
            for (protocol, calibrated_on), found in rankings.items()
            for ranking in found
        ),
    )
    for (protocol, calibrated_on), found in rankings.items():
        if calibrated_on == "train":
            draw_rankings(folder / protocol, found)


def draw_rankings(folder: Path, rankings: Sequence[Ranking]) -> None:
    """Every query, a page at a time. A right picture has a green frame, and a wrong one red."""
    folder.mkdir(exist_ok=True)
    for page, first in enumerate(range(0, len(rankings), PAGE_ROWS * PAGE_COLUMNS), 1):
        strips = [_strip(ranking) for ranking in rankings[first : first + PAGE_ROWS * PAGE_COLUMNS]]
        strips += [np.full_like(strips[0], 255)] * (-len(strips) % PAGE_COLUMNS)
        rows = [
            np.hstack(strips[n : n + PAGE_COLUMNS]) for n in range(0, len(strips), PAGE_COLUMNS)
        ]
        (folder / f"top5-{page:03}.jpg").write_bytes(to_jpeg(np.vstack(rows)))


def _strip(ranking: Ranking) -> Pixels:
    tiles = [_framed(ranking.query, GREY)]
    tiles += [_framed(i, GREEN if i.person == ranking.query.person else RED) for i in ranking.best]
    tiles += [np.full_like(tiles[0], 255)] * (KEPT_RANKS - len(ranking.best))
    return _border(np.hstack(tiles), 3 * BORDER, WHITE)


def _framed(image: PersonImage, colour: tuple[int, ...]) -> Pixels:
    return _border(
        _border(fit_crop(read_image(image.source), TILE_HEIGHT), BORDER, colour), 1, WHITE
    )


def _border(pixels: Pixels, width: int, colour: tuple[int, ...]) -> Pixels:
    sides = (width, width, width, width)
    return np.asarray(cv2.copyMakeBorder(pixels, *sides, cv2.BORDER_CONSTANT, value=colour))
