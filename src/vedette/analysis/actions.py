"""Name the actions in an archive's moments. This goes back to the video, for active spans only."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.analysis.kinds import Kind
from vedette.analysis.models import Model, models
from vedette.analysis.playback import open_footage
from vedette.archive.store import Archive
from vedette.boxes import Box
from vedette.errors import VedetteError
from vedette.learning.actions.namer import Namer
from vedette.learning.model_file import content_digest
from vedette.perception.clip import MARGIN, Clip
from vedette.perception.moments import Moments
from vedette.progress import OnProgress, Progress
from vedette.video.picture import Picture
from vedette.video.recording import Recording, from_keyframe_before

THRESHOLD = 0.6


def action_models(store: Archive) -> dict[str, Model]:
    """By the digest under which their scores are stored."""
    found = [model for model in models(archive=store.folder) if model.task == "actions"]
    return {content_digest(model.file): model for model in found}


class StoredActions:
    """The scores that `name_actions` stored; not a number where it has not been yet."""

    def __init__(self, store: Archive) -> None:
        self._store, self._models = store, action_models(store)
        self.kinds = [
            Kind(name, (), (), "any", THRESHOLD, False, model.name)
            for model in self._models.values()
            for name in model.kinds
        ]

    def __call__(self, block_id: int, count: int) -> NDArray[np.float32]:
        parts = [np.empty((count, 0), np.float32)]
        for digest, model in self._models.items():
            stored = self._store.actions.scores(block_id, digest)
            parts.append(np.resize(stored, (count, len(model.kinds))))
        return np.hstack(parts)


def name_actions(store: Archive, on_progress: OnProgress) -> None:
    """A file that cannot be read any more is left waiting, and `coverage` says so."""
    with FileLock(store.derived("actions.lock")):
        store.actions.keep_only(known := action_models(store))
        for digest, model in known.items():
            namer, waiting = Namer(model.file, quick=True), store.actions.waiting(digest)
            columns = [namer.info.classes.index(name) for name in model.kinds]
            for done, (recording_id, block_ids) in enumerate(waiting.items()):
                record = store.recording(recording_id)
                camera = store.cameras()[record.camera]
                with suppress(VedetteError), open_footage(record, camera) as footage:
                    recent = _RecentPictures(footage, namer.fps)
                    for n, block_id in enumerate(block_ids):
                        share = done + n / len(block_ids)
                        on_progress(
                            Progress(f"Naming actions in {record.path.name}", share, len(waiting))
                        )
                        for _, moments in list(store.moments.with_ids([block_id])):
                            chances = [namer(clip)[columns] for clip in recent.clips(moments)]
                            store.actions.add(block_id, digest, np.array(chances))


class _RecentPictures:
    """Reads a recording once, forwards, and decodes only around the times that are asked for."""

    def __init__(self, footage: Recording, fps: float) -> None:
        self._footage, self._fps = footage, fps
        self._chunks = footage.chunks()
        self._pictures: deque[Picture] = deque()
        self._decoded_s = 0.0

    def clips(self, moments: Moments) -> Iterator[Clip]:
        for facts, vector in zip(moments.facts, moments.vectors, strict=True):
            start_s, end_s = max(float(facts["start_s"]), 0.0), float(facts["end_s"])
            self._advance(start_s, end_s)
            times_s = [picture.time_s for picture in self._pictures]
            wanted_s = np.arange(start_s, max(end_s, start_s + 1e-3), 1 / self._fps) + 1e-3
            rows = (np.searchsorted(times_s, wanted_s) - 1).clip(min=0)
            box = Box(*facts["box"].tolist()).grown(MARGIN)
            yield Clip(
                [self._pictures[row] for row in rows], self._fps, box, vector.astype(np.float32)
            )

    def _advance(self, start_s: float, end_s: float) -> None:
        while not self._pictures or self._pictures[-1].time_s < end_s:
            chunks = from_keyframe_before(self._chunks, start_s)
            if not chunks:
                self._keep(self._footage.decoder.finish(), start_s)
                break
            if chunks[0].start_s > self._decoded_s + 0.5:
                self._keep(self._footage.decoder.finish(), start_s)
            for chunk in chunks:
                self._keep(chunk.decode(), start_s)
                self._decoded_s = chunk.end_s
        if not self._pictures:
            raise VedetteError("none of its pictures can be decoded")

    def _keep(self, pictures: Iterator[Picture], start_s: float) -> None:
        for picture in pictures:
            self._pictures.append(picture)
            # A later window of the same length may start a little earlier, at a file's end.
            while len(self._pictures) > 1 and self._pictures[1].time_s < start_s - 0.5:
                self._pictures.popleft()
