"""A route is the tracks that a user has confirmed as one person, in order of time."""

from collections.abc import Sequence
from dataclasses import dataclass

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.selection import Selection
from vedette.archive.sightings import add_sightings, track_of, tracks_of_routes
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import check_name
from vedette.retrieval.people import Track, describe_track, find_tracks

MAX_TRACKS = 1000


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
        store.sightings.remove(each.id for each in earlier if not tracks or track_of(store, each))
        for track in find_tracks(store, tracks):
            if together := store.tracks.seen_with(track.id) & set(tracks):
                raise UsageError(
                    f"tracks {track.id} and {min(together)} were seen together, "
                    "so they are not one person"
                )
            for path in store.tracks.paths(track_id=track.id):
                add_sightings(store, name, path)
        return _route(store, name, tracks)


def _route(store: Archive, name: str, ids: Sequence[int]) -> Route:
    chosen = Selection(store)
    tracks = [describe_track(store, chosen, track) for track in find_tracks(store, ids)]
    return Route(name, sorted(tracks, key=lambda track: track.start.timestamp()))
