"""Work out which kinds must be ranked again in which recordings.

A recording's version has a word for each kind, which says what scored it and what footage.
"""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, groupby

import numpy as np

from vedette.archive import Archive
from vedette.archive.timelines import MARGIN_S, Timeline, timelines
from vedette.events.actions import action_models
from vedette.events.kinds import Kind
from vedette.events.policy import Policy
from vedette.events.scorers import Scorers, version_of

# Long timelines are ranked in parts, which bounds memory and lets the first results show.
PART_MOMENTS = 25_000


@dataclass(frozen=True)
class Part:
    """The recordings in `versions` need new incidents by `policies`, and keep those of `kept`."""

    timeline: Timeline
    versions: dict[int, str]
    policies: dict[Kind, Policy]
    kept: list[Kind]


def stale_parts(store: Archive, scorers: Scorers, only: Container[int] | None) -> list[Part]:
    # Going through every recording takes longer than most questions, so a blank result is noted.
    note = store.derived("ranked.txt")
    with store.transaction(write=False):
        settings = scorers.versions()
        state = version_of(
            {camera_id: list(own.values()) for camera_id, own in settings.items()},
            store.cameras.all(),
            store.incidents.sources(),
        )
        with suppress(OSError):
            if note.read_bytes() == state.encode():
                return []
        plan = _Plan(store, scorers, settings, only)
        parts = list(plan.parts())
    if not plan.is_any_stale:
        note.write_text(state)
    return parts


class _Plan:
    def __init__(
        self,
        store: Archive,
        scorers: Scorers,
        settings: Mapping[int, dict[Kind, str]],
        only: Container[int] | None,
    ) -> None:
        self._store, self._scorers, self._settings, self._only = store, scorers, settings, only
        self._stored, self._contents = store.incidents.versions(), store.moments.summaries()
        self._unnamed = {
            m.name: store.opinions.waiting(n) for n, m in action_models(store.folder).items()
        }
        self.is_any_stale = False  # In `only` or not.

    def parts(self) -> Iterator[Part]:
        for timeline in timelines(self._store):
            yield from self._parts_of(timeline)

    def _parts_of(self, timeline: Timeline) -> Iterator[Part]:
        records, policies = timeline.recordings, self._scorers.policies(timeline.camera)
        firsts = np.searchsorted(timeline.ends_s, timeline.offsets_s - MARGIN_S)
        lasts = np.searchsorted(timeline.offsets_s, timeline.ends_s + MARGIN_S, side="right")
        versions = self._versions(timeline, list(map(slice, firsts, lasts)))
        sizes = np.array([self._contents.get(record.id, [0])[0] for record in records])
        part_numbers = ((sizes.cumsum() - sizes) // PART_MOMENTS).tolist()

        def job(n: int) -> tuple[int, list[bool]] | None:
            """Neighbours with the same job are one part."""
            stored = self._stored.get(records[n].id, "").split()
            self.is_any_stale |= stored != versions[n]
            if stored == versions[n] or not (self._only is None or records[n].id in self._only):
                return None
            return part_numbers[n], [word in stored for word in versions[n]]

        for key, group in groupby(range(len(records)), job):
            if key:
                own, is_kept = list(group), key[1]
                around = range(firsts[own[0]], lasts[own[-1]])
                has_input = [bool(kind.rule or sizes[around].any()) for kind in policies]
                is_needed = np.logical_not(is_kept) & np.array(has_input, bool)
                yield Part(
                    timeline.part(around),
                    {records[n].id: " ".join(versions[n]) for n in own},
                    dict(compress(policies.items(), is_needed)),
                    list(compress(policies, is_kept)),
                )

    def _versions(self, timeline: Timeline, surroundings: list[slice]) -> list[list[str]]:
        records, camera = (
            timeline.recordings,
            version_of(replace(timeline.camera, name="", policy=None)),
        )
        states = [
            version_of(r.id, r.recorded_time, r.scanned_s, r.versions, self._contents.get(r.id))
            for r in records
        ]
        unnamed = {
            model: [len(blocks.get(record.id, ())) for record in records]
            for model, blocks in self._unnamed.items()
        }
        pairs = self._settings[timeline.camera.id].items()
        versions = []
        for around in surroundings:
            footage = version_of(camera, "".join(states[around]))
            waiting = {model: f"-{sum(counts[around])}" for model, counts in unnamed.items()}
            versions.append([text + footage + waiting.get(k.model or "", "") for k, text in pairs])
        return versions
