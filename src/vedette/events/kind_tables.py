"""Validate the tables of a kinds.toml."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, Field

from vedette.core.errors import UsageError
from vedette.core.settings_files import (
    LISTED,
    Flag,
    SettingsTable,
    must_be,
    number,
    one_of,
    validated,
)
from vedette.core.tables import label_name
from vedette.events.kinds import DEFAULT_MIDPOINT, DEFAULT_THRESHOLD, UNUSUAL, MotionCue, Need
from vedette.events.rules import all_rules

MAX_SENTENCES, MAX_SENTENCE_LENGTH = 1000, 300
SENTENCE_KEYS = "looks_like", "unlike", "pictured"


def _tidy(sentences: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(s.lower().split()) for s in sentences if s.strip()))


Sentences = Annotated[
    tuple[Annotated[str, Field(max_length=MAX_SENTENCE_LENGTH)], ...],
    LISTED,
    AfterValidator(_tidy),
    must_be(f"quoted sentences of at most {MAX_SENTENCE_LENGTH} characters"),
]
Threshold = Annotated[
    float, Field(gt=0, le=1), must_be("a number above 0 and up to 1, without quotes")
]


class _OrdinaryTable(SettingsTable):
    looks_like: Sentences = ()


class _UnusualTable(SettingsTable):
    threshold: Threshold = DEFAULT_THRESHOLD
    alerts: Flag = True
    enabled: Flag = True


class _KindTable(_UnusualTable, _OrdinaryTable):
    unlike: Sentences = ()
    pictured: Sentences = ()
    motion: Annotated[MotionCue, one_of(get_args(MotionCue))] = "any"
    needs: Annotated[Need, one_of(get_args(Need))] = "nothing"
    midpoint: Annotated[float, number(0, 20)] = DEFAULT_MIDPOINT
    learns: Flag = False
    joins: Flag = True
    from_marks: Flag = False


SPECIAL_TABLES: dict[str, type[SettingsTable]] = {
    "ordinary": _OrdinaryTable,
    UNUSUAL: _UnusualTable,
}


def checked_tables(document: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    """By each kind's name, the keys that are given, or its `rule`."""
    tables: dict[str, dict[str, Any]] = {}
    for title, table in document.items():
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
    count = sum(len(t.get(key, ())) for t in tables.values() for key in SENTENCE_KEYS)
    if count > MAX_SENTENCES:
        raise UsageError(f"{path} has {count:,} sentences; the limit is {MAX_SENTENCES:,}")
    return tables
