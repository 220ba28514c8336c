"""The one gate of erasure.

Footage is read only through `open_footage`, which hides what was erased. Results are stored only
with `erase_results` in the same transaction, so no query can meet any that were. Pictures outside
the database, and the archive's own video, go in `finish_erasures`.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np
from filelock import FileLock, Timeout

from vedette.archive.annotations import COPIES_LEFT, FINISHED, RESULTS_LEFT, VIDEO_LEFT, Erasure
from vedette.archive.recordings import StoredRecording
from vedette.archive.sightings import keep_routes
from vedette.archive.store import Archive
from vedette.archive.timelines import Timeline
from vedette.archive.workspace import stand_in, sweep, working_copies
from vedette.core.boxes import WHOLE_PICTURE, Box, box_around, shared_areas
from vedette.core.errors import UnavailableFootageError, UnreadableVideoError, VedetteError
from vedette.core.spans import Gap, Span, merge_spans, parts_outside, without_span
from vedette.core.zones import Polygon
from vedette.perception.people.tracks import TrackPath, boxes_at
from vedette.video.cutting import copy_without, first_stamp_s
from vedette.video.decoder import Mask
from vedette.video.recording import Recording
from vedette.video.timestamps import CLOCK_JUMP

FOR_EVER_S = 1e12
# A file's first windows and tracks reach this far back into the file before.
REACH_S = 10.0
# A track found by a later scan is the erased one if it mostly lies this much in the same box.
SAME_PERSON_OVERLAP = 0.6
# A box is only an estimate of where someone is, and a track starts a little after they do.
MASK_MARGIN, MASK_HOLD_S = 0.25, 0.5
SIGHTED_SHARE = 0.9
CLOSED_AFTER_S = 15.0  # The recorder closes a file when nothing has come for less than this.
UNSEEN_S = 10.0  # No track goes on after a longer time without a box.


@contextmanager
def open_footage(store: Archive, record: StoredRecording) -> Iterator[Recording]:
    """The recording's own footage, with what was erased blacked out. Any other is refused."""
    if record.is_own and not record.path.exists():
        raise UnavailableFootageError(
            "the video of that time was not kept; see [retention] in the camera's settings"
        )
    try:
        if not record.is_own and not record.content.is_in(record.path):
            raise UnreadableVideoError(
                "it has changed since it was scanned, and is not that footage any more; "
                "if that has moved, scan its new folder"
            )
        with Recording(
            record.path,
            record.camera.aspect,
            record.camera.fps,
            has_steady_clock=not any(note.startswith(CLOCK_JUMP) for note in record.notes),
            blackout=record.camera.blackout,
            masks=[_mask(each) for each in store.erasures.find(recording_id=record.id)],
            first_stamp_s=record.first_stamp_s,
        ) as recording:
            yield recording
    except FileNotFoundError as error:
        raise UnavailableFootageError(
            f"{record.path} is no longer there; if it moved, scan it"
        ) from error
    except UnreadableVideoError as error:
        raise UnavailableFootageError(f"{record.path}: {error}") from error


def _mask(erasure: Erasure) -> Mask:
    hold_s = MASK_HOLD_S if erasure.path else 0.0
    return Mask(erasure.start_s - hold_s, erasure.end_s + hold_s, partial(_area, erasure))


def _area(erasure: Erasure, time_s: float) -> Polygon:
    left, top, right, bottom = WHOLE_PICTURE
    if erasure.path:
        box = Box(*boxes_at(erasure.track, np.array([time_s]))[0].tolist())
        left, top, right, bottom = box.grown(MASK_MARGIN)
    return (left, top), (right, top), (right, bottom), (left, bottom)


def erased_spans(store: Archive, recording_id: int) -> list[Span]:
    """The stretches of which nothing at all may be shown."""
    return merge_spans(e.span for e in store.erasures.find(recording_id=recording_id, path=None))


def erasures_on(store: Archive, timeline: Timeline) -> Iterator[tuple[Erasure, float]]:
    """Each with its recording's offset. It stops with that recording, however long it is."""
    for record, offset_s in zip(timeline.recordings, timeline.offsets_s.tolist(), strict=True):
        for erasure in store.erasures.find(recording_id=record.id):
            if erasure.start_s <= record.scanned_s:
                yield replace(erasure, end_s=min(erasure.end_s, record.scanned_s)), offset_s


