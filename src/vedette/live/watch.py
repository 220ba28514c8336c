"""Watch cameras until told to stop."""

import threading
import time
from contextlib import ExitStack
from pathlib import Path

from vedette.archive import open_archive
from vedette.archive.cameras import Camera
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.time_zones import local_time_zone
from vedette.live.dispatch import OnAlert
from vedette.live.messages import TEST, as_sent, notice
from vedette.networks.runtime import URGENT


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
    from vedette.live.settings import read_settings
    from vedette.live.watcher import Watcher

    def refuse() -> None:
        raise UsageError(f"another `vedette watch` is using {store.folder}")

    chosen = read_settings(Path(settings))
    with ExitStack() as stack:
        URGENT.set()
        stack.callback(URGENT.clear)
        store = stack.enter_context(open_archive(archive, create=True))
        stack.enter_context(store.sole("watch", refuse))
        Watcher(
            store, Path(settings), chosen, trial, stop or threading.Event(), on_alert, stack
        ).run()


def send_test_alert(settings: PathLike) -> dict[str, str | None]:
    """By each channel's address: why the alert did not arrive, or None if it did."""
    from vedette.live.settings import read_settings
    from vedette.live.watcher import open_channels

    chosen = read_settings(Path(settings))
    camera = Camera(next(iter(chosen.cameras)), local_time_zone())
    alert = notice(camera, TEST, time.time(), "This is only a test.")
    results: dict[str, str | None] = {}
    with ExitStack() as stack:
        for channel in open_channels(chosen.alerts, {}, lambda _: None, stack):
            try:
                channel.send(as_sent(alert, Path()))
                results[str(channel.address)] = None
            except VedetteError as error:
                results[str(channel.address)] = str(error)
    if not results:
        raise UsageError(
            f'{settings} has nowhere to send to; add [alerts] with webhook = "https://…"'
        )
    return results
