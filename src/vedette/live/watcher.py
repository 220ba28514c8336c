"""Start the cameras, check on them, do the chores, and stop them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from vedette.archive.store import ACTOR, Archive, open_archive
from vedette.archive.watch_status import WatchStatus, save_status, watch_status
from vedette.core.errors import VedetteError
from vedette.core.jsonable import to_json
from vedette.events.kinds import described_kinds, kinds, write_kinds_template
from vedette.events.prompts import PromptScorer
from vedette.events.proposals import default_perceivers
from vedette.events.scorers import Scorers
from vedette.evidence.retention import apply_retention
from vedette.live.alerts import acknowledge
from vedette.live.camera import LiveCamera
from vedette.live.dispatch import Channel, Dispatcher, OnAlert
from vedette.live.mqtt import Mqtt
from vedette.live.settings import AlertSettings, WatchSettings
from vedette.live.setup import add_models, cameras_by_any_name, describe, kinds_that_alert, set_up
from vedette.live.status_server import serve_status
from vedette.live.webhook import Webhook, post
from vedette.perception.moments import Moments

CHECK_EVERY_S, HEARTBEAT_EVERY_S, TIDY_EVERY_S = 0.5, 10.0, 60.0
FINISH_S = 4.0

log = logging.getLogger(__name__)


def open_channels(
    alerts: AlertSettings,
    kinds: dict[str, list[str]],
    on_acknowledge: Callable[[str], None],
    stack: ExitStack,
) -> list[Channel]:
    channels: list[Channel] = [Webhook(alerts.webhook)] if alerts.webhook else []
    if alerts.mqtt:
        broker = Mqtt(alerts.mqtt, alerts.mqtt_topic, kinds, on_acknowledge)
        channels.append(stack.enter_context(closing(broker)))
    return channels


class Watcher:
    def __init__(
        self,
        store: Archive,
        settings: WatchSettings,
        stop: threading.Event,
        on_alert: OnAlert | None,
        stack: ExitStack,
    ) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self._problems: dict[str, str] = {}
        self._status = WatchStatus(False, time.time(), [], 0, [])
        self._before = watch_status(archive=store.folder)
        write_kinds_template(store.folder)
        models = add_models(settings.cameras, store.folder)
        known = kinds(archive=store.folder)
        scored = Scorers(store, known).kinds
        alerting = [kinds_that_alert(c, scored) for c in settings.cameras]
        if settings.status_at:
            server = stack.enter_context(
                serve_status(settings.status_at, lambda: self._status.as_of_now())
            )
            stack.callback(server.shutdown)
        log.info("Loading the models (the first time, fetching them)")
        default_perceivers().load(wait=True)
        PromptScorer(described_kinds(known))(Moments.join([]))
        names = {
            c.name: [k.name for k in own] for c, own in zip(settings.cameras, alerting, strict=True)
        }
        channels = open_channels(settings.alerts, names, self._acknowledge, stack)
        self._brokers = [channel for channel in channels if isinstance(channel, Mqtt)]
        self._dispatcher = Dispatcher(store.folder, channels, on_alert)
        self._cameras: list[LiveCamera] = []
        stack.callback(self._finish)
        stopped_at = self._before.time if self._before else None
        for each, own in zip(settings.cameras, alerting, strict=True):
            used = [models[file] for file in each.models]
            self._cameras.append(set_up(store, each, own, used, self._dispatcher, stopped_at))
            log.info("%s", describe(each, own))
        if not channels:
            log.warning("There is no webhook or broker, so alerts are only stored and shown.")

    def run(self) -> None:
        watched_before = {camera.name for camera in self._before.cameras} if self._before else set()
        for courier in self._dispatcher.couriers:
            courier.start()
        for live in self._cameras:
            if self._before and live.camera.name in watched_before:
                live.health.update(
                    live.camera, "down", "vedette was not running", time.time() - self._before.time
                )
            live.start()
        self._check()
        self._every(HEARTBEAT_EVERY_S, "heartbeat", self._beat)
        self._every(TIDY_EVERY_S, "retention", self._tidy)
        if repeat_s := self._settings.alerts.repeat_s:
            self._every(1.0, "repeats", lambda: self._dispatcher.repeat(max(repeat_s, 1.0)))
        while not self._stop.wait(CHECK_EVERY_S):
            self._check()

    def _check(self) -> None:
        undelivered = self._status.undelivered
        with self._reporting("archive"):
            undelivered, cameras = self._store.outbox.count(), cameras_by_any_name(self._store)
            for live in self._cameras:
                live.camera = cameras.get(live.settings.name, live.camera)
        for live in self._cameras:
            with self._reporting(f"camera {live.settings.name}"):
                live.check()
        states = [live.status() for live in self._cameras]
        problems = [*self._problems.values(), *(c.problem for c in self._dispatcher.couriers)]
        problems += [f"not connected to {b.address}" for b in self._brokers if not b.is_connected]
        self._status = WatchStatus(
            True, time.time(), states, undelivered, list(filter(None, problems))
        )
        for broker in self._brokers:
            broker.report(self._status)
        with self._reporting("status"):
            save_status(self._store.folder, self._status)

    def _every(self, every_s: float, name: str, chore: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stop.is_set():
                with self._reporting(name):
                    chore()
                self._stop.wait(every_s)

        threading.Thread(target=repeat, daemon=True).start()

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
            self._problems[name] = ""
        except Exception as error:  # No chore may end the watch.
            if self._problems.get(name) != (problem := f"{name}: {error}"):
                log.error("%s", problem)
            self._problems[name] = problem

    def _beat(self) -> None:
        if (status := self._status.as_of_now()).running:
            for broker in self._brokers:
                broker.beat(status)
            if address := self._settings.alerts.heartbeat:
                post(address, to_json(status))

    def _tidy(self) -> None:
        with open_archive(self._store.folder) as store:
            if not apply_retention(store, self._settings.retention, time.time()):
                raise VedetteError(
                    "the disk or retention.gigabytes is full of video that must stay"
                )

    def _acknowledge(self, alert_id: str) -> None:
        ACTOR.set("mqtt")
        with suppress(VedetteError, OSError):
            acknowledge(alert_id, archive=self._store.folder)

    def _finish(self) -> None:
        """What is unread or undelivered after this is taken up at the next start."""
        self._stop.set()
        self._status = replace(self._status, running=False)
        for workers in (self._cameras, self._dispatcher.couriers):
            deadline = time.monotonic() + FINISH_S
            for worker in workers:
                worker.finish()
            for worker in workers:
                if worker.is_alive():
                    worker.join(max(deadline - time.monotonic(), 0))
        if self._status.cameras:
            with suppress(OSError):
                save_status(self._store.folder, self._status)
