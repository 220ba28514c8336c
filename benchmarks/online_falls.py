"""Train online models on the URFD clips of the falls, and test them on the GMDCSA24 clips.

python benchmarks/online_falls.py DATA/falls TSN_MODEL
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import vedette

FEATURES = {"scan": None, "TSN, RGB": "rgb", "TSN, flow": "flow", "TSN, both": "rgb+flow"}


def split_by_source(falls: Path, root: Path) -> None:
    header, *spans = (falls / "spans.csv").read_text().splitlines()
    for part, source in {"train": "urfd", "test": "gmdcsa"}.items():
        for clip in falls.glob(f"*/{source}*"):
            (link := root / part / clip.relative_to(falls)).parent.mkdir(
                parents=True, exist_ok=True
            )
            link.symlink_to(clip.absolute())
        (root / part / "spans.csv").write_text(
            "\n".join([header, *(s for s in spans if source in s)])
        )


def main() -> None:
    print("| features | mAP | falls detected | median delay |\n|---|---|---|---|")
    with TemporaryDirectory() as root:
        split_by_source(Path(sys.argv[1]), Path(root))
        for title, streams in FEATURES.items():
            settings = {"features": sys.argv[2], "streams": streams} if streams else {}
            found = vedette.evaluate_online(root, seeds=3, settings=settings)
            delay = "-" if found.delay_s is None else f"{found.delay_s:.1f} s"
            score = f"{found.map:.3f} ± {found.spread['map']:.3f}"
            print(f"| {title} | {score} | {found.detected:.0%} | {delay} |", flush=True)


if __name__ == "__main__":
    main()
