"""Cameras and their settings."""

import math
from contextlib import suppress
from dataclasses import replace

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.archive.watch_status import watch_status
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.tables import check_name
from vedette.core.time_zones import find_time_zone
from vedette.video.recording import Recording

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
        status = watch_status(archive=store.folder) if default_policy else None
        if status and status.running and camera.id in (each.id for each in status.cameras):
            raise UsageError(f"{camera.name} is being watched; change its policy in the settings")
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
        if changed.fps != camera.fps:
            for record in (r for r in store.recordings.annotated() if r.camera.id == camera.id):
                _retime(store, record, changed.fps)
        return store.cameras.save(changed)


def _retime(store: Archive, record: StoredRecording, fps: float | None) -> None:
    """Another rate moves every picture of a raw stream, and what was said of them must follow."""
    with suppress(OSError, VedetteError):
        rates = record.camera.fps, fps
        with (
            Recording(record.path, fps=rates[0]) as old,
            Recording(record.path, fps=rates[1]) as new,
        ):
            if not (old.assumed_frame_s and new.assumed_frame_s):
                return
            scale = new.assumed_frame_s / old.assumed_frame_s
        for said in store.annotations.find(recording_id=record.id):
            times_s = {name: scale * getattr(said, name) for name in ("start_s", "peak_s", "end_s")}
            store.annotations.update(said.id, **times_s)
        for seen in store.sightings.find(recording_id=record.id):
            store.sightings.update(seen.id, time_s=scale * seen.time_s)
        for erasure in store.erasures.find(recording_id=record.id):
            track = erasure.track.copy()
            track["time_s"] *= scale
            span = {"start_s": scale * erasure.start_s, "end_s": scale * erasure.end_s}
            store.erasures.update(erasure.id, path=track.tobytes() or None, **span)


def _check_range(name: str, value: float | None, lowest: float, highest: float) -> None:
    if value is not None and not (math.isfinite(value) and lowest <= value <= highest):
        raise UsageError(f"{name} must be from {lowest:g} to {highest:g}, not {value:g}")
