"""One table of a settings file. Each mistake is reported with its key, and never with a secret."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from vedette.core.errors import UsageError
from vedette.core.tables import label_name, read_text
from vedette.live.address import Address, parse_address

MAX_PASSWORD_BYTES = 1000


class Section:
    """Keys match in any case. With `keys` None, any are allowed."""

    def __init__(self, file: Path, title: str, table: object, keys: Sequence[str] | None) -> None:
        self._file, self._title = file, title
        if not isinstance(table, dict):
            raise UsageError(
                f"{file}: {title} must be a table; put [{title}] on a line above its keys"
            )
        self.names = {label_name(key): key for key in table}
        self._values: dict[str, Any] = {label_name(key): value for key, value in table.items()}
        if len(self._values) < len(table):
            raise UsageError(f"{file}: a key of [{title}] is given twice")
        for key in (key for key in self._values if keys is not None and key not in keys):
            close = get_close_matches(key, keys or (), n=1) or keys or ()
            raise UsageError(f"{self.where(key)} is not a setting; use {' or '.join(close)}")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def where(self, key: str) -> str:
        return f"{self._file}: {self._path(key)}"

    def _path(self, key: str) -> str:
        return f"{self._title}.{self.names.get(key, key)}".removeprefix(".")

    def section(self, key: str, keys: Sequence[str] | None) -> "Section":
        return Section(self._file, self._path(key), self._values.get(key, {}), keys)

    def flag(self, key: str) -> bool:
        if not isinstance(value := self._values.get(key, False), bool):
            raise UsageError(f"{self.where(key)} must be true or false, without quotes")
        return value

    def number(self, key: str, default: float, lowest: float, highest: float) -> float:
        value = self._values.get(key, default)
        if type(value) not in (int, float) or not lowest <= value <= highest:
            raise UsageError(
                f"{self.where(key)} must be a number from {lowest:g} to {highest:.0f}, "
                "without quotes"
            )
        return float(value)

    def text(self, key: str, default: str = "") -> str:
        if not isinstance(value := self._values.get(key, default), str) or "\0" in value:
            raise UsageError(f'{self.where(key)} must be text in "quotes"')
        return value.strip()

    def texts(self, key: str) -> list[str]:
        values = self._values.get(key, [])
        values = values if isinstance(values, list) else [values]
        if not all(isinstance(value, str) and "\0" not in value for value in values):
            raise UsageError(f'{self.where(key)} must be a list such as ["one", "two"]')
        return [value.strip() for value in values]

    def path(self, text: str) -> Path:
        return Path(os.path.normpath(self._file.absolute().parent / os.path.expanduser(text)))  # noqa: PTH111

    def address(self, key: str, schemes: Sequence[str], prefix: str = "") -> Address | None:
        if key not in self:
            return None
        return parse_address(self.text(key), schemes, self._password(prefix), self.where(key))

    def _password(self, prefix: str) -> str | None:
        variable, file = f"{prefix}password_env", f"{prefix}password_file"
        if variable in self and file in self:
            raise UsageError(f"{self.where(variable)} and {file} are both given; keep one")
        if variable in self:
            if not (password := os.environ.get(self.text(variable).removeprefix("$"))):
                raise UsageError(
                    f"{self.where(variable)} must name an environment variable that is set"
                )
            return password
        if file not in self:
            return None
        try:
            path = self.path(self.text(file))
            return read_text(path, MAX_PASSWORD_BYTES, may_be_empty=True).rstrip("\r\n")
        except UsageError:  # Its message would show a password that was typed here by mistake.
            raise UsageError(f"{self.where(file)} must name a small, readable text file") from None
