"""Find footage by plain words, or by its likeness to something already found."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive, read_archive
from vedette.archive.incidents import Wanted
from vedette.archive.selection import Selection, check_limit
from vedette.archive.stills import Still
from vedette.core.boxes import Box
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.periods import When
from vedette.core.progress import OnProgress, no_progress
from vedette.core.tables import label_name
from vedette.events.actions import action_models
from vedette.events.incidents import picture_of, rank_if_unknown
from vedette.events.ranking import update_ranking
from vedette.events.scorers import Scorers
from vedette.perception import encoder
from vedette.perception.appearance import NAME, embed_words, submit_still
from vedette.perception.moments import FACTS
from vedette.perception.text import embed_sentence, embed_sentences, kept_vectors
from vedette.retrieval.search_index import SearchIndex, Vector
from vedette.retrieval.stills import add_stills
from vedette.video.images import read_image
from vedette.video.origin import TimeSource

RESULTS = 20
MAX_QUERY_LENGTH = 300
ACTION_WEIGHT = 0.35
# Some pictures resemble any sentence. Taking off what queries have in common keeps them down.
COMMON = ("a person", "people", "someone doing something", "a vehicle", "a place", "a blurry photo")
COMMON_SHARE = 0.75
NAMED_DEVIATIONS, MAX_NAMED = 10.0, 100
# Results this close in one recording are one event.
SAME_EVENT_S = 4.0


@dataclass(frozen=True)
class Hit:
    """`score` ranks the hits of one search. There is always a best one, even if nothing matches."""

    id: str
    score: float
    camera: str
    recording: int
    file: Path
    start_s: float
    end_s: float
    start: datetime
    end: datetime
    time_source: TimeSource
    box: Box
    thumbnail: Path
    tracks: list[int]


def search(
    text: str | None = None,
    *,
    like: str | None = None,
    archive: PathLike | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    limit: int | None = None,
    index: SearchIndex | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Hit]:
    """The best 20 hits for `text`, or for what is `like` the hit or incident with that id.

    A program that asks often can keep one `index`, to hold the archive's vectors in memory.
    """
    check_limit(limit)
    text = " ".join((text or "").split())
    if bool(text) == bool(like):
        raise UsageError("give either words to search for, or the id of a hit or an incident")
    if len(text) > MAX_QUERY_LENGTH or not text.isprintable():
        raise UsageError(f"a search takes up to {MAX_QUERY_LENGTH} printable characters")
    with read_archive(archive) as store:
        if index is None and not store.is_running("scan"):
            add_stills(store, on_progress)
            if _named_kinds(store, text):
                update_ranking(store, Scorers(store), None, on_progress)
        rank_if_unknown(store, [like or ""])
        (index := index or SearchIndex(max_bytes=0)).update(store)
        with store.transaction(write=False):
            chosen = Selection(store, camera, since, until)
            look, action = _like(store, like) if like else query_vectors(text)
            outlines, *likenesses = index.compare(store, look, action)
            scores = _fuse(*likenesses) + _named_boost(store, chosen, text, outlines)
            is_wanted = chosen.holds(
                outlines["recording_id"], outlines["start_s"], outlines["end_s"]
            )
            rows = np.flatnonzero(is_wanted & np.isfinite(scores))
            hits: list[Hit] = []
            for row in rows[np.argsort(-scores[rows])]:
                for still in store.stills.with_ids([int(outlines["id"][row])]):
                    hit = describe_hit(store, chosen, still, float(scores[row]), action)
                    if hit.id != like and not any(_is_same_event(hit, other) for other in hits):
                        hits.append(hit)
                if len(hits) == (limit or RESULTS):
                    break
        store.log_access("search", text=text or None, like=like)
    return hits


def query_vectors(text: str) -> tuple[Vector, Vector | None]:
    # The clip encoder reads only English.
    is_english = all(letter.isascii() for letter in text if letter.isalpha())
    with ThreadPoolExecutor(1) as pool:  # The two networks load side by side.
        action = pool.submit(_action_vector, text) if is_english else None
        common = kept_vectors(NAME, embed_words, COMMON).mean(axis=0)
        return embed_words(text) - COMMON_SHARE * common, action.result() if action else None


def _action_vector(text: str) -> Vector:
    return np.asarray(embed_sentence(text) - COMMON_SHARE * embed_sentences(COMMON).mean(axis=0))


def find_still(store: Archive, hit_id: str) -> Still | None:
    match = re.fullmatch(r"s(\d{1,15})", hit_id)
    return next(iter(store.stills.with_ids([int(match[1])] if match else [])), None)


def _like(store: Archive, found_id: str) -> tuple[Vector, Vector | None]:
    if still := find_still(store, found_id):
        look = np.frombuffer(still.appearance, np.int8).astype(np.float32)
        return look, _actions(still).mean(axis=0) if still.actions else None
    for found in store.incidents.find(id=found_id):
        look = submit_still(read_image(picture_of(store, found))).result()
        if not found.block_id:
            return look, None
        return look, store.moments.block(found.block_id)[1].vectors[found.row].astype(np.float32)
    raise UsageError(f"no hit or incident has the id {found_id!r}")


def _actions(still: Still) -> Vector:
    return np.frombuffer(still.actions, np.int8).reshape(-1, encoder.DIMENSIONS).astype(np.float32)


def _fuse(looks: Vector, actions: Vector) -> Vector:
    """In standard deviations above the archive's mean. A track has only its looks to go by."""
    looks, actions = _standardised(looks), _standardised(actions)
    both = (1 - ACTION_WEIGHT) * looks + ACTION_WEIGHT * actions
    return np.where(np.isnan(actions), looks, _standardised(both))


