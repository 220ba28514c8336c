"""A zip of clips that a third party can check against the originals."""

import hashlib
import zipfile
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vedette.analysis.export.blur import blur_bystanders
from vedette.analysis.export.items import Item, file_name, find_item, padded
from vedette.analysis.export.report import render_report
from vedette.analysis.export.table import to_csv
from vedette.analysis.models import models
from vedette.analysis.people_index import descriptor_in_use
from vedette.analysis.playback import open_footage
from vedette.archive.records import StoredRecording
from vedette.archive.store import Archive, PathLike, open_archive
from vedette.errors import UsageError
from vedette.jsonable import to_json
from vedette.perception import appearance, encoder
from vedette.progress import OnProgress, Progress, no_progress
from vedette.spans import Span
from vedette.video.clips import cut_clip, encode_clip

FORMAT = 1
MARGIN_S = 3.0
MAX_ITEMS = 2000
COLUMNS = ("id", "what", "score", "verdict", "camera", "start", "end", "time_source", "original")


def export(
    out: PathLike,
    items: Sequence[str],
    *,
    archive: PathLike | None = None,
    blur: bool = False,
    on_progress: OnProgress = no_progress,
) -> Path:
    """Write a zip, or only the table if `out` ends in .csv. No file is ever replaced.

    `items` are the ids of incidents or search hits, or names like `track-7` and `mark-3`.
    """
    out, names = Path(out), list(dict.fromkeys(items))
    is_table = out.suffix.lower() == ".csv"
    if not 0 < len(names) <= (10**6 if is_table else MAX_ITEMS):
        raise UsageError(
            f"there are {len(names):,} things to export; a zip takes 1 to {MAX_ITEMS:,}"
        )
    if out.exists() or out.is_symlink():
        raise UsageError(f"{out} exists, and is not replaced")
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_archive(archive) as store, TemporaryDirectory(dir=out.parent) as scratch:
        with store.transaction(write=False):
            found = [find_item(store, name) for name in names]
        store.log_access("export", items=names, blur=blur)
        if is_table:
            rows = (_facts(store, item, *part) for item in found for part in item.spans)
            (made := Path(scratch, "table")).write_bytes(to_csv(COLUMNS, rows))
        else:
            _write_folder(store, found, blur, folder := Path(scratch, "files"), on_progress)
            with zipfile.ZipFile(made := Path(scratch, "zip"), "w") as bundle:
                for path in _files_in(folder):
                    bundle.write(path, path.relative_to(folder))
        made.chmod(0o600)
        return made.rename(out)


def _write_folder(
    store: Archive, items: list[Item], blur: bool, folder: Path, on_progress: OnProgress
) -> None:
    parts = [(item, *part) for item in items for part in item.spans]
    digest_of_original = cache(_sha256)
    clips = []
    for number, (item, record, span) in enumerate(parts, 1):
        on_progress(Progress(f"Cutting {record.path.name}", number - 1, len(parts)))
        facts, camera = _facts(store, item, record, span), store.cameras()[record.camera]
        name = f"{number:03}_{facts['start']:%Y%m%d-%H%M%S}_"
        name += file_name(f"{camera.name} {item.what}")
        (clip := folder / "clips" / f"{name}.mkv").parent.mkdir(parents=True, exist_ok=True)
        with open_footage(record, camera) as footage:
            start_s, end_s = wanted = padded(record, span, MARGIN_S)
            if camera.blackout:
                with (clip := clip.with_suffix(".mp4")).open("wb") as file:
                    file.writelines(encode_clip(footage, wanted))
            else:
                start_s, end_s = cut_clip(footage, wanted, clip)
        faults = [
            g.cause for g in record.gaps if g.start_s < end_s and (g.end_s or end_s) > start_s
        ]
        faults += ["encoded again, with zones blacked out"] * bool(camera.blackout)
        facts |= {
            "clip": clip.relative_to(folder).as_posix(),
            "clip_start": record.wall_time(camera, start_s),
            "clip_start_s": round(start_s, 3),
            "clip_end_s": round(end_s, 3),
            "clip_sha256": _sha256(clip),
            "original_sha256": digest_of_original(record.path),
            "faults": "; ".join(dict.fromkeys([*faults, *record.notes])),
            "blurred": f"blurred/{name}.mp4" if blur else None,
        }
        if blur:
            retouch = blur_bystanders(
                store.tracks.paths(record.id, None, *wanted), item.subjects, item.box
            )
            (folder / "blurred").mkdir(exist_ok=True)
            with (
                open_footage(record, camera) as footage,
                (folder / facts["blurred"]).open("wb") as file,
            ):
                file.writelines(encode_clip(footage, wanted, retouch))
        clips.append(facts)
    versions = _versions(store, {record.detector for _, record, _ in parts})
    manifest = {
        "format": FORMAT,
        "made": datetime.now().astimezone(),
        "versions": versions,
        "clips": clips,
    }
    (folder / "manifest.json").write_text(to_json(manifest, indent=2))
    (folder / "clips.csv").write_bytes(to_csv(list(clips[0]), clips))
    (folder / "report.html").write_bytes(render_report(manifest).encode(errors="backslashreplace"))
    sums = [
        f"{_sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in _files_in(folder)
    ]
    (folder / "SHA256SUMS").write_bytes("".join(sums).encode())


def _facts(store: Archive, item: Item, record: StoredRecording, span: Span) -> dict[str, Any]:
    camera = store.cameras()[record.camera]
    return {
        "id": item.id,
        "what": item.what,
        "score": item.score and round(item.score, 4),
        "verdict": item.verdict,
        "model": item.model,
        "camera": camera.name,
        "start": record.wall_time(camera, float(span[0])),
        "end": record.wall_time(camera, float(span[1])),
        "time_source": record.time_source,
        "zone": camera.zone,
        "clock_error_s": camera.clock_error_s,
        "original": record.path,
    }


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


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
