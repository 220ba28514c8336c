"""What users said about footage. It is tied to a recording's content, so it outlives any scan."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vedette.core.boxes import Box
from vedette.core.spans import Span
from vedette.perception.people.tracks import PATH, TrackPath, passes_through

Verdict = Literal["confirmed", "rejected"]


@dataclass(frozen=True)
class Annotation:
    """A verdict on an incident, or a span that the user `marked` and named as a kind.

    Times are seconds of the recording. `peak_s` and `box` say which moment was meant. An incident
    has one for each file that it runs through, and in all but one the peak is outside the span.
    """

    recording_id: int
    kind: str
    says: Verdict | Literal["marked"]
    start_s: float
    peak_s: float
    end_s: float
    box: Box
    id: int | None = None


@dataclass(frozen=True)
class Sighting:
    """The person who was in this box at this time is on the route called `route`."""

    route: str
    recording_id: int
    time_s: float
    box: Box
    id: int | None = None


# What is still to be done for an erasure, counted down so that a crash skips nothing.
RESULTS_LEFT, COPIES_LEFT, VIDEO_LEFT, FINISHED = 3, 2, 1, 0


@dataclass(frozen=True)
class Erasure:
    """A stretch of which nothing may be stored or shown, or only nothing of whoever took `path`."""

    recording_id: int
    start_s: float
    end_s: float
    path: bytes | None = None
    pending: int = COPIES_LEFT
    id: int | None = None

    @property
    def span(self) -> Span:
        return self.start_s, self.end_s

    @property
    def track(self) -> TrackPath:
        return np.frombuffer(self.path or b"", PATH)

    def touches(self, start_s: float, end_s: float) -> bool:
        return start_s <= self.end_s and end_s >= self.start_s

    def hides(self, start_s: float, end_s: float, box: Box, share: float = 0.0) -> bool:
        """Whether that box shows any of it at that time, or over `share` of the person."""
        if not self.touches(start_s, end_s):
            return False
        return self.path is None or passes_through(self.track, box, start_s, end_s, share)
