"""Print the tables of docs/speed.md. Each baseline is timed in the same run, as a whole process.

    python benchmarks/speed.py DATA FOLDER [--large]

FOLDER keeps the recordings that are made for this.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from footage import CAMERA, Footage, ffmpeg

HERE, VEDETTE = Path(__file__).parent, Path(sys.executable).with_name("vedette")


class Timing(NamedTuple):
    seconds: float
    peak_mb: float


def timed(*command: object) -> Timing:
    started = time.perf_counter()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), **quiet).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(time.perf_counter() - started, peak_mb)


def scan(footage: Path, people: bool, spans: list[list[float]] | None = None) -> Timing:
    """A scan that misses one of the active `spans` gets no figure."""
    with TemporaryDirectory() as archive:
        options = [] if people else ["--no-people"]
        timing = timed(VEDETTE, "scan", footage, "--archive", archive, *options)
        lines = subprocess.check_output([VEDETTE, "coverage", "--json", "--archive", archive])
    found = json.loads(lines.splitlines()[0])["active"]
    for start, end in spans or ():
        if not any(first <= start + 0.5 and end - 0.5 <= last for first, last in found):
            sys.exit(f"the scan of {footage} missed {start} to {end} s")
    return timing


def decode(footage: Path) -> Timing:
    if footage.is_file():
        return timed("ffmpeg", "-i", footage, "-f", "null", "-")
    listed = footage.with_suffix(".txt")
    names = sorted(path.name for path in footage.iterdir())
    listed.write_text("".join(f"file {footage.name}/{name}\n" for name in names))
    return timed("ffmpeg", "-f", "concat", "-i", listed, "-f", "null", "-")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def figures(baseline: Timing, own: Timing) -> tuple[str, ...]:
    speed_up = f"**{baseline.seconds / own.seconds:.2f}x**"
    return f"{baseline.seconds:.1f} s", f"{own.seconds:.1f} s", speed_up, f"{own.peak_mb:,.0f} MB"


def goals(footage: Footage) -> None:
    day, busy = footage.day(10, 12), footage.day(100, 1)
    header("job", "baseline", "it takes", "vedette", "speed-up", "peak memory", "goal")
    decoding, spans = decode(day), footage.active_spans(day)
    row("typical day, `--no-people`", "ffmpeg", *figures(decoding, scan(day, False, spans)), "3x")
    row("typical day", "ffmpeg", *figures(decoding, scan(day, True, spans)), "2x")
    without, with_people = scan(busy, False), scan(busy, True)
    for job, baseline, script, own, goal in [
        ("always active, `--no-people`", "plain script", "encoder", without, "5x"),
        ("always active", "plain script", "people", with_people, "5x"),
        ("always active, `--no-people`", "C3D", "c3d", without, "6x"),
    ]:
        plain = timed(sys.executable, HERE / "plain_script.py", busy, script)
        row(job, baseline, *figures(plain, own), goal)


def large_inputs(footage: Footage) -> None:
    h265 = "-c:v libx265 -preset ultrafast -x265-params log-level=error:scenecut=0"
    inputs = {
        "4K, 5 minutes": footage.variant("4k", f"-s 3840x2160 {CAMERA} -g 50 -b:v 12M", 3),
        "H.265, 10 minutes": footage.variant("h265", f"{h265} -g 50 -b:v 2M", 6),
        "a keyframe every 100 s, 5 minutes": footage.variant("gop", f"{CAMERA} -g 2500 -b:v 2M", 3),
        "one 24-hour file, 360p": footage.quiet_day(),
        "10,000 ten-second files, 360p": footage.short_files(),
        "a crowd, 40 s, with people": footage.crowd(),
    }
    header("footage", "ffmpeg", "vedette", "speed-up", "peak memory")
    for name, path in inputs.items():
        row(name, *figures(decode(path), scan(path, "with people" in name)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="time the large inputs instead")
    arguments = parser.parse_args()
    footage = Footage(arguments.data, arguments.folder)
    with TemporaryDirectory() as folder:  # Fetch and convert the models before any timing.
        ffmpeg("-i", footage.day(100, 1), "-t", 3, "-c", "copy", clip := Path(folder, "clip.mp4"))
        scan(clip, people=True)
    if arguments.large:
        large_inputs(footage)
    else:
        goals(footage)
        subprocess.run(
            [sys.executable, HERE / "rescoring.py", arguments.data / "fights"], check=True
        )


if __name__ == "__main__":
    main()
