"""Measure the activation ranges of the int8 clip encoder, and save them in the package.

    python recipes/calibrate_xclip.py DATA

Takes the first region of one window from every few clips of DATA/fights, falls, crashes,
dark_actions, ordinary, walkway and pets09. Labels are not read. The footage must be real:
ranges from generated shapes make the embeddings useless.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file

from vedette.networks.int8 import measure_ranges
from vedette.networks.xclip import VideoTower, load_xclip
from vedette.perception.encoder import RANGES_FILE, XCLIP, clip_inputs
from vedette.perception.reading import Job, read_windows
from vedette.perception.regions import find_regions
from vedette.perception.windows import Window

CLIPS_PER_FOLDER = {
    "fights": 24,
    "falls": 12,
    "crashes": 8,
    "dark_actions": 6,
    "ordinary": 4,
    "walkway": 2,
    "pets09": 1,
}


def examples(data: Path) -> Iterator[tuple[torch.Tensor, ...]]:
    for folder, count in CLIPS_PER_FOLDER.items():
        clips = sorted(
            path for path in (data / folder).rglob("*") if path.suffix in (".mp4", ".avi")
        )
        for clip in clips[:: len(clips) // count][:count]:
            windows = [item for item in read_windows([Job(clip)]) if isinstance(item, Window)]
            if windows:
                window = windows[len(windows) // 2]
                regions = find_regions(window.energy, window.pictures[0].shorter_side_pixels)
                inputs = clip_inputs(window.pictures, regions[0])
                yield tuple(torch.from_numpy(array.copy()) for array in inputs)


def main() -> None:
    tower = VideoTower(load_xclip(XCLIP.folder())).eval()
    layers = [
        name
        for name, module in tower.named_modules()
        if isinstance(module, torch.nn.Linear) and name.startswith(("embed_patch", "layers"))
    ]
    save_file(measure_ranges(tower, layers, examples(Path(sys.argv[1]))), RANGES_FILE)
    RANGES_FILE.chmod(0o644)
    print(f"Saved the ranges of {len(layers)} layers to {RANGES_FILE}")


if __name__ == "__main__":
    main()
