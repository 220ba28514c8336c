"""The tracker's own logic, on drawn figures whose detections the tests dictate."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import HEIGHT, WIDTH, scene, write_video

from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.errors import UsageError
from vedette.perception.people.detector import PendingDetections
from vedette.perception.people.schedule import DetectionScheduler, DetectorPass
from vedette.perception.people.template_matching import GreyFrame
from vedette.perception.people.tracker import Tracker
from vedette.perception.people.tracks import MAX_CROPS, PATH, boxes_at, without_rests
from vedette.perception.reading import Job, read_windows
from vedette.perception.settings import DEFAULT_SETTINGS as SETTINGS
from vedette.perception.windows import Window
from vedette.tasks.tracking import mot
from vedette.tasks.tracking.metrics import score_tracking
from vedette.video.images import as_picture

ROOM = next(scene(1))
RED, BLUE = (200, 20, 20), (20, 20, 200)


def standing(left):
    return Box(left, 0.3, left + 0.06, 0.7)


def detections(rows, view=WHOLE_PICTURE):
    future = Future()
    future.set_result(np.array(rows, np.float32).reshape(-1, 6))
    return PendingDetections(future, view, (1, 1))


def drawn(time_s, *figures):
    """Each figure is a box, a colour (None to leave it undrawn) and the detector's two scores."""
    pixels = ROOM.copy()
    for box, colour, *_ in figures:
        left, top, right, bottom = (np.multiply(box, [WIDTH, HEIGHT] * 2)).astype(int)
        if colour:
            pixels[top:bottom, left:right] = colour
            pixels[top:bottom:6, left + 2 : right - 2 : 5] = 0
    rows = [[*box, *scores] for box, _, *scores in figures]
    return DetectorPass(time_s, as_picture(pixels), detections(rows))


def tracks_of(passes, until_s=0):
    tracker = Tracker(SETTINGS.tracker, SETTINGS.schedule, SETTINGS.change)
    for each in passes:
        tracker.update(each)
    tracker.idle_until(until_s)
    return tracker.take_updates()


def walk(steps=5):
    return [drawn(0)] + [
        drawn(n / 2, (standing(0.1 + n / 20), RED, 1, 0)) for n in range(1, steps + 1)
    ]


def test_people_who_cross_keep_their_tracks():
    red, blue = tracks_of(
        drawn(n / 2, (standing(0.1 + n / 20), RED, 1, 0), (standing(0.8 - n / 20), BLUE, 0.99, 0))
        for n in range(15)
    )
    assert (np.diff(red.path["box"][:, 0]) > 0).all() and (
        np.diff(blue.path["box"][:, 0]) < 0
    ).all()
    assert red.path["time_s"][-1] == blue.path["time_s"][-1] == 7
    assert len(red.crops) == MAX_CROPS


def test_someone_who_stands_still_for_an_hour_keeps_their_track():
    later = [drawn(3600 + n / 2, (standing(0.35 + n / 50), RED, 1, 0)) for n in range(3)]
    (track,) = tracks_of(walk() + later)
    assert track.path["time_s"][-1] == 3601
    assert boxes_at(track.path, np.array([1800.0]))[0] == pytest.approx(standing(0.35))


def test_someone_who_falls_out_of_the_detectors_sight_keeps_their_track():
    lying = Box(0.33, 0.6, 0.55, 0.72)
    (track,) = tracks_of(walk() + [drawn(3 + n / 2, (lying, RED, 0, 0)) for n in range(9)], 600)
    assert track.path["time_s"][-1] == 600
    assert track.path["box"][-1] == pytest.approx(lying, abs=0.03)


def test_someone_who_leaves_does_not_linger():
    (track,) = tracks_of([*walk(), drawn(3), drawn(3.5)], until_s=600)
    assert track.path["time_s"][-1] == 2.5


@pytest.mark.parametrize("scores", [(1, 0), (0, 1)])
def test_what_never_moves_is_no_track(scores):
    assert tracks_of(drawn(n / 2, (standing(0.5), RED, *scores)) for n in range(20)) == []


def test_a_vehicle_that_drives_is_a_track():
    (track,) = tracks_of(
        drawn(n / 2, (Box(n / 8, 0.4, n / 8 + 0.2, 0.6), BLUE, 0, 1)) for n in range(6)
    )
    assert (track.label, len(track.path)) == ("vehicle", 6)


def test_a_turn_between_two_passes_is_followed_by_its_pixels():
    def at(time_s):
        return drawn(time_s, (standing(0.5 - abs(time_s - 3) / 12), RED, 1, 0))

    def frames_before(end_s):
        return [GreyFrame.of(at(s).picture, s) for s in end_s - np.arange(15, 0, -1) / 8]

    (track,) = tracks_of(replace(at(end_s), frames=frames_before(end_s)) for end_s in (2, 4))
    assert track.path["time_s"][0] < 1  # Before the first detection.
    assert boxes_at(track.path, np.array([3.0]))[0] == pytest.approx(standing(0.5), abs=0.015)


