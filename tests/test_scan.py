import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from functools import partial

import pytest
from media import VEDETTE, run, scene, write_video

import vedette
from vedette.archive import open_archive
from vedette.archive.database import DATABASE
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import Moments
from vedette.perception.pipeline import Perceivers, analyse
from vedette.perception.reading import Job

# Drawn figures are nobody; tests/test_people.py scans with the detector.
scan = partial(vedette.scan, people=False)
ANY_MOTION = {"kind": "fire", "threshold": 1e-6}


def stored(archive=None):
    """Each file's moments, in a form that can be compared."""
    with open_archive(archive) as store:
        return {
            record.path.name: (moments.facts.tobytes(), moments.vectors.tobytes())
            for record in store.recordings.all()
            for moments in [Moments.join([m for _, m in store.moments.blocks(record.id)])]
        }


def segments(folder, names):
    """Ten-second files in a row, with a figure that moves across the first boundary."""
    return [
        write_video(folder / name, scene(10, [(7, 13)], start_s=10 * n))
        for n, name in enumerate(names)
    ]


@pytest.fixture
def footage(tmp_path):
    write_video(tmp_path / "hall" / "20240309_221500.mp4", scene(6, [(1, 4)]))
    write_video(tmp_path / "hall" / "20240309_230000.mp4", scene(4))
    return tmp_path / "hall"


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """A file that takes several saves to scan, and what one whole scan of it stores."""
    folder = tmp_path_factory.mktemp("long")
    video = write_video(folder / "a.mp4", scene(70, [(3, 30), (40, 64)]))
    scan(video, archive=folder / "archive")
    return video, stored(folder / "archive")


def test_a_second_scan_reads_only_new_and_changed_files(footage):
    assert len(scan(footage).read) == 2
    before = stored()
    assert scan(footage).read == [] and stored() == before
    changed = write_video(footage / "20240309_221500.mp4", scene(5))
    added = write_video(footage / "20240310_080000.mp4", scene(3, [(0, 3)]))
    assert scan(footage).read == [changed, added]
    assert [i.file for i in vedette.incidents(**ANY_MOTION)] == [added]


def test_a_moved_folder_keeps_its_results_and_camera(footage, tmp_path):
    scan(footage, zone="Asia/Seoul")
    (before,) = vedette.incidents(**ANY_MOTION)
    moved = shutil.copytree(footage, tmp_path / "renamed", copy_function=shutil.copy)
    shutil.rmtree(footage)
    added = write_video(moved / "20240310_080000.mp4", scene(2))
    report = scan(moved)
    (after,) = vedette.incidents(**ANY_MOTION)
    assert report.read == [added] and len(report.moved) == 2
    assert (after.id, after.start, after.file.parent) == (before.id, before.start, moved)
    assert [entry.camera for entry in vedette.coverage()] == ["hall"] * 3


def test_bad_files_are_listed_sidecars_are_not_and_footage_is_untouched(footage):
    (footage / "broken.mp4").write_text("Export failed.")
    (footage / "20240309_221500.IDX").write_text("index")
    (footage / "._20240309_221500.mp4").write_text("resource fork")
    (footage / "loop").symlink_to(footage)
    (footage / "dangling.mp4").symlink_to(footage / "nowhere")
    os.mkfifo(footage / "pipe.mp4")
    before = {path: path.lstat().st_mtime_ns for path in footage.iterdir()}
    report = scan(footage)
    assert {e.file.name for e in report.refused} == {"broken.mp4", "dangling.mp4", "pipe.mp4"}
    assert len(report.sidecars) == 2 and len(report.coverage) == 5
    assert report.coverage[1].missing_before_s == 45 * 60 - 6
    assert before == {path: path.lstat().st_mtime_ns for path in footage.iterdir()}


def test_an_absurd_modification_time_stops_nothing(tmp_path):
    os.utime(video := write_video(tmp_path / "a.mp4", scene(1)), (2**33 + 2**31,) * 2)
    assert scan(video).coverage[0].status == "complete" and scan(video).read == []


def test_a_fault_in_reading_one_file_stops_no_other(footage, monkeypatch):
    monkeypatch.setattr("vedette.perception.pace.find_regions", lambda *_: 1 / 0)
    active, idle = scan(footage).coverage
    assert (active.status, idle.status) == ("refused", "complete")
    monkeypatch.undo()
    archive = footage.parent / "archive"
    assert [e.status for e in scan(footage, archive=archive).coverage] == ["complete"] * 2


