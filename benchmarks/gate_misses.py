"""Check that skipping idle time loses nothing. Needs ffmpeg.

    python benchmarks/gate_misses.py DATA

1. Scans the labelled clips with the gate on and off, and compares the incidents.
2. Does the same with every tenth incident clip at a quarter of the height of an idle 1080p scene.
3. Plays one second of such clips between two keyframes, at a steady and at a variable bit rate.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import vedette

CAMERA = "-c:v libx264 -preset veryfast -bf 0 -g 50 -sc_threshold 0"
RATES = {"steady": "-b:v 4M -maxrate 4M -bufsize 8M", "variable": "-crf 26"}
SLOT_S = 14


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def with_insets(
    background: Path, clips: list[Path], longest_s: float, rate: str, out: Path
) -> None:
    """Each clip starts 0.4 s after a keyframe, in a slot of its own."""
    steps = ["[0]scale=1920:1080,setsar=1,format=yuv420p,loop=-1:1,fps=25[v0]"]
    for n in range(1, len(clips) + 1):
        place = f"{200 + n * 370 % 1200}:{100 + n * 230 % 700}"
        steps += [
            f"[{n}]fps=25,trim=duration={longest_s},scale=-2:270,"
            f"setpts=PTS+{n * SLOT_S + 0.4}/TB[c{n}]",
            f"[v{n - 1}][c{n}]overlay={place}:eof_action=pass[v{n}]",
        ]
    steps.append(f"[v{len(clips)}]noise=c0s=3:c0f=t")
    inputs = [part for path in [background, *clips] for part in ("-i", path)]
    length = ["-t", (len(clips) + 1) * SLOT_S, "-an"]
    ffmpeg(
        *inputs,
        "-filter_complex",
        ";".join(steps),
        *length,
        *f"{CAMERA} {RATES[rate]}".split(),
        out,
    )


def compare(title: str, paths: list[Path], scratch: Path) -> list[vedette.Incident]:
    found = {}
    for gate in (True, False):
        vedette.scan(paths, archive=scratch / f"{title} {gate}", gate=gate, people=False)
        found[gate] = vedette.incidents(archive=scratch / f"{title} {gate}")
    lost = [
        full
        for full in found[False]
        if not any(
            (seen.file, seen.kind) == (full.file, full.kind)
            and seen.start_s < full.end_s
            and full.start_s < seen.end_s
            for seen in found[True]
        )
    ]
    print(
        f"{title}: {len(found[True])} incidents with the gate, {len(lost)} more without", flush=True
    )
    for incident in lost:
        print(f"  {incident.kind} {incident.score} in {incident.file.name} at {incident.start_s} s")
    return found[True]


def main() -> None:
    data = Path(sys.argv[1])
    folders = [data / "fights/fight", data / "falls/fall", data / "crashes/crash"]
    clips = [clip for folder in folders for clip in sorted(folder.glob("*.mp4"))[::10]]
    with TemporaryDirectory() as name:
        scratch, background = Path(name), Path(name, "background.png")
        median = "fps=0.29,tmedian=radius=15"
        ffmpeg("-i", data / "pets09/s2l1.mp4", "-vf", median, "-frames:v", 1, background)

        with_insets(background, clips, SLOT_S - 4, "steady", video := scratch / "insets.mp4")
        found = compare("insets", [video], scratch)
        named = {(int((i.peak_s + 1) // SLOT_S), i.kind) for i in found}
        right = sum((n, clip.parent.name) in named for n, clip in enumerate(clips, 1))
        print(f"  {right} of the {len(clips)} clips alert as their own kind", flush=True)

        for rate in RATES:
            with_insets(background, clips[::2], 1, rate, video := scratch / f"{rate}.mp4")
            active = vedette.scan(video, archive=scratch / rate, people=False).coverage[0].active
            seen = {int((start + 1) // SLOT_S) for start, _ in active} - {0}
            print(
                f"between keyframes, {rate} rate: {len(seen)} of {len(clips[::2])} seen", flush=True
            )

        labelled = ["fights", "falls", "crashes", "ordinary", "walkway", "pets09"]
        compare("labelled", [data / folder for folder in labelled], scratch)


if __name__ == "__main__":
    main()
