"""The one registry of recordings, for `scan` and `watch`: which recording is each file on disk?

A file is known by its content. It may have moved or grown and is still the same recording, and
other footage under the same name is a new one.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain, takewhile
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.core.names import plain_name
from vedette.ingest.copies import copies_of, inherit_erasures, is_copy, take_over
from vedette.video.files import Content
from vedette.video.origin import Origin, origin_from_path
from vedette.video.recorder import NAME_FORMAT

LATEST_NS = 2**63 - 1  # SQLite's largest number. A recorder's clock can say anything.
LIVE = "live"
GROWING_AT_ONCE = 16  # In one folder: a recorder writes a file for each channel.


@dataclass(frozen=True)
class Match:
    """A file as it is now. `record` is its recording as stored, or None if it is new footage.

    `displaced` is the other recording that was at its path before.
    """

    path: Path
    content: Content
    modified_ns: int
    record: StoredRecording | None = None
    displaced: StoredRecording | None = None

    @property
    def has_moved(self) -> bool:
        return bool(self.record and (self.record.path != self.path or self.record.is_retired))

    def as_new(self, camera: Camera, origin: Origin) -> StoredRecording:
        time = origin.start or datetime.fromtimestamp(self.modified_ns / 1e9, UTC)
        return StoredRecording(
            path=self.path,
            camera=camera,
            content=self.content,
            modified_ns=self.modified_ns,
            recorded_time=time,
            time_source=origin.time_source,
            identity=self.content.fingerprint,
        )

    def updated(self) -> StoredRecording:
        """Its recording with the file's place and content. A new name may say a new time."""
        assert self.record
        record = self.record.unread() if self.record.is_retired else self.record
        if self.has_moved and (origin := origin_from_path(self.path)).start:
            record = replace(record, recorded_time=origin.start, time_source=origin.time_source)
        return replace(
            record,
            path=self.path,
            content=self.content,
            modified_ns=self.modified_ns,
            is_retired=False,
        )


def modified_ns(status: os.stat_result) -> int:
    return min(max(status.st_mtime_ns, -LATEST_NS), LATEST_NS)


def match_files(
    store: Archive,
    paths: Sequence[Path],
    unreadable: dict[Path, str],
    trust_times: bool = True,
    last: StoredRecording | None = None,
) -> list[Match]:
    """This changes nothing. A file that cannot be opened goes into `unreadable`.

    With `trust_times`, one with the size and modification time that it had is not looked into.
    `last`, or else any recording with something to lose, may have been renamed as it grew.
    """
    matches, known = [], store.recordings.at_paths(paths)
    for path in paths:
        try:
            matches.append(_at_its_path(known.get(path), path, trust_times))
        except OSError as error:
            unreadable[path] = f"cannot be opened: {error.strerror}"
    unknown = [match for match in matches if not match.record]
    if not unknown:
        return matches
    strays = _Strays(store, matches, [last] if last else store.recordings.annotated())
    found = {match.path: strays.take(match) for match in unknown}
    return [replace(match, record=match.record or found[match.path]) for match in matches]


def _at_its_path(known: StoredRecording | None, path: Path, trust_times: bool) -> Match:
    status = path.stat()
    if known and (known.is_own or (trust_times and known.state != "refused")):
        now = status.st_size, modified_ns(status)
        if known.is_own or (known.content.size, known.modified_ns) == now:
            return Match(path, known.content, known.modified_ns, known)
    match = Match(path, Content.of(path), modified_ns(status))
    # An empty file says nothing of what it will hold. One that would not open has no fingerprint.
    was_empty = known and known.content.fingerprint and not (known.content.size or known.scanned_s)
    is_same = known and not was_empty and known.content.is_in(path)
    return replace(match, record=known) if is_same else replace(match, displaced=known)


