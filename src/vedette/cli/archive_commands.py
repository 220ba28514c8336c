"""The commands on an archive. Each calls the API, prints the result and returns the exit status."""

import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from vedette import api
from vedette.archive import archive_folder
from vedette.cli.output import count, figure, print_json, print_table, printable, progress_bar
from vedette.cli.reports import (
    print_coverage,
    print_coverage_summary,
    print_incidents,
    warn_of_unread,
)

SCAN_SHOWS_INCIDENTS = 20
SCAN_SHOWS_CANDIDATES = 3


def scan(arguments: Namespace) -> int:
    # Fail before the long part.
    api.kinds(archive=arguments.archive, kinds_file=arguments.kinds_file)
    for model in arguments.model:
        api.add_model(model, archive=arguments.archive)
    if arguments.model and not (arguments.paths or arguments.again):
        with progress_bar() as show:
            api.refresh(archive=arguments.archive, on_progress=show)
        if not arguments.json:
            _print_top_incidents(arguments, files=None)
        return 0
    with progress_bar() as show:
        report = api.scan(
            arguments.paths or None,
            archive=arguments.archive,
            camera=arguments.camera,
            zone=arguments.zone,
            gate=arguments.gate,
            people=arguments.people,
            detector=arguments.detector,
            restore=arguments.restore,
            again=arguments.again,
            cluster=arguments.cluster,
            kinds_file=arguments.kinds_file,
            precision=arguments.precision,
            on_progress=show,
        )
    if arguments.json:
        print_json(report.coverage)
        return 1 if report.refused else 0
    _print_top_incidents(arguments, [entry.file for entry in report.coverage])
    print()
    print_coverage_summary(report.coverage)
    print(
        f"Read {count(len(report.read), 'file')} in {report.elapsed_s:.1f} s ({report.precision}); "
        f"{len(report.coverage) - len(report.read):,} not read again, {len(report.moved):,} moved, "
        f"{count(len(report.sidecars), 'sidecar file')} passed over."
    )
    print(f"Archive: {printable(archive_folder(arguments.archive))}")
    return 1 if report.refused else 0


def _print_top_incidents(arguments: Namespace, files: list[Path] | None) -> None:
    ranked = partial(
        api.incidents, archive=arguments.archive, kinds_file=arguments.kinds_file, files=files
    )
    with progress_bar() as show:
        found = ranked(limit=SCAN_SHOWS_INCIDENTS + 1, on_progress=show)
        best = found or ranked(include_weak=True, limit=SCAN_SHOWS_CANDIDATES)
    has_more = len(found) > SCAN_SHOWS_INCIDENTS
    amount = "More than " * has_more + count(min(len(found), SCAN_SHOWS_INCIDENTS), "incident")
    print(f"{amount} in what was read." + " The closest:" * (best != found))
    if best:
        print_incidents(best[:SCAN_SHOWS_INCIDENTS])
    if has_more:
        print("`vedette incidents` lists them all.")
    _mention_silent_kinds(arguments)


def _mention_silent_kinds(arguments: Namespace, **scope: str | None) -> None:
    known = api.kinds(archive=arguments.archive, kinds_file=arguments.kinds_file)
    if silent := ", ".join(kind.name for kind in known if not kind.alerts):
        print(
            printable(f"These do not alert: {silent}. `vedette incidents --shortlist` ranks them.")
        )
    for (camera, kind), n in api.silenced_incidents(archive=arguments.archive, **scope).items():
        text = f"By its policy, {camera} is silent on {count(n, f'{kind} incident')}"
        print(printable(f"{text}. `--kind {kind}` lists them."))


def incidents(arguments: Namespace) -> int:
    with progress_bar() as show:
        found = api.incidents(
            archive=arguments.archive,
            kind=arguments.kind,
            camera=arguments.camera,
            since=arguments.since,
            until=arguments.until,
            include_weak=arguments.all,
            shortlist=arguments.shortlist,
            verdict=arguments.verdict,
            threshold=arguments.threshold,
            limit=arguments.limit,
            kinds_file=arguments.kinds_file,
            on_progress=show,
        )
    if arguments.json:
        print_json(found)
    elif found:
        print_incidents(found)
    else:
        print("No incident in what was read." + " --all adds weaker ones." * (not arguments.all))
    is_everything = arguments.all or arguments.shortlist
    if not (arguments.json or arguments.kind or is_everything or arguments.threshold):
        _mention_silent_kinds(
            arguments, camera=arguments.camera, since=arguments.since, until=arguments.until
        )
    entries = api.coverage(archive=arguments.archive, camera=arguments.camera)
    if (arguments.kind or "").lower() == "unusual":
        for camera in api.cameras_warming_up(archive=arguments.archive):
            print(
                f"{printable(camera)} has not seen enough to know what is unusual.", file=sys.stderr
            )
    warn_of_unread(entries)
    return 0


