"""Read several cameras at once, where one reader could not keep the machine busy."""

import threading
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import groupby
from queue import Queue

from vedette.core.machine import cores
from vedette.perception.pipeline import Perceivers, Result, analyse
from vedette.perception.reading import Job

# Lanes share the networks and Python's lock, which is why more of them would not help.
CORES_A_LANE, MAX_LANES = 3, 6
RESULTS_AHEAD = 64


def units_of(jobs: Iterable[Job]) -> list[list[Job]]:
    """Group jobs into units that can be analysed independently.

    Files that may run into each other stay together, so results do not depend on the split.
    """
    units = []
    for (_, is_timed), group in groupby(jobs, lambda job: (job.camera, bool(job.start))):
        same = list(group)
        units += [same] if is_timed else [[job] for job in same]
    return units


def lane_count() -> int:
    """Give the number of units that this machine analyses at once."""
    return min(max(cores() // CORES_A_LANE, 1), MAX_LANES)


def analyse_in_lanes(
    jobs: Iterable[Job], perceivers: Perceivers, gate: bool
) -> Generator[Result, None, None]:
    """Do as `analyse` does, on several threads. A job's results stay in order among others'."""
    if (lanes := lane_count()) == 1:
        yield from analyse(jobs, perceivers, gate)
        return
    messages: Queue[Result | Future[None]] = Queue()
    room, stopped = threading.Semaphore(RESULTS_AHEAD), threading.Event()

    def read(unit: list[Job]) -> None:
        with closing(analyse(unit, perceivers, gate)) as results:
            for result in results:
                room.acquire()
                if stopped.is_set():
                    return
                messages.put(result)

    perceivers.load(wait=True)  # Once, and not by each lane.
    pool, units = ThreadPoolExecutor(lanes), units_of(jobs)
    try:
        for unit in units:
            pool.submit(read, unit).add_done_callback(messages.put)
        for _ in units:
            while isinstance(message := messages.get(), Result):
                room.release()
                yield message
            message.result()
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)
        room.release(lanes)