def _named_kinds(store: Archive, text: str) -> list[str]:
    """The actions, among those that the archive's models name, that the words mention."""
    words = f"_{label_name(text)}"
    names = {name for model in action_models(store.folder).values() for name in model.kinds}
    return [
        name for name in names if re.search(rf"_{re.escape(name)}(s|\w?ing|\w?ed)?(_|$)", words)
    ]


def _named_boost(
    store: Archive, chosen: Selection, text: str, outlines: NDArray[np.void]
) -> Vector:
    """What a model has named so goes before what merely looks so."""
    boost = np.zeros(len(outlines), np.float32)
    for kind in _named_kinds(store, text):
        for found in store.incidents.best(Wanted(chosen.periods, kind), MAX_NAMED):
            rows = np.flatnonzero(outlines["recording_id"] == found.recording_id)
            there = outlines[rows]
            is_then = (there["start_s"] <= found.peak_s) & (found.peak_s <= there["end_s"])
            rows = rows[is_then & (there["moments"] > 0)]
            boost[rows] = boost[rows].clip(min=NAMED_DEVIATIONS * found.score)
    return boost


def _standardised(values: Vector) -> Vector:
    known = values[~np.isnan(values)]
    return (values - known.mean()) / max(known.std(), 1e-6) if len(known) else values


def _is_same_event(hit: Hit, other: Hit) -> bool:
    apart_s = max(hit.start_s, other.start_s) - min(hit.end_s, other.end_s)
    is_near = hit.recording == other.recording and apart_s < SAME_EVENT_S
    return is_near and hit.box.overlaps(other.box)


def describe_hit(
    store: Archive, chosen: Selection, still: Still, deviations: float, action: Vector | None
) -> Hit:
    start_s, end_s, box = still.start_s, still.end_s, still.box
    if still.actions and action is not None:  # Narrow the stretch to its best moment.
        moment = np.frombuffer(still.moments, FACTS)[(_actions(still) @ action).argmax()]
        start_s, end_s, box = moment["start_s"], moment["end_s"], Box(*moment["box"].tolist())
    record, start_s = chosen.recording(still.recording_id), max(float(start_s), 0.0)
    return Hit(
        id=f"s{still.id}",
        score=round(float(1 / (1 + np.exp(-deviations / 2))), 4),
        camera=record.camera.name,
        recording=still.recording_id,
        file=record.path,
        start_s=round(start_s, 2),
        end_s=round(float(end_s), 2),
        start=record.wall_time(start_s),
        end=record.wall_time(end_s),
        time_source=record.time_source,
        box=box.rounded(),
        thumbnail=store.thumbnail(f"still-{still.id}", still.jpeg),
        tracks=[still.track_id]
        if still.track_id
        else store.tracks.inside(still.recording_id, box, start_s, end_s),
    )
