"""Every stage has a version, so that `scan` can make what is missing or outdated in place."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache

from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.events.proposals import wanted_verifiers
from vedette.events.verifiers import KindVerifier
from vedette.perception import moments
from vedette.perception.people import tracks
from vedette.perception.reading import Job

# The gaps that `watch` leaves for a scan to fill.
EARLIER = "it was recorded before watching began; scan it"
SHED = "skipped, as the machine could not keep up"


@dataclass(frozen=True)
class Reading:
    """How files are read. `detector` is empty if nobody is tracked, and without `people` no
    verifier runs one either.
    """

    gate: bool = True
    detector: str = ""
    people: bool = True

    @classmethod
    def of(cls, record: StoredRecording) -> "Reading":
        """As that recording was read."""
        people = bool(record.detector) or record.source != "scan"
        return cls(json.loads(record.read_with or "[]")[2:3] != [False], record.detector, people)

    def begin(self, record: StoredRecording) -> StoredRecording:
        """The recording as it is before it is read in this way, from its start."""
        versions = {each.name: str(each.version) for each in wanted_verifiers(self.people)}
        versions |= {"moments": moments.VERSION, "tracks": tracks.VERSION}
        read_with = _settings(record.camera, self.gate)
        return replace(
            record.unread(), read_with=read_with, versions=versions, detector=self.detector
        )


def needs_reading(record: StoredRecording, gate: bool = True) -> bool:
    """Whether its moments or tracks came from other settings, or from an earlier version."""
    if record.versions.get("moments") != moments.VERSION:
        return True
    if record.detector and record.versions.get("tracks") != tracks.VERSION:
        return True
    # Decoding everything gives all that the gate would.
    wanted = _settings(record.camera, gate), _settings(record.camera, gate=False)
    return not record.is_own and record.read_with not in wanted


def has_skipped(record: StoredRecording) -> bool:
    return any(gap.cause in (EARLIER, SHED) for gap in record.gaps)


def missing_verifiers(record: StoredRecording) -> list[type[KindVerifier]]:
    wanted = wanted_verifiers(Reading.of(record).people)
    return [each for each in wanted if record.versions.get(each.name) != str(each.version)]


def job_of(record: StoredRecording) -> Job:
    """What is left to read of it. The recorder has already blacked out its own video."""
    camera = record.camera
    return Job(
        path=record.path,
        camera=str(camera.id),
        start=record.recorded_start,
        aspect=camera.aspect,
        fps=camera.fps,
        done_until_s=record.scanned_s,
        blackout=() if record.is_own else camera.blackout,
        first_stamp_s=record.first_stamp_s,
    )


@lru_cache
def _settings(camera: Camera, gate: bool) -> str:
    return json.dumps([camera.aspect, camera.fps, gate, *camera.blackout])
