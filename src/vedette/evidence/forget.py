"""Remove what the archive holds about some footage, for good. Users' own files are not touched."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from filelock import FileLock

from vedette.archive.annotations import Erasure
from vedette.archive.selection import Selection
from vedette.archive.store import Archive, open_archive
from vedette.core.boxes import Box, shared_areas
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.periods import When
from vedette.core.spans import without_span
from vedette.live.alerts import remove_alert
from vedette.perception.people.tracks import PATH, TrackPath, boxes_at, passes_through
from vedette.perception.windows import WINDOW_S
from vedette.retrieval.people import find_tracks

# A track found by a later scan is the forgotten one if it mostly lies this much in the same box.
SAME_PERSON_OVERLAP = 0.6
FOR_EVER_S = 1e12
CLIP_REACH_S = 15.0


@dataclass(frozen=True)
class ForgetReport:
    recordings: int
    moments: int
    tracks: int


def forget(
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    tracks: Sequence[int] = (),
) -> ForgetReport:
    """Forget a camera, a period, both at once, or some tracks with the moments that show them."""
    if bool(tracks) == bool(camera or since or until):
        raise UsageError("say what to forget: a camera and/or a period, or else tracks")
    with open_archive(archive) as store, ExitStack() as locks:
        # Whatever is being derived just now would otherwise bring its copy back.
        for name in ("ranking", "stills", "people"):
            locks.enter_context(FileLock(store.derived(f"{name}.lock")))
        with store.transaction():
            chosen = Selection(store, camera, since, until)
            orders = list(_of_tracks(store, tracks) if tracks else _of_period(chosen))
            before = _totals(store)
            for order in orders:
                store.forgotten.add(order)
            recording_ids = {order.recording_id for order in orders}
            for recording_id in recording_ids:
                apply_forgetting(store, recording_id)
            for name in {chosen.recording(recording_id).camera for recording_id in recording_ids}:
                store.candidates.clear(name)
            for order in orders:
                _forget_live(store, chosen, order)
            moments, track_count = np.subtract(before, _totals(store)).tolist()
        store.derived("people.safetensors").unlink(missing_ok=True)
        shutil.rmtree(store.folder / "thumbnails", ignore_errors=True)
        store.log_access("forget", camera=camera, since=since, until=until, tracks=list(tracks))
        store.wipe_log()
    return ForgetReport(len(recording_ids), moments, track_count)


def _forget_live(store: Archive, chosen: Selection, order: Erasure) -> None:
    """The video that `watch` recorded is the archive's own. Each file that shows any of it goes."""
    record = chosen.recording(order.recording_id)
    start = float(chosen.unix_times(record.id, 0))
    first, last = start + order.start_s - CLIP_REACH_S, start + order.end_s + CLIP_REACH_S
    for alert in store.alerts.between(record.camera, first, last):
        remove_alert(store, alert)
    if record.is_live:
        record.path.unlink(missing_ok=True)


def _totals(store: Archive) -> tuple[int, int]:
    return sum(store.moments.sizes().values()), store.tracks.version()[0]


def _of_period(chosen: Selection) -> Iterator[Erasure]:
    # A window reaches into the file before.
    for recording_id in chosen.recordings_within(WINDOW_S):
        first, last = chosen.periods[chosen.recording(recording_id).camera]
        start = float(chosen.unix_times(recording_id, 0))
        start_s, end_s = np.clip([first - start, last - start], -FOR_EVER_S, FOR_EVER_S).tolist()
        yield Erasure(recording_id, start_s, end_s)


def _of_tracks(store: Archive, track_ids: Sequence[int]) -> Iterator[Erasure]:
    for track in find_tracks(store, track_ids):
        for path in store.tracks.paths(track_id=track.id):
            start_s, end_s = path.rows["time_s"][[0, -1]].tolist()
            yield Erasure(path.recording_id, start_s, end_s, path.rows.tobytes())


def apply_forgetting(store: Archive, recording_id: int, after_s: float = -FOR_EVER_S) -> None:
    """A scan calls this before it commits, on what it has just stored from `after_s` on."""
    for order in store.forgotten.find(recording_id=recording_id):
        if order.end_s < after_s:
            continue
        for block_id, moments in list(
            store.moments.blocks(recording_id, max(order.start_s, after_s), order.end_s)
        ):
            is_shown = [_shows(order, a, b, Box(*box)) for a, b, box, *_ in moments.facts.tolist()]
            if any(is_shown):
                store.moments.keep(block_id, np.flatnonzero(np.logical_not(is_shown)))
        store.stills.remove_scenes(recording_id, order.start_s, order.end_s)
        for path in store.tracks.paths(recording_id, None, order.start_s, order.end_s):
            if order.path is None:
                store.tracks.cut(path, order.start_s, order.end_s)
            elif _is_same_person(path.rows, np.frombuffer(order.path, PATH)):
                store.tracks.cut(path, -FOR_EVER_S, FOR_EVER_S)
        if order.path is None:
            record = store.recording(recording_id)
            active = without_span(record.active, order.start_s, order.end_s)
            store.save_recording(replace(record, active=tuple(active)))
        notes = store.notes.find(recording_id=recording_id)
        store.notes.remove(n.id for n in notes if _shows(order, n.start_s, n.end_s, n.box))
        seen = store.sightings.find(recording_id=recording_id)
        store.sightings.remove(s.id for s in seen if _shows(order, s.time_s, s.time_s, s.box, 0.9))


def _shows(order: Erasure, start_s: float, end_s: float, box: Box, share: float = 0.0) -> bool:
    if end_s < order.start_s or start_s > order.end_s:
        return False
    path = np.frombuffer(order.path or b"", PATH)
    return order.path is None or passes_through(path, box, start_s, end_s, share)


def _is_same_person(path: TrackPath, forgotten: TrackPath) -> bool:
    """Most of the time that they share, and not only while two people cross."""
    times_s = path["time_s"]
    shared = times_s[(times_s >= forgotten["time_s"][0]) & (times_s <= forgotten["time_s"][-1])]
    pairs = zip(boxes_at(path, shared), boxes_at(forgotten, shared), strict=True)
    overlaps = [shared_areas(own, other).item() for own, other in pairs]
    return bool(overlaps) and bool(np.median(overlaps) > SAME_PERSON_OVERLAP)
