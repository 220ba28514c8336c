"""A method's settings: its defaults, changed by what the user gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from vedette.core.errors import UsageError
from vedette.core.tables import label_name
from vedette.tasks.model_file import Settings

Method = TypeVar("Method")
MAX_STEPS = 10_000_000


@dataclass(frozen=True)
class Number:
    """A numeric setting and its limits. It must be whole if its default is an int."""

    default: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Words:
    """Any text, which the method checks itself."""

    default: str


# A choice is a tuple of words, the first of them the default.
Options = Mapping[str, Number | Words | tuple[str, ...]]


def choose_method(methods: Mapping[str, Method], name: str) -> Method:
    """The method called `name`, or an error that lists those there are."""
    if name not in methods:
        raise UsageError(f"no method is called {name!r}; there are: {', '.join(methods)}")
    return methods[name]


def choose_settings(options: Options, given: Mapping[str, object]) -> Settings:
    """The options' defaults, changed by the `given` values once those are checked."""
    settings: Settings = {
        name: option[0] if isinstance(option, tuple) else option.default
        for name, option in options.items()
    }
    for key, value in given.items():
        if (option := options.get(name := label_name(key))) is None:
            raise UsageError(
                f"this method has no setting {key!r}; it has: {', '.join(options) or 'none'}"
            )
        if isinstance(option, Number):
            settings[name] = _number(name, option, value)
        elif isinstance(option, Words):
            settings[name] = str(value).strip()
        elif label_name(str(value)) in option:
            settings[name] = label_name(str(value))
        else:
            raise UsageError(f"{name} must be {' or '.join(option)}, not {value!r}")
    return settings


def _number(name: str, option: Number, value: object) -> float:
    is_whole = isinstance(option.default, int)
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not option.lowest <= number <= option.highest or (is_whole and number % 1):
        raise UsageError(
            f"{name} must be a {'whole ' * is_whole}number from {option.lowest:g} "
            f"to {option.highest:g}, not {value!r}"
        )
    return int(number) if is_whole else number
