import time
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import scene, write_video
from servers import Receiver, until

import vedette
from vedette.archive import open_archive
from vedette.archive.annotations import Annotation
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.schedule import parse_schedule
from vedette.core.zones import Zone, are_watched
from vedette.evidence.retention import apply_retention
from vedette.ingest.stages import job_of
from vedette.live import reader
from vedette.live.address import parse_address
from vedette.live.dispatch import Dispatcher
from vedette.live.messages import notice
from vedette.live.recordings import LiveRecordings
from vedette.live.vitals import Vitals
from vedette.live.webhook import Webhook
from vedette.perception.moments import Moments
from vedette.perception.pipeline import Result
from vedette.perception.reading import Job, Watermark
from vedette.perception.settings import DEFAULT_SETTINGS
from vedette.video.files import Content
from vedette.video.growing import can_follow, is_closed_mp4
from vedette.video.recording import Recording

HALL = Camera("hall", "UTC")
LEFT = ((0, 0), (0.5, 0), (0.5, 1), (0, 1))
URL = '[cameras.hall]\nurl = "rtsp://admin:hunter2@127.0.0.1:1/a"\n'


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_password_survives_and_is_never_shown(password):
    address = parse_address("RTSP://me@host:554/a?b=c", ["rtsp"], password, "")
    login, place = address.secret_url().removeprefix("rtsp://").split("@")
    assert (
        unquote(login) == f"me:{password}"
        and place == "host:554/a?b=c"
        and not set(login) & set("/?#")
    )
    assert (str(address), repr(address)) == (
        "rtsp://host:554",
        "Address(scheme='rtsp', host='host', port=554)",
    )


@pytest.mark.parametrize("written", ["p@s/s#?", "p%40s%2Fs%23%3F"])
def test_a_password_may_stand_in_the_address(written):
    address = parse_address(f"rtsp://me:{written}@[::1]/a", ["rtsp"], None, "")
    assert (address.password, address.host) == ("p@s/s#?", "::1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"like \[cameras.hall\]"),
        (URL + "shedule = 1", "cameras.hall.shedule is not a setting; use schedule"),
        (URL + 'schedule = "9pm-6am"', "cameras.hall.schedule: cannot read"),
        (
            URL + 'kinds = ["falls"]',
            "cameras.hall.kinds: no kind is called 'falls'; there are: fight",
        ),
        (URL + "thresholds = {fall = 50}", "cameras.hall.thresholds.fall must be a number"),
        (URL + 'password_env = "hunter2"', "must name an environment variable"),
        (URL + 'password_file = "hunter2"', "must name a small"),
        ("[cameras.hall]\nfolder = 5", "cameras.hall.folder must be a path"),
        (URL + "password_file = 123", "cameras.hall.password_file must be a path"),
        (URL + 'models = "missing"', "cameras.hall.models: cannot read"),
        (URL + '[alerts]\nwebhook = "hunter2"', "alerts.webhook must start with https://"),
        (URL.replace("@127.0.0.1:1", ""), "needs a host"),
        (URL.replace("hunter2", "554/hunter2"), "in two ways"),
        (URL.replace("rtsp", "file"), "must start with rtsp://"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, text, message):
    (tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(vedette.UsageError, match=message) as error:
        vedette.watch(tmp_path / "cameras.toml")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Mon - Fri 22:00-6:00", [1, 0, 0]),
        ("sat, Sunday", [1, 1, 0]),
        ("sun 23.00\u201301.00", [0, 0, 1]),
    ],
)
def test_a_schedule_runs_past_midnight(text, held):
    saturday_early, saturday_noon, monday = (
        datetime(2024, 3, *t) for t in ((9, 5), (9, 12), (11, 0))
    )
    assert (
        list(map(parse_schedule([text], "").holds, (saturday_early, saturday_noon, monday))) == held
    )


