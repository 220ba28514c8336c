"""The times that users give to --since and --until."""

import math
import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from vedette.core.errors import UsageError

When = datetime | date | str

YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T_]+(\d\d?)(.*))?", re.I)


def period(since: When | None, until: When | None, zone: str) -> tuple[float, float]:
    """Unix times. A time with no offset is in `zone`, and a bare date means all of that day."""
    start = -math.inf if since is None else _timestamp(since, zone, days_on=0)
    end = math.inf if until is None else _timestamp(until, zone, days_on=1)
    if start > end:
        raise UsageError(f"since ({since}) is later than until ({until})")
    return start, end


def _timestamp(when: When, zone: str, days_on: int) -> float:
    if isinstance(when, str):
        when = _parse(when)
    if not 1900 <= when.year < 3000:
        raise UsageError(f"the year must be from 1900 to 2999, not {when.year}")
    if not isinstance(when, datetime):
        when = datetime(when.year, when.month, when.day) + timedelta(days=days_on)
    return when.replace(tzinfo=when.tzinfo or ZoneInfo(zone)).timestamp()


def _parse(text: str) -> date:
    try:
        if not (match := YEAR_FIRST.fullmatch(text.strip())):
            raise ValueError
        day = date(*map(int, match.group(1, 2, 3)))
        return (
            datetime.fromisoformat(f"{day}T{match[4]:0>2}{match[5].upper()}") if match[4] else day
        )
    except ValueError:
        raise UsageError(
            f"cannot read the time {text!r}; write the year first and use 24 hours, "
            "as in 2024-03-09 or '2024-03-09 22:15'"
        ) from None
