"""The one registry of recordings, for `scan` and `watch`: which recording is each file on disk?

A file is known by its content. It may have moved or grown and is still the same recording, and
other footage under the same name is a new one.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.annotations import FINISHED, RESULTS_LEFT
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.core.names import plain_name
from vedette.video.files import Content
from vedette.video.origin import Origin, origin_from_path
from vedette.video.recorder import NAME_FORMAT

LATEST_NS = 2**63 - 1  # SQLite's largest number. A recorder's clock can say anything.
LIVE = "live"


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
        now = {"path": self.path, "content": self.content, "modified_ns": self.modified_ns}
        return replace(record, is_retired=False, **now)  # type: ignore[arg-type]


def modified_ns(status: os.stat_result) -> int:
    return min(max(status.st_mtime_ns, -LATEST_NS), LATEST_NS)


def match_files(
    store: Archive,
    paths: Iterable[Path],
    unreadable: dict[Path, str],
    trust_times: bool = True,
    last: StoredRecording | None = None,
) -> list[Match]:
    """This changes nothing. A file that cannot be opened goes into `unreadable`.

    With `trust_times`, one with the size and modification time that it had is not looked into.
    `last` may have been renamed as it grew.
    """
    matches = []
    for path in paths:
        try:
            matches.append(_at_its_path(store.recordings.at(path), path, trust_times))
        except OSError as error:
            unreadable[path] = f"cannot be opened: {error.strerror}"
    if all(match.record for match in matches):
        return matches
    taken = {match.record.id for match in matches if match.record}
    # Comparing with every recording would be slow, and only these have anything to lose.
    said = [*store.recordings.annotated(), *([last] if last else [])]
    vanished = [each for each in said if not each.is_own and not os.path.lexists(each.path)]
    for n, match in enumerate(matches):
        if not match.record and (found := _moved_here(store, match, vanished, taken)):
            taken.add(found.id)
            matches[n] = replace(match, record=found)
    return matches


def _at_its_path(known: StoredRecording | None, path: Path, trust_times: bool) -> Match:
    status = path.stat()
    if known and (known.is_own or (trust_times and known.state != "refused")):
        is_untouched = (known.content.size, known.modified_ns) == (
            status.st_size,
            modified_ns(status),
        )
        if known.is_own or is_untouched:
            return Match(path, known.content, known.modified_ns, known)
    match = Match(path, Content.of(path), modified_ns(status))
    # An empty or refused file says nothing of what it will hold.
    is_same = known and known.content.is_in(path) and (known.content.size or known.scanned_s)
    return replace(match, record=known) if is_same else replace(match, displaced=known)


def _moved_here(
    store: Archive, match: Match, vanished: Sequence[StoredRecording], taken: set[int]
) -> StoredRecording | None:
    def names_in_common(other: StoredRecording) -> int:
        pairs = zip(reversed(other.path.parts), reversed(match.path.parts), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    twins = sorted(store.recordings.with_content(match.content), key=names_in_common, reverse=True)
    beside = (each for each in vanished if each.path.parent == match.path.parent)
    grown = (each for each in beside if each.content.size and _holds(match.path, each))
    for found in twins:
        if found.id not in taken and (found.is_retired or _has_left(found, match.path)):
            return found
    return next((found for found in grown if found.id not in taken), None)


def _has_left(record: StoredRecording, new: Path) -> bool:
    """Whether its footage is gone from its path, or that is only another way to reach `new`."""
    is_alias = os.path.realpath(record.path) == os.path.realpath(new)
    return is_alias or not _holds(record.path, record)


def _holds(path: Path, record: StoredRecording) -> bool:
    with suppress(OSError):
        return record.content.is_in(path)
    return False


def register(
    store: Archive, entries: Sequence[tuple[Match, StoredRecording]]
) -> list[StoredRecording]:
    """Store each file's recording, and retire the footage that it replaced. Use a transaction."""
    records = []
    for match, record in entries:
        if record != match.record:
            record = store.recordings.save(record)
        if not match.record:
            _inherit_erasures(store, record)
        records.append(record)
    placed = {record.id for record in records}
    for match, _ in entries:
        if match.displaced and match.displaced.id not in placed:
            _hand_over(store, match.displaced)
            store.recordings.retire(match.displaced)
    return records


def is_copy(record: StoredRecording, other: StoredRecording) -> bool:
    """Of two files with the same content: false if their names say different times."""
    are_named = {record.time_source, other.time_source} <= {"name", "folder"}
    return not are_named or record.recorded_time == other.recorded_time


def _copies(store: Archive, record: StoredRecording) -> list[StoredRecording]:
    twins = store.recordings.with_content(record.content) if record.content.size else []
    return [each for each in twins if each.id != record.id and is_copy(record, each)]


def _inherit_erasures(store: Archive, record: StoredRecording) -> None:
    """Scanning a copy must not bring back what was erased."""
    found = {
        replace(erasure, recording_id=record.id, pending=FINISHED, id=None)
        for copy in _copies(store, record)
        for erasure in store.erasures.find(recording_id=copy.id)
    }
    store.erasures.add_all(found)


def _hand_over(store: Archive, gone: StoredRecording) -> None:
    """If the camera still has a copy of the footage, that takes over what was said of it."""
    for copy in _copies(store, gone):
        if not copy.is_retired and copy.camera.id == gone.camera.id and _holds(copy.path, copy):
            for table in (store.annotations, store.sightings, store.erasures):
                ids = [each.id for each in table.find(recording_id=gone.id)]
                table.update_all(ids, recording_id=copy.id)
            store.erasures.update_all(ids, pending=RESULTS_LEFT)
            store.incidents.clear(copy.camera.id)
            return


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
