"""MOTChallenge's text files and sequences."""

import configparser
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.core.tables import read_text
from vedette.perception.people.tracks import TrackPath, boxes_at
from vedette.tasks.folders import find_table
from vedette.tasks.tracking.metrics import Rows, matched_rows
from vedette.video.files import find_files

PEDESTRIAN = 1
# People on vehicles, sitting people, dummies and reflections: finding one is no mistake.
DISTRACTORS = (2, 7, 8, 12)
COLUMNS_WITH_CLASS = 9


@dataclass(frozen=True)
class Sequence:
    """A labelled video. `fps` is given where it is made of pictures, which have no times."""

    video: Path
    fps: float | None
    labels: Rows


@contextmanager
def open_sequence(folder: Path) -> Iterator[Sequence]:
    """A folder with gt.txt (or gt/gt.txt), and either one video or img1/ and seqinfo.ini."""
    if not folder.is_dir():
        raise UsageError(f"no such folder: {folder}")
    if not (file := find_table(find_table(folder, "gt") or folder, "gt.txt")):
        raise UsageError(f"{folder} holds neither gt.txt nor gt/gt.txt")
    labels = read_labels(file)
    if not (folder / "img1").is_dir():
        if len(videos := find_files([folder]).videos) != 1:
            raise UsageError(f"{folder} must hold one video or img1/; it has {len(videos)} videos")
        yield Sequence(videos[0], None, labels)
        return
    frames, fps = sorted((folder / "img1").glob("[0-9]*.jpg")), _frame_rate(folder / "seqinfo.ini")
    if not frames or [frame.stem.lstrip("0") for frame in frames] != [
        str(n + 1) for n in range(len(frames))
    ]:
        raise UsageError(f"{folder / 'img1'} must hold 000001.jpg onwards, with none missing")
    with TemporaryDirectory() as scratch:
        # JPEG files one after another are a video, which then goes the way every recording does.
        with (video := Path(scratch, "sequence.mjpeg")).open("wb") as joined:
            joined.writelines(frame.read_bytes() for frame in frames)
        yield Sequence(video, fps, labels)


def _frame_rate(path: Path) -> float:
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read_string(read_text(path).lower())
        if not 0 < (fps := settings.getfloat("sequence", "framerate")) <= 240:
            raise ValueError
    except (configparser.Error, ValueError) as error:
        raise UsageError(f"{path} needs [Sequence] with a frameRate up to 240") from error
    return fps


def read_labels(path: Path) -> Rows:
    """Rows of frame, id, left, top, width, height, whether it counts, and class."""
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.replace('"', "").strip()
        if re.search(r"[;\t|]", line):  # A comma is then a decimal mark.
            line = line.replace(",", ".")
        cells = re.split(r"\s*[,;\t|]\s*|\s+", line.strip(",;\t| "))
        if not re.search(r"\d", cells[0]) and (not rows or not cells[0] or line[0] == "#"):
            continue  # A title, a header or an empty row.
        try:
            values = [float(cell) for cell in cells]
            if not 6 <= len(values) <= 10 or not np.isfinite(values).all() or values[0] % 1:
                raise ValueError
        except ValueError:
            raise UsageError(
                f"{path}, line {number}: expected frame, id, left, top, width, height, "
                "and up to four more numbers"
            ) from None
        counts = values[6] != 0 if len(values) > 6 else True
        kind = values[7] if len(values) == COLUMNS_WITH_CLASS and values[7] > 0 else PEDESTRIAN
        rows.append([*values[:6], counts and kind == PEDESTRIAN, kind])
    labels = np.array(rows).reshape(-1, 8)
    if not labels[:, 6].any():
        raise UsageError(f"{path} labels no person")
    if len(np.unique(labels[:, :2], axis=0)) < len(labels):
        raise UsageError(f"{path} gives an id two boxes in one frame")
    return labels


def without_distractors(labels: Rows, found: Rows) -> tuple[Rows, Rows]:
    """The labels that count, and what was found less what lies on a distractor."""
    true_rows, found_rows = matched_rows(labels, found)
    on_distractors = found_rows[np.isin(labels[true_rows, 7], DISTRACTORS)]
    return labels[labels[:, 6] > 0], np.delete(found, on_distractors, axis=0)


def to_rows(
    paths: Iterable[tuple[int, TrackPath]],
    frame_times_s: NDArray[np.float64],
    size: tuple[int, int],
) -> Rows:
    """One row for each frame of each track, in pixels, with frames counted from 1."""
    rows = [np.empty((0, 6))]
    for track_id, path in paths:
        first, last = np.searchsorted(frame_times_s, path["time_s"][[0, -1]] + [-1e-3, 1e-3])
        boxes = boxes_at(path, frame_times_s[first:last]) * np.tile(size, 2)
        frames = np.arange(first, last) + 1
        sides = boxes[:, 2:] - boxes[:, :2]
        rows.append(np.column_stack([frames, np.full_like(frames, track_id), boxes[:, :2], sides]))
    joined = np.concatenate(rows)
    return joined[np.lexsort((joined[:, 1], joined[:, 0]))]


def write_rows(path: Path, rows: Rows) -> None:
    """Write tracks as a MOTChallenge result file."""
    np.savetxt(path, rows, fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1")
