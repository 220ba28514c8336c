"""Rules are kinds that are found in tracks. Each file here holds one as RULE, named by `when`."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import ClassVar, NamedTuple

from vedette.archive.timelines import TimelineTrack
from vedette.core.boxes import Box
from vedette.core.settings_files import Flag, SettingsTable, Text, Texts


class Finding(NamedTuple):
    """In seconds of the timeline. `peak_s` and `box` must not change as the track goes on."""

    track_id: int
    start_s: float
    peak_s: float
    end_s: float
    box: Box


class Rule(SettingsTable):
    """Its fields are the keys of its table in kinds.toml."""

    version: ClassVar[int] = 1  # Raise it when its findings would differ.

    when: Text
    cameras: Texts = ()
    alerts: Flag = True
    enabled: Flag = True

    @property
    def why(self) -> str:
        """A line for each of its incidents."""
        return f"A track meets the rule `{self.when}`."

    @abstractmethod
    def find(self, tracks: Sequence[TimelineTrack]) -> Iterable[Finding]:
        """`watch` asks again each second, with paths that have grown."""


@cache
def all_rules() -> dict[str, type[Rule]]:
    names = [each.name for each in iter_modules(__path__)]
    return {name: import_module(f"{__name__}.{name}").RULE for name in names}
