"""Measure the activation ranges of the int8 detector, and save them in the package.

    python recipes/calibrate_detr.py DATA

Takes the twelfth frame of a few clips from each folder. Labels are not read, and the footage on
which tracking is measured is left out.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from safetensors.torch import save_file

from vedette.perception.networks.detr import PeopleAndVehicles
from vedette.perception.networks.int8 import measure_ranges
from vedette.perception.people.detector import DETR, HEIGHT, RANGES_FILE, WIDTH
from vedette.video.frames import read_frames

CLIPS = {"fights": 10, "falls": 4, "crashes": 4, "dark_actions": 2, "ordinary": 4, "walkway": 1}


def examples(data: Path) -> Iterator[tuple[torch.Tensor]]:
    for folder, count in CLIPS.items():
        clips = sorted((data / folder).rglob("*.mp4"))
        for clip in clips[:: len(clips) // count][:count]:
            *_, (_, _, pixels) = islice(read_frames(clip, WIDTH, HEIGHT), 12)
            yield (torch.from_numpy(pixels),)


def main() -> None:
    network = PeopleAndVehicles(DETR.folder())
    layers = [
        name
        for name, layer in network.named_modules()
        if (isinstance(layer, torch.nn.ReLU) and "backbone" in name)
        or (isinstance(layer, torch.nn.Linear) and ".mlp." in name)
    ]
    save_file(measure_ranges(network, layers, examples(Path(sys.argv[1]))), RANGES_FILE)
    RANGES_FILE.chmod(0o644)
    print(f"Saved the ranges of {len(layers)} layers to {RANGES_FILE}")


if __name__ == "__main__":
    main()
