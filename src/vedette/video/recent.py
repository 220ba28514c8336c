"""The last few seconds of pictures, for models that look at a moment again."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from vedette.core.errors import VedetteError
from vedette.video.picture import Picture
from vedette.video.recording import Recording, from_keyframe_before

# A later stretch may start this much before the one that was last asked for.
LOOK_BACK_S = 0.5


class RecentPictures:
    def __init__(self) -> None:
        self._pictures: deque[Picture] = deque()

    def keep(self, pictures: Iterable[Picture], since_s: float) -> None:
        for picture in pictures:
            self._pictures.append(picture)
            while len(self._pictures) > 1 and self._pictures[1].time_s < since_s - LOOK_BACK_S:
                self._pictures.popleft()

    def between(self, start_s: float, end_s: float, fps: float) -> list[Picture]:
        """Repeated or dropped to fit the rate."""
        if not self._pictures:
            raise VedetteError("none of its pictures can be decoded")
        start_s = max(start_s, 0.0)
        wanted_s = np.arange(start_s, max(end_s - 1e-3, start_s + 1e-3), 1 / fps) + 0.499 / fps
        rows = np.searchsorted([picture.time_s for picture in self._pictures], wanted_s) - 1
        return [self._pictures[row] for row in rows.clip(min=0)]


class RecordedPictures(RecentPictures):
    """Reads a recording once, forwards, and decodes only around the times that are asked for."""

    def __init__(self, footage: Recording) -> None:
        super().__init__()
        self._decoder, self._chunks = footage.decoder, footage.chunks()
        self._decoded_s = 0.0

    def between(self, start_s: float, end_s: float, fps: float) -> list[Picture]:
        while not self._pictures or self._pictures[-1].time_s < end_s:
            chunks = from_keyframe_before(self._chunks, max(start_s, 0.0))
            if not chunks or chunks[0].start_s > self._decoded_s + 0.5:
                self.keep(self._decoder.finish(), start_s)
            if not chunks:
                break
            for chunk in chunks:
                self.keep(chunk.decode(), start_s)
                self._decoded_s = chunk.end_s
        return super().between(start_s, end_s, fps)
