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


@dataclass
class _Seen:
    size: int
    first_at: float
    grew_at: float


class FolderSource:
    """At the start, only files that changed after the Unix time `since` are wanted."""

    is_own = False

    def __init__(self, folder: Path, pattern: str, since: float) -> None:
        self.folder, self.error, self.heard_at = folder, "", time.monotonic()
        self._pattern, self._since = pattern.lower(), since
        self._listings: dict[Path, tuple[float, set[Path], list[Path]]] = {}
        self._seen: dict[Path, _Seen] = {}
        self._waiting: list[Path] = []
        self._reading: Path | None = None
        self._closed = threading.Event()
        # A network share can hang, and must hold up no other camera.
        threading.Thread(target=self._poll, daemon=True).start()

    def tend(self, blackout: tuple[Polygon, ...]) -> None:
        """Another program does the recording."""

    def next_file(self) -> Path | None:
        self._reading = self._waiting[0] if self._waiting else None
        return self._waiting.pop(0) if self._reading else None

    def give_up(self, path: Path) -> None:
        """It is tried again if it grows."""

    def close_early(self, path: Path) -> None:
        """Nothing is ever cut from another program's files."""

    def is_growing(self, path: Path) -> bool:
        seen, quiet_s = self._seen.get(path), QUIET_WITH_NEXT_S if self._waiting else QUIET_S
        return bool(
            seen and time.monotonic() - seen.grew_at < quiet_s and not self._closed.is_set()
        )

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
        changes = []
        for path in new:
            with suppress(FileNotFoundError):
                changes.append(((status := path.stat()).st_mtime, status.st_size, path))
        for changed, size, path in sorted(changes)[-MAX_WAITING:]:
            # An old file is read only if it grows after all.
            is_new = listings or changed >= self._since
            self._seen.setdefault(path, _Seen(-1 if is_new else size, now, now))
        for path, seen in list(self._seen.items()):
            with suppress(FileNotFoundError):
                if (size := path.stat().st_size) != seen.size:
                    seen.size, seen.grew_at, self.heard_at = size, now, now
                    if path != self._reading and path not in self._waiting:
                        self._waiting.append(path)
        for path in set(list(self._seen)[:-FOLLOWED_FILES]) - {self._reading, *self._waiting}:
            del self._seen[path]
        growing = [s for s in self._seen.values() if now - s.grew_at < QUIET_S]
        is_mixed = sum(s.grew_at - s.first_at > SEVERAL_AT_ONCE_S for s in growing) > 1
        self.error = "several files grow at once; choose one camera's with `pattern`" * is_mixed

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
