"""The folder in which `eval` saves its predictions and plots."""

import json
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from vedette.core.errors import UsageError

PLOTS = ("confusion.png", "roc.png", "scores.png", "stages.png")


def require_plots(out: object) -> None:
    """Called before the work, so that none is lost for want of the extra."""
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
