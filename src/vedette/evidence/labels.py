"""Verdicts and marks as footage in the layouts that `train` reads."""

import shutil
from collections import defaultdict
from pathlib import Path

from vedette.archive.annotations import Annotation
from vedette.archive.recordings import StoredRecording
from vedette.archive.store import Archive, open_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.core.spans import Span, merge_spans
from vedette.evidence.items import padded
from vedette.evidence.paths import file_name, scratch_beside
from vedette.evidence.playback import open_footage
from vedette.evidence.table import to_csv
from vedette.tasks.folders import NORMAL
from vedette.video.clips import save_clip

CONTEXT_S = 10.0


def export_labels(
    out: PathLike, *, archive: PathLike | None = None, on_progress: OnProgress = no_progress
) -> Path:
    """Write a new folder, or a zip of one if `out` ends in .zip.

    `clips/` has a folder for each kind, with what was rejected in `normal/`. `spans/` has the
    same footage with its surroundings, and a spans.csv. Each has a groups.csv, by recording.
    """
    with scratch_beside(out := Path(out)) as scratch, open_archive(archive) as store:
        by_recording = defaultdict(list)
        for note in store.notes.find():
            by_recording[note.recording_id].append(note)
        if not by_recording:
            raise UsageError("there are no verdicts or marks yet; give some in `vedette serve`")
        store.log_access("export", labels=sum(map(len, by_recording.values())))
        folder = scratch / "labels"
        tables: dict[str, list[dict[str, object]]] = defaultdict(list)
        for done, (recording_id, notes) in enumerate(by_recording.items()):
            record = store.recording(recording_id)
            on_progress(Progress(f"Cutting {record.path.name}", done, len(by_recording)))
            _export_recording(store, record, notes, folder, tables)
        for name, rows in tables.items():
            (folder / name).write_bytes(to_csv(list(rows[0]), rows))
        if out.suffix.lower() == ".zip":
            folder = Path(shutil.make_archive(str(folder), "zip", folder))
        return folder.rename(out)


def _export_recording(
    store: Archive,
    record: StoredRecording,
    notes: list[Annotation],
    folder: Path,
    tables: dict[str, list[dict[str, object]]],
) -> None:
    def cut(layout: str, name: str, span: Span) -> None:
        with open_footage(record, store.cameras()[record.camera]) as footage:
            save_clip(footage, span, folder / layout / name)
        tables[f"{layout}/groups.csv"].append({"video": name, "group": f"recording {record.id}"})

    labelled = [
        (
            NORMAL if n.says == "rejected" else file_name(n.kind),
            padded(record, (n.start_s, n.end_s), 0),
        )
        for n in notes
    ]
    events = [(label, span) for label, span in labelled if label != NORMAL]
    for number, (label, span) in enumerate(dict.fromkeys(labelled), 1):
        # What was rejected as a fight may have been confirmed as a fall.
        if label != NORMAL or not any(a < span[1] and span[0] < b for _, (a, b) in events):
            cut("clips", f"{label}/r{record.id}_{number}.mp4", span)
    surroundings = merge_spans(padded(record, span, CONTEXT_S) for _, span in labelled)
    for number, (first_s, last_s) in enumerate(surroundings, 1):
        cut("spans", name := f"r{record.id}_{number}.mp4", (first_s, last_s))
        for label, (start_s, end_s) in events:
            if first_s <= start_s < last_s:
                times = {"start_s": round(start_s - first_s, 3), "end_s": round(end_s - first_s, 3)}
                tables["spans/spans.csv"].append({"video": name, "label": label, **times})
