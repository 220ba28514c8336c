"""Copy an archive while it is in use, or rescue what is left of a damaged one."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from vedette.archive import archive_folder
from vedette.archive.alerts import CLIPS
from vedette.archive.database import DATABASE, is_writable
from vedette.archive.rescue import copy_database, count_rows, rescue
from vedette.archive.workspace import working_copy
from vedette.core.errors import UsageError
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
    """Write a new archive to the folder `out`. The old one is not even upgraded."""
    folder, out = archive_folder(archive), Path(out).absolute()
    refuse_to_replace(out)
    if out.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"put the backup outside the archive, which is {folder}")
    if not (folder / DATABASE).is_file():
        raise UsageError(f"there is no archive in {folder}")
    source = (folder if is_writable(folder) else working_copy(folder)) / DATABASE
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", out.name, out.parent) as scratch:
        (made := Path(scratch, "archive")).mkdir(mode=0o700)
        damage = copy_database(source, made / DATABASE)
        lost = rescue(source, made / DATABASE) if damage else set()
        for name in KEPT:
            if (folder / name).is_dir():
                shutil.copytree(folder / name, made / name, copy_function=_copy_if_there)
            else:
                _copy_if_there(folder / name, made / name)
        for path in made.rglob("*"):  # The backup of a read-only archive is not read-only.
            path.chmod(0o700 if path.is_dir() else 0o600)
        rows = count_rows(made / DATABASE)
        made.rename(out)
    return BackupReport(
        folder=out,
        recordings=rows["recordings"],
        annotations=rows["annotations"],
        sightings=rows["sightings"],
        erasures=rows["erasures"],
        damage=damage or None,
        lost=sorted(lost),
    )


def _copy_if_there(source: PathLike, target: PathLike) -> None:
    """`watch` may delete old video meanwhile."""
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)