def test_motion_counts_unless_most_of_it_is_unwatched():
    boxes = np.array([[0.1, 0.1, 0.3, 0.9], [0.35, 0.1, 0.65, 0.9], [0.7, 0.1, 0.9, 0.9]])
    assert are_watched((Zone("ignore", LEFT),), boxes).tolist() == [False, True, True]
    assert are_watched((Zone("watch", LEFT),), boxes).tolist() == [True, True, False]


def test_zones_apply_to_recordings_and_can_be_tried_first(site):
    everything = [Zone("ignore", ((0, 0), (1, 0), (1, 1), (0, 1)))]
    before = vedette.incidents(camera="ward")
    trial = vedette.try_zones("ward", everything)
    assert (trial.before, trial.after, trial.lost) == (len(before), 0, before) and before
    vedette.set_zones("ward", everything)
    assert not vedette.incidents(camera="ward", include_weak=True)
    assert vedette.try_zones("ward", []).gained == before
    vedette.set_zones("ward", [Zone("blackout", LEFT)])
    assert "run the scan again" in vedette.coverage(camera="ward")[0].reason


@pytest.mark.parametrize(
    ("options", "frozen", "covered"),
    [
        ({"noise": 3}, False, False),
        ({}, True, False),
        ({"noise": 3, "light": lambda t: t < 3 or 0.02}, False, True),
    ],
)
def test_frozen_and_covered(tmp_path, options, frozen, covered):
    vitals = Vitals()
    with Recording(write_video(tmp_path / "a.mp4", scene(16, **options))) as recording:
        for picture in recording.pictures():
            vitals.see(picture)
    assert (vitals.is_frozen(10), vitals.is_covered) == (frozen, covered)


def test_a_reader_that_is_far_behind_skips_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "time", clock := SimpleNamespace(monotonic=lambda: 0.0))
    slow = reader.Reader(lambda _: False, False, DEFAULT_SETTINGS)
    items = slow([Job(write_video(tmp_path / "a.mp4", scene(40)))])
    next(items)
    clock.monotonic = lambda: reader.SHED_AT_S + 1
    (gap,) = list(items)[-1].gaps
    assert gap.cause == reader.SHED and gap.end_s == pytest.approx(27, abs=2)
    assert slow.shed_s + slow.watched_s == pytest.approx(40, abs=0.2)


def test_an_alert_is_sent_even_if_it_cannot_be_stored(tmp_path):
    hook = Receiver().start()
    hook.status = 302
    address = parse_address(f"http://127.0.0.1:{hook.port}", ["http"], None, "")
    dispatcher = Dispatcher(tmp_path / "no archive", [Webhook(address)], None)
    (courier,) = dispatcher.couriers
    courier.start()
    dispatcher.raise_alert(notice(HALL, "fall", 0, None))
    assert "status 302" in until(lambda: courier.problem)
    hook.status = 200
    until(lambda: hook.of("fall"))
    courier.finish()
    hook.kill()


def test_retention_keeps_what_was_confirmed(archive):
    now, ages_h = time.time(), {"confirmed": 99, "old": 50, "alert": 3, "idle": 2, "recent": 0.01}
    with open_archive(archive, create=True) as store:
        hall = store.cameras.save(HALL)
        (folder := archive / "live/hall").mkdir(parents=True)
        for name, age_h in ages_h.items():
            (folder / name).write_bytes(bytes(1000))
            start = datetime.fromtimestamp(now - age_h * 3600, UTC)
            record = StoredRecording(folder / name, hall, Content(), 0, start, "arrival")
            record = store.recordings.save(
                replace(record, source="stream", state="done", scanned_s=30)
            )
            if name == "confirmed":
                store.annotations.add(
                    Annotation(record.id, "fall", "confirmed", 1, 2, 3, WHOLE_PICTURE)
                )
            if name not in ("idle", "recent"):
                alert = notice(hall, "fall", start.timestamp() + 1, None)
                store.alerts.add(replace(alert, end=alert.start + 2, raised=alert.start))

        def left(gigabytes):
            fits = apply_retention(store, 1, gigabytes, False, now)
            return fits, sorted(path.name for path in folder.iterdir())

        assert left(1) == (True, ["alert", "confirmed", "recent"])
        assert len(store.recordings.all()) == 4 and len(store.alerts.find()) == 2
        assert left(2.5e-6) == (True, ["alert", "confirmed"])
        assert left(1e-9) == (False, ["confirmed"])


