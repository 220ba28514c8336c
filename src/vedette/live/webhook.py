"""Alerts and heartbeats by HTTP."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from vedette.core.errors import VedetteError
from vedette.live.address import Address
from vedette.live.dispatch import RefusedError
from vedette.live.messages import Message

TIMEOUT_S = 5.0


class Webhook:
    name = "webhook"

    def __init__(self, address: Address) -> None:
        self.address = address

    def send(self, message: Message) -> None:
        post(self.address, json.dumps(message))


def post(address: Address, body: str) -> None:
    """It follows no redirect and uses no proxy, so the message goes only where it was meant to."""
    headers = {"Content-Type": "application/json", "User-Agent": "vedette"}
    if address.user:
        login = base64.b64encode(f"{address.user}:{address.password}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    connect = HTTPSConnection if address.scheme == "https" else HTTPConnection
    port = address.port or connect.default_port
    try:
        with closing(connect(address.host, port, timeout=TIMEOUT_S)) as connection:
            connection.request(
                "POST", "/" + address.target.removeprefix("/"), body.encode(), headers
            )
            status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        raise VedetteError(getattr(error, "strerror", None) or type(error).__name__) from None
    if not 200 <= status < 300:
        raise RefusedError(f"it answered with status {status}")