class _Strays:
    """The recordings whose footage is no longer at their path, and may be one of the new files.

    Of `growing`, one may also have grown, if it keeps its folder or its name.
    """

    def __init__(
        self, store: Archive, matches: list[Match], growing: list[StoredRecording]
    ) -> None:
        self._store, self._taken = store, {match.record.id for match in matches if match.record}
        self._new_files = {os.path.realpath(match.path) for match in matches if not match.record}
        self._twins: dict[str, dict[str, list[StoredRecording]]] = {}
        self._growing: dict[Path | str, list[StoredRecording]] = defaultdict(list)
        for record in sorted(growing, key=lambda each: -each.modified_ns):
            groups = self._growing[record.path.parent], self._growing[record.path.name]
            roomy = [each for each in groups if len(each) < GROWING_AT_ONCE]
            if (
                roomy
                and record.content.size
                and record.id not in self._taken
                and self._has_left(record)
            ):
                for alike in roomy:
                    alike.append(record)

    def take(self, match: Match) -> StoredRecording | None:
        def names_in_common(other: StoredRecording) -> int:
            pairs = zip(reversed(other.path.parts), reversed(match.path.parts), strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

        twins = self._twins_of(match.content)
        alike = self._growing[match.path.name] + self._growing[match.path.parent]
        choices = chain(
            sorted(twins.get(match.path.name, ()), key=names_in_common, reverse=True),
            chain.from_iterable(twins.values()),
            (each for each in alike if holds(match.path, each)),
        )
        found = next((each for each in choices if each.id not in self._taken), None)
        self._taken.update([found.id] if found else ())
        return found

    def _twins_of(self, content: Content) -> dict[str, list[StoredRecording]]:
        """By their files' names."""
        if content.fingerprint not in self._twins:
            by_name = self._twins[content.fingerprint] = {}
            for twin in self._store.recordings.with_content(content):
                if twin.id not in self._taken and (twin.is_retired or self._has_left(twin)):
                    by_name.setdefault(twin.path.name, []).append(twin)
        return self._twins[content.fingerprint]

    def _has_left(self, record: StoredRecording) -> bool:
        """Its path may also be only another way to reach one of the new files."""
        return os.path.realpath(record.path) in self._new_files or not holds(record.path, record)


def holds(path: Path, record: StoredRecording) -> bool:
    with suppress(OSError):
        return record.content.is_in(path)
    return False


def register(
    store: Archive, entries: Sequence[tuple[Match, StoredRecording]], restore: bool = False
) -> list[StoredRecording]:
    """Store each file's recording, and retire the footage that it replaced. Use a transaction.

    With `restore`, a new copy of forgotten footage is read.
    """
    records = [r if r == match.record else store.recordings.save(r) for match, r in entries]
    placed = {record.id for record in records}
    for match, _ in entries:
        if (gone := match.displaced) and gone.id not in placed:
            store.recordings.retire(gone)
            for copy in (
                copies_of(store, gone) if store.recordings.has(gone.id, or_retired=True) else ()
            ):
                if not copy.is_retired and holds(copy.path, copy):
                    take_over(store, copy, gone)
                    break
    annotated = cache(partial(store.recordings.with_content, only_annotated=True))
    for (match, _), record in zip(entries, records, strict=True):
        is_new = not match.record or match.record.content != record.content
        for twin in annotated(record.content):
            if twin.id == record.id or not is_copy(record, twin):
                continue
            if twin.id not in placed and (twin.is_retired or not holds(twin.path, twin)):
                take_over(store, record, twin)
                annotated.cache_clear()
            elif is_new and not restore:
                inherit_erasures(store, record, twin)
    return records


def own_folder(store: Archive, alias: str) -> Path:
    """Where `watch` records the stream that its settings call this."""
    return store.folder / LIVE / plain_name(alias)


def own_recording(path: Path, camera: Camera) -> StoredRecording:
    """For a file that `watch` records. Only vedette changes it, so its name is identity enough."""
    start = datetime.strptime(path.name, NAME_FORMAT).replace(tzinfo=UTC)
    return StoredRecording(path, camera, Content(), 0, start, "arrival", path.name, "stream")


def register_unread_video(store: Archive) -> None:
    """Give a recording to each file that `watch` has recorded and not begun to read."""
    for alias in store.cameras.aliases.find():
        for path in own_folder(store, alias.name).glob("2*Z.ts"):
            if not store.recordings.at(path):
                with store.transaction(), suppress(ValueError):
                    if not store.recordings.at(path):
                        camera = store.cameras.get(alias.camera_id)
                        store.recordings.save(own_recording(path, camera))