def test_an_mp4_is_read_once_it_is_closed(tmp_path):
    whole = write_video(tmp_path / "a.mp4", scene(1))
    (part := tmp_path / "b.mp4").write_bytes(whole.read_bytes()[:-20])
    assert is_closed_mp4(whole) and not is_closed_mp4(part) and not can_follow(part)


def test_a_plain_mp4_is_known_by_what_it_holds_once_it_is_closed(archive, tmp_path):
    with open_archive(archive, create=True) as store:
        hall = store.cameras.save(HALL)
    (path := tmp_path / "a.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat")
    live = LiveRecordings(archive, "", time.time())
    live.open(path, hall, is_own=False)
    write_video(path, scene(3))
    live.advance(
        Result(Watermark(Job(path), 3.0, is_final=True), Moments.join([]), [], [], [], []), hall
    )
    live.save()
    assert not vedette.scan(path, people=False).read


@pytest.mark.parametrize("closed_as", ["a.mp4.tmp", "a.mp4"])
def test_an_erasure_stays_with_a_plain_mp4_that_has_only_its_head(archive, tmp_path, closed_as):
    with open_archive(archive, create=True) as store:
        hall = store.cameras.save(HALL)
    head, live = b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat", LiveRecordings(archive, "", time.time())
    (path := tmp_path / "a.mp4.tmp").write_bytes(head)
    first = live.open(path, hall, is_own=False)
    vedette.forget(camera="hall")
    path.write_bytes(write_video(tmp_path / "whole.mov", scene(3)).read_bytes())
    assert live.open(path.rename(tmp_path / closed_as), hall, is_own=False).id == first.id
    (tmp_path / "b.mp4").write_bytes(head)
    second = live.open(tmp_path / "b.mp4", hall, is_own=False)
    with open_archive(archive) as store:
        assert [each.recording_id for each in store.erasures.find()] == [first.id] != [second.id]


def test_a_file_that_a_scan_saw_first_is_watched_with_its_cameras_blackout(archive, tmp_path):
    content = write_video(path := tmp_path / "recorder/a.ts", scene(8, noise=3)).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    vedette.scan(path, people=False)
    path.write_bytes(content)
    with open_archive(archive) as store:
        hall = store.cameras.save(replace(HALL, zones=(Zone("blackout", LEFT),)))
    record = LiveRecordings(archive, "", time.time()).open(path, hall, is_own=False)
    assert job_of(record).blackout == (LEFT,) and vedette.coverage()[0].camera == "hall"


def test_a_renamed_file_is_not_read_again_and_an_overwritten_one_is(archive, tmp_path):
    with open_archive(archive, create=True) as store:
        hall = store.cameras.save(HALL)
    live, path = LiveRecordings(archive, "", time.time()), write_video(tmp_path / "a.mp4", scene(3))
    first = live.open(path, hall, is_own=False)
    live.advance(
        Result(Watermark(Job(path), 3.0, is_final=True), Moments.join([]), [], [], [], []), hall
    )
    live.save()
    renamed = path.rename(tmp_path / "b.mp4")
    assert live.open(renamed, hall, is_own=False) is None
    assert not vedette.scan(renamed, people=False).read
    for seconds in (1, 5):
        again = live.open(write_video(renamed, scene(seconds, [(0, 1)])), hall, is_own=False)
        assert again.id > first.id and again.scanned_s == 0
        first = again
