"""Store what perception found."""

from collections.abc import MutableMapping, Sequence
from dataclasses import replace

from vedette.archive.stills import WaitingScene
from vedette.archive.store import Archive
from vedette.core.spans import merge_gaps, merge_spans
from vedette.evidence.forget import apply_forgetting
from vedette.perception.moments import Moments
from vedette.perception.people.tracks import join_updates
from vedette.perception.pipeline import Result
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
    mark, record = results[-1].mark, store.recording(recording_id)
    moments = Moments.join([result.moments for result in results])
    since_s = float(moments.facts["start_s"].min(initial=record.scanned_s - WINDOW_S))
    store.moments.add(record.id, moments, [jpeg for r in results for jpeg in r.thumbnails])
    for update in join_updates(update for result in results for update in result.tracks):
        since_s = min(since_s, update.path["time_s"][0])
        track_ids[update.key] = store.tracks.save(record.id, update, track_ids.get(update.key))
    for scene in (scene for result in results for scene in result.scenes):
        store.waiting_scenes.add(WaitingScene(record.id, scene.start_s, scene.end_s, scene.jpeg))
    active = [(max(start, 0.0), end) for result in results for start, end in result.active]
    record = replace(
        record,
        state="refused" if mark.refusal else "done" if mark.is_final else "waiting",
        refusal=mark.refusal,
        scanned_s=mark.until_s,
        active=tuple(merge_spans([*record.active, *(span for span in active if span[1] > 0)])),
        gaps=tuple(merge_gaps(record.gaps + mark.gaps)),
        notes=mark.notes,
    )
    store.save_recording(record)
    apply_forgetting(store, record.id, since_s)
