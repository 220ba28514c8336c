"""Train a model from the user's labels."""

from collections.abc import Callable, Mapping
from functools import partial
from glob import escape
from pathlib import Path
from typing import Literal

from vedette.archive import read_archive
from vedette.archive.database import DATABASE
from vedette.archive.selection import Selection
from vedette.archive.sightings import tracks_of_routes
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress
from vedette.tasks.actions.data import read_action_data
from vedette.tasks.actions.training import train_actions
from vedette.tasks.model_file import ModelInfo, Trained, read_info, save_model
from vedette.tasks.online.data import read_online_data
from vedette.tasks.online.options import DEFAULT
from vedette.tasks.reid.data import PersonImage, read_reid_data
from vedette.tasks.run import Run
from vedette.tasks.splits import part_of
from vedette.training.train_anomaly import train_anomaly

Task = Literal["anomaly", "actions", "online", "reid"]


def train(
    task: Task,
    data: PathLike,
    *,
    out: PathLike,
    method: str | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    weights: PathLike | None = None,
    split: int = 1,
    on_progress: OnProgress = no_progress,
) -> ModelInfo:
    """Train on `data`, less its test part, and save the model to `out`.

    A run that was stopped goes on from its checkpoint when it is called again in the same way.
    """
    trainers: dict[str, Callable[..., Trained]] = {
        "anomaly": train_anomaly,
        "actions": partial(_train_actions, split=split),
        "online": _train_online,
        "reid": train_people,
    }
    if task not in trainers:
        raise UsageError(f"cannot train {task!r}; the tasks are: {', '.join(trainers)}")
    if (weights and task in ("online", "reid")) or (split != 1 and task != "actions"):
        raise UsageError(
            f"{'weights do' if weights else 'split does'} not apply to the task {task}"
        )
    out = Path(out)
    if out.exists():
        try:
            read_info(out)
        except UsageError as error:
            raise UsageError(f"{out} exists and is not a model, so it is not replaced") from error
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(out.name + ".checkpoint")
    run = Run(seed, checkpoint, Path(weights) if weights else None, on_progress)
    model = trainers[task](Path(data), method, settings or {}, run)
    save_model(out, model)
    for leftover in (checkpoint, *out.parent.glob(f"{escape(out.name)}.*.checkpoint")):
        leftover.unlink(missing_ok=True)
    return model.info


def _train_actions(
    data: Path, method: str | None, settings: Mapping[str, object], run: Run, split: int
) -> Trained:
    videos = part_of(read_action_data(data, split)[0], "train")
    return train_actions(videos, method or "fused", settings, run)


def _train_online(
    data: Path, method: str | None, settings: Mapping[str, object], run: Run
) -> Trained:
    labelled = read_online_data(data)
    from vedette.tasks.online.training import train_online

    return train_online(
        labelled, part_of(labelled.videos, "train"), method or DEFAULT, settings, run
    )


def train_people(
    data: Path, method: str | None, settings: Mapping[str, object], run: Run
) -> Trained:
    images = _site_images(data) if (data / DATABASE).is_file() else read_reid_data(data).train
    # PyTorch is imported only by the calls that need it, once their data has been checked.
    from vedette.tasks.reid.training import train_reid

    return train_reid(images, method or "cloth-changing", settings, run)


def _site_images(archive: Path) -> list[PersonImage]:
    """A route is one person, in a new outfit each day. Any other track is a person of its own."""
    with read_archive(archive) as store, store.transaction(write=False):
        person = {track: min(ids) for ids in tracks_of_routes(store).values() for track in ids}
        chosen = Selection(store)
        return [
            PersonImage(jpeg, person.get(track.id, track.id), track.camera, start.toordinal())
            for track in store.tracks.find(label="person")
            for start in [chosen.recording(track.recording_id).wall_time(track.start_s)]
            for jpeg in store.tracks.crops(track.id)
        ]
