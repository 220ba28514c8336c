"""The action task's data: a folder per class, UCF101 or HMDB51."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from vedette.core.errors import UsageError
from vedette.core.tables import Row, label_name, read_text
from vedette.tasks.folders import LabelledVideo, VideoFinder, read_folders
from vedette.video.files import find_files

HMDB_PARTS: dict[str, Literal["train", "test"]] = {"1": "train", "2": "test"}
LAST_NUMBER = re.compile(r"[_ -]+[a-z]?\d+$")
# An HMDB51 clip is named after its film, then six fields of class and tags, and a number.
HMDB_TAGS = re.compile(r"(_[^_]*){5}_\d+$")

Listed = tuple[Row, Literal["train", "test"]]


def read_action_data(root: Path, split: int = 1) -> tuple[list[LabelledVideo], str | None]:
    """The videos, and the name of the official split if there is one."""
    lists = {
        path.name.lower(): path
        for pattern in ("*.txt", "*/*.txt", "*/*/*.txt")
        for path in root.glob(pattern)
        if not path.name.startswith(".")
    }
    if any(re.fullmatch(r"(train|test)list0\d\.txt", name) for name in lists):
        return _listed(root, _ucf101(lists, split), LAST_NUMBER), f"UCF101's split {split}"
    if hmdb := [p for name, p in sorted(lists.items()) if name.endswith(f"_test_split{split}.txt")]:
        return _listed(root, _hmdb51(hmdb), HMDB_TAGS), f"HMDB51's split {split}"
    if split != 1:
        raise UsageError(f"{root} has no lists for split {split}")
    videos = read_folders(root)
    if any(
        video.spans and video.path.parent.name in (root.name, "train", "test") for video in videos
    ):
        raise UsageError(f"{root} needs a folder of clips for each action")
    return _with_likely_sources(videos), None


def _lines(path: Path) -> Iterator[tuple[Row, str]]:
    """Each line's video, and the number after it if there is one."""
    if not (text := read_text(path)).strip():
        raise UsageError(f"{path} is empty")
    for number, line in enumerate(text.splitlines(), 1):
        if match := re.fullmatch(r'"?(.+?\.\w+)"?(?:[\s,;]+(\d+))?', line.strip()):
            yield Row(f"{path}, line {number}", {"video": match[1]}), match[2] or ""
        elif line.strip():
            raise UsageError(
                f"{path}, line {number}: expected a video's name, not {line.strip()!r}"
            )


def _ucf101(lists: dict[str, Path], split: int) -> Iterator[Listed]:
    for part in HMDB_PARTS.values():
        if (name := f"{part}list{split:02}.txt") not in lists:
            raise UsageError(f"UCF101's {name} is missing")
        yield from ((row, part) for row, _ in _lines(lists[name]))


def _hmdb51(lists: Sequence[Path]) -> Iterator[Listed]:
    for path in lists:
        folder = path.name[: -len("_test_split1.txt")]
        for row, use in _lines(path):
            if use not in ("0", *HMDB_PARTS):
                raise UsageError(f"{row.where}: the name must be followed by 0, 1 or 2")
            if use in HMDB_PARTS:
                yield Row(row.where, {"video": f"{folder}/{row['video']}"}), HMDB_PARTS[use]


def _listed(root: Path, listed: Iterator[Listed], tail: re.Pattern[str]) -> list[LabelledVideo]:
    find = VideoFinder(find_files([root]).videos)
    return [
        LabelledVideo(path, label_name(path.parent.name), tail.sub("", path.stem), part=part)
        for row, part in listed
        for path in [find(row)]
    ]


def _with_likely_sources(videos: list[LabelledVideo]) -> list[LabelledVideo]:
    """With no groups.csv, run_11_1 and run_11_2 are taken to be cut from one recording."""
    if not all(video.path.as_posix().endswith(video.source) for video in videos):
        return videos
    guessed = [replace(v, source=f"{v.label}/{LAST_NUMBER.sub('', v.path.stem)}") for v in videos]
    sources = Counter(
        label for label, _ in {(v.label, v.source) for v in guessed if v.part != "test"}
    )
    return guessed if sources and min(sources.values()) > 1 else videos
