"""Read the text, TOML and CSV files that users write, as editors and spreadsheets save them."""

import csv
import io
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vedette.core.errors import UsageError

SEPARATORS = ",;\t|"
MAX_BYTES = 100_000_000
MAX_TITLE_ROWS = 20
MAX_NAME_LENGTH = 80
SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?\+?(\d*[.,]?\d+(?:[eE][+-]?\d\d?)?)\s*s?")


@dataclass(frozen=True)
class Row:
    where: str  # The file and line, for messages.
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        if not self.cells[column]:
            raise UsageError(f"{self.where}: {column} is empty")
        return self.cells[column]

    def whole_number(self, column: str, highest: int) -> int:
        """From `1412`, `1412.0`, `1.412E+03`, or with any mark between thousands."""
        text = self[column]
        if re.fullmatch(r"[1-9]\d{0,2}([,.'\s]\d{3})+", text):
            text = re.sub(r"\D", "", text)
        with suppress(ValueError):
            if 1 <= (number := float(text)) <= highest and number.is_integer():
                return int(number)
        raise UsageError(
            f"{self.where}: {column} must be a whole number up to {highest:,}, not {text!r}"
        )

    def seconds(self, column: str) -> float:
        """From `75.5`, `75,5`, `75.5 s` or `0:01:15.5`."""
        text = self[column]
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise UsageError(
                f"{self.where}: {text} may be a decimal or thousands; use a point or no mark"
            )
        if not (match := SECONDS.fullmatch(text)):
            raise UsageError(f"{self.where}: {column} must be seconds, such as 75.5, not {text!r}")
        hours, minutes, seconds = (
            float((part or "0").replace(",", ".")) for part in match.groups()
        )
        return hours * 3600 + minutes * 60 + seconds


def label_name(text: str) -> str:
    """Names match whatever their case, and with spaces, hyphens or underscores."""
    return "_".join(text.casefold().replace("-", " ").split())


def check_name(text: str, of_what: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or not label_name(name):
        raise UsageError(f"the name of {of_what} takes 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def read_text(path: Path, max_bytes: int = MAX_BYTES, may_be_empty: bool = False) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise UsageError(f"{path} is past the limit of {max_bytes:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if not (text.strip() or may_be_empty):
        raise UsageError(f"{path} is empty")
    return text


def read_toml(path: Path, max_bytes: int) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, max_bytes, may_be_empty=True))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Text goes in straight \"quotes\", or in 'single' "
            "ones if it holds a backslash, and decimals have a point."
        ) from error


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all of `columns`, in any case and order."""
    text = read_text(path)
    try:
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for _, cells in zip(range(MAX_TITLE_ROWS), reader, strict=False):
                header = _as_header(cells)
                if set(columns) <= set(header):
                    lines = ((f"{path}, line {reader.line_num}", cells) for cells in reader)
                    return [
                        _row(where, header, cells, columns)
                        for where, cells in lines
                        if any(cell.strip() for cell in cells) and _as_header(cells) != header
                    ]
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV file: {error}") from error
    raise UsageError(f"{path} needs a header with the columns {', '.join(columns)}")


def _as_header(cells: list[str]) -> list[str]:
    return [label_name(cell) for cell in cells]


def _row(where: str, header: list[str], cells: list[str], columns: Sequence[str]) -> Row:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise UsageError(f"{where} has more cells than the header; quote a cell with a separator")
    cells = [*cells, *[""] * len(header)]
    return Row(where, {column: cells[header.index(column)].strip() for column in columns})
