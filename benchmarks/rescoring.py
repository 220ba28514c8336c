"""Time a new model on a million moments, and print the row of a Markdown table.

    python benchmarks/rescoring.py CLIPS

CLIPS has `normal/` and a folder for a kind. A few clips of each are scanned and repeated into the
archive, and train the model. The baseline is ranking that archive afresh with the built-in kinds.
It takes 1.5 GB in the temporary folder.
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from repeated_archive import make

import vedette
from vedette.archive import open_archive

MOMENTS, CLIPS_OF_EACH, LISTED = 1_000_000, 12, 60


def rescoring_row(clips: Path, scratch: Path) -> str:
    few, small, large, model = (scratch / name for name in ("few", "small", "large", "site"))
    for folder in (path for path in clips.iterdir() if path.is_dir()):
        (few / folder.name).mkdir(parents=True)
        videos = sorted(folder.iterdir())
        for video in videos[:: -(-len(videos) // CLIPS_OF_EACH)]:
            shutil.copy(video, few / folder.name)
    vedette.scan(few, archive=small, people=False)
    vedette.train("anomaly", few, out=model, settings={"steps": 100})
    make(small, large, MOMENTS)

    started = time.perf_counter()
    vedette.incidents(archive=large, limit=LISTED)
    ranked = time.perf_counter()
    vedette.add_model(model, archive=large)
    vedette.incidents(archive=large, limit=LISTED)
    rescored = time.perf_counter()
    with open_archive(large) as store:
        assert store.incidents.find(model=model.name), "the model found nothing"
    return (
        "| rescoring a million moments with a new model | the first ranking "
        f"| {ranked - started:.1f} s | **{rescored - ranked:.1f} s** | | | 10 s |"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(rescoring_row(Path(sys.argv[1]), Path(folder)))
