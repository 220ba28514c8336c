"""A file that a recorder is still writing. Reading it waits for more."""

import time
from collections.abc import Callable
from pathlib import Path

POLL_S = 0.03
HEAD_BYTES, MAX_BOXES = 64 * 1024, 32


class GrowingFile:
    """`expects_more` is asked whenever all that there is has been read."""

    def __init__(self, path: Path, expects_more: Callable[[], bool]) -> None:
        self._file, self._expects_more = path.open("rb", buffering=0), expects_more

    def read(self, size: int) -> bytes:
        while not (data := self._file.read(size)):
            if not self._expects_more():
                return self._file.read(size)
            time.sleep(POLL_S)
        return data

    def close(self) -> None:
        self._file.close()


def can_follow(path: Path) -> bool:
    """An MP4 that is not fragmented cannot be read until its index has been written."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return len(head) >= 16 and (head[4:8] != b"ftyp" or b"mvex" in head)


def is_closed_mp4(path: Path) -> bool:
    """Whether its boxes, among them the index and the pictures, end just where the file does."""
    names: list[bytes] = []
    at, end = 0, path.stat().st_size
    with path.open("rb") as file:
        while at + 8 <= end and len(names) < MAX_BOXES:
            file.seek(at)
            head = file.read(16)
            size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
            names.append(head[4:8])
            at += max(size, 1)
    return at == end and {b"moov", b"mdat"} <= set(names)
