"""What 20 verdicts do to AUC on sources that had none, and what three marks make of a new kind.

    vedette scan DATA/{falls,fights,crashes} --no-people --camera site --archive ARCHIVE
    python benchmarks/teaching.py ARCHIVE DATA [FIRST_SEED]

All clips must be one camera, or the camera would give the label away.
Each draw takes half of the sources, and judges 20 of their clips by their labels: the top of the
list, or at random. The archive is copied, and not changed.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vedette
from vedette.tasks.folders import read_folders
from vedette.tasks.metrics import roc_auc

DRAWS, VERDICTS, MARKS = 20, 20, 3


def best_of_files(archive: Path, kind: str) -> dict[Path, vedette.Incident]:
    found = vedette.incidents(archive=archive, kind=kind, include_weak=True)
    return {each.file: each for each in sorted(found, key=lambda each: each.score)}


def auc(videos: list, best: dict) -> float:
    scores = [best[video.path].score if video.path in best else 0 for video in videos]
    return roc_auc([video.label != "normal" for video in videos], scores)


def draws(videos: list, first_seed: int):
    sources = sorted({video.source for video in videos})
    for seed in range(first_seed, first_seed + DRAWS):
        random = np.random.default_rng(seed)
        taught = random.permutation(sources)[: len(sources) // 2]
        tested = [video for video in videos if video.source not in taught]
        if len({video.label for video in tested}) > 1:
            yield [v for v in random.permutation(videos) if v.source in taught], tested


def report(title: str, before: list[float], after: list[float]) -> None:
    gains = np.subtract(after, before)
    print(
        f"| {title} | {np.mean(before):.3f} | {np.mean(after):.3f} "
        f"| {gains.mean():+.3f} ± {gains.std(ddof=1):.3f} | {len(gains)} |",
        flush=True,
    )


def measure(archive: Path, folder: Path, kind: str, first_seed: int) -> None:
    videos, untaught = read_folders(folder), best_of_files(archive, kind)
    for order in ("top", "random"):
        before, after = [], []
        for pool, tested in draws(videos, first_seed):
            pool = [video for video in pool if video.path in untaught]
            if order == "top":
                pool.sort(key=lambda video: -untaught[video.path].score)
            for video in pool[:VERDICTS]:
                verdict = "rejected" if video.label == "normal" else "confirmed"
                vedette.judge(untaught[video.path].id, verdict, archive=archive)
            before.append(auc(tested, untaught))
            after.append(auc(tested, best_of_files(archive, kind)))
            for video in pool[:VERDICTS]:
                vedette.judge(untaught[video.path].id, None, archive=archive)
        report(f"{folder.name}, {order}", before, after)
    before, after = [], []
    for pool, tested in draws(videos, first_seed):
        shown = [untaught[v.path] for v in pool if v.label != "normal" and v.path in untaught]
        spans = [(e.recording, max(e.peak_s - 1, 0), e.peak_s + 1) for e in shown[:MARKS]]
        marks = [vedette.mark(*span, "new", archive=archive) for span in spans]
        before.append(0.5)
        after.append(auc(tested, best_of_files(archive, "new")))
        for mark in marks:
            vedette.unmark(mark.id, archive=archive)
    report(f"{folder.name}, a new kind", before, after)


def main() -> None:
    data, first_seed = Path(sys.argv[2]).absolute(), int(sys.argv[3]) if sys.argv[3:] else 0
    with TemporaryDirectory() as scratch:
        archive = Path(shutil.copytree(sys.argv[1], Path(scratch, "archive")))
        for name, kind in {"fights": "fight", "falls": "fall", "crashes": "crash"}.items():
            measure(archive, data / name, kind, first_seed)


if __name__ == "__main__":
    main()
