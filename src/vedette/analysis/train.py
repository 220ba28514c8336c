"""Train a model from the user's labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from vedette.analysis.kinds import described_kinds, load_kinds
from vedette.analysis.scoring import PromptScorer
from vedette.archive.store import PathLike
from vedette.errors import UsageError
from vedette.learning.anomaly.data import read_anomaly_data
from vedette.learning.features import is_feature_file
from vedette.learning.folders import LabelledVideo
from vedette.learning.model_file import ModelInfo, read_info, save_model
from vedette.progress import OnProgress, no_progress

if TYPE_CHECKING:
    from vedette.learning.anomaly.trained import TrainedModel

Task = Literal["anomaly"]
DEFAULT_METHOD = "context"
PIXEL_METHODS = ("dictionary", "autoencoder", "tcnn")


def train(
    task: Task,
    data: PathLike,
    *,
    out: PathLike,
    method: str | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    c3d_weights: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> ModelInfo:
    """Train on `data`, less its test videos, and save the model to `out`.

    A run that was stopped goes on from its checkpoint when it is called again in the same way.
    """
    if task != "anomaly":
        raise UsageError(f"cannot train {task!r}; the task must be anomaly")
    out, method = Path(out), method or DEFAULT_METHOD
    if out.exists():
        try:
            read_info(out)
        except UsageError as error:
            raise UsageError(f"{out} exists and is not a model, so it is not replaced") from error
    weights = Path(c3d_weights) if c3d_weights else None
    videos = read_anomaly_data(Path(data), needs_videos(method, weights)).part("train")
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(out.name + ".checkpoint")
    model = fit_anomaly(videos, method, settings or {}, seed, weights, on_progress, checkpoint)
    save_model(out, model.info, model.weights, model.stages)
    checkpoint.unlink(missing_ok=True)
    return model.info


def needs_videos(method: str, weights: Path | None) -> bool:
    return method in (*PIXEL_METHODS, "unusual") or weights is not None


def fit_anomaly(
    videos: Sequence[LabelledVideo],
    method: str,
    settings: Mapping[str, object],
    seed: int,
    weights: Path | None,
    on_progress: OnProgress,
    checkpoint: Path | None = None,
) -> "TrainedModel":
    # PyTorch is imported only by the calls that need it.
    from vedette.learning.anomaly.trained import train_model
    from vedette.learning.loop import Run

    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    prior = None
    if method == DEFAULT_METHOD and not weights and not is_feature_file(videos[0].path):
        # Trained heads travel badly, so this one starts from what the built-in kinds know.
        built_in = described_kinds(load_kinds())
        labels = {video.label.removesuffix("ing").removesuffix("s") for video in videos}
        named = [kind for kind in built_in if kind.name in labels]
        prior = PromptScorer(
            named if named and len(named) == len(labels) - 1 else built_in
        ).as_linear()
    run = Run(seed, checkpoint, on_progress=on_progress)
    return train_model(videos, method, settings, run, weights, prior)
