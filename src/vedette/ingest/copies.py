"""Recordings with the same content: what was erased or said of one matters for the others."""

from dataclasses import replace

from vedette.archive import Archive
from vedette.archive.annotations import FINISHED, RESULTS_LEFT
from vedette.archive.recordings import StoredRecording


def is_copy(record: StoredRecording, other: StoredRecording) -> bool:
    is_same = record.content.size > 0 and record.content.fingerprint == other.content.fingerprint
    return is_same and agree_on_time(record, other)


def agree_on_time(record: StoredRecording, other: StoredRecording) -> bool:
    """Files whose names say different times are different footage, whatever they hold."""
    are_named = {record.time_source, other.time_source} <= {"name", "folder"}
    return not are_named or record.recorded_time == other.recorded_time


def copies_of(store: Archive, record: StoredRecording) -> list[StoredRecording]:
    twins = store.recordings.with_content(record.content) if record.content.size else []
    return [each for each in twins if each.id != record.id and is_copy(record, each)]


def inherit_erasures(store: Archive, record: StoredRecording, copy: StoredRecording) -> None:
    """Scanning a copy must not bring back what was erased."""
    own = {(each.span, each.path) for each in store.erasures.find(recording_id=record.id)}
    pending = RESULTS_LEFT if record.scanned_s else FINISHED
    store.erasures.add_all(
        replace(each, recording_id=record.id, pending=pending, id=None)
        for each in store.erasures.find(recording_id=copy.id)
        if (each.span, each.path) not in own
    )


def take_over(store: Archive, record: StoredRecording, gone: StoredRecording) -> None:
    """`record` is a copy of footage that is no longer at its own path, and takes its place."""
    inherit_erasures(store, record, gone)
    for table in (store.annotations, store.sightings, store.alerts):
        table.update_all([e.id for e in table.find(recording_id=gone.id)], recording_id=record.id)
    store.recordings.clear_results(gone.id)
    store.recordings.remove(gone.id)
    store.incidents.clear(record.camera.id)
