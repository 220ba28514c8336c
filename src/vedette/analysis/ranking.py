"""Keep the archive's list of candidates in step with its moments, kinds, models and verdicts."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from filelock import FileLock

from vedette.analysis.candidates import find_candidates
from vedette.analysis.scorers import Scorers
from vedette.analysis.teaching import apply_teaching, verdict_on
from vedette.analysis.timelines import Timeline, score_timeline, timelines, within_zones
from vedette.archive.store import Archive
from vedette.methods.teaching import teaching_features
from vedette.progress import OnProgress, Progress, no_progress

# Footage this close to a recording is scored with it, so an incident at its edge stays whole.
MARGIN_S = 600
# Long timelines are ranked in parts, which bounds memory and lets the first results show.
PART_S = 6 * 3600


def update_ranking(
    store: Archive,
    scorers: Scorers,
    only: Container[int] | None = None,
    on_progress: OnProgress = no_progress,
) -> None:
    """Score again the recordings that have changed, or those of them that are in `only`."""
    with FileLock(store.derived("ranking.lock")):
        with store.transaction(write=False):
            parts = list(_stale_parts(store, scorers, only))
        for done, (timeline, versions) in enumerate(parts):
            on_progress(Progress("Ranking incidents", done, len(parts)))
            _rank(store, scorers, timeline, versions)
        apply_teaching(store, scorers)


def _stale_parts(
    store: Archive, scorers: Scorers, only: Container[int] | None
) -> Iterator[tuple[Timeline, dict[int, str]]]:
    """Stretches of timeline to score, each with the new versions of the recordings it is for."""
    stored, contents = store.candidates.versions(), store.moments.summaries()
    for timeline in timelines(store):
        records = timeline.recordings
        ends_s = np.cumsum([record.scanned_s for record in records])
        starts_s = np.r_[0, ends_s[:-1]]
        firsts = np.searchsorted(ends_s, starts_s - MARGIN_S)
        lasts = np.searchsorted(starts_s, ends_s + MARGIN_S, side="right")
        states = [repr([r.id, r.recorded_time, r.scanned_s, contents.get(r.id)]) for r in records]
        setting = scorers.version(timeline.camera)
        stale: dict[int, dict[int, str]] = defaultdict(dict)
        for n, record in enumerate(records):
            text = "".join([setting, *states[firsts[n] : lasts[n]]])
            version = hashlib.sha256(text.encode()).hexdigest()[:16]
            if stored.get(record.id) != version and (only is None or record.id in only):
                stale[starts_s[n] // PART_S][n] = version
        for part in stale.values():
            around = Timeline(timeline.camera, records[firsts[min(part)] : lasts[max(part)]])
            yield around, {records[n].id: version for n, version in part.items()}


def _rank(store: Archive, scorers: Scorers, timeline: Timeline, versions: dict[int, str]) -> None:
    found = defaultdict(list)
    block = lru_cache(64)(store.moments.block)
    with store.transaction(write=False):
        scored = score_timeline(store, timeline, scorers, scorers.stored)
        scored = scored and within_zones(scored, timeline.camera.zones)
        candidates = find_candidates(scored, scorers.kinds) if scored else ()
        for candidate in sorted(candidates, key=lambda each: each.block_id):
            peak = block(candidate.block_id)[1][candidate.row : candidate.row + 1]
            features = teaching_features(peak.vectors, peak.facts)[0].astype(np.float16)
            found[candidate.recording_id].append((candidate, features))
    with store.transaction():
        notes = store.notes.find()
        for recording_id, version in versions.items():
            near = {each.peak_recording_id for each, _ in found[recording_id]} | {recording_id}
            said = [note for note in notes if note.recording_id in near]
            judged = [(replace(c, verdict=verdict_on(c, said)), f) for c, f in found[recording_id]]
            store.candidates.replace(recording_id, version, judged)
