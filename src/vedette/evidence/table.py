"""Rows as CSV whose cells stay text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

FORMULA_STARTS = tuple("=+-@\t\r\n＝＋－＠")  # noqa: RUF001


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([columns, *([_cell(row[name]) for name in columns] for row in rows)])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    text = value.isoformat() if isinstance(value, datetime) else "" if value is None else str(value)
    # A spreadsheet would run a formula, and would round an id such as 12e345678901.
    looks_like_number = text.lower().replace("e", "", 1).isdecimal()
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) or looks_like_number else text
