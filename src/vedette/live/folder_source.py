"""A folder that another recorder is writing to. Its files are only ever read."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from vedette.core.zones import Polygon
from vedette.video.files import SIDECAR_SUFFIXES, SYSTEM_NAMES

# A file is finished once it has not grown for this long; sooner if another has begun.
QUIET_S, QUIET_WITH_NEXT_S = 10.0, 2.0
FOLLOWED_FILES, MAX_WAITING = 8, 10_000
SEVERAL_AT_ONCE_S = 30.0
# A folder's time of change is too coarse to trust until it is this old.
SETTLED_S = 5.0
# While nothing grows, every file is checked, for this share of the time at most.
SWEEP_SHARE = 0.05


@dataclass
class _Seen:
    size: int
    first_at: float
    grew_at: float
    inode: int


class FolderSource:
    """At the start, only files that changed after the Unix time `since` are wanted."""

    is_own = False

    def __init__(self, folder: Path, pattern: str, since: float) -> None:
        self.folder, self.error, self.heard_at = folder, "", time.monotonic()
        self._pattern, self._since = pattern.lower(), since
        self._listings: dict[Path, tuple[float, set[Path], list[Path]]] = {}
        self._seen: dict[Path, _Seen] = {}
        self._waiting: list[Path] = []
        self._reading: _Seen | None = None
        self._replaced: set[Path] = set()
        self._swept, self._sweep_at = time.time(), 0.0
        self._closed = threading.Event()
        # A network share can hang, and must hold up no other camera.
        threading.Thread(target=self._poll, daemon=True).start()

    def tend(self, blackout: tuple[Polygon, ...]) -> None:
        """Another program does the recording."""

    def next_file(self) -> Path | None:
        path = self._waiting.pop(0) if self._waiting else None
        self._reading = self._seen.get(path) if path else None
        return path

    def give_up(self, path: Path) -> None:
        """It is tried again if it grows."""

    def close_early(self, path: Path) -> None:
        """Nothing is ever cut from another program's files."""

    def is_growing(self, path: Path) -> bool:
        seen, quiet_s = self._seen.get(path), QUIET_WITH_NEXT_S if self._waiting else QUIET_S
        is_open = seen is self._reading and not self._closed.is_set()
        return bool(seen and is_open and time.monotonic() - seen.grew_at < quiet_s)

    def close(self) -> None:
        self._closed.set()

    def _poll(self) -> None:
        while True:
            try:
                self._look()
            except OSError as error:
                self.error = f"its folder cannot be read: {error.strerror}"
            if self._closed.wait(0.5):
                return

    def _look(self) -> None:
        now, listings, self._listings = time.monotonic(), self._listings, {}
        try:
            new = self._new_files(self.folder, listings)
        except OSError:
            self._listings = listings
            raise
        new, self._replaced = new | self._replaced | self._rewritten(now), set()
        changes = []
        for path in new:
            with suppress(FileNotFoundError):
                changes.append(
                    ((status := path.stat()).st_mtime, status.st_size, status.st_ino, path)
                )
        for changed, size, inode, path in sorted(changes)[-MAX_WAITING:]:
            # An old file is read only if it grows after all.
            is_new = listings or changed >= self._since
            self._seen.setdefault(path, _Seen(-1 if is_new else size, now, now, inode))
        for path, seen in list(self._seen.items()):
            with suppress(FileNotFoundError):
                size, inode = (status := path.stat()).st_size, status.st_ino
                if inode != seen.inode or size < seen.size:
                    # That ends the old file. The new one comes once the old one's name is known.
                    self._replaced.add(path)
                    del self._seen[path]
                elif size != seen.size:
                    seen.size, seen.grew_at, self.heard_at = size, now, now
                    if seen is not self._reading and path not in self._waiting:
                        self._waiting.append(path)
        for path in set(list(self._seen)[:-FOLLOWED_FILES]) - set(self._waiting):
            if self._seen[path] is not self._reading:
                del self._seen[path]
        growing = [s for s in self._seen.values() if now - s.grew_at < QUIET_S]
        is_mixed = sum(s.grew_at - s.first_at > SEVERAL_AT_ONCE_S for s in growing) > 1
        self.error = "several files grow at once; choose one camera's with `pattern`" * is_mixed

    def _rewritten(self, now: float) -> set[Path]:
        """A recorder that goes round a ring of names changes no folder's listing."""
        if now < self._sweep_at or now - self.heard_at < QUIET_WITH_NEXT_S:
            return set()
        found, since, self._swept = set(), self._swept, time.time()
        for path in (
            p for _, files, _ in self._listings.values() for p in files - self._seen.keys()
        ):
            with suppress(FileNotFoundError):
                if since <= path.stat().st_mtime <= self._swept + QUIET_S:
                    found.add(path)
        self._sweep_at = now + max((time.monotonic() - now) / SWEEP_SHARE, 1.0)
        return found

    def _new_files(
        self, folder: Path, before: dict[Path, tuple[float, set[Path], list[Path]]]
    ) -> set[Path]:
        """Only folders that have changed are listed again."""
        changed, known, folders = before.get(folder, (0.0, set(), []))
        files, now_changed = known, folder.stat().st_mtime
        if now_changed != changed or abs(time.time() - changed) < SETTLED_S:
            with os.scandir(folder) as listed:
                entries = [e for e in listed if e.name not in SYSTEM_NAMES and e.name[0] != "."]
            folders = [Path(e.path) for e in entries if e.is_dir(follow_symlinks=False)]
            files = {Path(e.path) for e in entries if e.is_file() and self._is_wanted(Path(e.path))}
        self._listings[folder] = now_changed, files, folders
        new = set() if files is known else files - known
        for below in folders:
            with suppress(FileNotFoundError, PermissionError):
                new |= self._new_files(below, before)
        return new

    def _is_wanted(self, path: Path) -> bool:
        names = path.name.lower(), path.relative_to(self.folder).as_posix().lower()
        is_matched = any(fnmatch(name, self._pattern) for name in names)
        return is_matched and path.suffix.lower() not in SIDECAR_SUFFIXES