class Blind:
    def submit(self, picture, view):
        return detections([], view)


def pass_times(video, is_calm):
    scheduler = DetectionScheduler(Blind(), SETTINGS.schedule, SETTINGS.change)
    windows = read_windows([Job(video)])
    passes = [scheduler.passes(each, is_calm) for each in windows if isinstance(each, Window)]
    return [each.picture.time_s for some in passes for each in some]


@pytest.mark.parametrize(("is_calm", "every_s"), [(True, 1.5), (False, 0.5)])
def test_passes_run_from_before_activity_to_after_it(tmp_path, is_calm, every_s):
    times_s = pass_times(write_video(tmp_path / "a.mp4", scene(16, [(3, 12)])), is_calm)
    assert times_s[0] < 3 and times_s[-1] >= 12
    assert np.median(np.diff(times_s)) == pytest.approx(every_s, abs=0.11)


def test_someone_who_passes_between_two_calm_passes_gets_one(tmp_path):
    walker, passer = scene(8, [(0, 8)], top=10), scene(8, [(3.2, 4.1)], top=115)
    frames = (np.minimum(*pair) for pair in zip(walker, passer, strict=True))
    assert any(3.2 < s < 4.1 for s in pass_times(write_video(tmp_path / "a.mp4", frames), True))


def test_a_zoomed_pass_gives_boxes_in_the_whole_picture_and_drops_what_it_cuts():
    rows = [[0.2, 0.2, 0.4, 0.8, 1, 0], [0.21, 0.2, 0.4, 0.8, 0.9, 0], [0, 0.2, 0.1, 0.8, 1, 0]]
    (found,) = detections(rows, view=Box(0.5, 0.0, 1.0, 0.5)).result()
    assert found.box == pytest.approx((0.6, 0.1, 0.7, 0.4))


@given(st.lists(st.integers(0, 2), min_size=1, max_size=30))
def test_dropping_rests_changes_no_box(places):
    path = np.array([(n, standing(place / 4), 1) for n, place in enumerate(places)], PATH)
    times_s = np.arange(0, len(places), 0.5)
    assert boxes_at(without_rests(path), times_s) == pytest.approx(boxes_at(path, times_s))


def rows(ids, left=0):
    return np.array([[frame, n, left, 0, 10, 10] for frame, n in enumerate(ids, 1)], float)


def test_metrics_of_a_track_that_is_cut_in_half():
    scores = score_tracking(rows([1] * 10), rows([1] * 5 + [2] * 5))
    assert (scores.hota, scores.idf1) == pytest.approx((0.5**0.5, 0.5))
    assert (scores.mota, scores.switches) == (0.9, 1)


def test_hota_counts_each_overlap_threshold():
    scores = score_tracking(rows([1] * 4), rows([7] * 4, left=5))  # The overlap is a third.
    assert (scores.hota, scores.idf1, scores.mota) == pytest.approx((6 / 19, 0, -1))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=20), st.permutations([11, 12, 13, 14]))
def test_renamed_tracks_score_in_full(ids, names):
    scores = score_tracking(rows(ids), rows([names[n - 1] for n in ids]))
    assert (scores.hota, scores.idf1, scores.mota) == pytest.approx((1, 1, 1))


@pytest.mark.parametrize(
    "text",
    [
        "1,9,499,158,31.5,75,1,-1,-1,-1\n",
        "\ufeffMy labels\r\n\r\nframe;id;left;top;width;height\r\n1;9;499;158;31,5;75\r\n;;;;;\r\n",
        '"1"\t"9"\t"499"\t"158"\t"31.5"\t"75"',
        "1, 9, 499, 158, 31.5, 75, 1, 1, 0.8",
    ],
)
def test_labels_read_alike_however_they_were_saved(text, tmp_path):
    (tmp_path / "gt.txt").write_text(text, encoding="utf-8")
    assert mot.read_labels(tmp_path / "gt.txt").tolist() == [[1, 9, 499, 158, 31.5, 75, 1, 1]]


def test_a_bad_label_is_named_by_its_line(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,0,0,5,5\n2,1,0,zero,5,5")
    with pytest.raises(UsageError, match="line 2"):
        mot.read_labels(tmp_path / "gt.txt")


def test_finding_a_reflection_is_no_mistake(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,0,0,10,10,1,1,1\n1,2,50,0,10,10,0,12,1")
    found = np.vstack([rows([1]), rows([2], left=50), rows([3], left=90)])
    true, kept = mot.without_distractors(mot.read_labels(tmp_path / "gt.txt"), found)
    assert (true[:, 1].tolist(), kept[:, 1].tolist()) == ([1], [1, 3])
