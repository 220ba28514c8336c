"""The commands for live cameras. Each returns the exit status."""

import logging
import signal
import sys
import threading
from argparse import Namespace

from vedette import api
from vedette.cli.output import print_json, print_table
from vedette.core.jsonable import to_json


def watch(arguments: Namespace) -> int:
    if arguments.test:
        results = api.send_test_alert(arguments.settings)
        if arguments.json:
            print_json({"to": address, "error": error} for address, error in results.items())
        else:
            print_table(
                ["to", "test alert"], [[to, error or "delivered"] for to, error in results.items()]
            )
        return int(any(results.values()))
    handler = logging.StreamHandler(sys.stderr if arguments.json else sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("vedette.live")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends it at once.
        # Setting it here could wait for a lock that the interrupted code holds.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)

    def show(message: dict[str, object]) -> None:
        if arguments.json:
            print(to_json(message), flush=True)

    api.watch(
        arguments.settings,
        archive=arguments.archive,
        trial=arguments.trial,
        stop=stop,
        on_alert=show,
    )
    return 0


def alerts(arguments: Namespace) -> int:
    for alert_id in arguments.acknowledge:
        api.acknowledge(alert_id, archive=arguments.archive)
    found = api.alerts(archive=arguments.archive, camera=arguments.camera, limit=arguments.limit)
    if arguments.json:
        print_json(found)
    else:
        print_table(
            ["id", "time", "camera", "kind", "state", "clip or reason"],
            [
                [
                    a.id,
                    f"{a.start:%Y-%m-%d %H:%M:%S}",
                    a.camera,
                    a.kind,
                    _state(a),
                    a.message["clip"] or a.message["reason"] or "",
                ]
                for a in found
            ],
        )
    if not (status := api.watch_status(archive=arguments.archive)) or not status.running:
        print("`vedette watch` is not running.", file=sys.stderr)
    return 0


def _state(alert: api.Alert) -> str:
    if alert.trial:
        return "trial"
    if alert.undelivered:
        return f"waiting for {' and '.join(alert.undelivered)}"
    return "acknowledged" if alert.acknowledged else "open"
