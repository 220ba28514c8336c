"""A zip of clips that a third party can check against the originals."""

import hashlib
import zipfile
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vedette.archive.recordings import StoredRecording
from vedette.archive.store import Archive
from vedette.core.jsonable import to_json
from vedette.core.progress import OnProgress, Progress
from vedette.core.spans import Span
from vedette.events.models import models
from vedette.evidence.blur import blur_bystanders
from vedette.evidence.items import Item, facts_of, padded
from vedette.evidence.paths import file_name
from vedette.evidence.playback import open_footage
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
        facts = facts_of(self._store, item, record, span)
        camera = self._store.cameras()[record.camera]
        name = f"{len(self._clips) + 1:03}_{facts['start']:%Y%m%d-%H%M%S}_"
        name += file_name(f"{camera.name} {item.what}")
        start_s, end_s = wanted = padded(record, span, MARGIN_S)
        with open_footage(record, camera) as footage:
            if not camera.blackout and can_cut(footage):
                clip, changes = f"clips/{name}.mkv", []
                start_s, end_s = cut_clip(footage, wanted, self._folder / clip)
            else:
                why = "with zones blacked out" if camera.blackout else "as its codec is not copied"
                clip, changes = f"clips/{name}.mp4", [f"encoded again, {why}"]
                save_clip(footage, wanted, self._folder / clip)
        if blurred := f"blurred/{name}.mp4" if self._blur else None:
            paths = self._store.tracks.paths(record.id, None, *wanted)
            retouch = blur_bystanders(paths, item.subjects, item.box)
            with open_footage(record, camera) as footage:
                save_clip(footage, wanted, self._folder / blurred, retouch)
        gaps = [g.cause for g in record.gaps if g.start_s < end_s and (g.end_s or end_s) > start_s]
        facts |= {
            "clip": clip,
            "clip_start": record.wall_time(camera, start_s),
            "clip_start_s": round(start_s, 3),
            "clip_end_s": round(end_s, 3),
            "clip_sha256": self._digest(self._folder / clip),
            "original_sha256": self._digest(record.path),
            "faults": "; ".join(dict.fromkeys([*gaps, *changes, *record.notes])),
            "blurred": blurred,
        }
        self._clips.append(facts)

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
