"""Kinds of incident, described in plain words or by a rule: the built-in ones and the user's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from vedette.archive import archive_folder
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.settings_files import LISTED, Flag, SettingsTable, must_be, one_of, validated
from vedette.core.tables import label_name, read_toml
from vedette.events.rules import Rule, all_rules

MotionCue = Literal["any", "erratic", "downward", "struggling", "stopping"]
Need = Literal["nothing", "two_people", "two_vehicles", "going_down", "stillness"]

BUILT_IN = Path(__file__).with_name("kinds.toml")
UNUSUAL = "unusual"
EXAMPLES = "examples"  # Stands for the model of a kind that marked spans make.
MEASURED = ("fight", "fall", "crash", "person_down")
DEFAULT_THRESHOLD = 0.6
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
    rule: Rule | None = None  # It finds the kind in tracks, and no moment is scored.

    @property
    def pause_s(self) -> float:
        """Moments that are no further apart are one incident."""
        return STILL_PAUSE_S if self.needs == "stillness" else PAUSE_S


def _tidy(sentences: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(s.lower().split()) for s in sentences if s.strip()))


Sentences = Annotated[
    tuple[Annotated[str, Field(max_length=MAX_SENTENCE_LENGTH)], ...],
    LISTED,
    AfterValidator(_tidy),
    must_be(f"quoted sentences of at most {MAX_SENTENCE_LENGTH} characters"),
]
Threshold = Annotated[float, Field(gt=0, le=1), must_be("a number above 0 and up to 1")]


class _OrdinaryTable(SettingsTable):
    looks_like: Sentences = ()


class _UnusualTable(SettingsTable):
    threshold: Threshold = DEFAULT_THRESHOLD
    enabled: Flag = True


class _KindTable(_UnusualTable, _OrdinaryTable):
    unlike: Sentences = ()
    motion: Annotated[MotionCue, one_of(get_args(MotionCue))] = "any"
    needs: Annotated[Need, one_of(get_args(Need))] = "nothing"
    alerts: Flag = True


SPECIAL_TABLES: dict[str, type[SettingsTable]] = {
    "ordinary": _OrdinaryTable,
    UNUSUAL: _UnusualTable,
}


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
    tables = dict(_built_in())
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


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    return _read(BUILT_IN)


def _read(path: Path) -> dict[str, dict[str, Any]]:
    """By each kind's name, the keys that are given, or its `rule`."""
    tables: dict[str, dict[str, Any]] = {}
    for title, table in read_toml(path, MAX_FILE_BYTES).items():
        name = label_name(title)
        if not isinstance(table, dict):
            raise UsageError(f"{path}: {title} must stand below a kind's name, such as [climbing]")
        if name in tables:
            raise UsageError(f"{path}: [{title}] is given twice")
        model = SPECIAL_TABLES.get(name, _KindTable)
        when = [label_name(str(value)) for key, value in table.items() if label_name(key) == "when"]
        if when and model is _KindTable:
            if when[0] not in all_rules():
                raise UsageError(f"{path}: {title}.when must be one of {', '.join(all_rules())}")
            tables[name] = {"rule": validated(all_rules()[when[0]], table, path, title)}
        else:
            tables[name] = validated(model, table, path, title).model_dump(exclude_unset=True)
    count = sum(len(t.get("looks_like", ()) + t.get("unlike", ())) for t in tables.values())
    if count > MAX_SENTENCES:
        raise UsageError(f"{path} has {count:,} sentences; the limit is {MAX_SENTENCES:,}")
    return tables
