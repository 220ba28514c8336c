"""What is said of footage stays with that footage, whatever happens to files, names and clocks."""

import hashlib
import json
import os
import shutil
import time
import zipfile
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import ffmpeg, run, scene, write_video
from recorded import STREAM, at, catch_up, record

import vedette
from vedette.archive import open_archive
from vedette.archive.alerts import Outage
from vedette.events.teaching import verdict_on
from vedette.evidence.playback import preview
from vedette.evidence.retention import apply_retention
from vedette.live.settings import read_settings
from vedette.live.setup import apply_settings
from vedette.video.files import Content

scan = partial(vedette.scan, people=False, zone="UTC")
NAME = "20240309_120000.mp4"
EVERYTHING = [vedette.Zone("ignore", ((0, 0), (1, 0), (1, 1), (0, 1)))]


def fires(**filters):
    return sorted(vedette.incidents(kind="fire", **filters), key=lambda each: each.start)


@pytest.fixture
def confirmed(tmp_path, any_motion):
    """A scanned file with a confirmed incident and a mark."""
    path = write_video(tmp_path / "hall" / NAME, scene(5, [(1, 4)]))
    scan(path)
    vedette.judge(fires()[0].id, "confirmed")
    vedette.mark(fires()[0].recording, 1, 2, "normal")
    return path


@pytest.mark.parametrize("seconds", [3, 5, 9])
def test_other_footage_never_goes_out_as_what_was_confirmed(confirmed, tmp_path, seconds):
    (incident,) = fires()
    write_video(confirmed, scene(seconds, [(1, 4)], top=20, noise=2))
    for attempt in (
        lambda: vedette.export(tmp_path / "a.zip", [incident.id]),
        lambda: vedette.export_labels(tmp_path / "labels"),
        lambda: next(preview(incident.recording, (0, 1))),
    ):
        with pytest.raises(vedette.VedetteError, match="changed since"):
            attempt()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "hall"]


def test_an_overwritten_file_is_a_fresh_recording_and_the_old_one_can_come_back(
    confirmed, tmp_path
):
    (before,) = fires()
    kept = shutil.copy(confirmed, tmp_path / "kept")
    write_video(confirmed, scene(5, [(1, 4)], noise=2))
    (entry,) = scan(confirmed).coverage
    assert [(i.verdict, i.recording != before.recording) for i in fires()] == [(None, True)]
    assert vedette.marks() == [] and "replaced other footage" in entry.notes[0]
    scan(kept.rename(tmp_path / "hall" / "found.mp4"))
    assert [i.id for i in fires(verdict="confirmed")] == [before.id] and len(vedette.marks()) == 1


def test_an_erasure_does_not_pass_to_the_footage_that_takes_the_name(confirmed):
    vedette.forget(camera="hall")
    original = confirmed.read_bytes()
    write_video(confirmed, scene(6, [(1, 4)], noise=2))
    assert scan(confirmed).coverage[0].status == "complete" and len(fires()) == 1
    confirmed.write_bytes(original)
    assert scan(confirmed).coverage[0].reason == "forgotten" and fires() == []


def test_files_that_swap_names_keep_their_verdicts_and_are_not_read_again(confirmed):
    other = write_video(confirmed.with_stem("20240309_130000"), scene(4, [(1, 3)], top=20))
    scan(other)
    spare = confirmed.rename(confirmed.with_stem("spare"))
    other.rename(confirmed), spare.rename(other)
    assert scan(confirmed.parent).read == []
    assert [(i.file, i.verdict) for i in fires()] == [(confirmed, None), (other, "confirmed")]


