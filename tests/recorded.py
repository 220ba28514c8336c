"""An archive as `watch` leaves it, made from files and without a camera or a clock to wait for."""

import time
from datetime import UTC, datetime

from media import ffmpeg
from servers import until

from vedette.archive import open_archive
from vedette.archive.cameras import Camera
from vedette.ingest.registry import own_folder
from vedette.live.camera import LiveCamera
from vedette.live.dispatch import Dispatcher
from vedette.live.settings import read_settings
from vedette.live.setup import apply_settings
from vedette.video.recorder import NAME_FORMAT

STREAM = '[cameras.hall]\nurl = "rtsp://127.0.0.1:1/hall"\ntime_zone = "UTC"\n'


def record(archive, video, ago_s, name="hall"):
    """Put a video where the recorder would have, and return its Unix start."""
    start = round(time.time() - ago_s)
    with open_archive(archive, create=True) as store:
        store.cameras.with_alias(name) or store.cameras.save(Camera(name, "UTC"))
        (folder := own_folder(store, name)).mkdir(parents=True, exist_ok=True)
    ffmpeg(
        "-i", video, "-c", "copy", folder / datetime.fromtimestamp(start, UTC).strftime(NAME_FORMAT)
    )
    return start


def catch_up(archive, settings=STREAM, stopped_at=None):
    """Read what has been recorded, as `watch` does at its start. It connects to nothing."""
    (file := archive.parent / "cameras.toml").write_text(settings)
    tables, raised = read_settings(file).cameras, []
    with open_archive(archive, create=True) as store:
        for name, camera in apply_settings(store, file, tables).items():
            dispatcher = Dispatcher(archive, [], raised.append)
            live = LiveCamera(store, name, tables[name], camera, dispatcher, stopped_at)
            if tables[name].folder:
                until(lambda live=live: live.source._listings)
                time.sleep(0.2)
                live.source.close()
            live._ends_at = time.monotonic() + 600  # It ends when no file is left.
            live._watch()
    return raised


def at(time_s):
    return datetime.fromtimestamp(time_s, UTC)
