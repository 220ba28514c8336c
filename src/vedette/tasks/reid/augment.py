"""Random changes to a training image. None of them touches its colours."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.networks.imagenet import MEAN

ENLARGEMENT = 1.125
ERASED_AREA, ERASED_ASPECT = (0.02, 0.4), (0.3, 3.33)


def augment(image: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    height, width, _ = image.shape
    if random.random() < 0.5:
        larger = cv2.resize(image, None, fx=ENLARGEMENT, fy=ENLARGEMENT)
        top, left = random.integers(np.subtract(larger.shape[:2], (height, width)) + 1)
        image = np.asarray(larger[top : top + height, left : left + width])
    image = (image[:, ::-1] if random.random() < 0.5 else image).copy()
    if random.random() < 0.5:
        _erase(image, random)
    return image


def _erase(image: NDArray[np.uint8], random: np.random.Generator) -> None:
    height, width, _ = image.shape
    down, across = height, width
    while down >= height or across >= width:
        area, aspect = random.uniform(*ERASED_AREA) * height * width, random.uniform(*ERASED_ASPECT)
        down, across = round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)
    top, left = random.integers([height - down + 1, width - across + 1])
    image[top : top + down, left : left + across] = np.multiply(MEAN, 255)
