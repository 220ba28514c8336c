"""/health for a supervisor, and /metrics for Prometheus."""

import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vedette.archive.watch_status import State, WatchStatus
from vedette.core.errors import VedetteError
from vedette.core.jsonable import to_json


class _Figures(Collector):
    def __init__(self, status: Callable[[], WatchStatus]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, by = self._status(), ["camera"]
        yield GaugeMetricFamily("vedette_healthy", "1 while all is well", status.is_healthy)
        yield GaugeMetricFamily("vedette_undelivered", "Alerts still to send", status.undelivered)
        states = GaugeMetricFamily("vedette_camera_state", "1 for its state", labels=[*by, "state"])
        figures = {
            "lag_s": GaugeMetricFamily("vedette_lag_seconds", "How far behind it is", labels=by),
            "watched_s": CounterMetricFamily("vedette_watched_seconds", "Footage read", labels=by),
            "shed_s": CounterMetricFamily("vedette_shed_seconds", "Footage skipped", labels=by),
            "alerts": CounterMetricFamily("vedette_alerts", "Incidents raised", labels=by),
        }
        for camera in status.cameras:
            for state in get_args(State):
                states.add_metric([camera.name, state], camera.state == state)
            for field, family in figures.items():
                family.add_metric([camera.name], getattr(camera, field))  # type: ignore[attr-defined]
        yield from (states, *figures.values())


def serve_status(place: tuple[str, int], status: Callable[[], WatchStatus]) -> ThreadingHTTPServer:
    registry = CollectorRegistry()
    registry.register(_Figures(status))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, body, path = 404, b"", self.path.partition("?")[0]
            if path == "/health":
                code, body = 200 if (now := status()).is_healthy else 503, to_json(now).encode()
            elif path == "/metrics":
                code, body = 200, generate_latest(registry)
            self.send_response(code)
            kind = "application/json" if path == "/health" else "text/plain; version=0.0.4"
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """It is asked every few seconds."""

    try:
        server = ThreadingHTTPServer(place, Handler)
    except OSError as error:
        raise VedetteError(
            f"cannot serve the status on port {place[1]}: {error.strerror}"
        ) from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
