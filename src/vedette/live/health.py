"""Raise an alert for each outage in which a camera is blind, and record the outage."""

import logging
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vedette.archive import open_archive
from vedette.archive.alerts import HEALTH_KINDS, Outage
from vedette.archive.cameras import Camera
from vedette.archive.watch_status import State
from vedette.core.errors import VedetteError
from vedette.live.dispatch import Dispatcher
from vedette.live.messages import notice

BLIND: tuple[State, ...] = ("down", "frozen", "covered", "failing")
STEADY_S = 2.0
# A camera that keeps failing must work for longer before it counts as well again.
FLAPS, FLAPS_WITHIN_S, STEADY_AFTER_FLAPS_S = 6, 300.0, 60.0

log = logging.getLogger(__name__)


class Health:
    def __init__(self, archive: Path, dispatcher: Dispatcher, is_trial: bool) -> None:
        self.state: State = "starting"
        self.reason = ""
        self._archive, self._dispatcher, self._is_trial = archive, dispatcher, is_trial
        self._raised: set[State] = set()
        self._unwell_at = 0.0
        self._spells_at: deque[float] = deque(maxlen=FLAPS)

    def update(self, camera: Camera, state: State, reason: str = "", since_s: float = 0.0) -> None:
        """`since_s` is how long it had been so before anyone could tell."""
        now = time.monotonic()
        if state not in ("ok", "starting"):
            self._unwell_at = now
        elif self._raised:
            is_flapping = (
                len(self._spells_at) == FLAPS and now - self._spells_at[0] < FLAPS_WITHIN_S
            )
            if state == "starting" or now - self._unwell_at < (
                STEADY_AFTER_FLAPS_S if is_flapping else STEADY_S
            ):
                return
            since_s = now - self._unwell_at
        before, self.state, self.reason = self.state, state, reason
        if state == before:
            return
        began = time.time() - since_s
        if state == "ok":
            self._recover(camera)
        elif state not in self._raised:
            log.warning("%s: %s", camera.name, reason)
            self._spells_at.append(now)
            self._raised.add(state)
            self._raise(camera, began)
        with suppress(VedetteError, OSError), open_archive(self._archive) as store:
            for outage in store.outages.find(camera_id=camera.id):
                if outage.end is None:
                    store.outages.update(outage.id, end=max(began, outage.start))
            if state in BLIND:
                store.outages.add(Outage(camera.id, f"camera {state}: {reason}", began))

    def _recover(self, camera: Camera) -> None:
        raised, self._raised = self._raised, set()
        with suppress(VedetteError, OSError), open_archive(self._archive) as store:
            # Also those from before a restart.
            for kind in HEALTH_KINDS:
                for alert in store.alerts.find(camera_id=camera.id, kind=kind, acknowledged=None):
                    store.alerts.acknowledge(alert.id, time.time())
        if raised:
            self._raise(camera, time.time())
        else:
            log.info("%s: watching", camera.name)

    def _raise(self, camera: Camera, start: float) -> None:
        alert = notice(camera, f"camera_{self.state}", start, self.reason or None)
        acknowledged = start if self.state == "ok" else None  # Good news needs no acknowledging.
        self._dispatcher.raise_alert(
            replace(alert, trial=self._is_trial, acknowledged=acknowledged)
        )
