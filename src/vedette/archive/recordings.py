"""The rows of an archive, and the wall-clock times that follow from them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from vedette.core.spans import Gap, Span
from vedette.core.zones import Polygon, Zone, polygons
from vedette.video.origin import TimeSource

# This ends the settings that a file was read with, if `watch` read it. It stands alone for video
# that `watch` recorded into the archive.
LIVE = "live"


@dataclass(frozen=True)
class Camera:
    """`zone` is its time zone, and `zones` are parts of its picture.

    `clock_error_s` is how far its clock runs ahead. `aspect` and `fps` override its files'.
    """

    name: str
    zone: str
    clock_error_s: float = 0.0
    aspect: float | None = None
    fps: float | None = None
    zones: tuple[Zone, ...] = ()

    @property
    def blackout(self) -> tuple[Polygon, ...]:
        return polygons(self.zones, "blackout")


@dataclass(frozen=True)
class StoredRecording:
    """`recorded_time` is the file's start, or its end where it is only a modification time."""

    path: Path
    camera: str
    size: int
    modified_ns: int
    fingerprint: str
    recorded_time: datetime
    time_source: TimeSource
    read_with: str = ""
    state: Literal["waiting", "done", "refused"] = "waiting"
    scanned_s: float = 0.0
    active: tuple[Span, ...] = ()
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
    refusal: str | None = None
    detector: str = ""  # Empty if people were not looked for.
    id: int = 0  # Until it is stored.

    @property
    def is_live(self) -> bool:
        return self.read_with == LIVE

    def recorded_start(self, camera: Camera) -> datetime | None:
        """The start by the camera's own clock. A modification time is too unsure to count."""
        return None if self.time_source == "modified" else self._utc(camera)

    def wall_time(self, camera: Camera, offset_s: float = 0.0) -> datetime:
        """The true time `offset_s` into the file, in the camera's zone."""
        if self.time_source == "modified":
            offset_s -= self.scanned_s
        # Adding in UTC keeps a file that spans a change to summer time right.
        time = self._utc(camera) + timedelta(seconds=offset_s - camera.clock_error_s)
        return time.astimezone(ZoneInfo(camera.zone))

    def is_time_ambiguous(self, camera: Camera) -> bool:
        """Whether its local start falls in the hour that summer time skips or repeats."""
        local = self.recorded_time.replace(tzinfo=ZoneInfo(camera.zone))
        is_naive = self.recorded_time.tzinfo is None
        return is_naive and local.utcoffset() != local.replace(fold=1).utcoffset()

    def _utc(self, camera: Camera) -> datetime:
        zone = self.recorded_time.tzinfo or ZoneInfo(camera.zone)
        return self.recorded_time.replace(tzinfo=zone).astimezone(UTC)
