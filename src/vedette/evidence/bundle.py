"""A zip of clips that a third party can check against the originals."""

import hashlib
import zipfile
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vedette.archive import Archive
from vedette.archive.erasures import REACH_S, erased_spans, open_footage
from vedette.archive.recordings import StoredRecording
from vedette.core.errors import VedetteError
from vedette.core.jsonable import to_json
from vedette.core.progress import OnProgress, Progress
from vedette.core.spans import Span, parts_outside
from vedette.events.models import models
from vedette.evidence.blur import blur_bystanders
from vedette.evidence.items import Item, facts_of, padded
from vedette.evidence.paths import file_name
from vedette.evidence.report import render_report
from vedette.evidence.table import to_csv
from vedette.perception import appearance, encoder
from vedette.retrieval.people_index import descriptor_in_use
from vedette.video.clips import can_cut, cut_clip, save_clip

FORMAT = 1
MARGIN_S = 3.0


def write_bundle(
    store: Archive, items: list[Item], blur: bool, out: Path, on_progress: OnProgress
) -> None:
    """Its parts are first written to a folder beside `out`."""
    bundle = _Bundle(store, out.with_name("files"), blur)
    parts = [(item, *part) for item in items for part in item.spans]
    for done, (item, record, span) in enumerate(parts):
        on_progress(Progress(f"Cutting {record.path.name}", done, len(parts)))
        bundle.add(item, record, span)
    if not bundle.files():
        raise VedetteError("all of that has been forgotten")
    bundle.describe(_versions(store, {record.detector for _, record, _ in parts}))
    with zipfile.ZipFile(out, "w") as file:
        for name, path in bundle.files().items():
            file.write(path, name)


class _Bundle:
    def __init__(self, store: Archive, folder: Path, blur: bool) -> None:
        self._store, self._folder, self._blur = store, folder, blur
        self._clips: list[dict[str, Any]] = []
        self._digest = cache(_sha256)
        (folder / "clips").mkdir(parents=True)

    def add(self, item: Item, record: StoredRecording, span: Span) -> None:
        """One clip with a margin around the span, or one for each side of an erased stretch."""
        wanted, erased = padded(record, span, MARGIN_S), erased_spans(self._store, record.id)
        for part in parts_outside(wanted, erased):
            if part[0] <= span[1] and span[0] <= part[1]:
                self._add_clip(item, record, span, part)

    def _add_clip(self, item: Item, record: StoredRecording, span: Span, wanted: Span) -> None:
        facts = facts_of(item, record, span)
        name = f"{len(self._clips) + 1:03}_{facts['start']:%Y%m%d-%H%M%S}_"
        name += file_name(f"{record.camera.name} {item.what}")
        clip, changes = f"clips/{name}.mkv", []
        with open_footage(self._store, record) as footage:
            is_copied = can_cut(footage)
            copied = cut_clip(footage, wanted, self._folder / clip) if is_copied else None
        if not copied:
            why = (
                "with zones blacked out" if record.camera.blackout else "without what was forgotten"
            )
            why = why if is_copied else "as its codec is not copied"
            clip, changes = f"clips/{name}.mp4", [f"encoded again, {why}"]
            with open_footage(self._store, record) as footage:
                save_clip(footage, wanted, self._folder / clip)
        if blurred := f"blurred/{name}.mp4" if self._blur else None:
            paths = self._store.tracks.paths(record.id, None, *wanted)
            retouch = blur_bystanders(paths, item.subjects, item.box)
            with open_footage(self._store, record) as footage:
                save_clip(footage, wanted, self._folder / blurred, retouch)
        start_s, end_s = copied or wanted
        gaps = [g.cause for g in record.gaps if g.start_s < end_s and (g.end_s or end_s) > start_s]
        cuts = self._cuts(record, start_s, end_s)
        facts |= {
            "clip": clip,
            "clip_start": record.wall_time(start_s),
            "clip_start_s": round(start_s, 3),
            "clip_end_s": round(end_s, 3),
            "clip_sha256": self._digest(self._folder / clip),
            "original_sha256": self._digest(record.path),
            "faults": "; ".join(dict.fromkeys([*cuts, *gaps, *changes, *record.notes])),
            "blurred": blurred,
        }
        self._clips.append(facts)

    def _cuts(self, record: StoredRecording, start_s: float, end_s: float) -> Iterator[str]:
        """The erasures in the clip or just beside it, which may have cut the event short."""
        for erasure in self._store.erasures.find(recording_id=record.id):
            first, last = (
                record.wall_time(min(max(t, -REACH_S), record.scanned_s)) for t in erasure.span
            )
            when = f"from {first:%H:%M:%S} to {max(first, last):%H:%M:%S}"
            if erasure.path is None and erasure.touches(start_s - MARGIN_S, end_s + MARGIN_S):
                yield f"cut: the footage {when} was forgotten, and is left out"
            elif erasure.path and erasure.touches(start_s, end_s):
                yield f"cut: one person or vehicle was forgotten, and is hidden {when}"

    def describe(self, versions: dict[str, str]) -> None:
        folder, clips, now = self._folder, self._clips, datetime.now().astimezone()
        manifest = {"format": FORMAT, "made": now, "versions": versions, "clips": clips}
        (folder / "manifest.json").write_text(to_json(manifest, indent=2))
        (folder / "clips.csv").write_bytes(to_csv(list(clips[0]), clips))
        report = render_report(manifest)
        (folder / "report.html").write_bytes(report.encode(errors="backslashreplace"))
        sums = [f"{self._digest(path)}  {name}\n" for name, path in self.files().items()]
        (folder / "SHA256SUMS").write_bytes("".join(sums).encode())

    def files(self) -> dict[str, Path]:
        paths = sorted(path for path in self._folder.rglob("*") if path.is_file())
        return {path.relative_to(self._folder).as_posix(): path for path in paths}


def _versions(store: Archive, detectors: set[str]) -> dict[str, str]:
    trained = {
        f"model {m.name}": f"SHA-256 {_sha256(m.file)}" for m in models(archive=store.folder)
    }
    return {
        "vedette": version("vedette"),
        "clip encoder": f"{encoder.XCLIP.hub_name} ({encoder.EXTRACTOR})",
        "picture encoder": f"{appearance.SIGLIP.hub_name} ({appearance.NAME})",
        "detector": ", ".join(sorted(detectors - {""})),
        "person descriptor": descriptor_in_use(store).name,
    } | trained


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