def test_an_incident_spans_contiguous_files_whenever_they_are_scanned(tmp_path):
    paths = segments(tmp_path / "recordings/2024-03-09/22/door", ["15.00.mp4", "15.10.mp4"])
    scan(paths, zone="Europe/Berlin")
    (incident,) = vedette.incidents(**ANY_MOTION)
    assert (incident.file, incident.files, incident.camera) == (paths[0], paths, "door")
    assert (incident.start_s, incident.end_s) == pytest.approx((7, 13), abs=2)
    assert incident.start.isoformat().startswith("2024-03-09T23:15:0")
    for path in paths:
        scan(path, archive=tmp_path / "one by one")
    assert stored(tmp_path / "one by one") == stored()


@pytest.mark.parametrize(
    "names", [["a.mp4", "b.mp4"], ["20240309221500.mp4", "20240309221520.mp4"]]
)
def test_files_join_neither_on_modification_times_nor_over_a_break(tmp_path, names):
    paths = segments(tmp_path / "door", names)
    for n, path in enumerate(paths):
        os.utime(path, (1_710_000_000 + 10 * n,) * 2)
    scan(paths)
    assert sorted(incident.files for incident in vedette.incidents(**ANY_MOTION)) == [
        [path] for path in paths
    ]


def test_zone_and_clock_error_apply_afterwards(footage):
    scan(footage, zone="utc")
    vedette.set_camera("HALL", zone="america/new york", clock_error_s=-6 * 3600)
    # Summer time began in those six hours.
    assert vedette.coverage()[0].start.isoformat() == "2024-03-10T05:15:00-04:00"
    assert scan(footage).read == []
    vedette.set_camera("hall", aspect=4 / 3)
    assert vedette.coverage()[0].status == "partial"
    assert len(scan(footage).read) == 2 and vedette.coverage()[0].status == "complete"


def test_cameras_read_side_by_side_give_the_same_and_stop_with_the_scan(tmp_path, monkeypatch):
    for n, camera in enumerate(["hall", "yard", "gate"]):
        write_video(tmp_path / camera / f"20240309_22150{n}.mp4", scene(4, [(n, n + 1.5)]))
    scan(tmp_path, archive=tmp_path / "one lane")
    monkeypatch.setattr("vedette.perception.lanes.lane_count", lambda: 2)
    monkeypatch.setattr("vedette.perception.lanes.RESULTS_AHEAD", 1)
    with pytest.raises(ZeroDivisionError):
        scan(tmp_path, on_progress=lambda progress: 1 / (not progress.message.endswith(".mp4")))
    scan(tmp_path)
    assert stored() == stored(tmp_path / "one lane")


def scanned_s():
    with suppress(vedette.VedetteError):
        return sum(entry.duration_s for entry in vedette.coverage())
    return 0


def test_steady_travel_resumed_inside_a_block_keeps_its_vector(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.perception.pace.Mover.is_steady", True)
    monkeypatch.setattr("vedette.perception.pace.Mover.goes_on_from", lambda *_: True)
    video = write_video(tmp_path / "a.mp4", scene(7, [(0, 7)]))
    whole, resumed = (
        Moments.join([each.moments for each in analyse([job], Perceivers(ClipEncoder()))])
        for job in (Job(video), Job(video, done_until_s=5.625))
    )
    assert resumed.facts["end_s"][0] == 6 and (resumed.vectors[0] == whole.vectors[0]).all()


def test_a_killed_scan_resumes_with_nothing_lost_or_doubled(long_file):
    video, whole = long_file
    with subprocess.Popen([VEDETTE, "scan", "--no-people", video]) as process:
        while not scanned_s() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    (entry,) = vedette.coverage()
    if entry.duration_s < 70:  # On a fast machine, the first save is also the last.
        assert entry.status == "partial" and "not scanned yet" in entry.reason
    assert scan(video).coverage[0].status == "complete"
    assert stored() == whole


def test_a_scan_resumes_after_the_disk_was_full(long_file):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (330_000, 330_000))

    video, whole = long_file
    failed = run("scan", "--no-people", video, preexec_fn=small_disk)
    assert failed.returncode == 1 and "disk is full" in failed.stderr
    assert vedette.coverage()[0].status == "partial"
    scan(video)
    assert stored() == whole


def test_two_scans_at_once_store_each_moment_once(footage, tmp_path):
    processes = [subprocess.Popen([VEDETTE, "scan", "--no-people", footage]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    scan(footage, archive=tmp_path / "alone")
    assert stored() == stored(tmp_path / "alone")


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 99", "upgrade vedette"), ("PRAGMA application_id = 1", "not vedette")],
)
def test_a_newer_or_foreign_database_is_refused(archive, change, message):
    with open_archive(archive, create=True), closing(sqlite3.connect(archive / DATABASE)) as db:
        db.execute(change)
    with pytest.raises(vedette.VedetteError, match=message):
        vedette.coverage()
