"""Set a camera's zones, and see first what they would have changed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.cameras import Camera
from vedette.archive.erasures import erased_on, erased_spans, open_footage
from vedette.archive.incidents import StoredIncident
from vedette.archive.selection import Selection
from vedette.archive.timelines import timelines
from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.spans import parts_outside
from vedette.core.zones import Role, Zone
from vedette.events.incidents import Incident, describe_incident
from vedette.events.lessons import Lessons
from vedette.events.ranking import replayed
from vedette.events.scorers import Scorers
from vedette.events.teaching import lessons_of, taught
from vedette.video.clips import pictures_of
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
        changed = store.cameras.save(replace(store.cameras.one(camera), zones=_checked(zones)))
        store.log_access("zones", camera=changed.name, zones=changed.zones)
    return changed


def try_zones(camera: str, zones: Sequence[Zone], *, archive: PathLike | None = None) -> ZoneTrial:
    """Changes nothing. The alerts are those of the camera's policy."""
    zones = _checked(zones)
    with read_archive(archive) as store, store.transaction(write=False):
        chosen, now, scorers = Selection(store), store.cameras.one(camera), Scorers(store)
        # Kinds that do not alert still say what else an alert may be.
        tried = scorers.policies(now)
        lessons = {kind.name: lessons_of(store, scorers, kind.name) for kind in tried}
        before: list[StoredIncident] = []
        after: list[StoredIncident] = []
        for timeline in timelines(store, now.id):
            ends = timeline.zeros + timeline.ends_s
            since = ends.max() - DAY_S
            recent = timeline.part([n for n, end in enumerate(ends) if end > since])
            detector = replayed(store, recent, scorers.columns(now, tried), tried)
            erased = erased_on(store, recent)
            for found, drawn in ((before, now.zones), (after, zones)):
                every = _as_taught(detector.incidents(tried, drawn, erased), lessons, store)
                found += [each for each in every if each.alert and each.end > since]
        lost, gained = (
            [describe_incident(store, chosen, each) for each in _only_in(*pair)[:MAX_SHOWN]]
            for pair in ((before, after), (after, before))
        )
        return ZoneTrial(len(before), len(after), lost, gained)


def _as_taught(
    found: list[StoredIncident], lessons: Mapping[str, Lessons | None], store: Archive
) -> Iterator[StoredIncident]:
    for each in (each for each in found if each.may_alert):
        if each.block_id and (own := lessons[each.kind]):
            yield taught(each, store.moments.block(each.block_id)[1].vectors[each.row], own)
        else:
            yield each


def camera_picture(camera: str, *, archive: PathLike | None = None) -> bytes:
    """A JPEG to draw zones on, from the camera's last file that can still be read."""
    with read_archive(archive) as store:
        chosen = store.cameras.one(camera)
        for record in reversed(store.recordings.all(chosen.id, details=False)):
            parts = parts_outside((0.0, record.scanned_s), erased_spans(store, record.id))
            with suppress(VedetteError), open_footage(store, record) as footage:
                for picture in pictures_of(footage, parts[0]) if parts else ():
                    if picture.time_s >= parts[0][0]:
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