def erased_on(store: Archive, timeline: Timeline) -> list[Span]:
    """The stretches of which nothing at all may be shown, in seconds of the timeline."""
    return merge_spans(
        (offset_s + max(each.start_s, 0), offset_s + each.end_s)
        for each, offset_s in erasures_on(store, timeline)
        if each.path is None and each.end_s >= 0
    )


def carry_erasures(store: Archive, before: StoredRecording, record: StoredRecording) -> None:
    """Give a new recording the erasures at the end of the one that it carries on from."""
    own = erased_spans(store, record.id)
    for start_s, end_s in erased_spans(store, before.id):
        span = max(start_s - before.scanned_s, -REACH_S), min(end_s - before.scanned_s, 0.0)
        if span[0] <= span[1] and parts_outside(span, own):
            store.erasures.add(Erasure(record.id, *span, pending=FINISHED))


def erase_results(store: Archive, recording_id: int, after_s: float = -FOR_EVER_S) -> None:
    """Whatever stores results calls this before it commits, for those from `after_s` on."""
    for erasure in store.erasures.find(recording_id=recording_id):
        if erasure.end_s < after_s - UNSEEN_S:
            continue
        if erasure.pending >= COPIES_LEFT:  # Once: what is said later is of what is left.
            _erase_annotations(store, erasure)
        first_s = max(erasure.start_s, after_s)
        for block_id, moments in list(store.moments.blocks(recording_id, first_s, erasure.end_s)):
            is_shown = [erasure.hides(a, b, Box(*box)) for a, b, box, *_ in moments.facts.tolist()]
            if any(is_shown):
                store.moments.keep(block_id, np.flatnonzero(np.logical_not(is_shown)))
                store.stills.remake(recording_id)
        store.stills.remove_scenes(recording_id, *erasure.span)
        if erasure.path is None:
            if store.stills.runs_across(recording_id, *erasure.span):
                store.stills.remake(recording_id)
            # A track that ends here or before may yet go on after the erased stretch.
            for path in store.tracks.paths(recording_id, None, erasure.start_s):
                store.tracks.split(path, *erasure.span)
            record = store.recordings.get_any(recording_id)
            active = without_span(record.active, *erasure.span)
            unjudged = tuple(
                Gap(*part, gap.cause)
                for gap in record.unjudged
                for part in without_span([(gap.start_s, gap.end_s or 0.0)], *erasure.span)
            )
            store.recordings.save(replace(record, active=tuple(active), unjudged=unjudged))
        else:
            for path in store.tracks.paths(recording_id, None, *erasure.span):
                if _is_same_person(path.rows, erasure.track):
                    store.tracks.remove(path)


def _erase_annotations(store: Archive, erasure: Erasure) -> None:
    """Of a verdict or a mark that reaches past an erased stretch, the rest stays."""
    for said in store.annotations.find(recording_id=erasure.recording_id):
        if not erasure.hides(said.start_s, said.end_s, said.box):
            continue
        # Without one person, the others in a verdict's box may be no incident any more.
        if erasure.path and said.says == "marked":
            continue
        store.annotations.remove([said.id])
        # Each part will have a peak of its own, wherever the event had moved by then.
        box, moments = said.box, store.moments.between(said.recording_id, said.start_s, said.end_s)
        for row in np.argsort(np.abs(moments.facts["end_s"] - said.peak_s)):
            if box.overlaps(other := Box(*moments.facts["box"][row].tolist())):
                box = box_around([box, other])
        parts = parts_outside((said.start_s, said.end_s), [erasure.span])
        for (start_s, end_s), said_id in zip(parts, [said.id, None], strict=False):
            store.annotations.add(replace(said, start_s=start_s, end_s=end_s, box=box, id=said_id))
    seen = store.sightings.find(recording_id=erasure.recording_id)
    store.sightings.remove(
        each.id for each in seen if erasure.hides(each.time_s, each.time_s, each.box, SIGHTED_SHARE)
    )


