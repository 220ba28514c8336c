"""The commands to review, hand over and forget. Each returns the exit status."""

import os
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from vedette import api
from vedette.cli.output import clock, count, print_json, printable, progress_bar
from vedette.cli.reports import print_hits, warn_of_unread


def _scope(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("archive", "camera", "since", "until")}


def serve(arguments: Namespace) -> int:
    from vedette.web import app
    from vedette.web.guard import is_loopback

    def announce(link: str) -> None:
        if not is_loopback(arguments.host) and not arguments.certificate:
            print(
                "Without --certificate, the network can read the password and video.",
                file=sys.stderr,
            )
        if arguments.json:
            print_json([{"url": link}])
        else:
            print(f"Open {link}\nPress Ctrl-C to stop.")
        sys.stdout.flush()

    password = os.environ.get("VEDETTE_PASSWORD")
    place = arguments.archive, arguments.host, arguments.port
    with suppress(KeyboardInterrupt):
        app.serve(*place, password, arguments.name, arguments.certificate, announce)
    return 0


def search(arguments: Namespace) -> int:
    with progress_bar() as show:
        hits = api.search(
            " ".join(arguments.text),
            like=arguments.like,
            limit=arguments.limit,
            on_progress=show,
            **_scope(arguments),
        )
    if arguments.json:
        print_json(hits)
    elif hits:
        print_hits(hits)
    else:
        print("There is no activity in what was read.")
    warn_of_unread(api.coverage(archive=arguments.archive, camera=arguments.camera))
    return 0


def export(arguments: Namespace) -> int:
    # An option that is passed over would let more footage out than was meant.
    filters = ("confirmed", "kind", "camera", "since", "until", "limit")
    given = [name for name in filters if getattr(arguments, name)]
    if given and (arguments.items or arguments.route or arguments.labels):
        raise api.UsageError(
            f"--{given[0]} picks incidents; it cannot narrow ids, a route or labels"
        )
    if arguments.labels and (arguments.items or arguments.blur):
        raise api.UsageError(
            "--labels writes every verdict and mark, unblurred; it takes no ids or --blur"
        )
    with progress_bar() as show:
        options = {"archive": arguments.archive, "on_progress": show}
        if arguments.labels:
            out = api.export_labels(arguments.out, **options)
        else:
            out = api.export(arguments.out, _items(arguments), blur=arguments.blur, **options)
    if arguments.json:
        print_json([{"file": out}])
    else:
        print(f"Saved {printable(out)}")
    return 0


def _items(arguments: Namespace) -> list[str]:
    if arguments.route:
        for route in api.routes(archive=arguments.archive):
            if route.name == arguments.route:
                return [*arguments.items, *(f"track-{track.id}" for track in route.tracks)]
        raise api.UsageError(f"no route is called {arguments.route!r}")
    if arguments.items:
        return list(arguments.items)
    verdict: Any = "confirmed" if arguments.confirmed else None
    found = api.incidents(kind=arguments.kind, verdict=verdict, **_scope(arguments))
    warn_of_unread(api.coverage(archive=arguments.archive, camera=arguments.camera))
    return [each.id for each in found if each.verdict != "rejected"][: arguments.limit]


def forget(arguments: Namespace) -> int:
    report = api.forget(tracks=arguments.track, **_scope(arguments))
    if arguments.json:
        print_json([report])
        return 0
    amounts = {
        "moment": report.moments,
        "track": report.tracks,
        "annotation": report.annotations,
        "alert": report.alerts,
        "clip": report.clips,
    }
    if report.recordings or any(amounts.values()):
        gone = ", ".join(count(amount, noun) for noun, amount in amounts.items())
        of = f" of {', '.join(report.cameras)}" * bool(report.cameras)
        print(printable(f"Forgot {gone} in {count(report.recordings, 'recording')}{of}."))
    else:
        print("The archive holds nothing of that, so nothing was forgotten.")
    if report.video_s:
        is_cut = "is hidden, and will be cut" if report.is_video_pending else "was cut"
        print(f"{clock(report.video_s)} {is_cut} out of the video that `watch` recorded.")
    for copy in report.copies:
        print(printable(f"The archive holds the same footage as {copy}; forget that by itself."))
    print("No file outside the archive was changed.")
    return 0
