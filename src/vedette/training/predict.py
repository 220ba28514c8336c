"""Run a trained model on videos, with no archive."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress, reporting
from vedette.tasks.actions.classifier import ActionClassifier, classify_video
from vedette.tasks.anomaly.data import FRAME_COUNTS, frame_counts, source_of
from vedette.tasks.anomaly.prediction import as_video_prediction
from vedette.tasks.features import is_feature_file, parallel_map
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import read_info
from vedette.tasks.online.stream import detect_actions
from vedette.tasks.predictions import VideoPrediction
from vedette.video.files import find_files


def predict(
    model: PathLike,
    videos: PathLike | Iterable[PathLike],
    *,
    weights: PathLike | None = None,
    quick: bool = False,
    on_progress: OnProgress = no_progress,
) -> list[VideoPrediction]:
    """Score videos, folders of videos, or files of features. An unreadable one fails by name."""
    task = read_info(Path(model)).task
    found = find_files(map(Path, [videos] if isinstance(videos, str | os.PathLike) else videos))
    found.raise_if_unreadable()
    if not found.videos:
        raise UsageError("there are no videos in those folders")
    if task == "online":
        return list(detect_actions(Path(model), found.videos, on_progress))
    if task == "actions":
        named = parallel_map(
            partial(classify_video, ActionClassifier(Path(model), quick)), found.videos
        )
        return list(reporting(named, "Naming actions", len(found.videos), on_progress))
    from vedette.tasks.anomaly.training import AnomalyModel

    trained = AnomalyModel.load(Path(model), "anomaly")
    unlabelled = [LabelledVideo(path, "", "", frames=_frames(path)) for path in found.videos]
    predictions = trained.predict(unlabelled, Path(weights) if weights else None, on_progress)
    return [
        as_video_prediction(
            path, prediction, trained.info.classes, trained.method.names_whole_videos
        )
        for path, prediction in zip(found.videos, predictions, strict=True)
    ]


def _frames(path: Path) -> int | None:
    tables = [folder / FRAME_COUNTS for folder in path.parents[:2] if is_feature_file(path)]
    table = next((table for table in tables if table.is_file()), None)
    return frame_counts(table).get(source_of(path.name)) if table else None
