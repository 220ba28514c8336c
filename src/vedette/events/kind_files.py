"""The kinds in use: the built-in ones, changed and added to by a user's kinds.toml."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from vedette.archive import archive_folder
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import read_toml
from vedette.events.kinds import (
    DEFAULT_THRESHOLD,
    MARKED_THRESHOLD,
    MEASURED,
    UNUSUAL,
    Kind,
    marked_kind,
)

BUILT_IN = Path(__file__).with_name("kinds.toml")
MAX_FILE_BYTES = 200_000
# These leave a kind what it is.
TUNING_KEYS = {"threshold", "alerts", "joins", "enabled"}
# Users have described kinds of their own under these names, and such a kind takes nothing over.
FREE_NAMES = ("robbery", "theft", "explosion")

TEMPLATE = """\
# Your own kinds of incident, in plain English. Changes apply at once, and the next
# `vedette scan` has a second model check them in what is already stored.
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
        table = _merged(name, tables.get(name, {}), own.get(name, {}))
        if rule := table.get("rule"):
            kind = Kind(
                name, (), (), "any", DEFAULT_THRESHOLD, False, alerts=rule.alerts, rule=rule
            )
            found += [kind] * rule.enabled
            continue
        if name == UNUSUAL:
            kind = Kind(name, (), (), "any", table["threshold"], False, alerts=table["alerts"])
        elif table.get("from_marks"):
            kind = marked_kind(
                name, table.get("threshold", MARKED_THRESHOLD), table.get("alerts", False)
            )
        elif table.get("looks_like"):
            is_measured = name in MEASURED and not own.get(name, {}).keys() - TUNING_KEYS
            kind = _described(name, table, ordinary, is_measured)
        else:
            raise UsageError(
                f'{user_file}: [{name}] needs looks_like = ["a sentence", ...], '
                f"or from_marks = true, or the name of a built-in kind: {', '.join(tables)}"
            )
        found += [kind] * table.get("enabled", True)
    return found


def _merged(name: str, built_in: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    if own.get("from_marks") or ("looks_like" in own and name in FREE_NAMES):
        built_in = {}
    # Whoever sets a threshold wants to hear of it.
    return built_in | ({"alerts": True} if "threshold" in own else {}) | own


def _described(
    name: str, table: dict[str, Any], ordinary: tuple[str, ...], is_measured: bool
) -> Kind:
    given: dict[str, Any] = {"motion": "any", "threshold": DEFAULT_THRESHOLD}
    given |= {key: table[key] for key in table.keys() - {"enabled", "from_marks"}}
    given["unlike"] = without(ordinary, table["looks_like"]) + table.get("unlike", ())
    return Kind(name, measured=is_measured, **given)


def without(ordinary: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """A user may want to find what is ordinary elsewhere, such as riding a bicycle."""
    return tuple(sentence for sentence in ordinary if sentence not in wanted)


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
