"""Join short labelled clips into long recordings, split by source, to test learning from video.

    python recipes/join_clips.py CLIPS OUT

CLIPS has normal/, one other folder and groups.csv. OUT gets train/, with no times marked, and
test/ with spans.csv. An anomalous recording holds two incident clips among eight normal ones.
Normal clips recur within a part, never across the two. Needs ffmpeg.
"""

import random
import subprocess
import sys
from pathlib import Path

from vedette.tasks.folders import NORMAL, LabelledVideo, read_folders
from vedette.tasks.splits import folds
from vedette.video.frames import duration_s

CLIPS_PER_RECORDING, INCIDENTS_PER_RECORDING, FPS = 10, 2, 25


def join(clips: list[LabelledVideo], target: Path) -> list[tuple[float, float]]:
    """Write one recording, and return the spans of its incident clips."""
    lengths = [int(duration_s(clip.path) * FPS) - 1 for clip in clips]
    fit = "scale=640:360:force_original_aspect_ratio=decrease,pad=640:360:-1:-1,setsar=1"
    steps = [f"[{n}]fps={FPS},trim=end_frame={end},{fit}[c{n}];" for n, end in enumerate(lengths)]
    graph = "".join([*steps, *(f"[c{n}]" for n in range(len(clips))), f"concat={len(clips)}"])
    inputs = [part for clip in clips for part in ("-i", str(clip.path))]
    options = ["-filter_complex", graph, "-an", "-preset", "veryfast", "-g", "50", str(target)]
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *inputs, *options], check=True)
    return [
        (sum(lengths[:n]) / FPS, sum(lengths[: n + 1]) / FPS)
        for n, clip in enumerate(clips)
        if clip.label != NORMAL
    ]


def main() -> None:
    out, draw = Path(sys.argv[2]), random.Random(0)
    rows = ["video,label,start_s,end_s"]
    split = folds(read_folders(Path(sys.argv[1])), 2)[0]
    for part, clips in zip(["train", "test"], split, strict=True):
        normal = [clip for clip in clips if clip.label == NORMAL]
        incidents = [clip for clip in clips if clip.label != NORMAL]
        draw.shuffle(incidents)
        label = incidents[0].label
        for n, first in enumerate(range(0, len(incidents), INCIDENTS_PER_RECORDING)):
            chosen = incidents[first : first + INCIDENTS_PER_RECORDING]
            chosen += draw.sample(normal, CLIPS_PER_RECORDING - len(chosen))
            draw.shuffle(chosen)
            spans = join(chosen, out / part / label / f"{n:02}.mp4")
            if part == "test":
                rows += [f"{label}/{n:02}.mp4,{label},{start},{end}" for start, end in spans]
            if n % 2 == 0:
                join(draw.sample(normal, CLIPS_PER_RECORDING), out / part / NORMAL / f"{n:02}.mp4")
    (out / "test" / "spans.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
