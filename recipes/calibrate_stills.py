"""Measure the activation ranges of the int8 detector and picture encoder, and save them.

    python recipes/calibrate_stills.py DATA

Takes the twelfth frame of a few clips from each folder, and for the picture encoder some people's
crops too. Labels are not read, and the footage on which tracking is measured is left out.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from vedette.networks.detr import PeopleAndVehicles
from vedette.networks.int8 import measure_ranges
from vedette.networks.siglip import PictureTower
from vedette.perception import appearance
from vedette.perception.people import detector
from vedette.video.frames import read_frames
from vedette.video.images import read_image

CLIPS = {"fights": 10, "falls": 4, "crashes": 4, "dark_actions": 2, "ordinary": 4, "walkway": 1}


def frames(data: Path) -> Iterator[np.ndarray]:
    for folder, count in CLIPS.items():
        clips = sorted((data / folder).rglob("*.mp4"))
        for clip in clips[:: len(clips) // count][:count]:
            *_, (_, _, pixels) = islice(read_frames(clip, detector.WIDTH, detector.HEIGHT), 12)
            yield pixels


def save_ranges(
    network: torch.nn.Module, layers: list[str], pictures: Iterable[np.ndarray], file: Path
) -> None:
    inputs = ((torch.from_numpy(pixels),) for pixels in pictures)
    save_file(measure_ranges(network, layers, inputs), file)
    file.chmod(0o644)
    print(f"Saved the ranges of {len(layers)} layers to {file}")


def named(network: torch.nn.Module, kind: type, part: str) -> list[str]:
    return [name for name, m in network.named_modules() if isinstance(m, kind) and part in name]


def main() -> None:
    data = Path(sys.argv[1])
    pictures = list(frames(data))
    detr = PeopleAndVehicles(detector.DETR.folder())
    layers = named(detr, torch.nn.ReLU, "backbone") + named(detr, torch.nn.Linear, ".mlp.")
    save_ranges(detr, layers, pictures, detector.RANGES_FILE)

    pictures += map(read_image, sorted((data / "ward/bounding_box_train").glob("*.jpg"))[::80])
    tower = PictureTower(appearance.SIGLIP.folder())
    layers = named(tower, torch.nn.Linear, "encoder.layers")
    save_ranges(tower, layers, map(appearance.still_input, pictures), appearance.RANGES_FILE)


if __name__ == "__main__":
    main()
