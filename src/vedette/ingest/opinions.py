"""Make the opinions that stored moments lack, by decoding only the moments that need them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.erasures import open_footage
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import timelines
from vedette.core.boxes import Box
from vedette.core.errors import UnavailableFootageError, VedetteError
from vedette.core.progress import OnProgress, Progress, reporting
from vedette.core.spans import Span
from vedette.events.action_classifiers import MomentClassifier
from vedette.events.actions import action_models
from vedette.events.models import Model
from vedette.events.proposals import BuiltInProposer
from vedette.events.verifiers import KindVerifier
from vedette.ingest.stages import missing_verifiers, needs_reading
from vedette.networks.runtime import Precision
from vedette.perception.clocks import Clocks
from vedette.perception.moments import Moments
from vedette.perception.verification import MomentClip, Verification
from vedette.perception.windows import SAMPLES_PER_S, WindowCutter
from vedette.video.picture import cut_box
from vedette.video.recent import RecentPictures, RecordedPictures


def verify_stored(
    store: Archive,
    records: Iterable[StoredRecording],
    precision: Precision | None,
    on_progress: OnProgress,
) -> None:
    """A file that cannot be read any more keeps its old opinions, and `coverage` says so."""
    wanted = [r for r in records if r.state == "done" and missing_verifiers(r)]
    wanted = [record for record in wanted if not needs_reading(record)]
    proposer = BuiltInProposer()
    for record in reporting(wanted, "Verifying what is stored", len(wanted), on_progress):
        verifiers = [each(precision) for each in missing_verifiers(record)]
        try:
            opinions = _verify(store, record, proposer, verifiers)
        except UnavailableFootageError:
            continue
        with store.transaction():
            for verifier in verifiers:
                store.opinions.remove(record.id, verifier.name)
            for (block_id, name), values in opinions.items():
                store.opinions.add(block_id, name, values)
            record = store.recordings.get(record.id)
            versions = {**record.versions, **{v.name: str(v.version) for v in verifiers}}
            store.recordings.save(replace(record, versions=versions))


def _verify(
    store: Archive,
    record: StoredRecording,
    proposer: BuiltInProposer,
    verifiers: Sequence[KindVerifier],
) -> dict[tuple[int, str], NDArray[np.float32]]:
    """By block and verifier. Proposals are made as the scan made them, with no opinion known."""
    proposed = []
    for block_id, block in store.moments.blocks(record.id):
        block = replace(block, opinions={})
        for row, proposal in enumerate(proposer.propose(block)):
            if any(verifier.concerns(proposal.kinds) for verifier in verifiers):
                proposed.append((block_id, row, len(block), block[np.array([row])], proposal))
    opinions: dict[tuple[int, str], NDArray[np.float32]] = {}
    if not proposed:
        return opinions
    with open_footage(store, record) as footage:
        pictures = RecordedPictures(footage)
        for block_id, row, size, moment, proposal in sorted(proposed, key=lambda p: _span(p[3])):
            verification = Verification(verifiers, _clip_of(moment, pictures))
            verification.start(proposal)
            for name, values in verification.result(moment).opinions.items():
                unasked = np.full((size, values.shape[1]), np.nan, np.float32)
                opinions.setdefault((block_id, name), unasked)[row] = values[0]
    return opinions


def _span(moment: Moments) -> Span:
    """What its pictures show: of a follow-up, only the end."""
    start_s, end_s = moment.facts[["start_s", "end_s"]][0].tolist()
    return end_s if moment.are_still[0] else start_s, end_s


def _clip_of(moment: Moments, source: RecentPictures) -> MomentClip:
    (start_s, end_s), box = _span(moment), Box(*moment.facts["box"][0].tolist())
    pictures, cutter = source.between(start_s, end_s, SAMPLES_PER_S), WindowCutter(Clocks())
    windows = [window for picture in dict.fromkeys(pictures) for window in cutter.add(picture)]
    if windows := [*windows, *cutter.end_file(end_s)]:
        return MomentClip(pictures, box, windows[-1].energy)
    energy = np.zeros(pictures[0].grey.shape, np.float32)
    cut_box(energy, box)[:] = 1
    return MomentClip(pictures, box, energy)


def name_actions(store: Archive, on_progress: OnProgress) -> None:
    """Run the action and online models. One that reads pixels decodes the moments' spans again."""
    with FileLock(store.derived("actions.lock")):
        store.opinions.keep_only_models(known := action_models(store.folder))
        for name, model in known.items():
            if waiting := store.opinions.waiting(name):
                _name_waiting(store, model, name, waiting, on_progress)


def _name_waiting(
    store: Archive, model: Model, name: str, waiting: dict[int, list[int]], on_progress: OnProgress
) -> None:
    classifier, done = MomentClassifier(model), 0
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
                    pictures = RecordedPictures(files.enter_context(open_footage(store, record)))
                first = [b.facts["start_s"][0] for _, b in store.moments.with_ids([min(wanted)])]
                since_s = min(first, default=np.inf) - classifier.warm_up_s
                for block_id, moments in list(store.moments.blocks(record.id, since_s)):
                    if block_id in wanted or classifier.warm_up_s:
                        store.opinions.add(block_id, name, classifier(moments, pictures))
            classifier.next_file(record.scanned_s)
