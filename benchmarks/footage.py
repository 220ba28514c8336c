"""Make the recordings that speed.py times. Each is made once, and kept in its folder."""

import json
import subprocess
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

CAMERA = "-preset veryfast -bf 0 -sc_threshold 0"
SMALL = f"-vf scale=640:360,fps=10 {CAMERA} -g 20 -b:v 100k"
FILES, FILE_S = 10_000, 10


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


class Footage:
    """`data` is the labelled footage, with tools/make_day.py beside it."""

    def __init__(self, data: Path, folder: Path) -> None:
        self._data, self._folder = data, folder
        folder.mkdir(parents=True, exist_ok=True)

    def day(self, active_percent: int, cycles: int) -> Path:
        """Cycles of 100 s. Its active spans are beside it, as JSON."""

        def make(out: Path) -> None:
            tool, source = self._data.parent / "tools/make_day.py", self._data / "pets09/s2l1.mp4"
            options = ["--active-percent", str(active_percent), "--cycles", str(cycles)]
            spans = subprocess.check_output([sys.executable, tool, source, out, *options])
            out.with_name(name).with_suffix(".json").write_bytes(spans)

        return self._kept(name := f"day-{active_percent}-{cycles}.mp4", make)

    def active_spans(self, day: Path) -> list[list[float]]:
        return json.loads(day.with_suffix(".json").read_text())["active_s"]

    def variant(self, name: str, options: str, cycles: int) -> Path:
        """The typical day, from another kind of camera."""

        def encode(out: Path) -> None:
            ffmpeg("-i", self.day(10, 12), "-t", 100, *options.split(), out)

        cycle = self._kept(f"{name}-cycle.mp4", encode)
        repeat = ["-stream_loop", cycles - 1, "-i", cycle, "-c", "copy"]
        return self._kept(f"{name}-{cycles}.mp4", lambda out: ffmpeg(*repeat, out))

    def crowd(self) -> Path:
        """Six times of the square at once, in a grid."""
        source = self._data / "pets09/s2l1.mp4"
        inputs = [part for n in range(6) for part in ("-ss", 12 * n, "-i", source)]
        options = f"-t 40 -filter_complex xstack=grid=3x2,scale=1920:1080,fps=25 {CAMERA} -g 50"
        return self._kept("crowd.mp4", lambda out: ffmpeg(*inputs, *options.split(), out))

    def quiet_day(self) -> Path:
        """24 hours at 360p, with ten active seconds every 2,000."""

        def make(out: Path) -> None:
            cycle, idle = self.variant("small", SMALL, 1), out.with_name("small-idle.mp4")
            ffmpeg("-i", cycle, "-t", 40, "-c", "copy", idle)
            names = ([cycle.name] + [idle.name] * 48) * 43
            (listed := out.with_suffix(".txt")).write_text("".join(f"file {n}\n" for n in names))
            ffmpeg("-f", "concat", "-i", listed, "-t", 24 * 3600, "-c", "copy", out)

        return self._kept("quiet-day.mp4", make)

    def short_files(self) -> Path:
        """A little more than that day, as one camera's ten-second files."""

        def make(out: Path) -> None:
            out.mkdir(exist_ok=True)
            cut = ["-t", FILES * FILE_S, "-f", "segment", "-segment_time", FILE_S]
            source = ["-stream_loop", 1, "-i", self.quiet_day(), "-c", "copy"]
            ffmpeg(*source, *cut, "-reset_timestamps", 1, out / "%05d.mp4")
            for n, path in enumerate(sorted(out.iterdir())):
                start = datetime(2024, 6, 1) + timedelta(seconds=n * FILE_S)
                path.rename(out / f"{start:%Y%m%d_%H%M%S}.mp4")

        return self._kept("short-files", make)

    def _kept(self, name: str, make: Callable[[Path], None]) -> Path:
        if not (path := self._folder / name).exists():
            make(unfinished := self._folder / f"unfinished-{name}")
            unfinished.rename(path)
        return path
