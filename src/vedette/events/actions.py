"""Name the actions in an archive's moments. A model of pixels decodes their spans again."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.archive.store import Archive
from vedette.archive.timelines import timelines
from vedette.core.errors import VedetteError
from vedette.core.progress import OnProgress, Progress
from vedette.events.action_scorers import NAMERS, name_moments
from vedette.events.kinds import Kind
from vedette.events.models import Model, models
from vedette.evidence.playback import open_footage
from vedette.tasks.model_file import content_digest
from vedette.video.recent import RecentPictures, RecordedPictures

THRESHOLD = 0.6


def action_models(store: Archive) -> dict[str, Model]:
    """By the digest under which their scores are stored."""
    found = [model for model in models(archive=store.folder) if model.task in NAMERS]
    return {content_digest(model.file): model for model in found}


def action_kinds(model: Model) -> list[Kind]:
    return [Kind(name, (), (), "any", THRESHOLD, False, model.name) for name in model.kinds]


def stored_scores(
    known: Mapping[str, Model], store: Archive, block_sizes: Mapping[int, int]
) -> NDArray[np.float32]:
    """What `name_actions` stored of these models' kinds; not a number where it has not been yet."""
    columns = [np.empty((sum(block_sizes.values()), 0), np.float32)]
    for digest, model in known.items():
        blocks = [
            np.resize(store.actions.scores(block_id, digest), (count, len(model.kinds)))
            for block_id, count in block_sizes.items()
        ]
        columns.append(np.concatenate(blocks))
    return np.hstack(columns)


def name_actions(store: Archive, on_progress: OnProgress) -> None:
    """A file that cannot be read any more is left waiting, and `coverage` says so."""
    with FileLock(store.derived("actions.lock")):
        store.actions.keep_only(known := action_models(store))
        for digest, model in known.items():
            if waiting := store.actions.waiting(digest):
                _name_waiting(store, model, digest, waiting, on_progress)


def _name_waiting(
    store: Archive,
    model: Model,
    digest: str,
    waiting: dict[int, list[int]],
    on_progress: OnProgress,
) -> None:
    classifier, done = NAMERS[model.task](model.file), 0
    columns = [classifier.classes.index(name) for name in model.kinds]
    for timeline in timelines(store):
        for index, record in enumerate(timeline.recordings):
            if record.id not in waiting or not timeline.runs_into(index):
                classifier.next_file(None)
            if record.id not in waiting:
                continue
            on_progress(Progress(f"Naming actions in {record.path.name}", done, len(waiting)))
            done, wanted = done + 1, set(waiting[record.id])
            with suppress(VedetteError), ExitStack() as files:
                pictures = RecentPictures()
                if classifier.needs_pictures:
                    pictures = RecordedPictures(
                        files.enter_context(open_footage(record, timeline.camera))
                    )
                first = [
                    block.facts["start_s"][0] for _, block in store.moments.with_ids([min(wanted)])
                ]
                since_s = min(first, default=np.inf) - classifier.warm_up_s
                for block_id, moments in list(store.moments.blocks(record.id, since_s)):
                    if block_id in wanted or classifier.warm_up_s:
                        store.actions.add(
                            block_id,
                            digest,
                            name_moments(classifier, moments, pictures)[:, columns],
                        )
            classifier.next_file(record.scanned_s)
