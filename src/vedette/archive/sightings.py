"""Routes are stored as sightings, because reading a file again gives its tracks new ids."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from vedette.archive.annotations import Erasure, Sighting
from vedette.archive.store import Archive
from vedette.archive.tracks import StoredPath
from vedette.core.boxes import Box, shared_areas
from vedette.core.spans import Span, parts_outside
from vedette.perception.people.tracks import boxes_at

SAME_BOX = 0.5


def tracks_of_routes(store: Archive) -> dict[str, list[int]]:
    found: dict[str, list[int]] = defaultdict(list)
    for sighting in store.sightings.find():
        if (track_id := track_of(store, sighting)) and track_id not in found[sighting.route]:
            found[sighting.route].append(track_id)
    return found


def track_of(store: Archive, sighting: Sighting) -> int | None:
    time_s, box = sighting.time_s, np.array(sighting.box)
    overlaps = {
        path.track_id: shared_areas(boxes_at(path.rows, np.array([time_s])), box).item()
        for path in store.tracks.paths(sighting.recording_id, None, time_s - 0.5, time_s + 0.5)
    }
    best = max(overlaps, key=overlaps.__getitem__, default=0)
    return best if overlaps.get(best, 0) > SAME_BOX else None


def add_sightings(
    store: Archive, route: str, path: StoredPath, erased: Iterable[Span] = ()
) -> None:
    """One for each part of the path outside `erased`, where the detector was surest."""
    times_s = path.rows["time_s"]
    for start_s, end_s in parts_outside((times_s[0], times_s[-1]), erased):
        rows = path.rows[(times_s >= start_s) & (times_s <= end_s)]
        time_s = rows["time_s"][rows["score"].argmax()] if len(rows) else (start_s + end_s) / 2
        box = Box(*boxes_at(path.rows, np.array([time_s]))[0].tolist())
        store.sightings.add(Sighting(route, path.recording_id, float(time_s), box))


def keep_routes(store: Archive, erasures: Iterable[Erasure]) -> None:
    """Call it before erasing. That splits tracks, and each part must stay on its track's routes."""
    spans = defaultdict(list)
    for erasure in (each for each in erasures if each.path is None):
        spans[erasure.recording_id].append(erasure.span)
    for route, track_ids in tracks_of_routes(store).items():
        for paths in (store.tracks.paths(track_id=track_id) for track_id in track_ids):
            for path in paths if any(path.recording_id in spans for path in paths) else ():
                add_sightings(store, route, path, spans.get(path.recording_id, ()))
