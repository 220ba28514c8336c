"""List tracks, and rank them by their likeness to a track or a photo. No face is recognised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from vedette.archive import Archive, read_archive
from vedette.archive.selection import Selection, check_limit
from vedette.archive.tracks import StoredTrack
from vedette.core.batches import batches
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.periods import When
from vedette.core.progress import OnProgress, no_progress
from vedette.perception.people.detector import Label
from vedette.retrieval.people_index import PeopleIndex, descriptor_in_use, people_index
from vedette.retrieval.photos import person_in_photo
from vedette.tasks.reid.calibration import Vectors, unit
from vedette.video.images import read_image
from vedette.video.origin import TimeSource

Basis = Literal["same outfit", "any outfit"]
CANDIDATES = 20
MIN_COLOUR_LEVELS = 2.0
RECORDINGS_AT_ONCE = 50
SPILL_S = 60.0  # No path lies further than this outside its recording.


@dataclass(frozen=True)
class Track:
    """`start_s` and `end_s` count from the start of `file`, and may run past its end.

    In a list, `score` is the detector's confidence. Among candidates it is likeness, which ranks
    them and is no probability; `matches` then says what the model can match, and `colourless`
    warns that either side is grey, as in infrared.
    """

    id: int
    label: Label
    score: float
    camera: str
    recording: int
    file: Path
    start_s: float
    end_s: float
    start: datetime
    end: datetime
    time_source: TimeSource
    thumbnail: Path
    matches: Basis | None = None
    colourless: bool = False


def people(
    like: int | Sequence[int] | PathLike | bytes | None = None,
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    vehicles: bool = False,
    limit: int | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Track]:
    """Tracks in time order; with `like`, the best 20 candidates for being that person.

    `like` is a track's id, several of one person, a photo's file or its content.
    """
    check_limit(limit)
    if vehicles and like is not None:
        raise UsageError("only people can be matched; vehicles are only listed")
    with read_archive(archive) as store:
        index = None
        if like is not None:
            index = people_index(store, on_progress, allow_stale=store.is_running("scan"))
            store.log_access("person search", like="a photo" if isinstance(like, bytes) else like)
        with store.transaction(write=False):
            chosen = Selection(store, camera, since, until)
            if like is not None:
                return _candidates(store, chosen, index, like, limit or CANDIDATES)
            tracks = _earliest(store, chosen, "vehicle" if vehicles else "person", limit)
            return [describe_track(store, chosen, track) for track in tracks]


def _earliest(
    store: Archive, chosen: Selection, label: Label, limit: int | None
) -> list[StoredTrack]:
    """Recordings are gone through in order of time, until no other can hold an earlier track."""
    near = list(chosen.recordings_within(SPILL_S))
    ordered = sorted(zip(chosen.unix_times(near, 0).tolist(), near, strict=True))
    since = max((first for first, _ in chosen.periods.values()), default=0)
    found: dict[int, tuple[float, int, StoredTrack]] = {}
    for batch in batches(ordered, RECORDINGS_AT_ONCE):
        reached = batch[0][0] - SPILL_S
        if limit and reached > since and sum(each[0] < reached for each in found.values()) >= limit:
            break
        tracks = store.tracks.find(label, store.tracks.ids_in([each for _, each in batch]))
        recording_ids = [track.recording_id for track in tracks]
        starts_s, ends_s = chosen.track_spans(tracks)
        placed = zip(chosen.unix_times(recording_ids, starts_s).tolist(), tracks, strict=True)
        for start, track in compress(placed, chosen.holds(recording_ids, starts_s, ends_s)):
            found[track.id] = start, track.id, track
    return [track for *_, track in sorted(found.values())[:limit]]


def find_tracks(store: Archive, ids: Sequence[int]) -> list[StoredTrack]:
    found = {track.id: track for track in store.tracks.find(ids=ids)}
    if missing := [str(track_id) for track_id in ids if track_id not in found]:
        raise UsageError(f"there is no track {', '.join(missing)}; `vedette people` lists them")
    return [found[track_id] for track_id in ids]


def describe_track(store: Archive, chosen: Selection, track: StoredTrack) -> Track:
    first = chosen.recording(track.recording_id)
    end = chosen.recording(track.last_recording_id).wall_time(track.end_s)
    start_s = max(track.start_s, 0.0)
    return Track(
        id=track.id,
        label=track.label,
        score=round(track.score, 4),
        camera=track.camera,
        recording=first.id,
        file=first.path,
        start_s=round(start_s, 2),
        end_s=round(end.timestamp() - first.start, 2),
        start=first.wall_time(start_s),
        end=end,
        time_source=first.time_source,
        thumbnail=store.thumbnail(f"track-{track.id}", b"".join(store.tracks.crops(track.id, 1))),
    )


def _candidates(
    store: Archive,
    chosen: Selection,
    index: PeopleIndex | None,
    like: int | Sequence[int] | PathLike | bytes,
    limit: int,
) -> list[Track]:
    descriptor = descriptor_in_use(store)
    if isinstance(like, str) and like.strip().isdecimal() and not Path(like).exists():
        like = int(like)
    own: list[StoredTrack] = []
    if isinstance(like, int | list | tuple):
        own = find_tracks(store, [like] if isinstance(like, int) else like)
        crops = [[read_image(jpeg) for jpeg in store.tracks.crops(track.id)] for track in own]
        if not own or not all(crops) or any(track.label != "person" for track in own):
            raise UsageError("only the tracks of people, with their pictures, can be matched")
    else:
        crops = [[person_in_photo(like if isinstance(like, bytes) else Path(like))]]  # type: ignore[arg-type]
    if index is None:
        return []
    rows = np.flatnonzero(np.isin(index.ids, [track.id for track in own]))
    if own and len(rows) == len(own):
        asked: Vectors = np.stack([index.vector(row) for row in rows.tolist()])
    else:
        means = np.stack([descriptor(pictures).mean(axis=0) for pictures in crops])
        asked = index.calibration(means, [track.camera for track in own] or [None])
    likeness = index.likeness(unit(asked.mean(axis=0)))
    others = [other for track in own for other in (track.id, *store.tracks.seen_with(track.id))]
    is_wanted = chosen.holds(index.recording_ids, index.starts_s, index.ends_s)
    rows = np.flatnonzero(is_wanted & ~np.isin(index.ids, others))
    rows = rows[np.argsort(-likeness[rows], kind="stable")[:limit]]
    scores = dict(zip(index.ids[rows].tolist(), likeness[rows].clip(-1, 1).tolist(), strict=True))
    candidates = []
    for stored in store.tracks.find(ids=scores):
        track = describe_track(store, chosen, stored)
        candidates.append(
            replace(
                track,
                score=round((1 + scores[track.id]) / 2, 4),
                matches="any outfit" if descriptor.changes_clothes else "same outfit",
                colourless=_is_grey(crops[0][0]) or _is_grey(read_image(track.thumbnail)),
            )
        )
    return sorted(candidates, key=lambda track: -track.score)


def _is_grey(pixels: np.ndarray) -> bool:
    return bool(np.ptp(pixels, axis=2).mean() < MIN_COLOUR_LEVELS)
