"""The labelled clips and their harder copies, each analysed once and kept for `accuracy.py`."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vedette.events.prompts import DEFAULT_PROMPT_SETTINGS
from vedette.events.proposals import KindProposer, default_perceivers
from vedette.events.scorers import version_of
from vedette.events.verifiers import all_verifiers
from vedette.perception.moments import VERSION, Moments
from vedette.perception.pipeline import analyse_clips
from vedette.tasks.folders import read_folders

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from degrade_clips import degrade

CALM = ("everyday", "ordinary", "walkway", "pets09")
LABELLED = ("falls", "fights", "crashes", "wild")
HARDER = ("2fps", "noisy", "dark", "half")
ALERTING = ("fall", "fight", "fire")
# More is verified than in a scan, so that other weights find their opinions too. It changes no
# score, as an opinion counts only where the weights in use ask for it.
GENEROUS = replace(DEFAULT_PROMPT_SETTINGS, reach=(3.0, 1.5))


@dataclass(frozen=True)
class Clip:
    """`label` is a kind, "normal" for a hard normal clip, or "calm". `copy` says how it is made."""

    path: Path
    folder: str
    label: str
    source: str
    copy: str = ""
    moments: Moments | None = None
    duration_s: float = 0.0


def analysed_clips(data: Path, store: Path) -> list[Clip]:
    """Only what `store` lacks is decoded."""
    proposer = KindProposer(settings=GENEROUS)
    asked = [(v.name_for(kind), v.version) for v in all_verifiers() for kind in proposer.kinds]
    (store := store / version_of(VERSION, asked)).mkdir(parents=True, exist_ok=True)
    clips = []
    for name, own in _groups(data):
        if not (kept := store / f"{name}.npz").exists():
            print(f"Analysing {name}: {len(own)} clips", file=sys.stderr, flush=True)
            _analyse(own, proposer, kept)
        with np.load(kept) as arrays:
            clips += [_with_moments(clip, n, arrays) for n, clip in enumerate(own)]
    return clips


def _groups(data: Path) -> Iterator[tuple[str, list[Clip]]]:
    originals = []
    for folder in (*LABELLED, *CALM):
        if folder in (*LABELLED, "everyday"):
            found = [(each.path, each.label, each.source) for each in read_folders(data / folder)]
        else:  # Each of `ordinary` is a camera, and each of the others is one camera.
            paths = sorted((data / folder).glob("*.mp4"))
            found = [(path, "", path.name if folder == "ordinary" else folder) for path in paths]
        own = [Clip(p, folder, "calm" if folder in CALM else label, s) for p, label, s in found]
        originals += own
        yield folder, own
    incidents = [clip for clip in originals if clip.label in ALERTING]
    falls = [clip for clip in originals if clip.folder == "falls"]
    everyday = [clip for clip in originals if clip.folder == "everyday"]
    copies = [(how, "incidents", incidents) for how in (*HARDER, "1fps")]
    copies += [("held", "falls", falls), ("slow", "falls", [c for c in falls if c.label == "fall"])]
    for how, name, own in [*copies, *((how, "everyday", everyday) for how in HARDER)]:
        yield f"{name}-{how}", [replace(clip, copy=how) for clip in own]


def _analyse(clips: list[Clip], proposer: KindProposer, kept: Path) -> None:
    arrays = {}
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        paths = [clip.path for clip in clips]
        if how := clips[0].copy:
            copies = [Path(scratch, f"{n}.mp4") for n in range(len(clips))]
            list(pool.map(degrade, paths, copies, [how] * len(clips)))
            paths = copies
        perceivers = default_perceivers(proposer=proposer)
        for n, (moments, duration_s) in enumerate(analyse_clips(paths, perceivers)):
            own = {**vars(moments), "duration_s": duration_s}
            own |= {f"opinion {name}": values for name, values in own.pop("opinions").items()}
            arrays |= {f"{n}/{name}": values for name, values in own.items()}
    np.savez(unfinished := kept.with_suffix(".part.npz"), **arrays)
    unfinished.rename(kept)


def _with_moments(clip: Clip, number: int, arrays) -> Clip:
    own = {key.partition("/")[2]: arrays[key] for key in arrays if key.startswith(f"{number}/")}
    opinions = {k.removeprefix("opinion "): v for k, v in own.items() if k.startswith("opinion ")}
    moments = Moments(own["facts"], own["vectors"], own["cues"], opinions)
    return replace(clip, moments=moments, duration_s=float(own["duration_s"]))
