"""A route is the tracks that a user has confirmed as one person, in order of time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vedette.archive.annotations import Sighting
from vedette.archive.selection import Selection
from vedette.archive.store import Archive, open_archive
from vedette.core.boxes import Box, shared_areas
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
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
    with open_archive(archive) as store, store.transaction(write=False):
        return [_route(store, name, ids) for name, ids in tracks_of_routes(store).items()]


def set_route(name: str, tracks: Sequence[int], *, archive: PathLike | None = None) -> Route:
    """Say that these tracks are one person. With none, the route is removed."""
    name, tracks = check_name(name, "a route"), list(dict.fromkeys(tracks))
    if len(tracks) > MAX_TRACKS:
        raise UsageError(f"a route may have at most {MAX_TRACKS} tracks")
    with open_archive(archive) as store, store.transaction():
        store.sightings.remove(sighting.id for sighting in store.sightings.find(route=name))
        for track in find_tracks(store, tracks):
            if together := store.tracks.seen_with(track.id) & set(tracks):
                raise UsageError(
                    f"tracks {track.id} and {min(together)} were seen together, "
                    "so they are not one person"
                )
            rows = store.tracks.paths(track.recording_id, track.id)[0].rows
            time_s, box, _ = rows[rows["score"].argmax()].tolist()
            store.sightings.add(Sighting(name, track.recording_id, time_s, Box(*box.tolist())))
        return _route(store, name, tracks)


def tracks_of_routes(store: Archive) -> dict[str, list[int]]:
    """Each sighting is looked up afresh, as reading a file again gives its tracks new ids."""
    found: dict[str, list[int]] = defaultdict(list)
    for sighting in store.sightings.find():
        time_s = sighting.time_s
        overlaps = {
            path.track_id: shared_areas(
                boxes_at(path.rows, np.array([time_s])), np.array(sighting.box)
            ).item()
            for path in store.tracks.paths(sighting.recording_id, None, time_s - 0.5, time_s + 0.5)
        }
        best = max(overlaps, key=overlaps.__getitem__, default=0)
        if overlaps.get(best, 0) > SAME_BOX and best not in found[sighting.route]:
            found[sighting.route].append(best)
    return found


def _route(store: Archive, name: str, ids: Sequence[int]) -> Route:
    chosen = Selection(store)
    tracks = [describe_track(store, chosen, track) for track in find_tracks(store, ids)]
    return Route(name, sorted(tracks, key=lambda track: track.start.timestamp()))