def _is_same_person(path: TrackPath, erased: TrackPath) -> bool:
    """Most of the time that they share, and not only while two people cross."""
    times_s = path["time_s"]
    shared = times_s[(times_s >= erased["time_s"][0]) & (times_s <= erased["time_s"][-1])]
    pairs = zip(boxes_at(path, shared), boxes_at(erased, shared), strict=True)
    overlaps = [shared_areas(own, other).item() for own, other in pairs]
    return bool(overlaps) and bool(np.median(overlaps) > SAME_PERSON_OVERLAP)


def pending_erasures(store: Archive) -> list[Erasure]:
    return store.erasures.where("pending > 0")


def finish_erasures(store: Archive, wait: bool = True) -> list[Erasure]:
    """Do what is left outside the database. Returns those that wait for a file to be closed.

    Every step can be done twice, and whoever opens the archive next takes up an interrupted one.
    """
    if not pending_erasures(store):
        return []
    with suppress(Timeout), FileLock(store.derived("erasures.lock"), blocking=wait):
        if unapplied := store.erasures.find(pending=RESULTS_LEFT):
            with store.transaction():
                keep_routes(store, unapplied)
                for recording_id in {each.recording_id for each in unapplied}:
                    erase_results(store, recording_id)
                store.erasures.update_all([each.id for each in unapplied], pending=COPIES_LEFT)
        waiting = pending_erasures(store)
        try:
            if fresh := [each for each in waiting if each.pending == COPIES_LEFT]:
                remove_copies(store)
                store.erasures.update_all([each.id for each in fresh], pending=VIDEO_LEFT)
        finally:  # A picture that cannot be deleted must not keep the video there too.
            for recording_id in {each.recording_id for each in waiting}:
                if _cut_video(store, recording_id):
                    own = store.erasures.find(recording_id=recording_id, pending=VIDEO_LEFT)
                    ids = {each.id for each in own} & {each.id for each in waiting}
                    store.erasures.update_all(ids, pending=FINISHED)
    return pending_erasures(store)


def remove_copies(store: Archive) -> None:
    """Delete every picture and vector outside the database. Those that may stay are made again."""
    store.derived("people.safetensors").unlink(missing_ok=True)
    sweep(store.work / "scratch")
    sweep(working_copies())
    failures = []
    for folder in {store.outputs, stand_in(store.folder)}:
        shutil.rmtree(folder / "thumbnails", ignore_errors=True)
        if (folder / "thumbnails").exists():  # Another program may just have listed something.
            for path in (folder / "thumbnails").iterdir():
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    failures.append(f"{path} ({error.strerror})")
    if failures:
        raise VedetteError(
            f"it is gone from the database, but {len(failures):,} of the thumbnails cannot be "
            f"deleted, such as {failures[0]}. Delete that folder, or mend its permissions."
        )


def _cut_video(store: Archive, recording_id: int) -> bool:
    """False while `watch` is still writing the file."""
    record = store.recordings.get_any(recording_id)
    if not record.is_own or store.is_read_only or not record.path.exists():
        return True
    is_open = (
        record.state == "waiting" and record.path.stat().st_mtime > time.time() - CLOSED_AFTER_S
    )
    if is_open and store.is_running("watch"):
        return False
    spans = [each.span for each in store.erasures.find(recording_id=recording_id)]
    is_any_left = False
    with store.scratch() as scratch, suppress(UnreadableVideoError):
        zero_s = record.first_stamp_s
        if zero_s is None and (zero_s := first_stamp_s(record.path)) is not None:
            with store.transaction():
                current = store.recordings.get(recording_id)
                store.recordings.save(replace(current, first_stamp_s=zero_s))
        (copy := scratch / "cut").touch(0o600)
        if is_any_left := zero_s is not None and copy_without(record.path, zero_s, spans, copy):
            shutil.move(copy, record.path)
    if not is_any_left:
        with store.transaction():  # Nothing is left to be read.
            if (record := store.recordings.get(recording_id)).state == "waiting":
                length_s = max(record.scanned_s, *(end_s for _, end_s in spans))
                store.recordings.save(replace(record, state="done", scanned_s=length_s))
        record.path.unlink(missing_ok=True)
    return True
