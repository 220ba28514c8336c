"""Market-1501, LTCC and PRCC as they are distributed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vedette.core.errors import UsageError

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
MARKET_NAME = re.compile(r"(?P<person>-?\d+)_c(?P<camera>\d+)(?:s\d+)?_", re.I)
LTCC_NAME = re.compile(r"(?P<person>\d+)_(?P<outfit>\d+)_c(?P<camera>\d+)_", re.I)
MARKET_JUNK = -1


@dataclass(frozen=True)
class PersonImage:
    """One picture of a person, with its labels.

    `outfit` counts within one person. `source` is a file, or the content of one.
    """

    source: Path | bytes
    person: int
    camera: str
    outfit: int = 0


@dataclass(frozen=True)
class ReidData:
    """A data set's pictures by their role. `layout` names the data set whose folders it has."""

    layout: str
    train: list[PersonImage]
    query: list[PersonImage]
    gallery: list[PersonImage]

    @property
    def general_query(self) -> list[PersonImage]:
        """PRCC keeps its changed outfits, on camera C, for the cloth-changing protocol alone."""
        return [image for image in self.query if self.layout != "PRCC" or image.camera == "B"]


def share_who_change(images: Sequence[PersonImage]) -> float:
    """The share of the people who appear in more than one outfit."""
    outfits = Counter(person for person, _ in {(image.person, image.outfit) for image in images})
    return sum(count > 1 for count in outfits.values()) / len(outfits)


def read_reid_data(root: Path) -> ReidData:
    """Read pictures that are laid out as in Market-1501, LTCC or PRCC.

    `root` is the data set's folder, or up to two levels above it.
    """
    if not root.is_dir():
        raise UsageError(f"no such folder: {root}")
    below = [path for pattern in ("*/", "*/*/") for path in sorted(root.glob(pattern))]
    for folder in (root, *below):
        parts = {path.name.lower(): path for path in folder.glob("*/")}
        for layout, names, read in LAYOUTS:
            if parts.keys() >= set(names) and folder.name != "sketch":
                return ReidData(layout, *read(*(parts[name] for name in names)))
    raise UsageError(
        f"{root} needs the folders of "
        + ", or ".join(f"{layout} ({', '.join(names)})" for layout, names, _ in LAYOUTS)
    )


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            yield path


def parse_name(path: Path) -> PersonImage:
    """Read the person, camera and outfit from a file name of Market-1501 or LTCC."""
    if not (match := LTCC_NAME.match(path.name) or MARKET_NAME.match(path.name)):
        raise UsageError(f"{path} is not named like 0001_c1s1_001051_00 or 000_1_c10_001008")
    outfit = int(match.groupdict().get("outfit", 0))
    return PersonImage(path, int(match["person"]), str(int(match["camera"])), outfit)


def _read_named(*folders: Path) -> list[list[PersonImage]]:
    return [
        [image for image in map(parse_name, _files(folder)) if image.person != MARKET_JUNK]
        for folder in folders
    ]


def _read_prcc(train: Path, test: Path) -> list[list[PersonImage]]:
    def image(path: Path, camera: str) -> PersonImage:
        if camera.upper() not in ("A", "B", "C") or not path.parent.name.isdecimal():
            raise UsageError(f"{path} is not in a person's folder, with camera A, B or C")
        return PersonImage(path, int(path.parent.name), camera.upper(), int(camera.upper() == "C"))

    tested = [image(path, path.parent.parent.name) for path in _files(test)]
    return [
        [image(path, path.name[0]) for path in _files(train)],
        [each for each in tested if each.camera != "A"],
        [each for each in tested if each.camera == "A"],
    ]


LAYOUTS: list[tuple[str, tuple[str, ...], Callable[..., list[list[PersonImage]]]]] = [
    ("Market-1501", ("bounding_box_train", "query", "bounding_box_test"), _read_named),
    ("LTCC", ("train", "query", "test"), _read_named),
    ("PRCC", ("train", "test"), _read_prcc),
]
