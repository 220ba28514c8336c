"""Hand over incidents, hits, tracks or marks: as a zip of clips, or as a table."""

from collections.abc import Sequence
from pathlib import Path

from vedette.archive import read_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress
from vedette.events.incidents import rank_if_unknown
from vedette.evidence.bundle import write_bundle
from vedette.evidence.items import facts_of, find_item
from vedette.evidence.paths import made_in_archive, refuse_to_replace
from vedette.evidence.table import to_csv

MAX_ITEMS, MAX_ROWS = 2000, 1_000_000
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
    if not names:
        raise UsageError("there is nothing to export")
    if len(names) > (most := MAX_ROWS if is_table else MAX_ITEMS):
        raise UsageError(f"there are {len(names):,} things to export; the limit is {most:,}")
    refuse_to_replace(out)
    with read_archive(archive) as store, made_in_archive(store, out) as made:
        rank_if_unknown(store, names)
        with store.transaction(write=False):
            found = [find_item(store, name) for name in names]
        store.log_access("export", items=names, blur=blur)
        if is_table:
            rows = (facts_of(item, *part) for item in found for part in item.spans)
            made.write_bytes(to_csv(COLUMNS, rows))
        else:
            write_bundle(store, found, blur, made, on_progress)
    return out
