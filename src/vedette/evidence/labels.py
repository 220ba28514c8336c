"""Verdicts and marks as footage in the layouts that `train` reads."""

import shutil
from collections import defaultdict
from pathlib import Path

from vedette.archive import Archive, read_archive
from vedette.archive.annotations import Annotation
from vedette.archive.erasures import erased_spans, open_footage
from vedette.archive.recordings import StoredRecording
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.core.spans import Span, merge_spans, parts_outside
from vedette.evidence.items import padded
from vedette.evidence.paths import file_name, made_in_archive, refuse_to_replace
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
    refuse_to_replace(out := Path(out))
    with read_archive(archive) as store, made_in_archive(store, out) as made:
        records = {each.id: each for each in store.recordings.annotated() if not each.is_retired}
        by_recording = defaultdict(list)
        for said in (each for each in store.annotations.find() if each.recording_id in records):
            by_recording[said.recording_id].append(said)
        if not by_recording:
            raise UsageError("there are no verdicts or marks yet; give some in `vedette serve`")
        store.log_access("export", labels=sum(map(len, by_recording.values())))
        folder = made.with_name("labels")
        tables: dict[str, list[dict[str, object]]] = defaultdict(list)
        for done, (recording_id, annotations) in enumerate(by_recording.items()):
            record = records[recording_id]
            on_progress(Progress(f"Cutting {record.path.name}", done, len(by_recording)))
            _export_recording(store, record, annotations, folder, tables)
        for name, rows in tables.items():
            (folder / name).write_bytes(to_csv(list(rows[0]), rows))
        if out.suffix.lower() == ".zip":
            folder = Path(shutil.make_archive(str(folder), "zip", folder))
        folder.rename(made)
    return out


def _export_recording(
    store: Archive,
    record: StoredRecording,
    annotations: list[Annotation],
    folder: Path,
    tables: dict[str, list[dict[str, object]]],
) -> None:
    def cut(layout: str, name: str, span: Span) -> None:
        with open_footage(store, record) as footage:
            save_clip(footage, span, folder / layout / name)
        tables[f"{layout}/groups.csv"].append({"video": name, "group": f"recording {record.id}"})

    labelled = [
        (
            NORMAL if n.says == "rejected" else file_name(n.kind),
            padded(record, (n.start_s, n.end_s), 0),
        )
        for n in annotations
        if n.end_s > 0
    ]
    events = [(label, span) for label, span in labelled if label != NORMAL]
    for number, (label, span) in enumerate(dict.fromkeys(labelled), 1):
        # What was rejected as a fight may have been confirmed as a fall.
        if label != NORMAL or not any(a < span[1] and span[0] < b for _, (a, b) in events):
            cut("clips", f"{label}/r{record.id}_{number}.mp4", span)
    surroundings = [
        part
        for whole in merge_spans(padded(record, span, CONTEXT_S) for _, span in labelled)
        for part in parts_outside(whole, erased_spans(store, record.id))
        if any(start_s < part[1] and part[0] < end_s for _, (start_s, end_s) in labelled)
    ]
    for number, (first_s, last_s) in enumerate(surroundings, 1):
        cut("spans", name := f"r{record.id}_{number}.mp4", (first_s, last_s))
        for label, (start_s, end_s) in events:
            if start_s < last_s and first_s < end_s:
                start_s, end_s = max(start_s, first_s), min(end_s, last_s)
                times = {"start_s": round(start_s - first_s, 3), "end_s": round(end_s - first_s, 3)}
                tables["spans/spans.csv"].append({"video": name, "label": label, **times})
