"""Make a synthetic cloth-changing set, in LTCC's layout, from one in Market-1501's.

    python recipes/recolour_people.py DATA/ward OUT

Every person gets two outfits, each a random colour for the top and one for the bottom, and wears
both on every camera. Only colours change: cut, texture, shoes and bags stay, so this is far
easier than a real change of clothes.
"""

import colorsys
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from vedette.tasks.reid.data import read_reid_data
from vedette.video.images import read_image

OUTFITS = 2
GARMENT_ROWS = ((0.16, 0.52), (0.52, 0.92))


def figure_mask(image: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    guess = np.full((height, width), cv2.GC_PR_BGD, np.uint8)
    guess[height // 20 : -height // 20, width // 4 : -width // 4] = cv2.GC_PR_FGD
    guess[height // 4 : height // 2, 7 * width // 16 : 9 * width // 16] = cv2.GC_FGD
    guess[:, [0, 1, -2, -1]] = cv2.GC_BGD
    cv2.setRNGSeed(0)
    cv2.grabCut(image, guess, None, None, None, 1, cv2.GC_INIT_WITH_MASK)
    return cv2.GaussianBlur((guess & 1).astype(np.float32), (3, 3), 0)


def recolour(image: np.ndarray, person: int, outfit: int) -> np.ndarray:
    random = np.random.default_rng([person, outfit])
    mask, result = figure_mask(image), image.astype(np.float32)
    for first, last in GARMENT_ROWS:
        rows = slice(round(first * len(image)), round(last * len(image)))
        share, shade = mask[rows, :, None], result[rows].mean(axis=2, keepdims=True)
        shade -= (shade * share).sum() / max(share.sum(), 1)
        colour = np.array(colorsys.hsv_to_rgb(*random.uniform([0, 0.3, 0.25], [1, 0.9, 0.8])))
        result[rows] += share * (255 * colour + shade - result[rows])
    return result.clip(0, 255).astype(np.uint8)


def main() -> None:
    data, out = read_reid_data(Path(sys.argv[1])), Path(sys.argv[2])
    seen: Counter[tuple[int, str]] = Counter()
    for name, images in {"train": data.train, "query": data.query, "test": data.gallery}.items():
        (out / name).mkdir(parents=True)
        for image in images:
            seen[image.person, image.camera] += 1
            frame = seen[image.person, image.camera]
            outfit = (frame + image.person + int(image.camera)) % OUTFITS + 1
            pixels = recolour(read_image(image.source), image.person, outfit)
            file = out / name / f"{image.person:03}_{outfit}_c{image.camera}_{frame:06}.png"
            cv2.imwrite(str(file), pixels[..., ::-1])
    print(f"Wrote {seen.total():,} synthetic pictures to {out}")


if __name__ == "__main__":
    main()