@pytest.mark.parametrize("suffix", ["ts", "mkv"])
def test_a_file_that_grows_and_is_renamed_is_the_same_recording(tmp_path, any_motion, suffix):
    video = write_video(tmp_path / "a.mp4", scene(18, [(1, 4), (15, 17)]))
    ffmpeg("-i", video, "-c", "copy", whole := tmp_path / f"whole.{suffix}")
    (path := tmp_path / "hall" / f"20240309_120000.{suffix}").parent.mkdir()
    content = bytearray(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    if suffix == "mkv":  # Its head is written again as it is closed.
        content[content.index(b"Lavf")] = ord("X")
    path.write_bytes(content)
    scan(path)
    vedette.judge((first := fires()[0]).id, "confirmed")
    shutil.copy(whole, path)
    assert vedette.export(tmp_path / "a.zip", [first.id]).exists()
    scan(path.rename(path.with_stem("20240309_120000-120018")))
    assert [(i.recording, i.verdict) for i in fires()] == [(1, "confirmed"), (1, None)]


@pytest.mark.parametrize(("verdict", "later"), [("confirmed", "confirmed"), ("rejected", None)])
def test_only_a_confirmation_covers_a_peak_that_comes_after_it(confirmed, archive, verdict, later):
    vedette.judge(fires()[0].id, verdict)
    with open_archive(archive) as store:
        (found,), said = store.incidents.find(kind="fire"), store.annotations.find()
    assert verdict_on(replace(found, peak_s=20, end_s=21), said) == later
    assert verdict_on(replace(found, track_id=1, peak_s=found.peak_s + 1.2), said) is None
    assert verdict_on(replace(found, start_s=19, peak_s=20, end_s=21), said) is None


def test_a_copy_takes_over_the_verdicts_of_an_overwritten_file(confirmed):
    (confirmed.parent / "saved").mkdir()
    copy = shutil.copy(confirmed, confirmed.parent / "saved" / NAME)
    scan(copy, camera="hall")
    scan(write_video(confirmed, scene(2)))
    assert [(i.file, i.verdict) for i in fires()] == [(copy, "confirmed")]


@given(st.binary(min_size=1, max_size=300), st.integers(1, 4000), st.binary(max_size=50))
def test_content_is_known_after_it_grows_and_not_after_it_changes(tmp_path_factory, unit, n, more):
    path, content = tmp_path_factory.getbasetemp() / "content", unit * n
    path.write_bytes(content)
    known = Content.of(path)
    for other, is_same in [
        (content + more, True),
        (content[:-1], False),
        (bytes(255 - each for each in unit) * n + more, False),
    ]:
        path.write_bytes(other)
        assert known.is_in(path) == is_same


@pytest.mark.parametrize("name", ["", " ", "a\nb\x1b", "x" * 81])
def test_scan_refuses_the_names_that_a_rename_does(confirmed, name):
    for attempt in (
        lambda: scan(confirmed, camera=name),
        lambda: vedette.set_camera("hall", rename=name),
    ):
        with pytest.raises(vedette.UsageError, match="printable"):
            attempt()
    assert scan(confirmed, camera="HALL").coverage[0].camera == "hall"


def test_new_files_keep_their_cameras_when_names_are_swapped(tmp_path):
    for name in ("hall", "yard"):
        write_video(tmp_path / name / NAME, scene(1, top=len(name), noise=ord(name[0]) / 50))
    scan(tmp_path)
    vedette.set_camera("hall", rename="Front lobby")
    vedette.set_camera("yard", rename="hall")
    for name, wanted in {"hall": "Front lobby", "yard": "hall"}.items():
        added = write_video(tmp_path / name / "20240310_120000.mp4", scene(2))
        assert scan(added).coverage[0].camera == wanted


def cameras_of(archive, **urls):
    """By the title of each table, its camera's id."""
    text = "".join(f'[cameras."{name}"]\nurl = "rtsp://nvr/a?ch={n}"\n' for name, n in urls.items())
    (file := archive.parent / "cameras.toml").write_text(text)
    with open_archive(archive, create=True) as store:
        found = apply_settings(store, file, read_settings(file).cameras)
    return {name: camera.id for name, camera in found.items()}


def test_streams_keep_their_cameras_when_names_are_swapped(archive):
    assert cameras_of(archive, hall=1, yard=2) == {"hall": 1, "yard": 2}
    vedette.set_camera("hall", rename="lobby")
    vedette.set_camera("yard", rename="hall")
    assert cameras_of(archive, hall=1, yard=2) == {"hall": 1, "yard": 2}
    assert cameras_of(archive, hall=7, yard=2) == {"hall": 1, "yard": 2}
    assert cameras_of(archive, lobby=7, hall=2) == {"lobby": 1, "hall": 2}
    with pytest.raises(vedette.UsageError, match="are both the archive's camera"):
        cameras_of(archive, yard=3, hall=2)


def test_a_swap_of_names_does_not_silence_a_fall(archive, fall):
    settings = STREAM + STREAM.replace("hall", "yard")
    catch_up(archive, settings)
    vedette.set_zones("yard", EVERYTHING)
    vedette.set_camera("hall", rename="Front lobby")
    vedette.set_camera("yard", rename="hall")
    record(archive, fall, 60)
    assert [(a["camera"], a["kind"]) for a in catch_up(archive, settings)] == [
        ("Front lobby", "fall")
    ]


def test_a_time_zone_set_on_the_page_outlasts_a_restart_until_the_file_changes(archive, caplog):
    catch_up(archive)
    vedette.set_camera("hall", zone="Asia/Seoul")
    catch_up(archive)
    assert vedette.cameras()[0].zone == "Asia/Seoul" and "keeps the time zone" in caplog.text
    catch_up(archive, STREAM.replace("UTC", "Europe/Berlin"))
    assert vedette.cameras()[0].zone == "Europe/Berlin"


def test_a_clock_error_leaves_this_machines_times_alone(archive, fall, tmp_path):
    record(archive, fall, 60)
    (sent,) = catch_up(archive)
    (before,) = vedette.incidents()
    vedette.set_camera("hall", zone="Asia/Seoul", clock_error_s=120)
    (after,), (alert,) = vedette.incidents(), vedette.alerts()
    assert after.start == before.start and after.start.utcoffset() == timedelta(hours=9)
    assert alert.start.isoformat() == after.start.isoformat() and sent["id"] == alert.id
    bundle = zipfile.ZipFile(vedette.export(tmp_path / "a.zip", [after.id]))
    assert json.loads(bundle.read("manifest.json"))["clips"][0]["clock_error_s"] == 0


def test_alerts_and_outages_stay_with_a_recorders_footage_when_its_clock_is_corrected(
    archive, fall, tmp_path
):
    (folder := tmp_path / "recorder").mkdir()
    now = round(time.time())
    for ago_s in (9, 0):
        path = folder / f"{at(now - 60 * ago_s):%Y%m%d_%H%M%S}.mp4"
        ffmpeg("-i", fall, "-c", "copy", "-metadata", f"title={ago_s}", path)
    first = min(folder.iterdir())
    raised = catch_up(archive, f"[cameras.hall]\nfolder = '{folder}'\ntime_zone = 'UTC'")
    assert len(raised) == 2
    with open_archive(archive) as store:
        stored = store.recordings.at(first)
        store.recordings.save(replace(stored, arrived=now - 540))
        store.outages.add(Outage(stored.camera.id, "camera down", now - 500, now - 100))
    gaps = [entry.gaps for entry in vedette.coverage()]
    assert gaps == [[vedette.Gap(40, 440, "camera down")], []]
    vedette.set_camera("hall", zone="Asia/Seoul", clock_error_s=300)
    assert [entry.gaps for entry in vedette.coverage()] == gaps
    starts = [
        sorted(each.start.isoformat() for each in found)
        for found in (vedette.alerts(), vedette.incidents())
    ]
    assert starts[0] == starts[1]


def digests(folder):
    files = (path for name in ("live", "clips") for path in (folder / name).rglob("*.*"))
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in files}


