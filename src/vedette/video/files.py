"""Find the recordings under some paths, and recognise one again after it has moved."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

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


def fingerprint(path: Path) -> str:
    """A hash of the size and of blocks spread through the file, so it is quick at any size."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        last_start = max(0, size - FINGERPRINT_BLOCK_BYTES)
        for block in range(FINGERPRINT_BLOCKS):
            file.seek(last_start * block // (FINGERPRINT_BLOCKS - 1))
            digest.update(file.read(FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()
