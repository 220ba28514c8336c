"""What vedette runs on, which models it has, and whether an archive is sound."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vedette.archive import archive_folder, read_archive
from vedette.archive.database import DATABASE, SQLITE_VERSION, check_sqlite, damaged
from vedette.archive.erasures import finish_erasures
from vedette.archive.watch_status import watch_status
from vedette.core.errors import DamagedArchiveError, VedetteError
from vedette.core.files import PathLike
from vedette.core.machine import cores
from vedette.events.kind_files import kinds
from vedette.events.models import models
from vedette.ingest.coverage import coverage_of
from vedette.maintenance.offline import SCANNING_MODELS
from vedette.networks.device import chosen_device
from vedette.networks.pretrained import cache_folder
from vedette.networks.runtime import best_precision, processor

MIN_FREE_GB = 2


@dataclass(frozen=True)
class Finding:
    about: str
    ok: bool
    says: str


def doctor(*, archive: PathLike | None = None) -> list[Finding]:
    """It downloads nothing. Checking the database reads all of it."""
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("vedette", "openvino", "av", "torch")
    )
    found = [Finding("versions", True, f"{packages}, SQLite {SQLITE_VERSION}"), _networks()]
    try:
        check_sqlite()
    except VedetteError as error:
        return [*found, Finding("SQLite", False, str(error))]
    for model in SCANNING_MODELS:
        if model.is_at_hand():
            found.append(Finding(model.hub_name, True, "on this machine"))
        elif os.environ.get("VEDETTE_MODELS"):
            found.append(
                Finding(
                    model.hub_name, False, "missing from VEDETTE_MODELS, or not the pinned files"
                )
            )
        else:
            found.append(
                Finding(model.hub_name, True, "will be downloaded when it is first needed")
            )
    found.append(_room("cache", cache_folder()))
    if not ((folder := archive_folder(archive)) / DATABASE).exists():
        return [*found, Finding("archive", True, f"there is none in {folder} yet")]
    try:
        found.extend(_of_archive(folder))
    except VedetteError as error:
        about = "database" if isinstance(error, DamagedArchiveError) else "archive"
        found.append(Finding(about, False, str(error)))
    return found


def _networks() -> Finding:
    try:
        kind, note = chosen_device()
    except VedetteError as error:
        return Finding("networks", False, str(error))
    if kind == "cuda":
        return Finding("networks", True, f"PyTorch in half precision, on {note}")
    path = f"OpenVINO in {best_precision()}, on {cores()} cores of {processor()}"
    return Finding("networks", True, f"{path}; {note}")


def _room(about: str, folder: Path) -> Finding:
    free_gb = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free / 1e9
    return Finding(about, free_gb >= MIN_FREE_GB, f"{folder}, with {free_gb:.1f} GB free")


def _of_archive(folder: Path) -> Iterator[Finding]:
    yield _room("archive", folder)
    with read_archive(folder) as store:
        if fault := store.damage():
            raise damaged(folder, fault)
        moments = sum(store.moments.sizes().values())
        read_only = ", and read-only" * store.is_read_only
        yield Finding("database", True, f"sound{read_only}, with {moments:,} moments")
        if finish_erasures(store):
            yield Finding("forget", False, "video waits to be cut until `watch` closes its file")
        statuses = Counter(entry.status for entry in coverage_of(store))
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items()) or "none"
    yield Finding("recordings", statuses.keys() <= {"complete"}, counts)
    known, trained = kinds(archive=folder), models(archive=folder)
    yield Finding("kinds", True, f"{len(known)}, and {len(trained)} trained models")
    if status := watch_status(archive=folder):
        states = [f"{camera.name} {camera.state}" for camera in status.cameras]
        yield Finding(
            "watch",
            status.is_healthy,
            ", ".join(states + status.problems) if status.running else "not running",
        )
