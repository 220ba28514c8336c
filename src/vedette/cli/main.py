"""The entry point, and what each exit status means."""

import io
import os
import sys
from collections.abc import Sequence

from vedette.cli.arguments import build_parser
from vedette.core.errors import UsageError, VedetteError

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # Imported late, so that --help and wrong calls answer at once.
    from vedette.cli import (
        archive_commands,
        eval_command,
        learning_commands,
        live_commands,
        people_commands,
        review_commands,
    )
    from vedette.cli.output import printable

    commands = {
        "scan": archive_commands.scan,
        "incidents": archive_commands.incidents,
        "coverage": archive_commands.coverage,
        "cameras": archive_commands.cameras,
        "kinds": archive_commands.kinds,
        "models": archive_commands.models,
        "doctor": archive_commands.doctor,
        "backup": archive_commands.backup,
        "people": people_commands.people,
        "serve": review_commands.serve,
        "search": review_commands.search,
        "export": review_commands.export,
        "forget": review_commands.forget,
        "watch": live_commands.watch,
        "alerts": live_commands.alerts,
        "train": learning_commands.train,
        "eval": eval_command.evaluate,
        "predict": learning_commands.predict,
    }
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = commands[arguments.command](arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (VedetteError, OSError) as error:
        print("vedette:", *map(printable, str(error).splitlines()), file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError) else FAILED
    except KeyboardInterrupt:
        print("vedette: stopped; run the same command again to go on", file=sys.stderr)
        return INTERRUPTED
