"""The online task's data: videos with spans, files of features, THUMOS-14 or TVSeries."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.core.spans import Span
from vedette.core.tables import Row, label_name, read_text
from vedette.tasks.features import load_rows
from vedette.tasks.folders import NORMAL, LabelledVideo, VideoFinder, find_table, read_folders
from vedette.video.files import find_files

BACKGROUND, AMBIGUOUS = "background", "ambiguous"
TARGETS = "target_perframe"
THUMOS_CLASSES = """
    baseballpitch basketballdunk billiards cleanandjerk cliffdiving cricketbowling cricketshot
    diving frisbeecatch golfswing hammerthrow highjump javelinthrow longjump polevault shotput
    soccerpenalty tennisswing throwdiscus volleyballspiking ambiguous
"""
TVSERIES_TEST = """
    24_ep4 breaking_bad_ep3 mad_men_ep3 how_i_met_your_mother_ep7 how_i_met_your_mother_ep8
    modern_family_ep5 sons_of_anarchy_ep3
"""

Part = Literal["train", "test"]


@dataclass(frozen=True)
class OnlineData:
    """A data set of untrimmed videos in which actions are marked.

    With `columns`, which names those of its files of targets, `videos` are these files.
    """

    root: Path
    videos: list[LabelledVideo]
    columns: list[str] | None = None

    def classes(self, videos: Iterable[LabelledVideo]) -> list[str]:
        """The background, followed by the actions that `columns` or these videos name."""
        names = self.columns or sorted({name for video in videos for name in video.span_labels})
        return [BACKGROUND, *(name for name in names if name not in (BACKGROUND, AMBIGUOUS))]

    def spans(self, video: LabelledVideo, edges_s: NDArray[np.float64]) -> list[tuple[str, Span]]:
        """What happens when, in a video whose steps have these edges."""
        if self.columns is None:
            return list(zip(video.span_labels, video.spans, strict=True))
        targets = load_rows(video.path) > 0
        if targets.shape != (shape := (len(edges_s) - 1, len(self.columns))):
            raise UsageError(f"{video.path} has the shape {targets.shape}, and should have {shape}")
        changes = np.diff(targets, axis=0, prepend=False, append=False)
        return [
            (name, (start_s, end_s))
            for name, column in zip(self.columns, changes.T, strict=True)
            for start_s, end_s in edges_s[column].reshape(-1, 2).tolist()
        ]


def targets_of(
    spans: Iterable[tuple[str, Span]], edges_s: NDArray[np.float64], classes: list[str]
) -> NDArray[np.float32]:
    """Multi-hot (steps, classes) targets, by each step's centre. Ambiguous steps are zeros."""
    centres_s = (edges_s[:-1] + edges_s[1:]) / 2
    columns = [*classes, AMBIGUOUS]
    targets = np.zeros((len(centres_s), len(columns)), np.float32)
    for name, span in spans:
        if name not in columns:
            raise UsageError(f"the model does not know the action {name!r}")
        targets[slice(*np.searchsorted(centres_s, span)), columns.index(name)] = 1
    targets[:, 0] = ~targets[:, 1:].any(axis=1)
    return targets[:, :-1] * (1 - targets[:, -1:])


def read_online_data(root: Path) -> OnlineData:
    """Read files of features, THUMOS-14's or TVSeries' lists, or videos with a spans.csv."""
    if not root.is_dir():
        raise UsageError(f"no such folder: {root}")
    if targets := find_table(root, TARGETS):
        return _feature_files(root, targets)
    lists = [
        path
        for pattern in ("*", "*/*", "*/*/*")
        for path in sorted(root.glob(pattern))
        if re.fullmatch(r"(\w+_(val|test)|gt-(train|val|test))\.txt", path.name.lower())
    ]
    if lists:
        return OnlineData(root, _annotated(root, lists))
    videos = read_folders(root)
    for video in videos:
        if video.label != NORMAL and not video.spans:
            raise UsageError(f"{video.path} needs a row in spans.csv, or belongs in normal/")
    return OnlineData(root, videos)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if text := line.strip(' \t",;'):
            yield f"{path}, line {number}", text


def _annotated(root: Path, lists: Sequence[Path]) -> list[LabelledVideo]:
    """Both sets test on their test lists, and train on the others."""
    find = VideoFinder(find_files([root]).videos)
    marked: dict[tuple[Path, Part], list[tuple[str, Span]]] = defaultdict(list)
    for path in lists:
        part: Part = "test" if path.stem.lower().endswith("test") else "train"
        for where, line in _lines(path):
            if path.name.lower().startswith("gt-"):
                separator = next((each for each in "\t;" if each in line), ",")
                cells = [cell.strip(' "') for cell in line.split(separator)]
            else:
                video, *times = line.split()
                cells = [video, path.stem.rpartition("_")[0], *times]
            if len(cells) < 4:
                raise UsageError(f"{where}: expected a video and its times, not {line!r}")
            row = Row(where, dict(zip(("video", "label", "start", "end"), cells, strict=False)))
            span = row.seconds("start"), row.seconds("end")
            marked[find(row), part].append((label_name(row["label"]), span))
    return [
        LabelledVideo(path, names[0], path.stem, spans, part, span_labels=names)
        for (path, part), found in marked.items()
        for names, spans in [zip(*found, strict=True)]
    ]


def _feature_files(root: Path, folder: Path) -> OnlineData:
    files = sorted(folder.glob("[!.]*.npy"))
    if not files:
        raise UsageError(f"there are no .npy files in {folder}")
    parts = _listed_parts(root, files) or _published_parts(files)
    videos = [LabelledVideo(path, "", path.stem, part=part) for path, part in parts.items()]
    width = load_rows(files[0]).shape[1]
    if listed := find_table(root, "classes.txt"):
        names = [label_name(line) for _, line in _lines(listed)]
    elif files[0].stem.startswith(("video_validation_", "video_test_")):
        names = THUMOS_CLASSES.split()
    else:
        names = [f"action_{n}" for n in range(1, width)]
    if len(set(names)) != len(names) or len(names) not in (width, width - 1):
        raise UsageError(f"{root} needs a classes.txt with a name for each of {width} columns")
    return OnlineData(root, videos, [BACKGROUND, *names[len(names) + 1 - width :]])


def _listed_parts(root: Path, files: list[Path]) -> dict[Path, Part | None]:
    parts: dict[Path, Part | None] = {}
    find = VideoFinder(files)
    names: tuple[Part, ...] = ("train", "test")
    for part in names:
        listed = find_table(root, f"{part}.txt")
        if listed and not any(_lines(listed)):
            raise UsageError(f"{listed} is empty")
        for where, line in _lines(listed) if listed else ():
            if parts.setdefault(find(Row(where, {"video": line})), part) != part:
                raise UsageError(f"{where}: {line} is in train.txt too")
    return parts


def _published_parts(files: list[Path]) -> dict[Path, Part | None]:
    tested = {
        path
        for path in files
        if path.stem.startswith("video_test_") or path.stem.lower() in TVSERIES_TEST.split()
    }
    return {path: "test" if path in tested else "train" if tested else None for path in files}
