"""Incidents and coverage as a person reads them."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from vedette.api import Coverage, Hit, Incident, Track, Unjudged
from vedette.cli.output import clock, count, print_table, printable

WHEREABOUTS = ["time", "camera", "from", "to", "file"]


def print_incidents(incidents: Sequence[Incident]) -> None:
    print_table(
        ["id", "score", "kind", "tracks", *WHEREABOUTS, "why"],
        [
            [
                incident.id,
                f"{incident.score:.2f}" if incident.alert else f"({incident.score:.2f})",
                incident.kind
                + (f" ({incident.model})" if incident.model else "")
                + ("" if incident.measured else "*")
                + (f", {incident.verdict}" if incident.verdict else ""),
                " ".join(map(str, incident.tracks)),
                *_whereabouts(incident),
                incident.why
                + f" It may also be: {', '.join(incident.also)}." * bool(incident.also),
            ]
            for incident in incidents
        ],
    )
    if not all(incident.alert for incident in incidents):
        print(
            "( ) Not an alert: below the threshold, told as another kind, or silent by its kind, "
            "its camera's policy or your rejections."
        )
    if not all(incident.measured for incident in incidents):
        print("* The accuracy of this kind has not been measured.")
    _explain_estimates(incidents)


def print_tracks(tracks: Sequence[Track]) -> None:
    print_table(
        ["track", "score", *WHEREABOUTS],
        [
            [
                track.id,
                f"{track.score:.2f}" + "*" * track.colourless,
                *_whereabouts(track),
            ]
            for track in tracks
        ],
    )
    if tracks[0].matches:
        only = " They match the same outfit only." * (tracks[0].matches == "same outfit")
        print(f"These are candidates, not identities.{only}")
    if any(track.colourless for track in tracks):
        print("* Grey or infrared: much less reliable.")
    _explain_estimates(tracks)
    print(printable(f"Pictures: {tracks[0].thumbnail.with_name('track-N.jpg')}"))


def print_hits(hits: Sequence[Hit]) -> None:
    rows = [[hit.id, f"{hit.score:.2f}", *_whereabouts(hit)] for hit in hits]
    print_table(["id", "score", *WHEREABOUTS], rows)
    print("These are the closest, whether or not they match.")
    _explain_estimates(hits)


def _explain_estimates(found: Sequence[Incident | Track | Hit]) -> None:
    if any(each.time_source == "modified" for each in found):
        print("~ Only an estimate, from when the file was last modified.")


def _whereabouts(found: Incident | Track | Hit) -> list[str]:
    times = [clock(found.start_s), clock(found.end_s)]
    return [_wall_time(found.start, found.time_source), found.camera, *times, _short(found.file)]


def warn_of_unread(entries: Sequence[Coverage]) -> None:
    if unread := sum(entry.status != "complete" or entry.missing_before_s > 0 for entry in entries):
        print(
            f"Footage is unread or missing ({count(unread, 'file')}): see `vedette coverage`.",
            file=sys.stderr,
        )
    if poor := sum(entry.is_poor for entry in entries):
        text = f"Footage is too dark or too slow to judge ({count(poor, 'file')})"
        print(f"{text}: see `vedette coverage`.", file=sys.stderr)


def print_coverage(entries: Sequence[Coverage]) -> None:
    print_table(
        ["status", "camera", "start", "time from", "length", "active", "file"],
        [
            [
                entry.status,
                entry.camera,
                _wall_time(entry.start, entry.time_source),
                entry.time_source,
                "-" if entry.duration_s is None else clock(entry.duration_s),
                "-" if entry.duration_s is None else clock(entry.active_s),
                _short(entry.file),
            ]
            for entry in entries
        ],
    )


def print_coverage_summary(entries: Sequence[Coverage]) -> None:
    """The totals, then everything that was not read, with its cause."""
    cameras = {entry.camera for entry in entries}
    statuses = Counter(entry.status for entry in entries)
    length = clock(sum(entry.duration_s or 0 for entry in entries))
    active = clock(sum(entry.active_s for entry in entries))
    print(
        f"{count(len(entries), 'recording')} from {count(len(cameras), 'camera')}"
        f", {length} long, {active} active: {statuses['complete']:,} complete, "
        f"{statuses['partial']:,} partial, {statuses['refused']:,} refused."
    )
    for entry in entries:
        name = _short(entry.file)
        if entry.status == "refused" and entry.time_source == "arrival":  # It may have no file.
            name = f"{entry.camera}, from {_wall_time(entry.start, entry.time_source)}"
        if entry.missing_before_s:
            missing = clock(entry.missing_before_s)
            print(printable(f"  missing  {entry.camera}: no footage for {missing} before {name}"))
        if entry.status == "refused":
            print(printable(f"  refused  {name}: {entry.reason}"))
        for gap in entry.gaps:
            end = "the end" if gap.end_s is None else clock(gap.end_s)
            print(printable(f"  gap      {name}, {clock(gap.start_s)} to {end}: {gap.cause}"))
        for note in entry.notes:
            print(printable(f"  note     {name}: {note}"))
    _print_unjudged(entries)


def _print_unjudged(entries: Sequence[Coverage]) -> None:
    """A line for each camera and cause, as a poor camera is poor in every file."""
    found: dict[tuple[str, str, tuple[str, ...] | None], list[tuple[Path, Unjudged]]] = {}
    for entry in entries:
        for each in entry.unjudged:
            found.setdefault((entry.camera, each.cause, each.kinds), []).append((entry.file, each))
    for (camera, cause, kinds), spans in found.items():
        length, (file, first) = clock(sum(s.end_s - s.start_s for _, s in spans)), spans[0]
        print(
            printable(
                f"  unjudged {camera}, {length} in all, first at {clock(first.start_s)} of "
                f"{_short(file)}: {', '.join(kinds or ['anything'])} may be missed, as {cause}"
            )
        )


def _wall_time(time: datetime, source: str) -> str:
    return f"{'~' if source == 'modified' else ''}{time:%Y-%m-%d %H:%M:%S %Z}"


def _short(path: Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
