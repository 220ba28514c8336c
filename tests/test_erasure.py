"""What is forgotten is gone from every answer, and nothing else goes with it."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from datetime import datetime
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import CAMERA, FPS, VEDETTE, ffmpeg, run, scene, write_video
from recorded import STREAM, at, catch_up, record
from servers import until

import vedette
from vedette.archive import open_archive
from vedette.archive.annotations import Erasure
from vedette.archive.cameras import Camera
from vedette.archive.erasures import erase_results, open_footage
from vedette.archive.recordings import StoredRecording
from vedette.evidence.forget_scope import FOR_EVER_S
from vedette.evidence.playback import preview, timed_boxes
from vedette.evidence.retention import apply_retention
from vedette.live.recordings import LiveRecordings
from vedette.perception.people.tracks import PATH, Crop, TrackUpdate
from vedette.review.zones import camera_picture
from vedette.video.files import Content
from vedette.video.images import read_image

scan = partial(vedette.scan, people=False, zone="UTC")
CUT = {"since": "2024-03-09 12:00:10.5", "until": "2024-03-09 12:00:16.5"}


def marked_scene(seconds, first_s, last_s):
    """A figure moves throughout, and the top left corner is white between these times."""
    for n, frame in enumerate(scene(seconds, [(0, seconds)])):
        frame[:30, :30] = 255 * (first_s <= n / FPS <= last_s)
        yield frame


def corners(video):
    with av.open(io.BytesIO(video)) as file:
        return [
            frame.to_ndarray(format="gray")[5:20, 5:20].mean() for frame in file.decode(video=0)
        ]


def fires():
    return sorted(vedette.incidents(kind="fire"), key=lambda each: each.start)


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("long") / "a.mp4", marked_scene(26, 10.5, 16.5))


@pytest.fixture
def footage(long_video, tmp_path, any_motion):
    (tmp_path / "hall").mkdir()
    return shutil.copy(long_video, tmp_path / "hall" / "20240309_120000.mp4")


def test_a_forgotten_stretch_is_in_nothing_that_is_shown_or_handed_over(footage, tmp_path):
    scan(footage)
    (whole,) = fires()
    vedette.judge(whole.id, "confirmed")
    vedette.mark(1, 8, 19, "normal")
    assert max(corners(b"".join(preview(1, (8, 20))))) > 200
    vedette.forget(camera="hall", **CUT)

    before, after = fires()
    assert before.end_s <= 10.5 and after.start_s >= 16.5
    assert before.verdict == after.verdict == "confirmed"
    assert [(round(m.start_s), int(m.end_s)) for m in vedette.marks()] == [(8, 10), (17, 19)]
    assert all(hit.end_s <= 10.5 or hit.start_s >= 16.5 for hit in vedette.search("a figure"))
    with pytest.raises(vedette.UsageError, match="forgotten"):
        vedette.mark(1, 9, 12, "theft")
    with pytest.raises(vedette.VedetteError, match="forgotten"):
        next(preview(1, (11, 16)))
    bundle = zipfile.ZipFile(vedette.export(tmp_path / "a.zip", [before.id, after.id], blur=True))
    videos = [bundle.read(name) for name in bundle.namelist() if "/" in name]
    videos += [
        path.read_bytes() for path in vedette.export_labels(tmp_path / "labels").rglob("*.mp4")
    ]
    videos += [b"".join(preview(1, (8, 20)))]
    assert len(videos) == 9 and all(max(corners(video)) < 150 for video in videos)
    assert bundle.read("report.html").count(b"from 12:00:10 to 12:00:16 was forgotten") == 2


def test_no_incident_runs_across_even_the_shortest_erasure(footage):
    scan(footage)
    vedette.forget(since="2024-03-09 12:00:11.2", until="2024-03-09 12:00:11.3")
    assert [each.end_s < 11.2 or each.start_s > 11.3 for each in fires()] == [True, True]
    assert all(hit.end_s < 11.2 or hit.start_s > 11.3 for hit in vedette.search("фигура"))


def test_the_picture_for_zones_is_not_a_forgotten_one(tmp_path):
    scan(write_video(tmp_path / "hall" / "20240309_120000.mp4", marked_scene(4, 0, 2)))
    vedette.forget(until="2024-03-09 12:00:02")
    picture = read_image(camera_picture("hall"))
    assert picture[:40, :40].mean() < 50 < picture.mean()


def test_a_track_is_split_and_its_parts_stay_on_their_route(site):
    longest = max(vedette.people(camera="north"), key=lambda each: each.end_s - each.start_s)
    vedette.set_route("A", [longest.id])
    vedette.forget(camera="north", since="2024-03-09 12:00:02.5", until="2024-03-09 12:00:03.5")
    for _ in range(2):
        assert all(
            t.end.second + t.end.microsecond / 1e6 < 2.5
            or t.start.second + t.start.microsecond / 1e6 > 3.5
            for t in vedette.people(camera="north")
        )
        assert [track.start.second >= 3 for track in vedette.routes()[0].tracks] == [False, True]
        assert vedette.scan(site / "north", again=True).read


def test_a_forgotten_person_is_black_in_what_plays_and_goes_out(site, tmp_path):
    gone, other, *_ = vedette.people(camera="south")
    path = next(each for each in timed_boxes(gone.recording, (0, 3)) if each.track == gone.id)
    vedette.forget(tracks=[gone.id])
    bundle = zipfile.ZipFile(vedette.export(tmp_path / "a.zip", [f"track-{other.id}"]))
    (clip,) = json.loads(bundle.read("manifest.json"))["clips"]
    with av.open(io.BytesIO(bundle.read(clip["clip"]))) as file:
        frame = next(file.decode(video=0)).to_ndarray(format="gray")
    left, top, right, bottom = np.multiply(path.boxes[0], frame.shape[::-1] * 2).astype(int)
    assert frame[top:bottom, left:right].max() < 30 < frame.mean() and "forgotten" in clip["faults"]


@given(st.integers(0, 60), st.integers(0, 40), st.integers(1, 12), st.booleans())
def test_a_scan_leaves_no_track_across_an_erasure(tmp_path_factory, first, length, step, stands):
    """Over three files of 10 s, saved a few rows at a time."""
    start_s, end_s, times_s = first / 2 + 0.1, (first + length) / 2 + 0.2, np.arange(0, 30, 0.5)
    folder, track_id = tmp_path_factory.mktemp("tracks"), None
    with open_archive(folder, create=True) as store:
        camera, kept_s = store.cameras.save(Camera("hall", "UTC")), 0
        for zero in (0, 10, 20):
            stored = StoredRecording(
                folder / str(zero), camera, Content(), 0, datetime(2024, 1, 1), "name", scanned_s=10
            )
            recording_id = store.recordings.save(stored).id
            store.erasures.add(Erasure(recording_id, start_s - zero, end_s - zero, pending=0))
            for own in np.split(times_s[:20], range(step, 20, step)):
                rows = [(t, (0, 0, 0.5 if stands else (t + zero + 1) / 40, 1), 1) for t in own]
                crop = Crop(int(2 * (own[0] + zero)), own[0], 1, f"{own[0] + zero}".encode())
                update = TrackUpdate(None, "person", np.array(rows, PATH), [crop])
                track_id = store.tracks.save(recording_id, update, track_id)
                erase_results(store, recording_id, own[0])
        for track in store.tracks.find():
            first_s = track.start_s + 10 * (track.recording_id - 1)
            last_s = track.end_s + 10 * (track.last_recording_id - 1)
            assert last_s < start_s or first_s > end_s
            assert all(first_s <= float(crop) <= last_s for crop in store.tracks.crops(track.id))
            kept_s += last_s - first_s
        assert len(store.tracks.find()) <= 2 and kept_s >= 28.5 - (end_s - start_s)
    shutil.rmtree(folder)


def test_forget_takes_one_camera_and_says_what_it_removed(tmp_path, any_motion):
    for name, top in {"north": 20, "south": 70}.items():
        write_video(tmp_path / name / "ch01_20240309120000.mp4", scene(3, [(0, 3)], top=top))
    scan(tmp_path)
    for call in (["--camera", "ch01"], ["--camera", "", "--since", "2024-01-01"]):
        refused = run("forget", *call)
        assert refused.returncode == 2 and "north/ch01, south/ch01" in refused.stderr
    assert len(fires()) == 2 and "holds nothing" in run("forget", "--until", "2020-01-01").stdout
    assert "in 1 recording of south/ch01" in run("forget", "--camera", "south/ch01").stdout
    assert [each.camera for each in fires()] == ["north/ch01"]


@pytest.mark.parametrize("name", ["20240309_120000.mp4", "untimed.mp4"])
def test_forget_covers_what_is_not_scanned_yet(footage, name):
    footage = footage.rename(footage.with_name(name))
    os.utime(footage, (datetime.fromisoformat("2024-03-09 12:00:26Z").timestamp(),) * 2)
    with pytest.raises(ZeroDivisionError):
        scan(footage, on_progress=lambda progress: 1 / ("Loading" not in progress.message))
    assert vedette.forget(**CUT).recordings == 1
    (entry,) = scan(footage).coverage
    assert entry.gaps == [vedette.Gap(10.5, 16.5, "forgotten")] and len(fires()) == 2


def test_a_copy_of_forgotten_footage_stays_forgotten(footage, tmp_path):
    scan(footage)
    vedette.forget(**CUT)
    report = scan(shutil.copytree(footage.parent, tmp_path / "backup"))
    assert report.coverage[0].gaps == [vedette.Gap(10.5, 16.5, "forgotten")]
    assert (
        not scan(shutil.copytree(footage.parent, tmp_path / "wanted"), restore=True)
        .coverage[0]
        .gaps
    )


KILLED = """
import os, sys, vedette
from vedette.archive import Archive
Archive.empty_log = lambda _: os._exit(9)
vedette.forget(camera="hall")
"""


def test_forget_killed_after_its_commit_is_logged_and_finished(archive, fall):
    record(archive, fall, 60)
    catch_up(archive)
    assert vedette.incidents()[0].thumbnail.exists()
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
    assert '"forget"' in (archive / "access.log").read_text()
    assert not [*archive.glob("thumbnails/*")] and [*archive.glob("live/*/*")]
    assert vedette.incidents(include_weak=True) == [] and not [*archive.glob("live/*/*")]


def test_forget_fails_if_a_thumbnail_stays(footage, archive, as_plain_user):
    scan(footage)
    (folder := fires()[0].thumbnail.parent).chmod(0o500)
    result = as_plain_user("forget", "--camera", "hall")
    assert result.returncode == 1 and "thumbnails cannot be deleted" in result.stderr
    assert as_plain_user("doctor").returncode == 1
    folder.chmod(0o700)
    assert fires() == [] and not [*archive.glob("thumbnails/*")]


@pytest.mark.parametrize(("codec", "stamp_s"), [("libx264", 0), ("libx265", 95_435)])
def test_only_the_forgotten_part_of_live_video_is_cut(
    archive, long_video, tmp_path, codec, stamp_s
):
    """The second stream has B-frames, and its clock wraps."""
    options = ["-c:v", codec, "-g", 20, "-output_ts_offset", stamp_s]
    ffmpeg("-i", long_video, *options, video := tmp_path / "camera.ts")
    start = record(archive, video, 100)
    shutil.copy(video, path := next(archive.glob("live/hall/*")))
    catch_up(archive)

    def pictures():
        with open_archive(archive) as store, open_footage(store, store.recordings.get(1)) as file:
            return {round(each.time_s, 2): each.grey.tobytes() for each in file.pictures()}

    before = pictures()
    assert vedette.forget(since=at(start + 10.5), until=at(start + 16.5)).video_s == 6
    assert max(corners(path.read_bytes())) < 150
    vedette.forget(until=at(start + 2.5))
    after = pictures()
    assert after.items() <= before.items() and not any(t <= 2.5 or 10.5 <= t <= 16.5 for t in after)
    assert after.keys() >= {t for t in before if 4.6 < t < 10 or t > 18.6}
    assert vedette.scan(again=True).coverage[0].duration_s == pytest.approx(26, abs=0.2)


def test_an_alert_beside_a_forgotten_time_stays_without_its_clip(archive, fall):
    start = record(archive, fall, 60)
    catch_up(archive)
    report = vedette.forget(since=at(start), until=at(start + 1))
    (alert,) = vedette.alerts()
    assert (report.alerts, report.clips, alert.message["clip"]) == (0, 1, None)


def test_live_video_that_is_not_read_yet_is_forgotten_too(archive, fall):
    record(archive, fall, 120)
    start = record(archive, fall, 60)
    vedette.forget(since=at(start - 1))
    assert len([*archive.glob("live/*/*")]) == 1
    assert vedette.coverage()[1].reason == "forgotten"
    assert [datetime.fromisoformat(a["start"]) < at(start) for a in catch_up(archive)] == [True]


def test_live_video_whose_start_is_cut_before_it_is_read_keeps_its_times(archive, fall):
    start = record(archive, fall, 60)
    vedette.forget(until=at(start + 1.5))
    (alert,) = catch_up(archive)
    assert vedette.coverage()[0].duration_s == pytest.approx(9, abs=0.2) and alert["end_s"] > 6


def test_an_error_partway_keeps_what_was_read_and_confirmed(archive, fall, tmp_path, monkeypatch):
    ffmpeg("-stream_loop", 5, "-i", fall, "-c", "copy", tmp_path / "long.mp4")
    record(archive, tmp_path / "long.mp4", 3600)
    see = "vedette.live.vitals.Vitals.see"
    monkeypatch.setattr(see, lambda _, picture: 1 / (picture.time_s < 48))
    catch_up(archive)
    (entry,) = vedette.coverage()
    assert entry.status == "partial" and entry.duration_s > 45 and entry.gaps[-1].end_s is None
    vedette.judge(max(vedette.incidents(), key=lambda each: each.start).id, "confirmed")
    with open_archive(archive) as store:
        apply_retention(store, 0.01, 1, False, time.time() + 86400)
    assert vedette.incidents(verdict="confirmed")[0].file.exists()


def test_retention_keeps_the_erasures_of_another_recorders_files(archive, footage):
    catch_up(archive, f"[cameras.hall]\nfolder = '{footage.parent}'\ntime_zone = 'UTC'")
    vedette.forget(**CUT)
    with open_archive(archive) as store:
        apply_retention(store, 1, 1, False, time.time() + 2 * 86400)
    assert vedette.coverage() == []
    assert scan(footage).coverage[0].gaps == [vedette.Gap(10.5, 16.5, "forgotten")]


def test_a_killed_export_leaves_nothing_beside_its_output(footage, archive, tmp_path):
    scan(footage)
    (out := tmp_path / "out").mkdir()
    with subprocess.Popen([VEDETTE, "export", "--blur", "--out", out / "a.zip"]) as process:
        until(lambda: [*tmp_path.rglob("clips/*.mkv")])
        process.send_signal(signal.SIGKILL)
    assert not [*out.iterdir()] and [*archive.glob("scratch/*/*")]
    (archive / "scratch/.DS_Store").touch()
    vedette.forget(**CUT)
    assert not [*archive.glob("scratch/*/*")]


def test_an_export_fails_if_something_is_forgotten_meanwhile(footage, tmp_path):
    scan(footage)
    with pytest.raises(vedette.VedetteError, match="during the export"):
        vedette.export(
            tmp_path / "a.zip", [fires()[0].id], on_progress=lambda _: vedette.forget(**CUT)
        )
    assert not (tmp_path / "a.zip").exists()


def test_a_forgotten_person_is_forgotten_in_the_copies_that_are_already_scanned(site, tmp_path):
    vedette.scan(shutil.copytree(site / "ward", tmp_path / "usb"), zone="UTC")
    assert vedette.forget(camera="usb", until="2024-03-09 14:00:00.1").copies == [
        *site.glob("ward/*")
    ]
    vedette.forget(tracks=[each.id for each in vedette.people(camera="ward")])
    assert vedette.people(camera="usb") == []


@pytest.mark.parametrize("carry", [shutil.move, shutil.copy])
def test_a_forgotten_file_that_grows_and_goes_elsewhere_stays_forgotten(footage, tmp_path, carry):
    ffmpeg("-i", footage, "-c", "copy", path := footage.with_suffix(".ts"))
    footage.unlink()
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 9 // 10])
    scan(path)
    vedette.forget(**CUT)
    path.write_bytes(content)
    (tmp_path / "done").mkdir()
    carry(path, tmp_path / "done")
    assert {entry.reason for entry in scan(tmp_path).coverage} == {"forgotten"}


def test_an_erasure_stays_on_its_pictures_when_a_raw_streams_rate_is_set(footage):
    ffmpeg("-i", footage, "-c", "copy", raw := footage.with_suffix(".h264"))
    scan(raw)
    vedette.forget(**CUT)
    vedette.set_camera("hall", fps=5)
    assert scan(raw).coverage[0].gaps == [vedette.Gap(21, 33, "forgotten")]
    assert max(corners(b"".join(preview(1, (18, 36))))) < 150


def test_forget_covers_a_file_that_would_not_open(footage, as_plain_user):
    footage.chmod(0)
    assert as_plain_user("scan", "--no-people", "--zone=UTC", footage).returncode == 1
    vedette.forget(camera="hall")
    footage.chmod(0o600)
    assert scan(footage).coverage[0].reason == "forgotten" and fires() == []


def test_a_later_file_does_not_reach_back_into_a_forgotten_end(footage, archive):
    scan(footage)
    vedette.forget(since="2024-03-09 12:00:24")
    scan(write_video(footage.with_stem("20240309_120026"), scene(4, [(0, 30)], start_s=26)))
    with open_archive(archive) as store:
        assert min(block.facts["start_s"].min() for _, block in store.moments.blocks(2)) >= 0


@pytest.mark.parametrize("only_tracks", [False, True])
def test_a_live_rule_counts_again_after_an_erasure(
    archive, data, tmp_path, monkeypatch, only_tracks
):
    ffmpeg("-i", data / "pets09/s2l1.mp4", "-t", 16, *CAMERA, tmp_path / "square.mp4")
    start, save = record(archive, tmp_path / "square.mp4", 60), LiveRecordings.save
    (archive / "kinds.toml").write_text('[loitering]\nwhen = "stays"\nseconds = 7')
    monkeypatch.setattr("vedette.live.recordings.SAVE_EVERY_S", 0)
    monkeypatch.setattr("vedette.archive.erasures._cut_video", lambda *_: True)
    crops = []

    def save_and_forget(self):
        save(self)
        if self.record.scanned_s >= 6 and not crops:
            tracks = vedette.people()
            crops.extend(each.thumbnail.read_bytes() for each in tracks)
            what = {"tracks": [t.id for t in tracks]} if only_tracks else {"until": at(start + 5)}
            vedette.forget(**what)

    monkeypatch.setattr(LiveRecordings, "save", save_and_forget)
    raised = catch_up(archive, STREAM + 'people = true\nkinds = "loitering"')
    assert len(raised) == len(vedette.incidents()) > 1 and crops
    assert min(each["start_s"] for each in raised) > 3
    assert not {Path(each["thumbnail"]).read_bytes() for each in raised} & set(crops)


def test_an_erasure_to_the_end_of_one_live_file_hides_no_fall_in_the_next(
    archive, fall, tmp_path, monkeypatch
):
    ffmpeg("-i", fall, "-t", 2, *CAMERA, tmp_path / "before.mp4")
    start, save = record(archive, tmp_path / "before.mp4", 60), LiveRecordings.save
    record(archive, fall, time.time() - start - 2)
    monkeypatch.setattr("vedette.live.recordings.SAVE_EVERY_S", 0)

    def save_and_erase(self):
        save(self)
        with open_archive(archive) as store, store.transaction():
            if not store.erasures.find():
                store.erasures.add(Erasure(self.record.id, 1, FOR_EVER_S))

    monkeypatch.setattr(LiveRecordings, "save", save_and_erase)
    assert [each["kind"] for each in catch_up(archive)] == ["fall"]


def test_old_live_video_that_waits_to_be_read_again_raises_no_alert(archive, fall):
    record(archive, fall, 3600)
    assert catch_up(archive, stopped_at=time.time()) == [] and vedette.scan().read


def test_retention_keeps_the_clip_of_a_confirmed_file_that_was_overwritten(archive, fall, tmp_path):
    (folder := tmp_path / "recorder").mkdir()
    path, settings = shutil.copy(fall, folder / "a.mp4"), f"[cameras.hall]\nfolder = '{folder}'"
    (raised,) = catch_up(archive, settings)
    vedette.judge(vedette.incidents()[0].id, "confirmed")
    write_video(path, scene(2))
    catch_up(archive, settings)
    with open_archive(archive) as store:
        apply_retention(store, 1, 1, False, time.time() + 2 * 86400)
    assert [each.id for each in vedette.alerts()] == [raised["id"]] and Path(
        raised["clip"]
    ).exists()
