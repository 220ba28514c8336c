"""Set a camera's zones, and see first what they would have changed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from vedette.archive.incidents import StoredIncident
from vedette.archive.recordings import Camera
from vedette.archive.selection import Selection
from vedette.archive.store import open_archive
from vedette.archive.timelines import score_timeline, timelines, within_zones
from vedette.archive.watch_status import watch_status
from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.zones import Role, Zone
from vedette.events.detector import find_candidates
from vedette.events.incidents import Incident, describe_incident
from vedette.events.kinds import kinds
from vedette.events.scorers import Scorers
from vedette.evidence.playback import open_footage
from vedette.review.cameras import one_camera
from vedette.video.images import to_jpeg

MAX_ZONES, MAX_POINTS = 50, 200
DAY_S, MAX_SHOWN, PICTURE_HEIGHT = 24 * 3600, 60, 540


@dataclass(frozen=True)
class ZoneTrial:
    """The alerts of a camera's last day of footage: how many there were, and what would change."""

    before: int
    after: int
    lost: list[Incident]
    gained: list[Incident]


def set_zones(camera: str, zones: Sequence[Zone], *, archive: PathLike | None = None) -> Camera:
    """Replace a camera's zones. Incidents and a running `watch` follow at once."""
    with open_archive(archive) as store, store.transaction():
        changed = replace(one_camera(camera, store.cameras()), zones=_checked(zones))
        store.save_camera(changed)
        store.log_access("zones", camera=changed.name, zones=changed.zones)
    return changed


def try_zones(camera: str, zones: Sequence[Zone], *, archive: PathLike | None = None) -> ZoneTrial:
    """Changes nothing. A live camera is tried with its own kinds and thresholds."""
    zones = _checked(zones)
    with open_archive(archive) as store, store.transaction(write=False):
        chosen, now = Selection(store), one_camera(camera, store.cameras())
        scorers, status = Scorers(store, kinds(archive=archive)), watch_status(archive=archive)
        live = (
            next((c.kinds for c in status.cameras if c.name == now.name), None) if status else None
        )
        tried = [
            replace(k, threshold=live.get(k.name, 1), alerts=k.name in live) if live else k
            for k in scorers.kinds
        ]
        tried = [kind for kind in tried if kind.alerts]
        before: list[StoredIncident] = []
        after: list[StoredIncident] = []
        for timeline in (each for each in timelines(store) if each.camera == now):
            ends = [r.wall_time(now, r.scanned_s).timestamp() for r in timeline.recordings]
            since = max(ends) - DAY_S
            recent = timeline.part([n for n, end in enumerate(ends) if end > since])
            if scored := score_timeline(store, recent, scorers.columns(now, tried)):
                for found, drawn in ((before, now.zones), (after, zones)):
                    candidates = find_candidates(within_zones(scored, drawn), tried)
                    found += [each for each in candidates if each.alert and each.end > since]
        lost, gained = (
            [describe_incident(store, chosen, each) for each in _only_in(*pair)[:MAX_SHOWN]]
            for pair in ((before, after), (after, before))
        )
        return ZoneTrial(len(before), len(after), lost, gained)


def camera_picture(camera: str, *, archive: PathLike | None = None) -> bytes:
    """A JPEG to draw zones on, from the camera's last file that can still be read."""
    with open_archive(archive) as store:
        chosen = one_camera(camera, store.cameras())
        records = store.recordings(chosen.name, details=False)
    for record in reversed(records):
        with suppress(VedetteError), open_footage(record, chosen) as footage:
            for picture in footage.pictures():
                width = round(PICTURE_HEIGHT * min(picture.aspect, 8))
                return to_jpeg(picture.crop(WHOLE_PICTURE, width, PICTURE_HEIGHT))
    raise UsageError(f"there is no video of {chosen.name} to draw on")


def _only_in(these: list[StoredIncident], others: list[StoredIncident]) -> list[StoredIncident]:
    def is_same(a: StoredIncident, b: StoredIncident) -> bool:
        return a.kind == b.kind and a.start < b.end and b.start < a.end and a.box.overlaps(b.box)

    ids = {each.id for each in others}
    return [a for a in these if a.id not in ids and not any(is_same(a, b) for b in others)]


def _checked(zones: Sequence[Zone]) -> tuple[Zone, ...]:
    if len(zones) > MAX_ZONES:
        raise UsageError(f"a camera can have at most {MAX_ZONES} zones")
    for zone in zones:
        if zone.role not in get_args(Role):
            raise UsageError(f"a zone's role is one of {', '.join(get_args(Role))}")
        is_inside = all(
            len(point) == 2 and all(0 <= v <= 1 for v in point) for point in zone.points
        )
        if not (is_inside and 3 <= len(zone.points) <= MAX_POINTS):
            raise UsageError(f"a zone has 3 to {MAX_POINTS} points, each an x and a y from 0 to 1")
    return tuple(Zone(z.role, tuple((float(x), float(y)) for x, y in z.points)) for z in zones)
