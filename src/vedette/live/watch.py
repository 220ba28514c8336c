"""Watch cameras until told to stop."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from vedette.archive.recordings import Camera
from vedette.archive.store import open_archive
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.live.dispatch import OnAlert
from vedette.live.messages import TEST, make_alert
from vedette.live.settings import read_settings
from vedette.networks.runtime import URGENT
from vedette.review.cameras import local_time_zone


def watch(
    settings: PathLike,
    *,
    archive: PathLike | None = None,
    trial: bool = False,
    stop: threading.Event | None = None,
    on_alert: OnAlert | None = None,
) -> None:
    """Runs until `stop` is set, and logs to `vedette.live`. A `trial` sends no alert."""
    # Imported late, as its network libraries would slow the start of every other command.
    from vedette.live.watcher import Watcher

    chosen = read_settings(Path(settings))
    chosen = replace(chosen, cameras=[replace(c, trial=c.trial or trial) for c in chosen.cameras])
    with ExitStack() as stack:
        URGENT.set()
        stack.callback(URGENT.clear)
        store = stack.enter_context(open_archive(archive, create=True))
        stack.enter_context(store.sole_watch())
        Watcher(store, chosen, stop or threading.Event(), on_alert, stack).run()


def send_test_alert(settings: PathLike) -> dict[str, str | None]:
    """By each channel's address: why the alert did not arrive, or None if it did."""
    from vedette.live.watcher import open_channels

    chosen = read_settings(Path(settings))
    camera, now = Camera(chosen.cameras[0].name, local_time_zone()), time.time()
    alert = make_alert(camera, TEST, now, now, False, reason="This is only a test.")
    results: dict[str, str | None] = {}
    with ExitStack() as stack:
        for channel in open_channels(chosen.alerts, {}, lambda _: None, stack):
            try:
                channel.send(alert)
                results[str(channel.address)] = None
            except VedetteError as error:
                results[str(channel.address)] = str(error)
    if not results:
        raise UsageError(
            f'{settings} has nowhere to send to; add [alerts] with webhook = "https://…"'
        )
    return results
