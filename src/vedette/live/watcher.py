"""Start the cameras, check on them, do the chores, and stop them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from vedette.archive import Archive, open_archive
from vedette.archive.erasures import pending_erasures
from vedette.archive.store import ACTOR
from vedette.archive.watch_status import WatchStatus, save_status, watch_status
from vedette.core.errors import VedetteError
from vedette.core.jsonable import to_json
from vedette.events.kind_files import write_kinds_template
from vedette.events.kinds import Kind
from vedette.events.policy import Policy
from vedette.events.proposals import default_perceivers
from vedette.events.scorers import Scorers, settings_stamp
from vedette.evidence.retention import apply_retention
from vedette.live.alerts import acknowledge
from vedette.live.camera import LiveCamera
from vedette.live.dispatch import Channel, Dispatcher, OnAlert
from vedette.live.mqtt import Mqtt
from vedette.live.settings import AlertSettings, WatchSettings, read_settings
from vedette.live.setup import apply_settings, describe
from vedette.live.status_server import serve_status
from vedette.live.webhook import Webhook, post

# A change to these keys of a camera applies at once.
LIVE_KEYS = {"kinds", "thresholds", "schedule", "models", "time_zone"}
CHECK_EVERY_S, HEARTBEAT_EVERY_S, TIDY_EVERY_S = 0.5, 10.0, 60.0
FINISH_S = 4.0

log = logging.getLogger(__name__)


def open_channels(
    alerts: AlertSettings,
    kinds: dict[str, list[str]],
    on_acknowledge: Callable[[str], None],
    stack: ExitStack,
) -> list[Channel]:
    channels: list[Channel] = [Webhook(to)] if (to := alerts.addresses["webhook"]) else []
    if address := alerts.addresses["mqtt"]:
        broker = Mqtt(address, alerts.mqtt_topic, kinds, on_acknowledge)
        channels.append(stack.enter_context(closing(broker)))
    return channels


class Watcher:
    def __init__(
        self,
        store: Archive,
        file: Path,
        settings: WatchSettings,
        is_trial: bool,
        stop: threading.Event,
        on_alert: OnAlert | None,
        stack: ExitStack,
    ) -> None:
        self._store, self._file, self._settings, self._stop = store, file, settings, stop
        self._stamps: tuple[int | None, object] = _stamp(file), None
        self._problems: dict[str, str] = {}
        self._status = WatchStatus(False, time.time(), [], 0, [])
        self._before = watch_status(archive=store.folder)
        # Earlier releases noted only names. Look them up before the settings change their meaning.
        self._watched_before = {
            each.id or (known.id if (known := store.cameras.with_alias(each.name)) else 0)
            for each in (self._before.cameras if self._before else ())
        }
        write_kinds_template(store.folder)
        cameras = apply_settings(store, file, settings.cameras)
        self._revision, self._scorers = settings_stamp(store), Scorers(store)
        self._alerting: dict[str, dict[Kind, Policy]] = {}
        if place := settings.status:
            server = serve_status((place.host, int(place.port)), lambda: self._status.as_of_now())
            stack.callback(stack.enter_context(server).shutdown)
        log.info("Loading the models (the first time, fetching them)")
        default_perceivers().load(wait=True)
        kinds = {
            camera.name: [*dict.fromkeys(kind.name for kind in self._scorers.alerting(camera))]
            for camera in cameras.values()
        }
        channels = open_channels(settings.alerts, kinds, self._acknowledge, stack)
        self._brokers = [channel for channel in channels if isinstance(channel, Mqtt)]
        self._dispatcher = Dispatcher(store.folder, channels, on_alert)
        self._cameras: dict[str, LiveCamera] = {}
        stack.callback(self._finish)
        stopped_at = self._before.time if self._before else None
        for name, own in settings.cameras.items():
            own = own.model_copy(update={"trial": own.trial or is_trial})
            live = LiveCamera(store, name, own, cameras[name], self._dispatcher, stopped_at)
            self._cameras[name], live.revision = live, self._revision
        if not channels:
            log.warning("There is no webhook or broker, so alerts are only stored and shown.")

    def run(self) -> None:
        for courier in self._dispatcher.couriers:
            courier.start()
        for live in self._cameras.values():
            if self._before and live.camera.id in self._watched_before:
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
        # What was wrong in the settings may be mended in kinds.toml.
        stamps = _stamp(self._file), self._problems.get("settings") and self._revision
        if stamps[0] and (stamps[0] != self._stamps[0] or (stamps[1] and stamps != self._stamps)):
            self._stamps = stamps
            with self._reporting("settings"):
                self._reload()
        store, undelivered = self._store, self._status.undelivered
        cameras, erased = {}, set()
        with self._reporting("archive"):
            undelivered, cameras = store.outbox.count(), store.cameras.all()
            erased = {
                store.recordings.get_any(e.recording_id).path for e in pending_erasures(store)
            }
        with self._reporting("kinds"):
            if (revision := settings_stamp(store)) != self._revision or self._problems.get("kinds"):
                self._scorers, self._revision = Scorers(store), revision
        states = []
        for name, live in self._cameras.items():
            with self._reporting(f"camera {name}"):
                live.check(cameras.get(live.camera.id, live.camera), self._revision, erased)
                self._note_policy(name, live)
            policies = self._alerting.get(name, {})
            states.append(live.status({kind.name: p.threshold for kind, p in policies.items()}))
        problems = [*self._problems.values(), *(c.problem for c in self._dispatcher.couriers)]
        problems += [f"not connected to {b.address}" for b in self._brokers if not b.is_connected]
        self._status = WatchStatus(
            True, time.time(), states, undelivered, list(filter(None, problems))
        )
        for broker in self._brokers:
            broker.report(self._status)
        with self._reporting("status"):
            save_status(self._store.folder, self._status)

    def _reload(self) -> None:
        """Apply the cameras' new policies. After a mistake, the old ones stay in force."""
        new, old = read_settings(self._file), self._settings
        running = {
            name: old.cameras[name].model_copy(update={key: getattr(own, key) for key in LIVE_KEYS})
            for name, own in new.cameras.items()
            if name in self._cameras
        }
        apply_settings(self._store, self._file, running)
        for name, own in running.items():
            live = self._cameras[name]
            live.settings = own.model_copy(update={"trial": live.settings.trial})
        others = {"cameras": {"__all__": LIVE_KEYS}}
        if new.model_dump(exclude=others) != old.model_dump(exclude=others):
            log.warning("%s has changes that apply only when `watch` is started again.", self._file)

    def _note_policy(self, name: str, live: LiveCamera) -> None:
        """Say what a camera alerts on, at the start and whenever that changes."""
        if (policies := self._scorers.alerting(live.camera)) != self._alerting.get(name):
            self._alerting[name] = policies
            log.info("%s", describe(live.camera, live.settings, policies, live.settings.trial))
        for kind in (kind for kind in policies if kind.rule and not live.settings.people):
            raise VedetteError(f"the rule {kind.name} needs people = true, and cannot alert")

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
            if address := self._settings.alerts.addresses["heartbeat"]:
                post(address, to_json(status))

    def _tidy(self) -> None:
        with open_archive(self._store.folder) as store:
            kept, now = self._settings.retention, time.time()
            if not apply_retention(store, kept.days, kept.gigabytes, kept.video == "all", now):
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
        for workers in (self._cameras.values(), self._dispatcher.couriers):
            deadline = time.monotonic() + FINISH_S
            for worker in workers:
                worker.finish()
            for worker in workers:
                if worker.is_alive():
                    worker.join(max(deadline - time.monotonic(), 0))
        if self._status.cameras:
            with suppress(OSError):
                save_status(self._store.folder, self._status)


def _stamp(file: Path) -> int | None:
    """An editor may take the file away for an instant."""
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return None
