"""The kinds in use: the built-in ones, changed and added to by a user's kinds.toml."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from vedette.archive import archive_folder
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import read_toml
from vedette.events.kinds import DEFAULT_THRESHOLD, MEASURED, UNUSUAL, Kind

BUILT_IN = Path(__file__).with_name("kinds.toml")
MAX_FILE_BYTES = 200_000
# These leave a kind what it is.
TUNING_KEYS = {"threshold", "alerts", "enabled"}

TEMPLATE = """\
# Your own kinds of incident, in plain English. Changes apply at once, with no new scan.
#
# [climbing]
# looks_like = ["someone climbing a fence", "a person climbing over a gate"]
# unlike = ["a person opening a gate"]
# threshold = 0.6
#
# A table named after a built-in kind changes only the keys that it gives:
#
# [fall]
# threshold = 0.4
"""


def kinds(*, archive: PathLike | None = None, kinds_file: PathLike | None = None) -> list[Kind]:
    """The kinds in use: the built-in ones, changed by `kinds_file` or the archive's kinds.toml."""
    path = Path(kinds_file) if kinds_file else archive_folder(archive) / "kinds.toml"
    return load_kinds(path if kinds_file or path.exists() else None)


def write_kinds_template(folder: Path) -> None:
    with suppress(OSError), (folder / "kinds.toml").open("x", encoding="utf-8") as file:
        file.write(TEMPLATE)


def load_kinds(user_file: Path | None = None) -> list[Kind]:
    tables = built_in_tables()
    own = _read(user_file) if user_file else {}
    ordinary = tables.pop("ordinary")["looks_like"] + own.pop("ordinary", {}).get("looks_like", ())
    found = []
    for name in tables | own:
        table = tables.get(name, {}) | own.get(name, {})
        if rule := table.get("rule"):
            kind = Kind(
                name, (), (), "any", DEFAULT_THRESHOLD, False, alerts=rule.alerts, rule=rule
            )
            found += [kind] * rule.enabled
            continue
        if name == UNUSUAL:
            kind = Kind(name, (), (), "any", table["threshold"], True)
            found += [kind] * table.get("enabled", True)
            continue
        if not table.get("looks_like"):
            raise UsageError(
                f'{user_file}: [{name}] needs looks_like = ["a sentence", ...], '
                f"or the name of a built-in kind: {', '.join(tables)}"
            )
        if table.get("enabled", True):
            is_described_anew = bool(own.get(name, {}).keys() - TUNING_KEYS)
            kind = Kind(
                name=name,
                looks_like=table["looks_like"],
                # A user may want to find what is ordinary elsewhere, such as riding a bicycle.
                unlike=tuple(s for s in ordinary if s not in table["looks_like"])
                + table.get("unlike", ()),
                motion=table.get("motion", "any"),
                threshold=table.get("threshold", DEFAULT_THRESHOLD),
                measured=name in MEASURED and not is_described_anew,
                needs=table.get("needs", "nothing"),
                # Whoever sets a threshold wants to hear of it.
                alerts=own.get(name, {}).get(
                    "alerts", table.get("alerts", True) or "threshold" in own.get(name, {})
                ),
            )
            found.append(kind)
    return found


def built_in_tables() -> dict[str, dict[str, Any]]:
    """A test validates them, so that no command has to."""
    return {
        name: {key: tuple(v) if isinstance(v, list) else v for key, v in table.items()}
        for name, table in read_toml(BUILT_IN, MAX_FILE_BYTES).items()
    }


def _read(path: Path) -> dict[str, dict[str, Any]]:
    if not (document := read_toml(path, MAX_FILE_BYTES)):
        return {}
    # Most archives have no kinds of their own, and loading pydantic takes a tenth of a second.
    from vedette.events.kind_tables import checked_tables

    return checked_tables(document, path)