def test_forgetting_in_a_copy_leaves_the_original_alone(archive, fall, tmp_path):
    record(archive, fall, 60)
    catch_up(archive)
    before, copy = digests(archive), shutil.copytree(archive, tmp_path / "copy")
    result = run("forget", "--camera", "hall", "--archive", copy)
    assert "1 alert, 1 clip" in result.stdout and "was cut out of the video" in result.stdout
    assert digests(archive) == before and len(before) == 2 and digests(copy) == {}


def test_a_moved_archive_goes_on_where_it_was(archive, fall, tmp_path):
    record(archive, fall, 3600)
    catch_up(archive)
    vedette.judge((before := vedette.incidents()[0]).id, "confirmed")
    moved = archive.rename(tmp_path / "moved")
    assert catch_up(moved) == []
    with open_archive(moved) as store:
        apply_retention(store, 0.01, 1, False, time.time())
    (after,), (alert,) = vedette.incidents(archive=moved), vedette.alerts(archive=moved)
    assert (after.id, after.verdict) == (before.id, "confirmed") and after.file.is_relative_to(
        moved
    )
    assert all(os.path.isfile(alert.message[name]) for name in ("file", "clip", "thumbnail"))  # noqa: PTH113
    assert vedette.export(tmp_path / "a.zip", [after.id], archive=moved).exists()


