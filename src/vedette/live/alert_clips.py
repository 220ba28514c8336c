"""An alert's clip: there at once, and made again when what followed has been seen."""

import logging
from pathlib import Path

from vedette.perception.reading import Watermark
from vedette.video.clips import save_clip
from vedette.video.recording import Recording
from vedette.video.replay import Replay

BEFORE_S, AFTER_S = 5.0, 10.0

log = logging.getLogger(__name__)


class AlertClips:
    """`zero` is the Unix time at which the file being read starts."""

    def __init__(self, folder: Path, replay: Replay) -> None:
        self._folder, self._replay = folder, replay
        self._unfinished: dict[Path, tuple[float, float]] = {}

    def start(self, name: str, start: float, mark: Watermark, zero: float) -> Path | None:
        path = self._folder / f"{name}{'.mp4' if self._must_encode(mark) else self._replay.suffix}"
        self._unfinished[path] = start - BEFORE_S, zero + mark.until_s + AFTER_S
        return path if self._save(path, start - BEFORE_S - zero, mark) else None

    def complete(self, mark: Watermark, zero: float) -> None:
        for path, (first, last) in list(self._unfinished.items()):
            is_due = zero + mark.until_s >= last
            # It is gone if it has been forgotten meanwhile.
            if (is_due or mark.is_final) and mark.runs_on and path.exists():
                self._save(path, first - zero, mark)
            if is_due or not mark.runs_on:
                del self._unfinished[path]

    def _must_encode(self, mark: Watermark) -> bool:
        return bool(mark.job.blackout) or not self._replay.can_save

    def _save(self, path: Path, since_s: float, mark: Watermark) -> bool:
        partial, job = path.with_stem(f"{path.stem}.partial"), mark.job
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            if self._must_encode(mark):
                with Recording(job.path, job.aspect, job.fps, blackout=job.blackout) as footage:
                    save_clip(footage, (max(since_s, 0.0), mark.until_s), partial, is_preview=True)
            elif not self._replay.save(since_s, partial):
                return False
            partial.replace(path)
        except Exception as error:  # An alert without its clip is still an alert.
            log.error("cannot save a clip: %s", error)
            partial.unlink(missing_ok=True)
            return False
        return True
