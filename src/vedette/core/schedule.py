"""The hours of the week in which a camera alerts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from vedette.core.errors import UsageError

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY, WEEK = 24 * 60, 7 * 24 * 60
TIME = r"([01]?\d|2[0-4])[:.]([0-5]\d)"
ENTRY = re.compile(rf"([a-z, -]*?)(?:{TIME} ?- ?{TIME})?")


@dataclass(frozen=True)
class Schedule:
    """Each span is its first minute, counted from Monday, and its length. With none: always."""

    spans: tuple[tuple[int, int], ...] = ()
    text: str = "always"

    def holds(self, time: datetime) -> bool:
        minute = time.weekday() * DAY + time.hour * 60 + time.minute
        return not self.spans or any((minute - first) % WEEK < n for first, n in self.spans)


def parse_schedule(entries: Iterable[str], where: str) -> Schedule:
    """Entries are like `mon-fri 22:00-06:00`, `sat, sun` or `20:00-07:00`."""
    spans, texts = [], [" ".join(each.lower().replace("\u2013", "-").split()) for each in entries]
    for text in texts:
        try:
            if not text or not (match := ENTRY.fullmatch(text)):
                raise ValueError
            hour, minute, last_hour, last_minute = map(int, match.groups("0")[1:])
            first, last = hour * 60 + minute, last_hour * 60 + last_minute
            spans += [(day * DAY + first, (last - first) % DAY or DAY) for day in _days(match[1])]
        except ValueError:
            raise UsageError(
                f'{where}: cannot read {text!r}; write "mon-fri 22:00-06:00", "sat, sun" or '
                '"20:00-07:00"'
            ) from None
    return Schedule(tuple(spans), "; ".join(texts) or "always")


def _days(text: str) -> list[int]:
    days = []
    for part in re.sub(" ?- ?", "-", text).replace(",", " ").split() or ["mon-sun"]:
        ends = [_day(name) for name in part.split("-", 1)]
        days += [(ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1)]
    return days


def _day(name: str) -> int:
    (day,) = (n for n, full in enumerate(DAYS) if full.startswith(name))
    return day
