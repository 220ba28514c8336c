"""Settings files, validated by pydantic. A mistake is named by its key, never by a secret."""

import os
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from vedette.core.errors import UsageError
from vedette.core.tables import label_name


class SettingError(ValueError):
    """Raise it in a validator. The text follows the name of the table, or of its `key`."""

    def __init__(self, text: str, key: str | None = None) -> None:
        super().__init__(text)
        self.key = key


def must_be(what: str) -> WrapValidator:
    """Say this in place of pydantic's own words, which would quote the value."""

    def check(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise SettingError(f"must be {what}") from None

    return WrapValidator(check)


def number(lowest: float, highest: float) -> WrapValidator:
    def check(value: Any, _: Callable[[Any], Any]) -> float:
        if type(value) not in (int, float) or not lowest <= value <= highest:
            raise SettingError(f"must be a number from {lowest:g} to {highest:.0f}, without quotes")
        return float(value)

    return WrapValidator(check)


def one_of(choices: Sequence[str]) -> BeforeValidator:
    def check(value: object) -> str:
        if (choice := label_name(str(value))) not in choices:
            raise SettingError(f"must be one of {', '.join(choices)}")
        return choice

    return BeforeValidator(check)


def any_case(table: object) -> dict[str, Any]:
    """A table with its keys as `label_name` spells them."""
    if not isinstance(table, dict):
        raise SettingError("must be a table; put its name in [brackets] on a line above its keys")
    plain = {label_name(key): value for key, value in table.items()}
    if len(plain) < len(table):
        raise SettingError("has a key that is given twice")
    return plain


def _beside_the_file(text: object, info: ValidationInfo) -> Path:
    if not isinstance(text, str) or "\0" in text:
        raise SettingError("is not a path")
    assert info.context
    text = text.strip()
    return Path(os.path.normpath(info.context.absolute().parent / os.path.expanduser(text)))  # noqa: PTH111


# One value may stand for a list of one.
LISTED = BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))

Flag = Annotated[bool, must_be("true or false, without quotes")]
Text = Annotated[
    str, Field(pattern=r"^[^\x00]*$"), AfterValidator(str.strip), must_be('text in "quotes"')
]
Texts = Annotated[tuple[Text, ...], LISTED, must_be('a list such as ["one", "two"]')]
FilePath = Annotated[Path, BeforeValidator(_beside_the_file), must_be('a path in "quotes"')]


class SettingsTable(BaseModel):
    """One table of a file. Keys match in any case, and an unknown one is refused with a hint."""

    model_config = ConfigDict(strict=True, frozen=True, hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> dict[str, Any]:
        plain = any_case(table)
        for key in (key for key in plain if key not in cls.model_fields):
            close = get_close_matches(key, cls.model_fields, n=1) or cls.model_fields
            raise SettingError(f"is not a setting; use {' or '.join(close)}", key)
        return plain


Settings = TypeVar("Settings", bound=SettingsTable)


def validated(model: type[Settings], table: object, file: Path, title: str = "") -> Settings:
    """`title` is the table's name, if it is not the whole file."""
    try:
        return model.model_validate(table, context=file)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = first.get("ctx", {}).get("error") or "is missing"
        keys = [title, *first["loc"], getattr(cause, "key", None)]
        where = ".".join(key for key in keys if key and isinstance(key, str))
        text = f"{where} {cause}".strip().replace(" : ", ": ", 1)
        raise UsageError(f"{file}: {text}") from None
