"""`vedette watch` against real servers."""

import json
import shutil
import signal
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest
from conftest import program
from media import ffmpeg, run, scene, write_video
from servers import PASSWORD, Process, Site, free_port, until

import vedette
from vedette.live.address import parse_address
from vedette.live.mqtt import Mqtt
from vedette.video.frames import duration_s, frame_times_and_size, read_frames

FALL_S = 9


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as made:
        yield made
        if made.log.exists():
            print(made.log.read_text())


def states():
    status = vedette.watch_status()
    return [camera.state for camera in status.cameras] if status and status.running else []


def status_of(name):
    return next(camera for camera in vedette.watch_status().cameras if camera.name == name)


def fetch(port, path):
    try:
        return 200, build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/{path}"
        ).read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def test_a_fall_arrives_once_through_every_failure_and_no_password_shows(
    site, fall, archive, tmp_path
):
    quiet = write_video(tmp_path / "quiet.mp4", scene(4, noise=4), keyframe_s=1)
    site.start_rtsp()
    site.start_broker()
    site.play(quiet, "hall", "-stream_loop", -1)
    watch, hook = site.watch(site.camera() + "down_after_s = 4"), site.hook
    until(lambda: states() == ["ok"], 400)
    assert "alerts on fight" in site.log.read_text()
    until(lambda: fetch(site.status_port, "health")[0] == 200)
    until(lambda: 'state{camera="hall",state="ok"} 1' in fetch(site.status_port, "metrics")[1])
    until(lambda: any(topic.startswith("homeassistant/event/") for topic, *_ in site.published))
    shown = Path(f"/proc/{watch.process.pid}/task/{watch.process.pid}/children").read_text()
    shown = "".join(Path(f"/proc/{pid}/cmdline").read_text() for pid in shown.split())

    site.rtsp.kill()
    until(lambda: hook.of("camera_down") and site.by_mqtt("camera_down"))
    until(lambda: fetch(site.status_port, "health")[0] == 503)
    shown += "".join(fetch(site.status_port, page)[1] for page in ("health", "metrics"))
    # With nobody to tell, a fall at another resolution; then vedette itself dies.
    hook.kill()
    site.broker.kill()
    site.rtsp.start()
    player = site.play(fall)
    stored = until(lambda: [alert for alert in vedette.alerts() if alert.kind == "fall"])[0]
    watch.kill()
    player.kill()
    hook.start()
    site.broker.start()
    player = site.play(quiet, "hall", "-stream_loop", -1)
    watch.start()
    until(lambda: hook.of("fall") and site.by_mqtt("fall") and states() == ["ok"])
    until(lambda: "vedette was not running" in [each["reason"] for each in hook.messages])

    heard = len(hook.messages)
    player.process.send_signal(signal.SIGSTOP)
    until(lambda: "it sends nothing" in [each["reason"] for each in hook.messages[heard:]])
    watch.process.terminate()
    assert watch.process.wait(30) == 0 and not vedette.watch_status().running
    (alert,) = hook.of("fall")
    assert alert["id"] == stored.id == site.by_mqtt("fall")[0]["id"] and alert["thumbnail_base64"]
    assert duration_s(Path(alert["clip"])) > alert["end_s"] - alert["start_s"] and not hook.of(
        "fight"
    )
    assert hook.beats and hook.of("camera_ok")
    causes = " ".join(entry.reason or "" for entry in vedette.coverage())
    assert "camera down: vedette was not running" in causes and "it sends nothing" in causes

    (incident,) = vedette.incidents(kind="fall")
    vedette.export(archive / "evidence.zip", [incident.id])
    files = [path.read_bytes() for path in (site.log, *archive.rglob("*")) if path.is_file()]
    files += [payload for _, payload, _ in site.published]
    everything = b"".join([*files, shown.encode(), json.dumps(hook.messages).encode()])
    assert "recorder" in shown and not any(
        s.encode() in everything for s in ("p@ss!w", quote("p@ss!w"), "p%40ss!w")
    )
    assert PASSWORD.startswith("p@ss!w")
    vedette.forget(camera="hall")
    assert not [*archive.glob("clips/*"), *archive.glob("live/*/*")] and not vedette.alerts()


