"""Cameras and their settings."""

import math
from dataclasses import replace

from vedette.archive import open_archive, read_archive
from vedette.archive.cameras import Camera
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import check_name
from vedette.core.time_zones import find_time_zone

MAX_CLOCK_ERROR_S = 100 * 365 * 24 * 3600


def cameras(*, archive: PathLike | None = None) -> list[Camera]:
    """Every camera in the archive."""
    with read_archive(archive) as store:
        return list(store.cameras.all().values())


def set_camera(
    name: str,
    *,
    rename: str | None = None,
    zone: str | None = None,
    clock_error_s: float | None = None,
    aspect: float | None = None,
    fps: float | None = None,
    default_policy: bool = False,
    archive: PathLike | None = None,
) -> Camera:
    """Change the settings that are given, and keep the rest.

    `zone` and `clock_error_s` (how far the camera's clock runs ahead) apply at once. `aspect`
    (width over height) and `fps` apply at the next scan; 0 goes back to what the files say.
    `default_policy` drops the thresholds, kinds and schedule that `watch`'s settings gave it.
    """
    _check_range("the clock error", clock_error_s, -MAX_CLOCK_ERROR_S, MAX_CLOCK_ERROR_S)
    _check_range("aspect", aspect or None, 0.1, 10)
    _check_range("fps", fps or None, 0.01, 240)
    with open_archive(archive) as store, store.transaction():
        camera = store.cameras.one(name)
        new_name = camera.name if rename is None else check_name(rename, "a camera")
        taken = {c.name.casefold() for c in store.cameras.all().values() if c.id != camera.id}
        if new_name != camera.name and new_name.casefold() in taken:
            raise UsageError(f"there is already a camera called {new_name!r}")
        changed = replace(
            camera,
            name=new_name,
            zone=camera.zone if zone is None else find_time_zone(zone),
            clock_error_s=camera.clock_error_s if clock_error_s is None else clock_error_s,
            aspect=camera.aspect if aspect is None else aspect or None,
            fps=camera.fps if fps is None else fps or None,
            policy=None if default_policy else camera.policy,
        )
        return store.cameras.save(changed)


def _check_range(name: str, value: float | None, lowest: float, highest: float) -> None:
    if value is not None and not (math.isfinite(value) and lowest <= value <= highest):
        raise UsageError(f"{name} must be from {lowest:g} to {highest:g}, not {value:g}")
