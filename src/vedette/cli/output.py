"""Text, JSON and progress bars. What users wrote is never taken for markup or terminal codes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress as bars
from rich.cells import cell_len
from rich.console import Console

from vedette.core.jsonable import to_json
from vedette.core.progress import OnProgress, Progress

LOG_EVERY_S = 15


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def print_json(objects: Iterable[object]) -> None:
    for each in objects:
        print(to_json(each))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never cut or wrapped, so that a path can be copied."""
    lines = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def clock(seconds: float) -> str:
    """Such as 0:07.5 or 1:02:03."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    if minutes < 60:
        return f"{minutes}:{tenths / 10:04.1f}"
    return f"{minutes // 60}:{minutes % 60:02}:{tenths // 10:02}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar with a time estimate on standard error; in a log, a line now and then."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (
        bars.BarColumn(24),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=300,
        disable=not console.is_terminal,
    ) as bar:
        task_id = bar.add_task("", total=None)
        logged_at = time.monotonic()

        def show(progress: Progress) -> None:
            nonlocal logged_at
            message = printable(progress.message)
            bar.update(task_id, description=message, completed=progress.done)
            bar.update(task_id, total=progress.total or None)
            if console.is_terminal:
                return
            if not progress.total:
                console.print(message, soft_wrap=True)
            elif time.monotonic() - logged_at > LOG_EVERY_S:
                logged_at, task = time.monotonic(), bar.tasks[0]
                left = "some time" if task.time_remaining is None else clock(task.time_remaining)
                console.print(f"{task.percentage:.0f}%, {left} left: {message}", soft_wrap=True)

        yield show
