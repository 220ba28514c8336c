"""Make the opinions that stored moments lack, by decoding only the moments that need them."""

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.erasures import erased_spans, open_footage
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import timelines
from vedette.core.boxes import Box
from vedette.core.errors import UnavailableFootageError, VedetteError
from vedette.core.progress import OnProgress, Progress, reporting
from vedette.core.spans import Span
from vedette.events.action_classifiers import MomentClassifier
from vedette.events.actions import action_models
from vedette.events.models import Model
from vedette.events.proposals import KindProposer, wanted_verifiers
from vedette.events.scorers import version_of
from vedette.events.verifiers import KindVerifier
from vedette.ingest.stages import Reading, missing_verifiers, needs_reading
from vedette.networks.runtime import Precision
from vedette.perception.moments import Moments
from vedette.perception.verification import ROUNDS, MomentClip, Verification
from vedette.perception.windows import EARLIER_S, LATER_S, SAMPLES_PER_S
from vedette.video.recent import RecentPictures, RecordedPictures

# Among a recording's versions, the kinds whose proposals have all been verified.
KINDS = "kinds"


def verify_stored(
    store: Archive,
    records: Iterable[StoredRecording],
    proposer: KindProposer,
    precision: Precision | None,
    on_progress: OnProgress,
) -> None:
    """For new verifiers, and for new kinds.

    A file that cannot be read any more keeps its old opinions, and `coverage` says so.
    """
    kinds = version_of(proposer.kinds)
    wanted = [r for r in records if missing_verifiers(r) or r.versions.get(KINDS) != kinds]
    wanted = [record for record in wanted if record.state == "done" and not needs_reading(record)]
    for record in reporting(wanted, "Verifying what is stored", len(wanted), on_progress):
        verifiers = [each(precision) for each in wanted_verifiers(Reading.of(record).people)]
        outdated = [each.name for each in missing_verifiers(record)]
        try:
            opinions = _verify(store, record, proposer, verifiers, outdated)
        except UnavailableFootageError:
            continue
        with store.transaction():
            for name in outdated:
                store.opinions.remove(record.id, name)
            for (block_id, name), values in opinions.items():
                store.opinions.add(block_id, name, values)
            record = store.recordings.get(record.id)
            versions = {v.name: str(v.version) for v in verifiers} | {KINDS: kinds}
            store.recordings.save(replace(record, versions={**record.versions, **versions}))


def _verify(
    store: Archive,
    record: StoredRecording,
    proposer: KindProposer,
    verifiers: Sequence[KindVerifier],
    outdated: Sequence[str],
) -> dict[tuple[int, str], NDArray[np.float32]]:
    """By block and name, the opinions that have gained a row. Only those rows are decoded."""
    blocks, lacking = {}, []
    for block_id, block in store.moments.blocks(record.id):
        kept = {n: v for n, v in block.opinions.items() if n.partition(" ")[0] not in outdated}
        blocks[block_id] = block = replace(block, opinions=kept)
        lacking += [
            (_span(block[row : row + 1]), block_id, row)
            for row in _lacking(block, proposer, verifiers)
        ]
    opinions: dict[tuple[int, str], NDArray[np.float32]] = {}
    if not lacking:
        return opinions
    unseen = [*erased_spans(store, record.id), (record.scanned_s, math.inf)]
    with open_footage(store, record) as footage:
        pictures = RecordedPictures(footage)
        for _, block_id, row in sorted(lacking):
            block = blocks[block_id]
            moment = known = block[row : row + 1]
            verification = Verification(verifiers, _clip_of(moment, pictures, unseen))
            for round_number in range(ROUNDS):
                verification.start(moment, proposer, round_number)
                moment = verification.finish(moment)
            for name, values in moment.opinions.items():
                if values is not known.opinions.get(name):
                    unasked = np.full((len(block), values.shape[1]), np.nan, np.float32)
                    before = block.opinions.get(name, unasked).copy()
                    opinions.setdefault((block_id, name), before)[row] = values[0]
    return opinions


def _lacking(block: Moments, proposer: KindProposer, verifiers: Sequence[KindVerifier]) -> set[int]:
    return {
        row
        for round_number in range(ROUNDS)
        for row, kinds in enumerate(proposer.propose(block, round_number))
        for verifier in verifiers
        if kinds
        and verifier.round == round_number
        and verifier.questions(block[row : row + 1], kinds)
    }


def _span(moment: Moments) -> Span:
    """What its pictures show: of a follow-up, only the end."""
    start_s, end_s = moment.facts[["start_s", "end_s"]][0].tolist()
    return end_s if moment.are_still[0] else start_s, end_s


def _clip_of(moment: Moments, source: RecentPictures, unseen: Sequence[Span]) -> MomentClip:
    """The pictures before and after it stop short of what was erased, and of the file's end."""
    (start_s, end_s), box = _span(moment), Box(*moment.facts["box"][0].tolist())
    if moment.are_still[0]:
        (picture,) = source.between(start_s - EARLIER_S, end_s + 1e-3, SAMPLES_PER_S)[-1:]
        return MomentClip([picture], box, picture, picture)
    start_s, step_s = max(start_s, 0.0), 1 / SAMPLES_PER_S
    first_s = max([0, start_s - EARLIER_S, *(b + step_s for _, b in unseen if b <= start_s)])
    last_s = min([end_s + LATER_S, *(a for a, _ in unseen if a >= end_s - 1e-3)])
    before = max(math.floor((start_s - first_s) * SAMPLES_PER_S), 0)
    around = source.between(start_s - before * step_s, last_s - step_s / 2, SAMPLES_PER_S)
    own = around[before : before + max(round((end_s - start_s) * SAMPLES_PER_S), 1)]
    return MomentClip(own, box, around[0], around[-1])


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