def test_a_file_that_is_scanned_while_it_is_being_put_back_loses_nothing(confirmed):
    vedette.forget(until="2024-03-09 12:00:00.1")
    content = confirmed.read_bytes()
    for part in (content[: len(content) // 2], content):
        confirmed.write_bytes(part)
        (entry,) = scan(confirmed).coverage
    assert (entry.reason, entry.notes, fires()[0].verdict) == ("forgotten", [], "confirmed")


def test_a_move_in_two_steps_keeps_the_verdict_and_lists_it_once(confirmed, tmp_path):
    scan(copy := shutil.copytree(confirmed.parent, tmp_path / "case 17"))
    confirmed.unlink()
    scan(copy)
    assert [(i.file.parent, i.verdict) for i in fires()] == [(copy, "confirmed")]


@pytest.fixture
def two_files(tmp_path, any_motion):
    names = ["20240309_120000.mp4", "20240309_120005.mp4"]
    frames = (scene(5, [(2, 8)], start_s=5 * n) for n in range(2))
    paths = [write_video(tmp_path / "hall" / n, f) for n, f in zip(names, frames, strict=True)]
    scan(paths)
    return paths


def test_a_verdict_over_two_files_is_not_exported_for_other_footage(two_files, tmp_path):
    def verdicts(name):
        bundle = zipfile.ZipFile(vedette.export(tmp_path / name, [fires()[0].id]))
        return [clip["verdict"] for clip in json.loads(bundle.read("manifest.json"))["clips"]]

    vedette.judge(fires()[0].id, "confirmed")
    assert verdicts("a.zip") == ["confirmed"] * 2
    scan(write_video(two_files[1], scene(5, [(0, 2)], top=60)))
    assert verdicts("b.zip")[1] is None


def test_a_route_keeps_every_part_of_a_track_when_one_file_is_read_again(site):
    track = max(vedette.people(camera="north"), key=lambda each: each.end_s - each.start_s)
    vedette.set_route("A", [track.id])
    vedette.scan(site / "north/20240309_120000.mp4", again=True)
    assert max(each.end for each in vedette.routes()[0].tracks) == track.end


def test_a_renamed_file_keeps_its_time_and_ids_when_it_is_touched(confirmed):
    (before,) = fires()
    scan(renamed := confirmed.rename(confirmed.with_stem("the fire")))
    renamed.touch()
    assert scan(renamed).read and [(i.id, i.start) for i in fires()] == [(before.id, before.start)]


def test_a_scan_with_no_path_notices_an_overwritten_file(confirmed):
    write_video(confirmed, scene(4, [(1, 3)], top=20))
    assert vedette.scan().read == [confirmed] and [each.verdict for each in fires()] == [None]


def test_a_file_that_is_overwritten_during_its_scan_is_not_stored_as_the_old_one(confirmed):
    def overwrite(progress):
        if "Loading" in progress.message:
            write_video(confirmed, scene(5, [(1, 4)], noise=2))

    assert "during the scan" in scan(confirmed, again=True, on_progress=overwrite).refused[0].reason
    with pytest.raises(vedette.VedetteError, match="has not been read that far"):
        vedette.export_labels(confirmed.parent / "labels")
    scan(confirmed)
    assert [each.verdict for each in fires()] == [None]
