"""Find the recordings under some paths, and recognise one again after it has moved."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vedette.core.errors import UsageError, VedetteError

# What recorders and their players leave beside footage. Any other file is tried as a video.
SIDECAR_SUFFIXES = frozenset(
    """
    .idx .index .ind .meta .thm .xmp .srt .smi .ass .vtt .sub .md5 .sha1 .sha256 .sig
    .jpg .jpeg .png .bmp .webp .ico .heic .tif .tiff .svg .wav .mp3
    .txt .md .log .csv .tsv .json .jsonl .xml .toml .yaml .yml .ini .inf .cfg .conf .html .htm
    .pdf .doc .docx .xls .xlsx .m3u .m3u8 .db .db-wal .db-shm .sqlite .sqlite-wal .sqlite-shm
    .lock .checkpoint .npy .safetensors .exe .dll .bat .chm .lnk
    """.split()  # noqa: SIM905
)
SYSTEM_NAMES = frozenset(
    {".DS_Store", ".Spotlight-V100", ".fseventsd", ".git", "@eaDir", "System Volume Information"}
)
FINGERPRINT_BLOCKS, FINGERPRINT_BLOCK_BYTES = 8, 32 * 1024
HEAD_BYTES, MIN_BODY_BYTES, BODY_BLOCK_BYTES = 256 * 1024, 4096, 4096


@dataclass
class FoundFiles:
    videos: list[Path] = field(default_factory=list)
    sidecars: list[Path] = field(default_factory=list)
    folders: set[Path] = field(default_factory=set)
    unreadable: dict[Path, str] = field(default_factory=dict)

    def raise_if_unreadable(self) -> None:
        for path, cause in self.unreadable.items():
            raise VedetteError(f"{path}: {cause}")


def find_files(paths: Iterable[Path], leave_out: Path | None = None) -> FoundFiles:
    """Walk folders, following links once. A file that is named outright is never a sidecar."""
    named = [Path(os.path.abspath(path.expanduser())) for path in paths]  # noqa: PTH100 (keeps link names)
    for path in named:
        if not os.path.lexists(path):
            raise UsageError(f"no such file or folder: {path}")
    found = FoundFiles()
    seen = {leave_out.resolve()} if leave_out else set()
    waiting = [(path, True) for path in reversed(named)]
    while waiting:
        path, is_named = waiting.pop()
        is_system = path.name in SYSTEM_NAMES or path.name.startswith("._")
        try:
            is_sidecar = path.suffix.lower() in SIDECAR_SUFFIXES and not path.is_dir()
            if (is_system or is_sidecar) and not is_named:
                found.sidecars.append(path)
                continue
            real_path = Path(os.path.realpath(path, strict=True))
            if real_path in seen:
                continue
            seen.add(real_path)
            if path.is_dir():
                waiting += [(child, False) for child in sorted(path.iterdir(), reverse=True)]
                found.folders.add(path)
            elif path.is_file():
                found.videos.append(path)
            else:
                found.unreadable[path] = "not a regular file"
        except OSError as error:
            found.unreadable[path] = f"cannot be opened: {error.strerror}"
    return found


class Content(NamedTuple):
    """What tells a file's footage from any other, at the `size` that the file then had.

    `body` leaves out the file's head, which some recorders write again as they close it.
    """

    size: int = 0
    fingerprint: str = ""
    body: str = ""

    @classmethod
    def of(cls, path: Path) -> "Content":
        size = path.stat().st_size
        return cls(size, fingerprint(path, size), _body(path, size))

    def is_in(self, path: Path) -> bool:
        """Whether the file is this footage, to which more may have been added."""
        size = path.stat().st_size
        if not self.size:  # It was empty, or `watch` in an earlier release noted no size.
            return self.fingerprint in ("", fingerprint(path, 0), fingerprint(path))
        if size < self.size:
            return False
        if fingerprint(path, self.size) == self.fingerprint:
            return True
        return size > self.size and bool(self.body) and _body(path, self.size) == self.body


def fingerprint(path: Path, size: int | None = None) -> str:
    """A hash of the size and of blocks spread through the file, so it is quick at any size.

    With `size`, it is what the file gave when it was that long.
    """
    size = path.stat().st_size if size is None else size
    return hashlib.sha256(
        str(size).encode() + _samples(path, 0, size, FINGERPRINT_BLOCK_BYTES)
    ).hexdigest()


def _body(path: Path, size: int) -> str:
    """Empty where it would prove nothing, as in a file that is padded with zeros."""
    samples = _samples(path, min(size // 2, HEAD_BYTES), size, BODY_BLOCK_BYTES)
    is_telling = size >= MIN_BODY_BYTES and samples.count(0) < len(samples) / 2
    return hashlib.sha256(samples).hexdigest()[:32] if is_telling else ""


def _samples(path: Path, start: int, end: int, block_bytes: int) -> bytes:
    length = min(end - start, block_bytes)
    with path.open("rb", buffering=0) as file:
        last = end - start - length
        places = (start + last * n // (FINGERPRINT_BLOCKS - 1) for n in range(FINGERPRINT_BLOCKS))
        return b"".join(os.pread(file.fileno(), length, place) for place in places)
