"""What users said about footage. It is tied to times and places, so it outlives any scan."""

from dataclasses import dataclass
from typing import Literal

from vedette.core.boxes import Box

Verdict = Literal["confirmed", "rejected"]


@dataclass(frozen=True)
class Annotation:
    """A verdict on an incident, or a span that the user `marked` and named as a kind.

    Times are seconds of the recording. `peak_s` and `box` say which moment was meant.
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


@dataclass(frozen=True)
class Erasure:
    """A stretch of which nothing may be stored, or only nothing of whoever took `path` in it."""

    recording_id: int
    start_s: float
    end_s: float
    path: bytes | None = None
    id: int | None = None
