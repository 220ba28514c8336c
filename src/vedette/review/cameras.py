"""Cameras and their settings."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from zoneinfo import available_timezones

from tzlocal import get_localzone_name

from vedette.archive.recordings import Camera, StoredRecording
from vedette.archive.store import open_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import check_name
from vedette.perception.reading import is_contiguous

MAX_CLOCK_ERROR_S = 100 * 365 * 24 * 3600


def cameras(*, archive: PathLike | None = None) -> list[Camera]:
    """Every camera in the archive."""
    with open_archive(archive) as store:
        return list(store.cameras().values())


def set_camera(
    name: str,
    *,
    rename: str | None = None,
    zone: str | None = None,
    clock_error_s: float | None = None,
    aspect: float | None = None,
    fps: float | None = None,
    archive: PathLike | None = None,
) -> Camera:
    """Change the settings that are given, and keep the rest.

    `zone` and `clock_error_s` (how far the camera's clock runs ahead) apply at once. `aspect`
    (width over height) and `fps` apply at the next scan; 0 goes back to what the files say.
    """
    _check_range("the clock error", clock_error_s, -MAX_CLOCK_ERROR_S, MAX_CLOCK_ERROR_S)
    _check_range("aspect", aspect or None, 0.1, 10)
    _check_range("fps", fps or None, 0.01, 240)
    with open_archive(archive) as store, store.transaction():
        known = store.cameras()
        camera = one_camera(name, known)
        camera = replace(
            camera,
            zone=camera.zone if zone is None else find_time_zone(zone),
            clock_error_s=camera.clock_error_s if clock_error_s is None else clock_error_s,
            aspect=camera.aspect if aspect is None else aspect or None,
            fps=camera.fps if fps is None else fps or None,
        )
        store.save_camera(camera)
        if rename is not None and (rename := check_name(rename, "a camera")) != camera.name:
            if rename.casefold() in {other.casefold() for other in known if other != camera.name}:
                raise UsageError(f"there is already a camera called {rename!r}")
            store.rename_camera(camera.name, rename)
            camera = replace(camera, name=rename)
    return camera


def _check_range(name: str, value: float | None, lowest: float, highest: float) -> None:
    if value is not None and not (math.isfinite(value) and lowest <= value <= highest):
        raise UsageError(f"{name} must be from {lowest:g} to {highest:g}, not {value:g}")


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


def matching_cameras(name: str, known: Iterable[str]) -> list[str]:
    """The cameras that `name` stands for: `ch01` also finds `north/ch01`."""
    known = list(known)
    if name in known:
        return [name]
    wanted = name.strip().casefold()
    found = [camera for camera in known if f"/{camera.casefold()}".endswith(f"/{wanted}")]
    if not found:
        raise UsageError(f"no camera is called {name!r}; there are: {', '.join(known) or 'none'}")
    return found


def one_camera(name: str, known: Mapping[str, Camera]) -> Camera:
    first, *others = matching_cameras(name, known)
    if others:
        raise UsageError(f"{name!r} could be any of {', '.join([first, *others])}")
    return known[first]


def in_time_order(
    recordings: Iterable[StoredRecording], known: Mapping[str, Camera]
) -> list[StoredRecording]:
    """By camera: first the files with recorded times, in time order, then the rest by name."""

    def place(recording: StoredRecording) -> tuple[str, float, str]:
        start = recording.recorded_start(known[recording.camera])
        return recording.camera, start.timestamp() if start else math.inf, str(recording.path)

    return sorted(recordings, key=place)


def runs_into(first: StoredRecording, second: StoredRecording, camera: Camera) -> bool:
    """Whether `second` carries on the timeline of `first`."""
    return (
        first.camera == second.camera
        and first.state == "done"
        and is_contiguous(
            first.recorded_start(camera), first.scanned_s, second.recorded_start(camera)
        )
    )
