"""The time of one step of each online method, and whether it or memory grows over many.

python benchmarks/online_steps.py DATA/salads [STEPS_OF_THE_DEFAULT]
"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vedette
from vedette.tasks.online.options import DEFAULT, METHODS

TIMED = 1000


def step_ms(stream: vedette.OnlineStream, rows: np.ndarray) -> float:
    times = []
    for row in rows:
        started = time.perf_counter()
        stream.step(row)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def main() -> None:
    total = int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    print("| method | steps | first | last | memory grew by |\n|---|---|---|---|---|")
    for method in METHODS:
        with TemporaryDirectory() as folder:
            vedette.train(
                "online", sys.argv[1], out=Path(folder, "m"), method=method, settings={"steps": 1}
            )
            stream = vedette.OnlineStream(Path(folder, "m"))
        rows = np.random.default_rng(0).normal(size=(TIMED, stream.info.sizes["features"]))
        rounds = total // TIMED if method == DEFAULT else 3
        first_ms, before = step_ms(stream, rows), resident_mb()
        last_ms = [step_ms(stream, rows) for _ in range(rounds - 1)][-1]
        grown = f"{resident_mb() - before:.1f} MB"
        print(
            f"| {method} | {rounds * TIMED:,} | {first_ms:.2f} ms | {last_ms:.2f} ms | {grown} |",
            flush=True,
        )


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


if __name__ == "__main__":
    main()
