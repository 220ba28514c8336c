"""Time a warm `vedette scan`, as a whole process, beside ffmpeg and a plain script.

    python benchmarks/scan_speed.py MOSTLY_IDLE_VIDEO ALWAYS_ACTIVE_VIDEO [--spans FILE]

The spans file is JSON, {"active_s": [[start, end], ...]}, for the mostly idle video.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

VEDETTE = Path(sys.executable).with_name("vedette")


def timed(*command: object) -> tuple[float, float]:
    """The command's wall time in seconds and its peak memory in megabytes."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([str(part) for part in command], stdin=subprocess.DEVNULL, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, peak_mb


def compare(title: str, video: Path, baseline: list[object]) -> list[list[float]]:
    """Print a row without people and one with, and return the spans that the scan found active."""
    baseline_s, _ = timed(*baseline)
    for options in (["--no-people"], []):
        with TemporaryDirectory() as archive:
            scan_s, peak_mb = timed(VEDETTE, "scan", video, "--archive", archive, *options)
            coverage = subprocess.check_output(
                [VEDETTE, "coverage", "--json", "--archive", archive]
            )
        print(
            f"| {title} {' '.join(options)} | {baseline_s:.1f} s | {scan_s:.1f} s "
            f"| {baseline_s / scan_s:.2f}x | {peak_mb:.0f} MB |",
            flush=True,
        )
    return json.loads(coverage)["active"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mostly_idle", type=Path)
    parser.add_argument("always_active", type=Path)
    parser.add_argument("--spans", type=Path)
    arguments = parser.parse_args()
    idle, active = arguments.mostly_idle, arguments.always_active

    with TemporaryDirectory() as folder:  # Fetch and convert the models before any timing.
        clip = Path(folder, "clip.mp4")
        timed("ffmpeg", "-i", active, "-t", 3, "-c", "copy", clip)
        timed(VEDETTE, "scan", clip, "--archive", Path(folder, "archive"))

    print("| footage, baseline | baseline | scan | speed-up | scan's peak memory |")
    print("|---|---|---|---|---|")
    found = compare("mostly idle, ffmpeg", idle, ["ffmpeg", "-i", idle, "-f", "null", "-"])
    plain = Path(__file__).with_name("plain_script.py")
    compare("always active, plain script", active, [sys.executable, plain, active])
    if arguments.spans:
        spans = json.loads(arguments.spans.read_text())["active_s"]
        seen = sum(any(a <= s + 0.5 and e - 0.5 <= b for a, b in found) for s, e in spans)
        found_s, true_s = (sum(end - start for start, end in each) for each in (found, spans))
        print(f"\n{seen} of {len(spans)} active spans seen whole; {found_s:.0f} s for {true_s} s.")
    print(f"`vedette --help`: {timed(VEDETTE, '--help')[0]:.2f} s")


if __name__ == "__main__":
    main()
