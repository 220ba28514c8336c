"""What is exported: incidents, tracks, search hits or marks, each as stretches of recordings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vedette.archive import Archive
from vedette.archive.recordings import StoredRecording
from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.errors import UsageError, VedetteError
from vedette.core.spans import Span
from vedette.events.incidents import tracks_at_peak
from vedette.retrieval.people import find_tracks
from vedette.retrieval.search import find_still


@dataclass(frozen=True)
class Item:
    """`spans` gives seconds of each recording that it lies in. `subjects` are tracks."""

    id: str
    what: str
    spans: list[tuple[StoredRecording, Span]]
    box: Box
    subjects: list[int]
    score: float | None = None
    verdict: str | None = None
    model: str | None = None
    unjudged: frozenset[int] = frozenset()  # The recordings that its verdict was not given on.


def find_item(store: Archive, name: str) -> Item:
    """By an incident's or a hit's id, or as `track-7` or `mark-3`."""
    if match := re.fullmatch(r"track-(\d{1,15})", name):
        (track,) = find_tracks(store, [int(match[1])])
        spans = [
            (
                store.recordings.get(path.recording_id),
                (path.rows["time_s"][0], path.rows["time_s"][-1]),
            )
            for path in store.tracks.paths(track_id=track.id)
        ]
        return Item(name, track.label, spans, WHOLE_PICTURE, [track.id])
    if match := re.fullmatch(r"mark-(\d{1,15})", name):
        for note in store.annotations.find(id=int(match[1]), says="marked"):
            spans = [(store.recordings.get(note.recording_id), (note.start_s, note.end_s))]
            return Item(name, note.kind, spans, note.box, [], verdict=note.says)
    if still := find_still(store, name):
        span = still.start_s, still.end_s
        inside = (
            [still.track_id]
            if still.track_id
            else store.tracks.inside(still.recording_id, still.box, *span)
        )
        return Item(
            name,
            "search hit",
            [(store.recordings.get(still.recording_id), span)],
            still.box,
            inside,
        )
    for found in store.incidents.find(id=name):
        records = map(store.recordings.get, found.recording_ids)
        spans = list(_across(records, found.start_s, found.end_s))
        inside = tracks_at_peak(store, found)
        unjudged = frozenset(
            r.id for r, span in spans if not _is_judged(store, found.kind, r, span)
        )
        details = found.score, found.verdict, found.model, unjudged
        return Item(name, found.kind, spans, found.box, inside, *details)
    raise UsageError(f"there is no incident, hit, track or mark with the id {name!r}")


def _is_judged(store: Archive, kind: str, record: StoredRecording, span: Span) -> bool:
    said = store.annotations.find(recording_id=record.id, kind=kind)
    return any(e.says != "marked" and e.start_s <= span[1] and span[0] <= e.end_s for e in said)


def _across(
    records: Iterator[StoredRecording], start_s: float, end_s: float
) -> Iterator[tuple[StoredRecording, Span]]:
    for record in records:
        yield record, (max(start_s, 0), min(end_s, record.scanned_s))
        start_s, end_s = start_s - record.scanned_s, end_s - record.scanned_s


def padded(record: StoredRecording, span: Span, margin_s: float) -> Span:
    if record.state != "done" and span[0] >= record.scanned_s:
        raise VedetteError(f"{record.path} has not been read that far; run `vedette scan` first")
    return max(float(span[0]) - margin_s, 0.0), min(float(span[1]) + margin_s, record.scanned_s)


def facts_of(item: Item, record: StoredRecording, span: Span) -> dict[str, Any]:
    """What, where and when, for the part of an item that lies in one recording."""
    return {
        "id": item.id,
        "what": item.what,
        "score": item.score and round(item.score, 4),
        "verdict": None if record.id in item.unjudged else item.verdict,
        "model": item.model,
        "camera": record.camera.name,
        "start": record.wall_time(float(span[0])),
        "end": record.wall_time(float(span[1])),
        "time_source": record.time_source,
        "zone": record.camera.zone,
        "clock_error_s": record.clock_error_s,
        "original": record.path,
    }
