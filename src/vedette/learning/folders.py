"""A data set that is a folder of videos for each label, with optional `groups.csv`."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vedette.errors import UsageError, VedetteError
from vedette.learning.tables import Row, label_name, read_table
from vedette.video.files import find_files

NORMAL = "normal"


@dataclass(frozen=True)
class LabelledVideo:
    """`source` is shared by videos of one camera, scene or person, which a split keeps together."""

    path: Path
    label: str
    source: str


def read_folders(root: Path) -> list[LabelledVideo]:
    """Each video takes the name of its top folder. Where there are no folders, all are normal."""
    if not root.is_dir():
        raise UsageError(f"no such folder: {root}")
    found = find_files([root])
    for path, cause in found.unreadable.items():
        raise VedetteError(f"{path}: {cause}")
    if not found.videos:
        raise UsageError(f"there are no videos in {root}")
    root = min(found.folders)
    loose = [path for path in found.videos if path.parent == root]
    if 0 < len(loose) < len(found.videos):
        raise UsageError(f"{loose[0]} has no label; move it into one of the folders beside it")
    sources = _read_sources(root, found.videos)
    return [
        LabelledVideo(
            path,
            NORMAL if loose else label_name(path.relative_to(root).parts[0]),
            sources.get(path, path.relative_to(root).as_posix()),
        )
        for path in found.videos
    ]


def find_table(root: Path, name: str) -> Path | None:
    return next((path for path in root.iterdir() if path.name.casefold() == name), None)


class VideoFinder:
    """Finds the video that a table names, by the end of its path, with or without a suffix."""

    def __init__(self, videos: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in videos:
            for name in {_plain(path.name), _plain(path.stem)}:
                self._by_name[name].append(path)

    def __call__(self, row: Row) -> Path:
        *folders, name = _plain(row["video"]).removeprefix("./").split("/")
        matches = [
            path
            for path in self._by_name.get(name, [])
            if _plain(path.parent.as_posix()).endswith("/".join(["", *folders]) if folders else "")
        ]
        if len(matches) != 1:
            problem = "is in several folders; give its folder too" if matches else "is missing"
            raise UsageError(f"{row.where}: the video {row['video']} {problem}")
        return matches[0]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


def _read_sources(root: Path, videos: list[Path]) -> dict[Path, str]:
    sources: dict[Path, str] = {}
    if table := find_table(root, "groups.csv"):
        find_video = VideoFinder(videos)
        for row in read_table(table, ["video", "group"]):
            source = label_name(row["group"])
            if sources.setdefault(find_video(row), source) != source:
                raise UsageError(f"{row.where}: {row['video']} is already in another group")
    return sources
