"""The scripts that a user would write, with OpenCV reading each frame and PyTorch in float.

    python benchmarks/plain_script.py VIDEO [encoder|people|c3d]

`encoder` embeds a window a second, and `people` also runs the detector twice a second, but tracks
nobody. `c3d` gives the anomaly paper's features, with random weights, which take the same time.
"""

import sys
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np
import torch

from vedette.core.batches import batches
from vedette.networks import imagenet
from vedette.tasks.anomaly import c3d


def frames(video: str, wanted_fps: float) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(video)
    fps, read, given = capture.get(cv2.CAP_PROP_FPS), 0, 0
    while (frame := capture.read()[1]) is not None:
        read += 1
        while read / fps * wanted_fps > given:
            given += 1
            yield frame


def rgb(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.cvtColor(cv2.resize(frame, (width, height)), cv2.COLOR_BGR2RGB)


def normalised(pictures: list[np.ndarray]) -> torch.Tensor:
    pixels = (np.stack(pictures) / 255 - imagenet.MEAN) / imagenet.STD
    return torch.from_numpy(pixels).float().permute(0, 3, 1, 2)


def embed(video: str, people: bool) -> list[object]:
    from transformers import AutoModelForObjectDetection, XCLIPModel

    from vedette.perception.encoder import XCLIP
    from vedette.perception.people.detector import DETR, HEIGHT, WIDTH

    encoder = XCLIPModel.from_pretrained(XCLIP.folder())
    detector = people and AutoModelForObjectDetection.from_pretrained(DETR.folder())
    window, results = deque(maxlen=8), []
    for n, frame in enumerate(frames(video, 4), 1):
        window.append(rgb(frame, 224, 224))
        if len(window) == 8 and n % 4 == 0:
            results.append(encoder.get_video_features(normalised(list(window))[None]).pooler_output)
        if detector and n % 2 == 0:
            results.append(detector(normalised([rgb(frame, WIDTH, HEIGHT)])).pred_boxes)
    return results


def c3d_features(video: str) -> list[object]:
    network, results = c3d.C3D().eval(), []
    small = (rgb(frame, c3d.CROP, c3d.CROP) for frame in frames(video, c3d.FPS))
    for clip in batches(small, c3d.CLIP_FRAMES):
        if len(clip) == c3d.CLIP_FRAMES:
            pixels = torch.from_numpy(np.stack(clip)).float().permute(3, 0, 1, 2)
            results.append(network.features(pixels[None]))
    return results


if __name__ == "__main__":
    video, job = [*sys.argv[1:], "encoder"][:2]
    with torch.inference_mode():
        results = c3d_features(video) if job == "c3d" else embed(video, job == "people")
    print(f"{len(results)} results")
