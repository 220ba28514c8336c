"""Kinds of incident, described in plain words: the built-in ones and the user's own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

from vedette.archive.store import archive_folder
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import label_name, read_toml

MotionCue = Literal["any", "erratic", "downward", "struggling", "stopping"]
Need = Literal["nothing", "two_people", "two_vehicles", "going_down", "stillness"]

BUILT_IN = Path(__file__).with_name("kinds.toml")
UNUSUAL = "unusual"
MEASURED = ("fight", "fall", "crash", "person_down")
DEFAULT_THRESHOLD = 0.6
KEYS = ("looks_like", "unlike", "motion", "needs", "threshold", "alerts", "enabled")
# These leave a kind what it is.
TUNING_KEYS = {"threshold", "alerts", "enabled"}
# A fight can score low for a window or two, and someone who is down is looked at only now and then.
PAUSE_S, STILL_PAUSE_S = 2.0, 60.0
MAX_FILE_BYTES, MAX_SENTENCES, MAX_SENTENCE_LENGTH = 200_000, 1000, 300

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


@dataclass(frozen=True)
class Kind:
    """`unlike` holds ordinary life too. `measured` says whether the docs give its accuracy."""

    name: str
    looks_like: tuple[str, ...]
    unlike: tuple[str, ...]
    motion: MotionCue
    threshold: float
    measured: bool
    model: str | None = None  # The trained model that scores it, if it is not described in words.
    needs: Need = "nothing"
    alerts: bool = True  # Otherwise it is only ranked for review.

    @property
    def pause_s(self) -> float:
        """Moments that are no further apart are one incident."""
        return STILL_PAUSE_S if self.needs == "stillness" else PAUSE_S


def kinds(*, archive: PathLike | None = None, kinds_file: PathLike | None = None) -> list[Kind]:
    """The kinds in use: the built-in ones, changed by `kinds_file` or the archive's kinds.toml."""
    path = Path(kinds_file) if kinds_file else archive_folder(archive) / "kinds.toml"
    return load_kinds(path if kinds_file or path.exists() else None)


def described_kinds(known: Sequence[Kind]) -> list[Kind]:
    """The kinds that sentences describe."""
    return [kind for kind in known if kind.looks_like]


def write_kinds_template(folder: Path) -> None:
    with suppress(OSError), (folder / "kinds.toml").open("x", encoding="utf-8") as file:
        file.write(TEMPLATE)


def load_kinds(user_file: Path | None = None) -> list[Kind]:
    tables = _read(BUILT_IN)
    own = _read(user_file) if user_file else {}
    ordinary = tables.pop("ordinary")["looks_like"] + own.pop("ordinary", {}).get("looks_like", ())
    found = []
    for name in tables | own:
        table = tables.get(name, {}) | own.get(name, {})
        if name == UNUSUAL:
            if table.keys() - {"threshold", "enabled"}:
                raise UsageError(f"{user_file}: [{name}] takes only threshold and enabled")
            found += [Kind(name, (), (), "any", table["threshold"], True)] * table.get(
                "enabled", True
            )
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


def _read(path: Path) -> dict[str, dict[str, Any]]:
    document = read_toml(path, MAX_FILE_BYTES)
    tables: dict[str, dict[str, Any]] = {}
    for title, table in document.items():
        name = label_name(title)
        if not isinstance(table, dict):
            raise UsageError(f"{path}: {title} must stand below a kind's name, such as [climbing]")
        if name in tables or len({label_name(key) for key in table}) < len(table):
            raise UsageError(f"{path}: [{title}] or one of its keys is given twice")
        if name == "ordinary" and {label_name(key) for key in table} - {"looks_like"}:
            raise UsageError(f"{path}: [{title}] takes only looks_like")
        tables[name] = {
            label_name(key): _checked(label_name(key), value, f"{path}: [{title}] {key}")
            for key, value in table.items()
        }
    count = sum(len(t.get("looks_like", ()) + t.get("unlike", ())) for t in tables.values())
    if count > MAX_SENTENCES:
        raise UsageError(f"{path} has {count:,} sentences; the limit is {MAX_SENTENCES:,}")
    return tables


def _checked(key: str, value: Any, where: str) -> Any:
    if key in ("looks_like", "unlike"):
        sentences = value if isinstance(value, list) else [value]
        if not all(isinstance(s, str) and len(s) <= MAX_SENTENCE_LENGTH for s in sentences):
            raise UsageError(
                f"{where} must be quoted sentences of at most {MAX_SENTENCE_LENGTH} characters"
            )
        return tuple(dict.fromkeys(" ".join(s.lower().split()) for s in sentences if s.strip()))
    if choices := {"motion": get_args(MotionCue), "needs": get_args(Need)}.get(key):
        if (choice := label_name(str(value))) not in choices:
            raise UsageError(f"{where} must be one of {', '.join(choices)}")
        return choice
    if key == "threshold":
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1:
            raise UsageError(f"{where} must be a number above 0 and up to 1, not {value!r}")
        return float(value)
    if key in ("alerts", "enabled"):
        if not isinstance(value, bool):
            raise UsageError(f"{where} must be true or false without quotes, not {value!r}")
        return value
    close = get_close_matches(key, KEYS, n=1)
    raise UsageError(f"{where} is not a setting; use {' or '.join(close or KEYS)}")
