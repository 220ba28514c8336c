"""The pipeline's own logic, with stand-ins for the networks."""

from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Timer

import numpy as np
import pytest
from media import scene, write_video

from vedette.perception.change import ChangeSettings
from vedette.perception.encoder import DIMENSIONS
from vedette.perception.follow_up import FollowUpSettings
from vedette.perception.moments import Moments
from vedette.perception.pace import PaceSettings
from vedette.perception.people.detector import DetectionSettings, PendingDetections
from vedette.perception.people.open_track import TrackSettings
from vedette.perception.people.schedule import ScheduleSettings
from vedette.perception.people.tracker import TrackerSettings
from vedette.perception.people.tracks import join_updates
from vedette.perception.pipeline import Perceivers, analyse
from vedette.perception.reading import Job, read_windows
from vedette.perception.regions import RegionSettings
from vedette.perception.scenes import SceneSettings
from vedette.perception.settings import PerceptionSettings
from vedette.perception.windows import Window, WindowSettings


def done(value):
    future = Future()
    future.set_result(value)
    return future


class Encoder:
    def load(self):
        pass

    def submit(self, pictures, region):
        return done(np.zeros(DIMENSIONS, np.float32))


class DarkFigureDetector:
    def load(self):
        pass

    def submit(self, picture, view):
        down, across = np.nonzero(picture.crop(view, 320, 180).max(axis=2) < 60)
        rows = []
        if len(down):
            box = np.array([across.min(), down.min(), across.max(), down.max()]) / ((320, 180) * 2)
            rows.append([*box, 0.98, 0])
        return PendingDetections(done(np.array(rows, np.float32).reshape(-1, 6)), view, (1, 1))


class ProposeAll:
    def propose(self, moments, round_number):
        return [frozenset({"fall"})] * len(moments)

    def needs_follow_up(self, moment):
        return not moment.are_still[0]


PERCEIVERS = Perceivers(Encoder(), DarkFigureDetector(), ProposeAll())


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("hall") / "a.mp4", scene(16, [(1, 5)]))


def found_with(video, settings):
    results = list(analyse([Job(video)], replace(PERCEIVERS, settings=settings)))
    return {
        "moments": Moments.join([each.moments for each in results]).facts.tobytes(),
        "tracks": [track.path.tobytes() for each in results for track in each.tracks],
        "scenes": [picked for each in results for picked in each.scenes],
        "active": [span for each in results for span in each.active],
    }


@pytest.mark.parametrize(
    ("group", "changed", "affected"),
    [
        ("change", ChangeSettings(min_patch_pixels=10**6), "active moments scenes tracks"),
        ("windows", WindowSettings(min_step_pixels=10**6), "active tracks"),
        ("regions", RegionSettings(margin=2), "moments tracks"),  # Their flow paces the detector.
        ("pace", PaceSettings(agitated_erratic=1, max_calm_regions=0), "moments"),
        ("scenes", SceneSettings(every_s=1), "scenes"),
        ("follow_up", FollowUpSettings(after_s=4), "moments"),
        ("schedule", ScheduleSettings(every_s=0.2, calm_every_s=0.2), "tracks"),
        ("tracker", TrackerSettings(detection=DetectionSettings(min_score=0.99)), "tracks"),
        ("tracker", TrackerSettings(track=TrackSettings(min_confident_hits=99)), "tracks"),
    ],
)
def test_a_setting_changes_its_own_part_of_the_result(video, group, changed, affected):
    usual = found_with(video, PerceptionSettings())
    found = found_with(video, PerceptionSettings(**{group: changed}))
    assert {name for name in usual if found[name] != usual[name]} == set(affected.split())


@pytest.mark.parametrize("break_s", [0, 60])
def test_tracks_and_follow_ups_cross_contiguous_files_in_file_seconds(tmp_path, break_s):
    start = datetime(2024, 3, 9, tzinfo=UTC)
    jobs = [
        Job(
            write_video(tmp_path / f"{n}.mp4", scene(seconds, [(1, 7)], start_s=from_s)),
            start=start + timedelta(seconds=from_s + n * break_s),
        )
        for n, (from_s, seconds) in enumerate([(0, 4.3), (4.3, 4.4), (8.7, 8)])
    ]
    results = list(analyse(jobs, PERCEIVERS))
    first, second, third = ([each for each in results if each.mark.job is job] for job in jobs)
    (before,), (after,) = (
        join_updates(track for each in part for track in each.tracks) for part in (first, second)
    )
    assert after.path["time_s"][-1] == pytest.approx(7 - 4.3, abs=0.5)
    follow_ups = Moments.join([each.moments for each in third])
    if break_s:
        assert before.key is not after.key and not len(follow_ups)
    else:
        assert before.key is after.key
        assert after.crops[0].time_s == pytest.approx(before.crops[0].time_s - 4.3)
        # The first moment ends 2 s into the first file.
        assert follow_ups.are_still.all()
        assert follow_ups.facts["start_s"][0] == pytest.approx(2 - 8.7)


def test_a_verifier_that_is_still_running_when_reading_ends_is_waited_for(tmp_path):
    class Slow:
        round = 1

        def questions(self, moment, kinds):
            return {"slow": "fall"}

        def prepare(self, clip):
            pass

        def submit(self, inputs, kinds):
            future = Future()
            Timer(0.2, future.set_result, [1.0]).start()
            return [future]

        def opinion(self, kind, moment, inputs, outputs):
            return [outputs[0].result()]

    class Late(Encoder):
        def submit(self, pictures, region):
            future = Future()
            Timer(0.2, future.set_result, [np.zeros(DIMENSIONS, np.float32)]).start()
            return future

    video = write_video(tmp_path / "a.mp4", scene(2, [(0, 2)]))
    results = analyse([Job(video)], Perceivers(Late(), None, ProposeAll(), [Slow()]))
    assert Moments.join([each.moments for each in results]).opinions["slow"].tolist() == [[1]]


@pytest.mark.parametrize("seconds", [2, 3.2, 4.5, 7.9])
def test_a_window_has_pictures_from_before_and_after_as_far_as_its_file_goes(tmp_path, seconds):
    video = write_video(tmp_path / "a.mp4", scene(seconds, [(0, seconds)]))
    windows = [each for each in read_windows([Job(video)]) if isinstance(each, Window)]
    whole_s = [end_s for end_s in range(2, 9) if end_s < seconds - 0.3]
    assert [each.end_s for each in windows] == pytest.approx([*whole_s, seconds])
    for each in windows:
        assert each.earlier.time_s == pytest.approx(max(each.start_s - 1, 0), abs=0.2)
        assert each.later.time_s == pytest.approx(min(each.end_s + 1.5, seconds), abs=0.2)
