"""Which camera made a recording and when, from the ways that recorders name their files."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Literal

from vedette.core.errors import UnreadableVideoError
from vedette.video.recording import Recording

TimeSource = Literal["name", "folder", "metadata", "modified", "arrival"]

_DATE = r"(?P<year>20\d\d)[-_./]?(?P<month>[01]\d)[-_./]?(?P<day>[0-3]\d)"
_TIME = r"(?P<hour>[0-2]\d)[-_.:h]?(?P<minute>[0-5]\d)[-_.:m]?(?P<second>[0-5]\d)"
# A minus before four digits counts as an offset only in ISO 8601: elsewhere it starts a counter.
_ZONE = r"(?P<zone>[ _]?(?:Z|UTC)(?![a-z+-])|(?(iso)[+-]|\+)[01]\d:?[0-5]\d(?!\d))?"
DATE_AND_TIME = re.compile(
    rf"(?<!\d){_DATE}(?:(?P<iso>T)|[-_ ]*(?:at )?){_TIME}(?:\.?\d{{3}}(?!\d))?{_ZONE}", re.I
)
TIME_OF_DAY = re.compile(rf"(?<![\d.-]){_TIME}(?!\d)")
UNIX_TIME = re.compile(r"(?<![^-_ ])(?P<seconds>1[3-9]\d{8})(?:\d{3})?(?![^-_. ])")
DATE_FOLDER = re.compile(rf"/{_DATE}(?=/)")
FRIGATE = re.compile(
    rf"/{_DATE}/(?P<hour>\d\d)/(?P<camera>[^/]+)/(?P<minute>\d\d)\.(?P<second>\d\d)\.\w+$"
)
REOLINK_CARD = re.compile(r"Rec(?P<stream>[MS])\w\w(_DST)?", re.I)
# Folders that say nothing of the camera: an hour, or the format.
FILLER_FOLDER = re.compile(r"[0-2]\d(hour)?|dav|mp4|video", re.I)
MAX_FOLDERS_BELOW_DATE = 3


@dataclass(frozen=True)
class Origin:
    """`start` is naive where it is the camera's local time, and None where nothing records it."""

    camera: str
    start: datetime | None
    time_source: TimeSource


def find_origin(path: Path) -> Origin:
    """Names come before tags, because converting or exporting a file rewrites its tags."""
    origin = origin_from_path(path)
    if origin.start is None:
        try:
            with Recording(path) as recording:
                if start := recording.tagged_start:
                    return Origin(origin.camera, start, "metadata")
        except UnreadableVideoError:
            pass  # The scan reports why.
    return origin


def origin_from_path(path: Path) -> Origin:
    if (match := FRIGATE.search(path.as_posix())) and (start := _datetime(match)):
        return Origin(match["camera"], start.replace(tzinfo=UTC), "folder")
    folder, day = _read_folders(path.parent)
    for match in DATE_AND_TIME.finditer(path.stem):
        if start := _datetime(match):
            if zone := match["zone"]:
                offset = zone if zone[0] in "+-" else "Z"
                start = datetime.fromisoformat(start.isoformat() + offset)
            return Origin(_camera(folder, path.stem[: match.start()]), start, "name")
    if match := UNIX_TIME.search(path.stem):
        start = datetime.fromtimestamp(int(match["seconds"]), UTC)
        return Origin(_camera(folder, path.stem[: match.start()]), start, "name")
    if day and (match := TIME_OF_DAY.search(path.stem)) and int(match["hour"]) < 24:
        # Six bare digits such as 000012 are more likely a counter.
        is_counter = match[0].isdigit() and match[0].startswith("000") and "-" not in path.stem
        if not is_counter:
            clock = time(int(match["hour"]), int(match["minute"]), int(match["second"]))
            camera = _camera(folder, path.stem[: match.start()])
            return Origin(camera, datetime.combine(day, clock), "folder")
    return Origin(folder, None, "modified")


def _datetime(match: re.Match[str]) -> datetime | None:
    fields = match.group("year", "month", "day", "hour", "minute", "second")
    try:
        return datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*fields))
    except ValueError:
        return None


def _read_folders(folder: Path) -> tuple[str, date | None]:
    """The name that the folders give the camera, and the date among them, if any."""
    text = folder.as_posix() + "/"
    for match in reversed(list(DATE_FOLDER.finditer(text))):
        below = [part for part in text[match.end() :].split("/") if part]
        try:
            day = date(*map(int, match.group("year", "month", "day")))
        except ValueError:
            continue
        if len(below) > MAX_FOLDERS_BELOW_DATE:
            break
        names = [part for part in below if not FILLER_FOLDER.fullmatch(part)]
        if names and not names[-1].isdigit():
            return names[-1], day
        # Dahua puts the recorder above the date, and the channel's number below it.
        return "/".join([Path(text[: match.start()]).name or "camera", *names[-1:]]), day
    return folder.name or "camera", None


def _camera(folder: str, name_prefix: str) -> str:
    """Every recorder has a `ch01`, so a channel is named together with its folder."""
    channel = name_prefix.strip(" -_.([")
    if match := REOLINK_CARD.fullmatch(channel):
        channel = "sub" if match["stream"].upper() == "S" else ""
    is_counter = channel.isdigit() and len(channel) > 3
    if not channel or is_counter or channel.casefold() == folder.casefold():
        return folder
    return f"{folder}/{channel}"
