"""Spread a scan over a Ray cluster. Workers only read footage; the caller stores what they find."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from vedette.core.errors import UsageError, VedetteError
from vedette.perception.lanes import units_of
from vedette.perception.pipeline import Perceivers, Result, analyse
from vedette.perception.reading import Job

CORES_A_WORKER = 2
RESULTS_A_MESSAGE, MESSAGES_AHEAD = 30, 8
MAX_RETRIES = 5


@contextmanager
def connected(address: str) -> Iterator[Any]:
    # Ray reads these as it is imported. Without a token, whoever reaches a port can run code.
    os.environ.update(RAY_AUTH_MODE="token", RAY_USAGE_STATS_ENABLED="0")
    try:
        import ray
    except ImportError:
        raise UsageError("--cluster needs Ray: pip install 'vedette[cluster]'") from None
    if address.strip().lower() in ("", "local") or "://" in address:
        raise UsageError(
            "give the cluster's head as HOST:PORT, or auto, and scan from one of its nodes"
        )
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray has no one base class for these.
        raise VedetteError(f"cannot join the cluster at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def analyse_on(
    ray: Any, jobs: Iterable[Job], make_perceivers: Callable[[], Perceivers], gate: bool
) -> Generator[Result, None, None]:
    """Each job's results come in order, mixed with other jobs'.

    If a worker dies, Ray runs its unit again and drops the messages that had already come.
    """
    largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    work = ray.remote(_work).options(
        num_cpus=min(CORES_A_WORKER, largest or CORES_A_WORKER),
        max_retries=MAX_RETRIES,
        scheduling_strategy="SPREAD",
        _generator_backpressure_num_objects=MESSAGES_AHEAD,
    )
    # Each unit's tracks, by their numbers.
    running: dict[Any, dict[object, _TrackKey]] = {
        work.remote(unit, make_perceivers, gate): {} for unit in units_of(jobs)
    }
    while running:
        (messages,), _ = ray.wait(list(running), num_returns=1)
        try:
            results = ray.get(next(messages))
        except StopIteration:
            del running[messages]
            continue
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or type(error).__name__
            raise VedetteError(f"a worker failed: {cause}. Run the scan again to go on.") from error
        keys = running[messages] = running.pop(messages)  # To the back, so that all get a turn.
        for result in results:
            tracks = [replace(t, key=keys.setdefault(t.key, _TrackKey())) for t in result.tracks]
            yield replace(result, tracks=tracks)


class _TrackKey:
    """Stands for one of a worker's tracks."""


def _work(
    unit: list[Job], make_perceivers: Callable[[], Perceivers], gate: bool
) -> Iterator[list[Result]]:
    """A second run must send the very same messages, so they are cut by count and not by time."""
    numbers, serials = WeakKeyDictionary[object, int](), count()
    results: list[Result] = []
    for result in analyse(unit, make_perceivers(), gate):
        tracks = [replace(t, key=numbers.setdefault(t.key, next(serials))) for t in result.tracks]
        results.append(replace(result, tracks=tracks))
        if result.mark.is_final or len(results) == RESULTS_A_MESSAGE:
            yield results
            results = []
