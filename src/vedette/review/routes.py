"""A route is the tracks that a user has confirmed as one person, in order of time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.annotations import Sighting
from vedette.archive.selection import Selection
from vedette.archive.tracks import StoredPath
from vedette.core.boxes import Box, shared_areas
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.spans import Span
from vedette.core.tables import check_name
from vedette.perception.people.tracks import boxes_at
from vedette.retrieval.people import Track, describe_track, find_tracks

MAX_TRACKS = 1000
SAME_BOX = 0.5


@dataclass(frozen=True)
class Route:
    name: str
    tracks: list[Track]


def routes(*, archive: PathLike | None = None) -> list[Route]:
    with read_archive(archive) as store, store.transaction(write=False):
        return [_route(store, name, ids) for name, ids in tracks_of_routes(store).items()]


def set_route(name: str, tracks: Sequence[int], *, archive: PathLike | None = None) -> Route:
    """Say that these tracks are one person. With none, the route is removed."""
    name, tracks = check_name(name, "a route"), list(dict.fromkeys(tracks))
    if len(tracks) > MAX_TRACKS:
        raise UsageError(f"a route may have at most {MAX_TRACKS} tracks")
    with open_archive(archive) as store, store.transaction():
        # The user has not seen those whose footage is away or is being read again, so they stay.
        earlier = store.sightings.find(route=name)
        store.sightings.remove(each.id for each in earlier if not tracks or _track_of(store, each))
        for track in find_tracks(store, tracks):
            if together := store.tracks.seen_with(track.id) & set(tracks):
                raise UsageError(
                    f"tracks {track.id} and {min(together)} were seen together, "
                    "so they are not one person"
                )
            path = store.tracks.paths(track.recording_id, track.id)[0]
            store.sightings.add(best_sighting(name, path, (-np.inf, np.inf)))
        return _route(store, name, tracks)


def best_sighting(route: str, path: StoredPath, span: Span) -> Sighting:
    """Where the detector was surest within the span, or else the span's middle."""
    rows = path.rows[(path.rows["time_s"] >= span[0]) & (path.rows["time_s"] <= span[1])]
    time_s = float(rows["time_s"][rows["score"].argmax()] if len(rows) else np.mean(span))
    box = Box(*boxes_at(path.rows, np.array([time_s]))[0].tolist())
    return Sighting(route, path.recording_id, time_s, box)


def tracks_of_routes(store: Archive) -> dict[str, list[int]]:
    """Each sighting is looked up afresh, as reading a file again gives its tracks new ids."""
    found: dict[str, list[int]] = defaultdict(list)
    for sighting in store.sightings.find():
        if (track_id := _track_of(store, sighting)) and track_id not in found[sighting.route]:
            found[sighting.route].append(track_id)
    return found


def _track_of(store: Archive, sighting: Sighting) -> int | None:
    time_s, box = sighting.time_s, np.array(sighting.box)
    overlaps = {
        path.track_id: shared_areas(boxes_at(path.rows, np.array([time_s])), box).item()
        for path in store.tracks.paths(sighting.recording_id, None, time_s - 0.5, time_s + 0.5)
    }
    best = max(overlaps, key=overlaps.__getitem__, default=0)
    return best if overlaps.get(best, 0) > SAME_BOX else None


def _route(store: Archive, name: str, ids: Sequence[int]) -> Route:
    chosen = Selection(store)
    tracks = [describe_track(store, chosen, track) for track in find_tracks(store, ids)]
    return Route(name, sorted(tracks, key=lambda track: track.start.timestamp()))
