"""Turn what a user asks to forget into erasures: stretches of the recordings that hold it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from vedette.archive import Archive
from vedette.archive.annotations import Erasure
from vedette.archive.cameras import Camera
from vedette.archive.erasures import FOR_EVER_S, REACH_S, erased_spans
from vedette.archive.recordings import StoredRecording
from vedette.core.errors import VedetteError
from vedette.core.spans import Span, merge_spans
from vedette.ingest.copies import copies_of
from vedette.ingest.stages import job_of
from vedette.retrieval.people import find_tracks

# A file that was written to this recently may still grow, and what comes later must stay.
GROWING_S = 3600.0


def erasures_of_tracks(store: Archive, track_ids: Sequence[int]) -> Iterator[Erasure]:
    """A person is also forgotten in every copy of the footage."""
    for track in find_tracks(store, track_ids):
        for path in store.tracks.paths(track_id=track.id):
            start_s, end_s = path.rows["time_s"][[0, -1]].tolist()
            record = store.recordings.get(path.recording_id)
            for each in (record, *copies_of(store, record)):
                yield Erasure(each.id, start_s, end_s, path.rows.tobytes())


def erasures_of_period(store: Archive, camera: Camera, period: Span) -> Iterator[Erasure]:
    """Between two Unix times, in all the footage that is known, scanned or not. None is doubled."""
    first, last = period
    for record in store.recordings.all(camera.id, details=False) + store.recordings.retired(
        camera.id
    ):
        # Such a file's start is its end less its length, and so moves as it is read.
        is_unsure = record.time_source == "modified" and record.state != "done"
        if record.start - REACH_S > last and not is_unsure:
            continue
        length_s = _length_s(record, must_measure=is_unsure and period != (-math.inf, math.inf))
        starts = {record.start}
        if is_unsure and length_s < FOR_EVER_S:
            starts.add(record.start + record.scanned_s - length_s)
        spans = ((max(first - start, -REACH_S), min(last - start, length_s)) for start in starts)
        for start_s, end_s in merge_spans(span for span in spans if span[0] <= span[1]):
            if not any(a <= start_s and end_s <= b for a, b in erased_spans(store, record.id)):
                yield Erasure(record.id, start_s, end_s)


def _length_s(record: StoredRecording, must_measure: bool) -> float:
    """How much footage the file holds by now. It is for ever if that is unknown."""
    is_whole = record.state == "done" and all(gap.end_s is not None for gap in record.gaps)
    with suppress(OSError, VedetteError):
        status = record.path.stat()
        is_longer = not is_whole or (not record.is_own and status.st_size > record.content.size)
        # Measuring reads the whole file, and an old one can as well be erased past its end.
        may_grow = is_whole or record.is_own or status.st_mtime > time.time() - GROWING_S
        if is_longer and (may_grow or must_measure) and record.content.is_in(record.path):
            with job_of(record).open() as footage:
                return max(record.scanned_s, *(chunk.end_s for chunk in footage.chunks()))
    if record.source != "scan" and not is_whole:  # It can hold nothing from after now.
        return max(time.time() - (record.arrived or record.start), record.scanned_s)
    return record.scanned_s if is_whole else FOR_EVER_S