def test_growing_files_give_a_scans_incidents_and_repeat_until_acknowledged(
    site, fall, archive, tmp_path
):
    (folder := tmp_path / "recorder").mkdir()
    site.start_broker()
    cameras = f"[cameras.ward]\nfolder = '{folder}'\n[cameras.lost]\nfolder = 'nowhere'\n"
    watch = site.watch(cameras, alerts="\nrepeat_s = 1")
    ffmpeg("-i", fall, "-c", "copy", "-f", "segment", "-segment_time", 6, tmp_path / "%d.ts")
    until(lambda: "down" in states(), 400)
    # The fall runs across both files. The first is read while half of it is still to come.
    content = (tmp_path / "0.ts").read_bytes()
    with (folder / "20240309_120000.ts").open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        until(lambda: status_of("ward").watched_s > 1)
        file.write(content[len(content) // 2 :])
    ffmpeg("-i", tmp_path / "1.ts", "-c", "copy", folder / "20240309_120006.mp4")
    first, second, *_ = until(lambda: site.hook.of("fall")[1:] and site.hook.of("fall"))
    assert first["id"] == second["id"] and first["repeat"] < second["repeat"]
    site.client.publish("vedette/acknowledge", first["id"])
    until(lambda: any(a.acknowledged for a in vedette.alerts() if a.id == first["id"]))
    until(lambda: (ward := status_of("ward")).watched_s > FALL_S - 1 and not ward.recording)
    assert run("watch", site.settings, "--test").returncode == 0 and site.hook.of("test")
    watch.process.terminate()
    watch.process.wait(30)
    assert "its folder cannot be read" in vedette.coverage(camera="lost")[0].reason
    watched = vedette.incidents()
    vedette.scan(folder, archive=tmp_path / "scanned")
    scanned = vedette.incidents(archive=tmp_path / "scanned")
    assert [(i.kind, i.start, i.end, i.box) for i in watched] == [
        (i.kind, i.start, i.end, i.box) for i in scanned
    ]
    assert abs((datetime.fromisoformat(first["start"]) - scanned[0].start).total_seconds()) < 1.5
    assert len({alert["id"] for alert in site.hook.of("fall")}) == 1


def test_a_trial_is_silent_and_a_blackout_never_reaches_the_disk(site, archive, tmp_path):
    """Over HTTP, from a camera that sends MJPEG and has frozen."""
    still, port = write_video(tmp_path / "hall" / "still.mp4", scene(2)), free_port()
    vedette.scan(still, people=False)
    vedette.set_zones("hall", [vedette.Zone("blackout", ((0, 0), (0.5, 0), (0.5, 1), (0, 1)))])
    url = f"http://127.0.0.1:{port}/video"
    served = ["-f", "mpjpeg", "-q", 3, "-listen", 1, url]
    frozen = ["-vf", "trim=end_frame=1,loop=-1:1,fps=30,realtime"]
    site.run(Process(program("ffmpeg"), "-i", still, *frozen, *served))
    site.watch(f'[cameras.hall]\nurl = "{url}"\nfrozen_after_s = 1', "--trial")
    until(lambda: states() == ["frozen"], 400)
    assert all(alert.trial for alert in vedette.alerts()) and not site.hook.messages
    _, _, pixels = next(read_frames(next(archive.glob("live/hall/*.ts")), 32, 18))
    assert pixels[:, :14].max() < 10 < 60 < pixels[:, 18:].min()


def test_forget_and_a_change_of_policy_reach_a_running_watch(site, fall, archive, tmp_path):
    quiet = write_video(tmp_path / "quiet.mp4", scene(4, noise=4), keyframe_s=1)
    site.start_rtsp()
    site.play(quiet, "hall", "-stream_loop", -1)
    site.play(fall, "yard", "-stream_loop", -1)
    watch = site.watch(site.camera() + site.camera("yard") + "kinds = ['fight']")
    until(lambda: states() == ["ok", "ok"] and status_of("hall").watched_s > 9, 400)

    (entry,) = (each for each in vedette.coverage(camera="hall") if each.duration_s)
    since, until_then = (entry.start + timedelta(seconds=each) for each in (2.5, 4.5))
    report = vedette.forget(camera="hall", since=since, until=until_then)
    assert (report.video_s, report.is_video_pending) == (2, False)
    times_s, _ = frame_times_and_size(entry.file)
    assert times_s[-1] > 8 and not any(2.5 < time_s < 4.5 for time_s in times_s)

    vedette.forget(camera="yard")
    forgotten_at, settings = datetime.now(UTC), site.settings.read_text()
    site.settings.write_text(settings.replace("'fight'", "'fals'"))
    until(lambda: "no kind is called 'fals'" in " ".join(vedette.watch_status().problems))
    assert status_of("yard").kinds == {"fight": 0.5} and not site.hook.of("fall")
    (archive / "kinds.toml").write_text("[fals]\nlooks_like = 'a horse'")
    until(lambda: status_of("yard").kinds == {"fals": 0.6})
    site.settings.write_text(settings.replace("'fight'", "'fall'"))
    (archive / "kinds.toml").write_text("[fall]\nthreshold = 0.4")
    until(lambda: status_of("yard").kinds == {"fall": 0.4} and site.hook.of("fall", "yard"))
    fall_then = until(lambda: vedette.incidents(camera="yard"))[0]
    assert fall_then.start > forgotten_at - timedelta(seconds=3) and fall_then.file.exists()
    assert not site.hook.of("camera_down") and not vedette.watch_status().problems

    watch.process.terminate()
    watch.process.wait(30)
    vedette.set_camera("hall", rename="Front lobby")
    watch.start()
    (outage,) = until(lambda: site.hook.of("camera_down", "Front lobby"))
    assert outage["reason"] == "vedette was not running"


@pytest.mark.parametrize("names", [1, 12], ids=["rotated", "ring"])
def test_a_recorder_may_use_a_name_again(site, fall, tmp_path, names):
    (folder := tmp_path / "recorder").mkdir()
    ffmpeg("-i", fall, "-c", "copy", tmp_path / "fall.ts")
    watch = site.watch(f"[cameras.ward]\nfolder = '{folder}'")
    until(states, 400)
    for n in range(names):
        write_video(folder / f"{n}.ts", scene(3, noise=4 + n / 10), keyframe_s=1)
    until(lambda: status_of("ward").watched_s > 3 * names - 2)
    if names == 1:
        (folder / "0.ts").rename(folder / "old.ts")
    shutil.copy(tmp_path / "fall.ts", folder / "0.ts")
    until(lambda: site.hook.of("fall"))
    assert vedette.scan(folder / "0.ts", people=False).read == []  # It is still being watched.
    watch.process.terminate()
    watch.process.wait(30)
    assert len(vedette.coverage()) == max(names, 2) and len(vedette.incidents(kind="fall")) == 1


def test_the_broker_keeps_nothing_under_a_cameras_former_name(site):
    site.start_broker()
    address = parse_address(f"mqtt://127.0.0.1:{site.broker.port}", ["mqtt"], None, "mqtt")

    def kept(name):
        latest = {topic: payload for topic, payload, _ in site.published}
        return [topic for topic, payload in latest.items() if payload and name in topic]

    with closing(Mqtt(address, "vedette", {"hall": ["fall"]}, print)) as channel:
        until(lambda: channel.is_connected)
        for name in ("hall", "lobby"):
            camera = vedette.CameraStatus(name, "ok", "", False, {"fall": 0.5}, None, 0, 0, 0, 0)
            channel.report(vedette.WatchStatus(True, 0, [camera], 0, []))
            until(lambda name=name: f"vedette/{name}/state" in kept(name))
    assert len(kept("lobby")) > 1 and kept("hall") == []
