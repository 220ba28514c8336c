"""A data set that is a folder of videos for each label, with optional groups.csv and spans.csv."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vedette.core.errors import UsageError
from vedette.core.spans import Span
from vedette.core.tables import Row, label_name, read_table
from vedette.video.files import find_files

NORMAL = "normal"


@dataclass(frozen=True)
class LabelledVideo:
    """A video, or a file of its features.

    `source` is shared by videos of one camera, scene or person, which a split keeps together.
    `spans` are the seconds that show the label, where someone has marked them.
    """

    path: Path
    label: str
    source: str
    spans: tuple[Span, ...] = ()
    part: Literal["train", "test"] | None = None
    frames: int | None = None  # For a file of features, the length of its video.
    span_labels: tuple[str, ...] = ()

    def is_marked(self, start_s: float, end_s: float | None = None) -> bool:
        """Whether a span holds this instant, or any of this stretch."""
        return any(first <= (end_s or start_s) and start_s < last for first, last in self.spans)


def read_folders(root: Path) -> list[LabelledVideo]:
    """Read the labelled videos below `root`.

    Each video takes the name of its top folder, below `train/` or `test/` if there are such. Where
    there are no label folders, a video takes the label of its spans, or else is normal.
    """
    if not root.is_dir():
        raise UsageError(f"no such folder: {root}")
    found = find_files([root])
    found.raise_if_unreadable()
    if not found.videos:
        raise UsageError(f"there are no videos in {root}")
    root = min(found.folders)
    folders = {
        path: [label_name(f) for f in path.relative_to(root).parts[:-1]] for path in found.videos
    }
    is_split = {tuple(names[:1]) for names in folders.values()} <= {("train",), ("test",)}
    parts = {path: names.pop(0) for path, names in folders.items() if is_split}
    loose = [path for path, names in folders.items() if not names]
    if 0 < len(loose) < len(folders):
        raise UsageError(f"{loose[0]} has no label; move it into one of the folders beside it")
    tables = [
        root,
        *(folder for folder in sorted(found.folders) if is_split and folder.parent == root),
    ]
    sources, spans = _read_sources(tables, found.videos), _read_spans(tables, found.videos)
    videos = []
    for path, names in folders.items():
        label = names[0] if names else spans[path][0][0] if spans[path] else NORMAL
        if label == NORMAL and spans[path]:
            raise UsageError(f"{path} is in normal/, but spans.csv marks a part of it")
        source = sources.get(path, path.relative_to(root).as_posix())
        marked, named = tuple(span for _, span in spans[path]), tuple(n for n, _ in spans[path])
        videos.append(LabelledVideo(path, label, source, marked, parts.get(path), None, named))  # type: ignore[arg-type]
    return videos


def find_table(folder: Path, name: str) -> Path | None:
    """The entry of `folder` with this lower-case name, in whatever case it is written."""
    return next((path for path in folder.iterdir() if path.name.casefold() == name), None)


class VideoFinder:
    """Finds the video that a table names, by the end of its path, with or without a suffix."""

    def __init__(self, videos: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in videos:
            for name in {_plain(path.name), _plain(path.stem)}:
                self._by_name[name].append(path)

    def __call__(self, row: Row) -> Path:
        *folders, name = _plain(row["video"]).removeprefix("./").split("/")
        ending = "/" + "/".join(folders).lstrip("/") if folders else ""
        matches = [p for p in self._by_name[name] if _plain(p.parent.as_posix()).endswith(ending)]
        if len(matches) != 1:
            problem = "is in several folders; give its folder too" if matches else "is missing"
            raise UsageError(f"{row.where}: the video {row['video']} {problem}")
        return matches[0]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


def _rows(
    folders: list[Path], name: str, columns: Sequence[str], videos: list[Path]
) -> Iterable[tuple[Path, Row]]:
    for folder in folders:
        if table := find_table(folder, name):
            find_video = VideoFinder(path for path in videos if path.is_relative_to(folder))
            yield from ((find_video(row), row) for row in read_table(table, ["video", *columns]))


def _read_sources(folders: list[Path], videos: list[Path]) -> dict[Path, str]:
    sources: dict[Path, str] = {}
    for path, row in _rows(folders, "groups.csv", ["group"], videos):
        source = label_name(row["group"])
        if sources.setdefault(path, source) != source:
            raise UsageError(f"{row.where}: {row['video']} is already in another group")
    return sources


def _read_spans(folders: list[Path], videos: list[Path]) -> dict[Path, list[tuple[str, Span]]]:
    spans = defaultdict(list)
    for path, row in _rows(folders, "spans.csv", ["label", "start_s", "end_s"], videos):
        start_s, end_s = row.seconds("start_s"), row.seconds("end_s")
        if end_s <= start_s:
            raise UsageError(f"{row.where}: end_s ({end_s:g}) is not after start_s ({start_s:g})")
        if (label := label_name(row["label"])) != NORMAL:
            spans[path].append((label, (start_s, end_s)))
    return spans
