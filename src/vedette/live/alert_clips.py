"""An alert's clip: there at once, and made again when what followed has been seen."""

import logging
from contextlib import suppress
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.alerts import CLIPS
from vedette.archive.erasures import open_footage
from vedette.archive.recordings import StoredRecording
from vedette.perception.reading import Watermark
from vedette.video.clips import save_clip
from vedette.video.replay import Replay

BEFORE_S, AFTER_S = 5.0, 10.0

log = logging.getLogger(__name__)


class AlertClips:
    """Times are seconds of the recording that is being read."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._unfinished: dict[Path, tuple[float, float]] = {}

    def start(
        self, store: Archive, name: str, start_s: float, record: StoredRecording
    ) -> Path | None:
        suffix = ".mp4" if self._must_encode(record) else self._replay.suffix
        path = store.folder / CLIPS / f"{name}{suffix}"
        self._unfinished[path] = start_s - BEFORE_S, record.scanned_s + AFTER_S
        return path if self._save(store, path, record, is_new=True) else None

    def complete(self, store: Archive, mark: Watermark, record: StoredRecording) -> None:
        for path, (first_s, last_s) in list(self._unfinished.items()):
            is_due = mark.until_s >= last_s
            if (is_due or mark.is_final) and mark.runs_on:
                self._save(store, path, record, is_new=False)
            if is_due or not mark.runs_on:
                del self._unfinished[path]
            elif mark.is_final:
                self._unfinished[path] = first_s - mark.until_s, last_s - mark.until_s

    def _must_encode(self, record: StoredRecording) -> bool:
        return bool(record.camera.blackout and not record.is_own) or not self._replay.can_save

    def _save(self, store: Archive, path: Path, record: StoredRecording, is_new: bool) -> bool:
        partial, (since_s, _) = path.with_stem(f"{path.stem}.partial"), self._unfinished[path]
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            if self._must_encode(record):
                with open_footage(store, record) as footage:
                    span = max(since_s, 0.0), record.scanned_s
                    save_clip(footage, span, partial, is_preview=True)
            elif not self._replay.save(since_s, partial):
                return False
            if is_new or path.exists():  # It is gone if it has been forgotten meanwhile.
                partial.replace(path)
        except Exception as error:  # An alert without its clip is still an alert.
            log.error("cannot save a clip: %s", error)
            return False
        finally:
            with suppress(OSError):
                partial.unlink()
        return True
