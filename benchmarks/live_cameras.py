"""Watch many cameras over RTSP on this machine, and report lag, shed footage, load and memory.

    python benchmarks/live_cameras.py VIDEO CAMERAS MINUTES [--fall CLIP START_S]

Each camera loops VIDEO from another place in it. With --fall, one more plays each such clip
first, and the delay from its fall to each alert is given. It needs ffmpeg, mediamtx and mosquitto.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import vedette
from vedette.video.frames import duration_s

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from media import ffmpeg
from servers import Site, until

REPORTS = 10


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds and megabytes of a process with its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = kilobytes = 0
    for each in (pid, *children):
        ticks += sum(map(int, Path(f"/proc/{each}/stat").read_text().split()[13:15]))
        kilobytes += int(Path(f"/proc/{each}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return ticks / os.sysconf("SC_CLK_TCK"), kilobytes / 1000


def play_staggered(site: Site, video: Path, count: int) -> str:
    length_s = duration_s(video)
    for n in range(count):
        turned = site.folder / f"{n}.mp4"
        ffmpeg(
            "-stream_loop",
            2,
            "-i",
            video,
            "-ss",
            n * length_s / count,
            "-t",
            length_s + 2,
            "-c",
            "copy",
            turned,
        )
        site.play(turned, f"c{n}", "-stream_loop", -1)
    return "".join(site.camera(f"c{n}") for n in range(count))


def report(pid: int, minutes: float) -> None:
    print("| minute | cores | memory | worst lag | shed | not ok | alerts |\n" + "|---" * 7 + "|")
    every_s, used_s = minutes * 60 / REPORTS, usage(pid)[0]
    for n in range(1, REPORTS + 1):
        lag_s, unwell, deadline = 0.0, set(), time.monotonic() + every_s
        while time.monotonic() < deadline:
            cameras = vedette.watch_status().cameras
            lag_s = max(lag_s, *(camera.lag_s for camera in cameras))
            unwell |= {camera.state for camera in cameras} - {"ok"}
            time.sleep(1)
        before_s, (used_s, megabytes) = used_s, usage(pid)
        shed_s, alerts = sum(c.shed_s for c in cameras), sum(c.alerts for c in cameras)
        cells = f"{(used_s - before_s) / every_s:.2f} | {megabytes:.0f} MB | {lag_s:.1f} s"
        cells += f" | {shed_s:.0f} s"
        print(f"| {n * every_s / 60:.1f} | {cells} | {' '.join(unwell)} | {alerts} |", flush=True)


def time_fall(site: Site, clip: Path, start_s: float) -> None:
    hooked, published, started = len(site.hook.of("fall")), len(site.by_mqtt("fall")), time.time()
    site.play(clip, "fall").process.wait()
    time.sleep(2)
    for name, alerts in {
        "webhook": site.hook.of("fall")[hooked:],
        "MQTT": site.by_mqtt("fall")[published:],
    }.items():
        print(
            name, [round(alert["arrived"] - started - start_s, 1) for alert in alerts], flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("cameras", type=int)
    parser.add_argument("minutes", type=float)
    parser.add_argument("--fall", nargs=2, action="append", default=[])
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, Site(Path(folder)) as site:
        os.environ.setdefault("VEDETTE_ARCHIVE", f"{folder}/archive")
        site.start_rtsp()
        site.start_broker()
        cameras = play_staggered(site, arguments.video, arguments.cameras)
        watch = site.watch(cameras + site.camera("fall") * bool(arguments.fall))
        until(vedette.watch_status, 600)
        for clip, start_s in arguments.fall:
            time_fall(site, Path(clip), float(start_s))
        if arguments.minutes:
            report(watch.process.pid, arguments.minutes)


if __name__ == "__main__":
    main()
