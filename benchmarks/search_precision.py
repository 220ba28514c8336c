"""Precision at 5 of the queries in search_queries.txt, by the labels in search_labels.csv.

    vedette scan DATA/{ordinary,pets09,falls,fights,crashes} --archive ARCHIVE
    python benchmarks/search_precision.py ARCHIVE SHEETS

The labels are model-labelled. A hit that has none counts as wrong, and is drawn in SHEETS, a
query to a row, so that it can be labelled.
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np

import vedette

HERE = Path(__file__).parent
SIDE, ROWS = 200, 6


def tile(hit: vedette.Hit, caption: str) -> np.ndarray:
    picture = cv2.imread(str(hit.thumbnail))
    picture = cv2.resize(picture, None, fx=(scale := SIDE / max(picture.shape)), fy=scale)
    framed = np.zeros((SIDE + 20, SIDE + 4, 3), np.uint8)
    framed[: picture.shape[0], : picture.shape[1]] = picture
    return cv2.putText(framed, caption, (2, SIDE + 14), 0, 0.42, (255, 255, 255))


def main() -> None:
    archive, sheets = map(Path, sys.argv[1:])
    with (HERE / "search_labels.csv").open() as file:
        labels = {(query, hit): mark == "yes" for query, hit, mark in csv.reader(file)}
    precisions, rows, index = {}, [], vedette.SearchIndex()
    for number, query in enumerate((HERE / "search_queries.txt").read_text().splitlines(), 1):
        hits = vedette.search(query, archive=archive, limit=5, index=index)
        names = [f"{hit.file.stem} {hit.start_s:.0f} {hit.box.left:.1f}" for hit in hits]
        precisions[query] = sum(labels.get((query, name), False) for name in names) / 5
        if unlabelled := [name for name in names if (query, name) not in labels]:
            print(*(f"{query},{name}," for name in unlabelled), sep="\n", file=sys.stderr)
            captions = (f"{number}: {name}" for name in names)
            rows.append(np.hstack([tile(*pair) for pair in zip(hits, captions, strict=True)]))
    sheets.mkdir(exist_ok=True)
    for first in range(0, len(rows), ROWS):
        cv2.imwrite(str(sheets / f"{first // ROWS}.jpg"), np.vstack(rows[first : first + ROWS]))
    print(*(f"{value:.1f} {query}" for query, value in sorted(precisions.items())), sep="\n")
    print(f"Precision at 5: {np.mean(list(precisions.values())):.3f}, {len(precisions)} queries")


if __name__ == "__main__":
    main()
