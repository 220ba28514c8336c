"""The commands about people. Each prints its result and returns the exit status."""

import sys
from argparse import Namespace

from vedette import api
from vedette.cli.output import count, print_json, printable, progress_bar
from vedette.cli.reports import print_tracks


def people(arguments: Namespace) -> int:
    scope = {"archive": arguments.archive, "camera": arguments.camera}
    if arguments.mot:
        if arguments.like or arguments.since or arguments.until or arguments.limit:
            raise api.UsageError("--mot writes whole recordings; only --camera narrows it")
        files = api.export_tracks(arguments.mot, vehicles=arguments.vehicles, **scope)
        if arguments.json:
            print_json({"file": file} for file in files)
        else:
            print(f"Wrote {count(len(files), 'file')} to {printable(arguments.mot)}")
        return 0
    with progress_bar() as show:
        found = api.people(
            arguments.like,
            since=arguments.since,
            until=arguments.until,
            vehicles=arguments.vehicles,
            limit=arguments.limit,
            on_progress=show,
            **scope,
        )
    if arguments.json:
        print_json(found)
    elif found:
        print_tracks(found)
    else:
        print("No track in what was read.")
    if unread := sum(not e.people or e.status != "complete" for e in api.coverage(**scope)):
        print(
            f"Not searched for people, or not wholly: {count(unread, 'file')}. "
            "See `vedette coverage`, and scan without --no-people.",
            file=sys.stderr,
        )
    return 0
