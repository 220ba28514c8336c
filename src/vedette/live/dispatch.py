"""Store each alert first, then deliver it by every channel until it arrives."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from vedette.archive import open_archive
from vedette.archive.alerts import Delivery, StoredAlert, unpack_message
from vedette.core.errors import VedetteError
from vedette.live.address import Address
from vedette.live.messages import Message, as_sent

POLL_S, MAX_RETRY_S = 0.5, 4.0
MAX_UNSTORED = 1000

OnAlert = Callable[[dict[str, Any]], None]
log = logging.getLogger(__name__)


class RefusedError(VedetteError):
    """The other side is there, and would not take this message. It may take others."""


class Channel(Protocol):
    name: str
    address: Address

    def send(self, message: Message) -> None:
        """Raises VedetteError unless the other side has taken it."""


class Dispatcher:
    def __init__(
        self, archive: Path, channels: Sequence[Channel], on_alert: OnAlert | None
    ) -> None:
        self._archive, self._on_alert = archive, on_alert
        self.couriers = [Courier(archive, channel) for channel in channels]

    def raise_alert(self, alert: StoredAlert) -> None:
        couriers = [] if alert.trial else self.couriers
        message = unpack_message(alert.message, self._archive)
        log.warning("%s: %s%s", message["camera"], alert.kind, " (trial, not sent)" * alert.trial)
        try:
            with open_archive(self._archive) as store, store.transaction():
                if not store.alerts.find(id=alert.id):
                    # Its recording may have been replaced or removed while it was being read.
                    place = alert.recording_id if store.recordings.has(alert.recording_id) else None
                    store.alerts.add(replace(alert, recording_id=place))
                    for courier in couriers:
                        store.outbox.add(Delivery(alert.id, courier.channel.name))
        except (VedetteError, OSError) as error:  # A full disk must not silence it.
            log.error("cannot store an alert: %s", error)
            for courier in couriers:
                courier.unstored.append(alert)
        for courier in couriers:
            courier.wake.set()
        if self._on_alert:
            self._on_alert(message)

    def repeat(self, every_s: float) -> None:
        """Queue again what nobody has acknowledged."""
        with open_archive(self._archive) as store:
            for alert in store.alerts.due_again(now := time.time(), every_s):
                with store.transaction():
                    store.alerts.update(alert.id, repeats=int((now - alert.raised) / every_s))
                    waiting = {each.channel for each in store.outbox.find(alert_id=alert.id)}
                    for name in {courier.channel.name for courier in self.couriers} - waiting:
                        store.outbox.add(Delivery(alert.id, name))


class Courier(threading.Thread):
    """One channel's deliveries, so that a dead channel holds up no other."""

    def __init__(self, archive: Path, channel: Channel) -> None:
        super().__init__(daemon=True)
        self.channel, self.problem = channel, ""
        self.unstored: deque[StoredAlert] = deque(maxlen=MAX_UNSTORED)
        self.wake, self._is_last_round, self._archive = threading.Event(), False, archive

    def finish(self) -> None:
        self._is_last_round = True
        self.wake.set()

    def run(self) -> None:
        wait_s = POLL_S
        while True:
            is_last = self._is_last_round
            self.wake.clear()
            while self.unstored and not self._send(self.unstored[0]):
                self.unstored.popleft()
            with suppress(VedetteError, OSError):  # The cameras report a failing archive.
                self._deliver_due()
            if is_last:
                return
            wait_s = min(2 * wait_s, MAX_RETRY_S) if self.problem else POLL_S
            self.wake.wait(wait_s)

    def _deliver_due(self) -> None:
        """In order, except that what was refused waits behind the rest."""
        with open_archive(self._archive) as store:
            while delivery := store.outbox.next_due(self.channel.name, time.time()):
                error = next(map(self._send, store.alerts.find(id=delivery.alert_id)), None)
                if error is None:
                    store.outbox.remove([delivery.id])
                    continue
                if isinstance(error, RefusedError):
                    due = time.time() + POLL_S
                    store.outbox.update(delivery.id, due=due, attempts=delivery.attempts + 1)
                return

    def _send(self, alert: StoredAlert) -> Exception | None:
        """Why it did not arrive, if it did not."""
        failure, problem = None, ""
        try:
            self.channel.send(as_sent(alert, self._archive))
        except Exception as error:  # Whatever it is, the alert must be tried again.
            cause = error if isinstance(error, VedetteError) else type(error).__name__
            failure, problem = error, f"cannot deliver to {self.channel.address}: {cause}"
        if problem != self.problem:
            log.warning("%s", problem or f"delivering to {self.channel.address} again")
        self.problem = problem
        return failure
