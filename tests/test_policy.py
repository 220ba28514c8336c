"""Lists, alerts and zone trials follow one policy."""

import time

import pytest
from media import run
from recorded import STREAM, at, catch_up, record

import vedette
from vedette.archive import open_archive
from vedette.archive.watch_status import save_status
from vedette.review.session import ReviewSession

NOW, LATER = (
    f"{at(time.time() + s):%H:%M}-{at(time.time() + s + 7200):%H:%M}" for s in (-3600, 7200)
)


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ("", ["fall"]),
        ("thresholds = {fall = 0.99}", []),
        ("thresholds = {fire = 0.001}\nkinds = 'fire'", ["fire"]),
        (f"schedule = '{NOW}'", ["fall"]),
        (f"schedule = '{LATER}'", []),
    ],
    ids=["usual", "threshold", "kinds", "in schedule", "out of schedule"],
)
def test_what_alerts_is_what_is_listed_and_tried(archive, fall, settings, kinds):
    record(archive, fall, 60)
    raised = catch_up(archive, STREAM + settings)
    assert [each["kind"] for each in raised] == [each.kind for each in vedette.incidents()] == kinds
    assert vedette.try_zones("hall", []).before == len(kinds)


def test_the_policy_of_a_camera_that_is_being_watched_is_not_dropped(archive, fall):
    record(archive, fall, 60)
    catch_up(archive, STREAM + f"schedule = '{LATER}'")
    with open_archive(archive) as store:
        camera_id = store.cameras.one("hall").id
    hall = vedette.CameraStatus("hall", "ok", "", False, {}, None, 0, 0, 0, 0, camera_id)
    save_status(archive, vedette.WatchStatus(True, time.time() + 600, [hall], 0, []))
    assert "is being watched" in run("cameras", "hall", "--default-policy").stderr
    assert vedette.incidents() == []


def test_a_list_says_what_a_policy_keeps_silent(archive, fall):
    record(archive, fall, 60)
    catch_up(archive, STREAM + f"schedule = '{LATER}'")
    assert "hall is silent on 1 fall incident" in run("incidents").stdout
    assert ReviewSession(archive).incidents(*[None] * 4, False, None, 9, 0).silenced == 1
    assert [each.alert for each in vedette.incidents(kind="fall")] == [False]
    assert run("cameras", "hall", "--default-policy").returncode == 0
    assert [each.alert for each in vedette.incidents()] == [True]
