"""How matching holds up on small and awkward sites, made from a set in Market-1501's layout.

    python benchmarks/small_sites.py DATA/ward

One person's pictures on one camera are a track. Prints rank-1, with and without calibration.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from vedette.perception.people.descriptor import OUTFIT
from vedette.tasks.reid.calibration import calibrate, camera_sums, unit
from vedette.tasks.reid.data import read_reid_data
from vedette.video.images import read_image

DRAWS = 10


def rank1(site: list[tuple], asked: list[tuple]) -> tuple[float, float]:
    """Both hold (person, camera, crops). A question that is in the site never finds itself."""
    people, cameras, crops = zip(*site, strict=True)
    means = np.stack([each.mean(axis=0) for each in crops])
    calibration = calibrate(camera_sums(zip(cameras, means, strict=True)), crops, cameras)
    results = []
    for project in (calibration, lambda vectors, _: unit(vectors)):
        gallery, right = project(means, cameras), []
        for person, camera, own in asked:
            likeness = gallery @ project(own.mean(axis=0)[None], [camera])[0]
            likeness[[each is own for each in crops]] = -2
            right.append(people[likeness.argmax()] == person)
        results.append(np.mean(right))
    return results[0], results[1]


def main() -> None:
    grouped = defaultdict(list)
    for image in read_reid_data(Path(sys.argv[1])).gallery:
        grouped[image.person, image.camera].append(read_image(image.source))
    tracks = [(*key, OUTFIT(pictures[:6])) for key, pictures in grouped.items()]
    people, cameras = (sorted({track[n] for track in tracks}) for n in (0, 1))
    random = np.random.default_rng(0)
    rows = {"three cameras": [rank1(tracks, tracks)]}
    for count in (2, 4):
        chosen = [random.choice(people, count, replace=False) for _ in range(DRAWS)]
        sites = [[track for track in tracks if track[0] in few] for few in chosen]
        rows[f"{count} people on three cameras"] = [rank1(site, site) for site in sites]
    for camera in cameras:
        here = [track for track in tracks if track[1] == camera]
        split = [(p, c, part) for p, c, crops in here for part in (crops[:2], crops[-2:])]
        photos = [(person, None, crops[:1]) for person, _, crops in here]
        others = [track for track in tracks if track[1] != camera]
        rows.setdefault("one camera, ends of a track", []).append(rank1(split, split))
        rows.setdefault("a photo from an unknown camera", []).append(rank1(others, photos))
    for name, results in rows.items():
        print("| {} | {:.2f} | {:.2f} |".format(name, *np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
