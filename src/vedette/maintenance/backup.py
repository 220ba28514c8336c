"""Copy an archive while it is in use, or rescue what is left of a damaged one."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from vedette.archive import archive_folder, open_archive, read_archive
from vedette.archive.alerts import CLIPS
from vedette.archive.database import DATABASE, damaged
from vedette.archive.rescue import rescue
from vedette.core.errors import DamagedArchiveError, UsageError
from vedette.core.files import PathLike
from vedette.evidence.paths import refuse_to_replace
from vedette.ingest.registry import LIVE

# All else in an archive is made again by itself.
KEPT = ("kinds.toml", "access.log", "models", LIVE, CLIPS)


@dataclass(frozen=True)
class BackupReport:
    """`folder` is an archive like any other, and the counts are of what it holds.

    If the database was damaged, `damage` says how, and `lost` names the tables that lack rows.
    """

    folder: Path
    recordings: int
    annotations: int
    sightings: int
    erasures: int
    damage: str | None
    lost: list[str]


def backup(out: PathLike, *, archive: PathLike | None = None) -> BackupReport:
    """Write a new archive to the folder `out`. A damaged one is left as it is."""
    folder, out = archive_folder(archive), Path(out).absolute()
    refuse_to_replace(out)
    if out.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"put the backup outside the archive, which is {folder}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", out.name, out.parent) as scratch:
        (made := Path(scratch, "archive")).mkdir(mode=0o700)
        damage, lost = _copy_database(folder, made / DATABASE)
        for name in KEPT:
            if (folder / name).is_dir():
                shutil.copytree(folder / name, made / name, copy_function=_copy_if_there)
            else:
                _copy_if_there(folder / name, made / name)
        for path in made.rglob("*"):  # The backup of a read-only archive is not read-only.
            path.chmod(0o700 if path.is_dir() else 0o600)
        with open_archive(made) as store:
            report = BackupReport(
                folder=out,
                recordings=len(store.recordings.all(details=False)),
                annotations=len(store.annotations.find()),
                sightings=len(store.sightings.find()),
                erasures=len(store.erasures.find()),
                damage=damage,
                lost=sorted(lost),
            )
        made.rename(out)
    return report


def _copy_database(folder: Path, target: Path) -> tuple[str | None, set[str]]:
    try:
        with read_archive(folder) as store:
            if fault := store.damage():
                raise damaged(folder, fault)
            store.copy_database(target)
        return None, set()
    except DamagedArchiveError as error:
        if not error.cause:
            raise
        target.unlink(missing_ok=True)
        return error.cause, rescue(folder / DATABASE, target)


def _copy_if_there(source: PathLike, target: PathLike) -> None:
    """`watch` may delete old video meanwhile."""
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)
