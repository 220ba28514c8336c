"""The commands and their options. This imports nothing heavy."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="vedette", description="Tells you what happened in your surveillance video."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, archive: bool = True) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--json", action="store_true", help="print one JSON object a line")
        if archive:
            added.add_argument(
                "--archive",
                type=Path,
                metavar="DIR",
                help="where results are kept (default: VEDETTE_ARCHIVE, or your data folder)",
            )
        return added

    _scan(command("scan", "read recordings, and rank the incidents in them"))
    _incidents(command("incidents", "list incidents, most likely first"))
    coverage = command("coverage", "show what was read, and every gap and refused file")
    coverage.add_argument("--camera", help="only this camera")
    _cameras(command("cameras", "list cameras, or set one's time zone, clock error or shape"))
    _kinds_option(command("kinds", "list the kinds of incident, and where to add your own"))
    _eval(command("eval", "measure accuracy on labelled footage", archive=False))
    return parser


def _scan(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    parser.add_argument("--camera", help="put every recording under this camera")
    parser.add_argument("--zone", help="the cameras' time zone (default: this machine's)")
    _pipeline_options(parser)
    _kinds_option(parser)


def _incidents(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="add candidates below the threshold")
    parser.add_argument("--kind", help="only this kind")
    parser.add_argument("--camera", help="only this camera")
    parser.add_argument("--since", metavar="TIME", help="such as '2024-03-09 22:00', camera time")
    parser.add_argument("--until", metavar="TIME", help="a bare date includes all of that day")
    parser.add_argument("--threshold", type=float, help="from 0 to 1, in place of each kind's own")
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N")
    _kinds_option(parser)


def _cameras(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="CAMERA")
    parser.add_argument("--zone", help="such as Europe/Berlin")
    parser.add_argument(
        "--clock-error",
        type=float,
        metavar="SECONDS",
        help="how far its clock runs ahead; negative if it is behind",
    )
    parser.add_argument("--aspect", type=ratio, help="the picture's true shape, such as 16:9")
    parser.add_argument("--fps", type=float, help="the rate of files that have no timestamps")


def _eval(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=["incidents"])
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder per kind, and normal/")
    _pipeline_options(parser)
    _kinds_option(parser)


def _pipeline_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-gate",
        dest="gate",
        action="store_false",
        help="decode idle time too: slower, but sees what comes and goes between keyframes",
    )
    parser.add_argument(
        "--precision", choices=["int8", "float"], help="default: int8 on x86, float elsewhere"
    )


def _kinds_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--kinds", type=Path, metavar="FILE", help="your own kinds, in place of the archive's"
    )


def ratio(text: str) -> float:
    width, _, height = text.replace("/", ":").replace("x", ":").partition(":")
    if not float(height or 1):
        raise ArgumentTypeError("the height cannot be 0")
    return float(width) / float(height or 1)
