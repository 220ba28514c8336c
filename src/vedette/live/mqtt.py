"""Alerts and health by MQTT, announced to Home Assistant."""

import base64
import json
import threading
from collections.abc import Callable, Iterator
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from vedette.archive.alerts import HEALTH_KINDS
from vedette.archive.watch_status import WatchStatus
from vedette.core.errors import VedetteError
from vedette.core.jsonable import to_json
from vedette.core.names import plain_name
from vedette.live.address import Address
from vedette.live.messages import TEST, Message

TIMEOUT_S, KEEP_ALIVE_S, MAX_QUEUED = 5.0, 10, 100
DISCOVERY = "homeassistant"


class Mqtt:
    """`kinds` says what each camera can raise. With none, it only sends, and announces nothing."""

    name = "mqtt"

    def __init__(
        self,
        address: Address,
        topic: str,
        kinds: dict[str, list[str]],
        acknowledge: Callable[[str], None],
    ) -> None:
        self.address, self._topic, self._kinds = address, topic, kinds
        self._acknowledge, self._states = acknowledge, dict[str, str]()
        self._connected, self._refusal = threading.Event(), ""
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.scheme == "mqtts":
            client.tls_set()
        if kinds:
            client.will_set(f"{topic}/status", "offline", qos=1, retain=True)
        client.max_queued_messages_set(MAX_QUEUED)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_disconnect = lambda *_: self._connected.clear()
        port = address.port or (8883 if address.scheme == "mqtts" else 1883)
        client.connect_async(address.host, port, KEEP_ALIVE_S)
        client.loop_start()

    @property
    def is_connected(self) -> bool:
        return self._connected.is_set()

    def send(self, message: Message) -> None:
        if not self._connected.wait(TIMEOUT_S):
            raise VedetteError(self._refusal or "the broker cannot be reached")
        own = f"{self._topic}/{plain_name(message['camera'])}"
        if picture := message["thumbnail_base64"]:
            self._client.publish(f"{own}/thumbnail", base64.b64decode(picture))
        text = json.dumps(message | {"event_type": message["kind"]})
        try:
            (sent := self._client.publish(f"{own}/alert", text, qos=1)).wait_for_publish(TIMEOUT_S)
            if sent.is_published():
                return
        except (RuntimeError, ValueError) as error:
            raise VedetteError(str(error)) from None
        raise VedetteError("the broker did not confirm it")

    def report(self, status: WatchStatus) -> None:
        if (kinds := {camera.name: list(camera.kinds) for camera in status.cameras}) != self._kinds:
            # A camera has another name, or another policy. An empty message clears a retained one.
            before = set(self._retained())
            self._kinds = kinds
            for topic in before - set(self._retained()):
                self._keep(topic, "")
            self._announce()
        for camera in status.cameras:
            if self.is_connected and self._states.get(camera.name) != camera.state:
                self._states[camera.name] = camera.state
                self._keep(f"{self._topic}/{plain_name(camera.name)}/state", camera.state)

    def beat(self, status: WatchStatus) -> None:
        self._client.publish(f"{self._topic}/heartbeat", to_json(status))

    def close(self) -> None:
        if self._kinds:
            self._keep(f"{self._topic}/status", "offline")
        self._client.disconnect()
        self._client.loop_stop()

    def _keep(self, topic: str, text: str) -> None:
        self._client.publish(topic, text, retain=True)

    def _on_connect(self, client: Client, _: object, __: object, reason: Any, ___: object) -> None:
        self._refusal = f"the broker refused: {reason}" * reason.is_failure
        if reason.is_failure:
            return
        if self._kinds:
            client.subscribe([(f"{DISCOVERY}/status", 0), (f"{self._topic}/acknowledge", 1)])
            self._announce()
        self._connected.set()

    def _on_message(self, _: Client, __: object, message: MQTTMessage) -> None:
        text = message.payload.decode(errors="replace").strip()
        if message.topic == f"{DISCOVERY}/status":
            if text == "online":
                self._announce()
        elif not message.retain:  # An old "all" must not silence what came after it.
            self._acknowledge(text)

    def _announce(self) -> None:
        for component, name, entity in self._entities():
            topic, unique = self._discovery(component, name)
            entity |= {"unique_id": unique, "availability_topic": f"{self._topic}/status"}
            self._keep(topic, json.dumps(entity))
        self._keep(f"{self._topic}/status", "online")
        self._states = {}

    def _retained(self) -> Iterator[str]:
        yield from (f"{self._topic}/{plain_name(camera)}/state" for camera in self._kinds)
        yield from (self._discovery(component, name)[0] for component, name, _ in self._entities())

    def _discovery(self, component: str, name: str) -> tuple[str, str]:
        """An entity's topic and unique id."""
        unique = plain_name(f"{self._topic}_{name}")
        return f"{DISCOVERY}/{component}/{unique}/config", unique

    def _entities(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        device = {"identifiers": [self._topic], "name": "vedette"}
        press = {"command_topic": f"{self._topic}/acknowledge", "payload_press": "all"}
        yield "button", "acknowledge", {"name": "Acknowledge alerts", "device": device, **press}
        for camera, kinds in self._kinds.items():
            own = f"{self._topic}/{plain_name(camera)}"
            device = {"identifiers": [own], "name": camera, "manufacturer": "vedette"}
            types = list(dict.fromkeys([*kinds, *HEALTH_KINDS, TEST]))
            parts: dict[str, dict[str, Any]] = {
                "event": {"name": "Alert", "state_topic": f"{own}/alert", "event_types": types},
                "sensor": {"name": "Health", "state_topic": f"{own}/state"},
                "image": {"name": "Last alert", "image_topic": f"{own}/thumbnail"},
            }
            for component, entity in parts.items():
                yield component, f"{camera}_{component}", entity | {"device": device}
