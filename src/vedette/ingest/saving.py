"""Store what perception found."""

from collections.abc import MutableMapping, Sequence
from dataclasses import replace

from vedette.archive import Archive
from vedette.archive.erasures import erase_results
from vedette.archive.recordings import StoredRecording
from vedette.archive.stills import WaitingScene
from vedette.core.spans import Gap, merge_gaps, merge_spans
from vedette.perception.moments import Moments
from vedette.perception.people.tracks import join_updates
from vedette.perception.pipeline import Result
from vedette.perception.reading import Watermark
from vedette.perception.windows import WINDOW_S

# At most this much work is done again after a crash.
SAVE_EVERY_S = 3.0


def save_results(
    store: Archive,
    recording_id: int,
    results: Sequence[Result],
    track_ids: MutableMapping[object, int],
) -> None:
    """In one transaction, moments go in with how far they reach, so none is lost or doubled."""
    record = store.recordings.get(recording_id)
    moments = Moments.join([result.moments for result in results])
    since_s = float(moments.facts["start_s"].min(initial=record.scanned_s - WINDOW_S))
    store.moments.add(record.id, moments, [jpeg for r in results for jpeg in r.thumbnails])
    for update in join_updates(update for result in results for update in result.tracks):
        since_s = min(since_s, update.path["time_s"][0])
        track_ids[update.key] = store.tracks.save(record.id, update, track_ids.get(update.key))
    for scene in (scene for result in results for scene in result.scenes):
        store.waiting_scenes.add(WaitingScene(record.id, scene.start_s, scene.end_s, scene.jpeg))
    active = [(max(start, 0.0), end) for result in results for start, end in result.active]
    active = merge_spans([*record.active, *(span for span in active if span[1] > 0)])
    unjudged = [*record.unjudged, *(gap for result in results for gap in result.unjudged)]
    record = replace(record, active=tuple(active), unjudged=tuple(merge_gaps(unjudged, WINDOW_S)))
    record = advanced(record, [each.mark for each in results])
    store.recordings.save(record)
    erase_results(store, record.id, since_s)


def advanced(record: StoredRecording, marks: Sequence[Watermark]) -> StoredRecording:
    """The recording once it has been read that far. A failure takes back nothing that was read."""
    for mark in [each for each in marks if not each.refusal][-1:]:
        record = replace(
            record,
            state="done" if mark.is_final else "waiting",
            scanned_s=mark.until_s,
            gaps=tuple(merge_gaps(record.gaps + mark.gaps)),
            notes=mark.notes,
        )
    if not (cause := marks[-1].refusal):
        return record
    # A scan tries a refused file again. What was watched may have no second chance, and counts.
    if record.source == "scan" or not record.scanned_s:
        return replace(record, state="refused", refusal=cause)
    return replace(record, state="done", gaps=(*record.gaps, Gap(record.scanned_s, None, cause)))