def coverage(arguments: Namespace) -> int:
    entries = api.coverage(archive=arguments.archive, camera=arguments.camera)
    if arguments.json:
        print_json(entries)
    else:
        print_coverage(entries)
        print()
        print_coverage_summary(entries)
    return 0


def cameras(arguments: Namespace) -> int:
    settings = {
        "rename": arguments.rename,
        "zone": arguments.zone,
        "clock_error_s": arguments.clock_error,
        "aspect": arguments.aspect,
        "fps": arguments.fps,
        "default_policy": arguments.default_policy or None,
    }
    if arguments.name:
        listed = [api.set_camera(arguments.name, archive=arguments.archive, **settings)]
    elif any(value is not None for value in settings.values()):
        raise api.UsageError("name the camera to change; `vedette cameras` lists them")
    else:
        listed = api.cameras(archive=arguments.archive)
    if arguments.json:
        print_json(listed)
        return 0
    print_table(
        ["camera", "zone", "clock error", "aspect", "fps", "policy"],
        [
            [
                c.name,
                c.zone,
                f"{c.clock_error_s:+g} s",
                figure(c.aspect, 2),
                figure(c.fps, 2),
                _policy(c.policy),
            ]
            for c in listed
        ],
    )
    if arguments.aspect is not None or arguments.fps is not None:
        print("Scan this camera's footage again to apply the change.", file=sys.stderr)
    return 0


def _policy(policy: api.CameraPolicy | None) -> str:
    if policy is None:
        return "-"
    kinds = "the usual kinds" if policy.kinds is None else ", ".join(policy.kinds) or "no kind"
    thresholds = (f"{kind} from {value:g}" for kind, value in policy.thresholds.items())
    return "; ".join([kinds, *thresholds, *policy.schedule])


def kinds(arguments: Namespace) -> int:
    listed = api.kinds(archive=arguments.archive, kinds_file=arguments.kinds_file)
    if arguments.json:
        print_json(listed)
        return 0
    print_table(
        ["kind", "threshold", "alerts", "measured", "looks like"],
        [
            [
                k.name,
                k.threshold,
                "yes" if k.alerts else "no",
                "yes" if k.measured else "no",
                f"the rule `{k.rule.when}`" if k.rule else "; ".join(k.looks_like),
            ]
            for k in listed
        ],
    )
    own_file = arguments.kinds_file or archive_folder(arguments.archive) / "kinds.toml"
    print(f"\nAdd your own in {printable(own_file)}")
    return 0


def models(arguments: Namespace) -> int:
    if arguments.remove:
        api.remove_model(arguments.remove, archive=arguments.archive)
    listed = api.models(archive=arguments.archive)
    if arguments.json:
        print_json(listed)
    elif listed:
        print_table(
            ["model", "task", "method", "kinds"],
            [[m.name, m.task, m.method, ", ".join(m.kinds)] for m in listed],
        )
    else:
        print("No trained model. `vedette scan --model FILE` adds one.")
    return 0


def doctor(arguments: Namespace) -> int:
    if arguments.fetch:
        api.fetch_models(arguments.fetch)
    found = api.doctor(archive=arguments.archive)
    if arguments.json:
        print_json(found)
    else:
        print_table(["", "about", ""], [["ok" if f.ok else "LOOK", f.about, f.says] for f in found])
    return int(not all(finding.ok for finding in found))


def backup(arguments: Namespace) -> int:
    report = api.backup(arguments.out, archive=arguments.archive)
    if arguments.json:
        print_json([report])
        return int(bool(report.damage))
    print(
        f"Saved {printable(report.folder)}, with {count(report.recordings, 'recording')}, "
        f"{report.annotations:,} verdicts or marks, {count(report.sightings, 'route sighting')} "
        f"and {count(report.erasures, 'erasure')}."
    )
    if report.damage:
        print(f"The archive is damaged ({printable(report.damage)}), so use this one in its place.")
        lost = (
            f"Rows are lost from: {', '.join(report.lost)}. Run `vedette scan` on the new archive."
        )
        print(lost if report.lost else "Nothing was lost.")
        if "cameras" in report.lost:
            print("Set the cameras' time zones, clock errors and zones again.")
        if "erasures" in report.lost:
            print(
                "First repeat the `forget` commands in its access.log, or that footage comes back."
            )
    return int(bool(report.damage))
