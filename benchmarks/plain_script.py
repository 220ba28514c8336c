"""The script that a user would write: OpenCV reads each frame, PyTorch embeds a window a second.

python benchmarks/plain_script.py VIDEO
"""

import sys
from collections import deque

import cv2
import numpy as np
import torch

from vedette.methods import imagenet
from vedette.perception.encoder import XCLIP
from vedette.perception.networks.xclip import load_xclip


def main() -> None:
    model = load_xclip(XCLIP.folder())
    capture = cv2.VideoCapture(sys.argv[1])
    fps = capture.get(cv2.CAP_PROP_FPS)
    window: deque[np.ndarray] = deque(maxlen=8)
    vectors, frames, samples = [], 0, 0
    while (frame := capture.read()[1]) is not None:
        frames += 1
        if frames / fps * 4 <= samples:
            continue
        samples += 1
        window.append(cv2.cvtColor(cv2.resize(frame, (224, 224)), cv2.COLOR_BGR2RGB))
        if len(window) == 8 and samples % 4 == 0:
            pixels = (np.stack(window) / 255 - imagenet.MEAN) / imagenet.STD
            clip = torch.from_numpy(pixels).float().permute(0, 3, 1, 2)[None]
            with torch.inference_mode():
                vectors.append(model.get_video_features(clip).pooler_output)
    print(f"{len(vectors)} windows")


if __name__ == "__main__":
    main()
