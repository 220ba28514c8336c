"""Cut each of a scan's tracks in two, and count how often a half finds the same person first.

    python benchmarks/track_halves.py DATA/pets09

The two seconds in the middle are dropped. A half is whoever the labels show in most of its
frames. It is asked about if another half is the same person.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vedette
from vedette.archive import open_archive
from vedette.core.boxes import Box, shared_areas
from vedette.perception.people.detector import Detection
from vedette.perception.people.kalman import Observation
from vedette.perception.people.open_track import OpenTrack
from vedette.perception.people.tracker import TrackerSettings
from vedette.tasks.tracking import mot
from vedette.tasks.tracking.metrics import matched_rows
from vedette.video.frames import frame_times_and_size
from vedette.video.recording import Recording


def halves_of(rows: np.ndarray) -> list[np.ndarray]:
    from_middle_s = rows["time_s"] - rows["time_s"][[0, -1]].mean()
    is_detected = rows["score"] > 0
    return [rows[is_detected & (from_middle_s < -1)], rows[is_detected & (from_middle_s > 1)]]


def follow_again(video: Path, halves: list[np.ndarray]) -> list[OpenTrack]:
    """Each half chooses its own crops, as it would have in a scan."""
    at_time = defaultdict(list)
    for n, half in enumerate(halves):
        for time_s, box, score in half:
            at_time[time_s].append((n, Detection("person", float(score), Box(*box.tolist()))))
    tracks, settings = {}, TrackerSettings()
    with Recording(video) as recording:
        for picture in recording.pictures():
            boxes = np.array([found.box for _, found in at_time[picture.time_s]])
            for n, found in at_time[picture.time_s]:
                shared = shared_areas(np.array(found.box), boxes, of_first=True)
                is_unoccluded = (shared > settings.occluded_share).sum() == 1
                seen = Observation(found, picture.time_s, picture, is_unoccluded)
                if n in tracks:
                    tracks[n].update(seen)
                else:
                    tracks[n] = OpenTrack(seen, 0.0, 0.0, settings.track, settings.kalman)
    return list(tracks.values())


def main() -> None:
    with mot.open_sequence(Path(sys.argv[1])) as sequence, TemporaryDirectory() as archive:
        vedette.scan(sequence.video, archive=archive)
        with open_archive(archive) as store:
            (record,) = store.recordings.all()
            whole = [path.rows for path in store.tracks.paths(record.id) if path.label == "person"]
            store.recordings.clear_results(record.id)
            for track in follow_again(record.path, [h for rows in whole for h in halves_of(rows)]):
                if update := track.take_update():
                    store.tracks.save(record.id, update, None)
            paths = [(path.track_id, path.rows) for path in store.tracks.paths(record.id)]
        rows = mot.to_rows(paths, *frame_times_and_size(record.path))
        votes = defaultdict(Counter)
        for true, found in zip(*matched_rows(sequence.labels, rows), strict=True):
            votes[int(rows[found, 1])][sequence.labels[true, 1]] += 1
        person = {half: counts.most_common(1)[0][0] for half, counts in votes.items()}
        asked = [half for half in person if list(person.values()).count(person[half]) > 1]
        firsts = {half: vedette.people(half, archive=archive)[0].id for half in asked}
    right = sum(person.get(first) == person[half] for half, first in firsts.items())
    print(f"{len(whole)} tracks, {len(paths)} halves; {right} of {len(asked)} are right first.")


if __name__ == "__main__":
    main()
