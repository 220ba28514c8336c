"""What every `eval` reports: means over seeds, overlap with the training data, and saved files."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, stdev

from vedette.core.errors import UsageError
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import ModelInfo, short_fingerprint

MAX_SEEDS = 100
FAIR_OVERLAP = 0.05

PLOTS = ("confusion.png", "roc.png", "scores.png", "stages.png")


def seeds_to_run(
    model: object, method: str | None, seed: int, seeds: int, settings: Mapping[str, object] | None
) -> range:
    """The seeds that an evaluation runs, once its arguments are found to go together."""
    if not 1 <= seeds <= MAX_SEEDS:
        raise UsageError(f"seeds must be from 1 to {MAX_SEEDS}, not {seeds}")
    if model and method:
        raise UsageError("give a model or a method, not both")
    if not method and (settings or seeds > 1):
        raise UsageError("settings and seeds apply only to a method that is trained")
    return range(seed, seed + seeds)


def mean_and_spread(
    runs: Iterable[Mapping[str, float | None]],
) -> tuple[dict[str, float], dict[str, float]]:
    """Each figure's mean over the runs that have it, and its standard deviation if several do."""
    values = defaultdict(list)
    for run in runs:
        for name, value in run.items():
            if value is not None:
                values[name].append(value)
    means = {name: fmean(each) for name, each in values.items()}
    return means, {name: stdev(each) for name, each in values.items() if len(each) > 1}


def overlap_note(info: ModelInfo, tested: Sequence[LabelledVideo]) -> str:
    """Words for the protocol on how many test videos the model was trained on, if any.

    Published sets hold a few duplicates; more than that is a mistake.
    """
    trained_on = set(info.trained_on)
    seen = sum(short_fingerprint(video.path) in trained_on for video in tested)
    warning = "NOT A FAIR TEST: " * (seen > FAIR_OVERLAP * len(tested))
    return f"; {warning}{seen} of the test videos are also in its training data" * bool(seen)


def require_plots(out: object) -> None:
    """Fail if a report is wanted and Matplotlib is missing, before any work can be lost."""
    if out and not find_spec("matplotlib"):
        raise UsageError("saving an evaluation needs Matplotlib: pip install 'vedette[plots]'")


def start_report(folder: Path, predictions: Iterable[Mapping[str, object]]) -> Path:
    """Save the predictions, and remove an earlier report's plots, which would now mislead."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "predictions.jsonl"
    for name in PLOTS if path.exists() else ():
        (folder / name).unlink(missing_ok=True)
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in predictions))
    return path
