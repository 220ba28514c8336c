"""The names of time zones."""

from difflib import get_close_matches
from zoneinfo import available_timezones

from tzlocal import get_localzone_name

from vedette.core.errors import UsageError


def find_time_zone(name: str) -> str:
    """The proper spelling of a time zone's name."""
    zones = {zone.casefold(): zone for zone in available_timezones()}
    wanted = name.strip().replace(" ", "_").casefold()
    if wanted in zones:
        return zones[wanted]
    close = [zone for zone in zones if zone.endswith(f"/{wanted}")] or get_close_matches(
        wanted, zones
    )
    raise UsageError(
        f"unknown time zone {name!r}; give a name such as "
        + (zones[close[0]] if close else "Europe/Berlin or UTC")
    )


def local_time_zone() -> str:
    try:
        return find_time_zone(get_localzone_name() or "UTC")
    except (LookupError, ValueError, UsageError) as error:
        raise UsageError("cannot name this machine's time zone; give one with --zone") from error
