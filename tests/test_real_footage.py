"""The product's promises, on the labelled footage in VEDETTE_DATA."""

import json
from functools import cache

import pytest
from media import ffmpeg, run

import vedette
from vedette.perception.visibility import TOO_DARK, TOO_FEW_PICTURES, TOO_SMALL


@pytest.fixture(scope="module")
def evaluate(data):
    return cache(lambda folder: vedette.evaluate_incidents(data / folder))


@pytest.mark.parametrize("folder", ["fights", "falls"])
def test_accuracy(evaluate, folder):
    result = evaluate(folder)
    assert sum(clip.label == "normal" for clip in result.clips) > 10
    assert result.auc >= 0.94 and result.recall >= 0.85


def test_no_fall_alerts_as_a_fight(evaluate):
    falls = [clip for clip in evaluate("falls").clips if clip.label == "fall"]
    assert [clip.file.name for clip in falls if clip.alerts["fight"]] == []


def test_someone_who_stays_down_is_found_though_nothing_moves(data, tmp_path):
    for name, held_s in {"brief": 4, "long": 16}.items():
        hold = f"fps=10,tpad=stop_mode=clone:stop_duration={held_s}"
        ffmpeg(
            "-i",
            data / "falls/fall/urfd_02.mp4",
            "-vf",
            hold,
            "-g",
            20,
            "-preset",
            "ultrafast",
            tmp_path / f"{name}.mp4",
        )
    vedette.scan(tmp_path)
    found = sorted((each.kind, each.file.stem) for each in vedette.incidents())
    assert found == [("fall", "brief"), ("fall", "long"), ("person_down", "long")]


def test_one_fall_saved_in_every_way_that_recorders_do(forms):
    expected = json.loads((forms / "expected.json").read_text())
    coverage = {entry.file.name: entry for entry in vedette.scan(forms, people=False).coverage}
    falls = {fall.file.name: fall for fall in reversed(vedette.incidents(kind="fall"))}
    assert coverage.keys() == expected.keys()
    assert falls["clean.mp4"].start_s == pytest.approx(3.4, abs=1.5)
    for name, wanted in expected.items():
        assert coverage[name].status == wanted["outcome"].replace("same", "complete"), name
        assert coverage[name].duration_s == pytest.approx(wanted["duration_s"], abs=0.5), name
        if wanted["outcome"] == "same":
            assert falls[name].start_s == pytest.approx(falls["clean.mp4"].start_s, abs=1.5), name


def test_a_fight_is_found_in_a_corner_of_an_idle_recording(data, tmp_path):
    inset = "[1]scale=-2:270,setpts=PTS+15/TB[clip];[0][clip]overlay=1200:600:eof_action=pass"
    idle = ["-f", "lavfi", "-i", "smptehdbars=s=1920x1080:r=10:d=24"]
    camera = ["-preset", "ultrafast", "-g", 20, "-sc_threshold", 0]
    clip = data / "fights/fight/fi044.mp4"
    ffmpeg(*idle, "-i", clip, "-filter_complex", inset, *camera, tmp_path / "inset.mp4")
    vedette.scan(tmp_path / "inset.mp4")
    fight = vedette.incidents(kind="fight")[0]
    assert fight.peak_s == pytest.approx(16, abs=1.5) and fight.box.left > 0.55


def alerts_in(folder, **options):
    vedette.scan(folder, **options)
    return sorted((each.file.stem, each.kind) for each in vedette.incidents())


def test_each_event_on_unseen_cameras_is_one_incident_that_says_why(data, tmp_path):
    clips = {"fall": "cwlroda_collapse_in_lift", "fight": "ranabhat_fight", "fire": "liberize_2"}
    for kind, name in clips.items():
        ffmpeg(
            "-i", data / f"wild/{kind}/{name}.mp4", "-t", 6, "-c", "copy", tmp_path / f"{kind}.mp4"
        )
    assert alerts_in(tmp_path) == [(kind, kind) for kind in clips]
    assert "on the floor afterwards" in vedette.incidents(kind="fall")[0].why
    every, shortlist = vedette.incidents(include_weak=True), vedette.incidents(shortlist=True)
    assert shortlist == [each for each in every if not each.part_of] and len(shortlist) < len(every)
    assert {each.part_of for each in every} <= {None, *(each.id for each in shortlist)}


@pytest.mark.parametrize("name", ["hariom31_test_videos_6", "aravaee_test15"])
def test_a_desk_and_a_floor_seen_from_above_raise_nothing(data, name):
    assert alerts_in(data / f"everyday/normal/{name}.mp4") == []


def test_a_fall_is_found_in_poor_footage_and_coverage_says_where_it_may_not_be(data, tmp_path):
    steps = {
        "two": "fps=2",
        "one": "fps=1",
        "black": "lutyuv=y=16+(val-16)/32",
        "far": "scale=40:30,pad=320:240",
    }
    for name, step in steps.items():
        ffmpeg("-i", data / "falls/fall/urfd_01.mp4", "-vf", step, tmp_path / f"{name}.mp4")
    assert ("two", "fall") in alerts_in(tmp_path, people=False)
    causes = {e.file.stem: {each.cause for each in e.unjudged} for e in vedette.coverage()}
    assert (causes["two"], causes["one"]) == (set(), {TOO_FEW_PICTURES})
    assert TOO_DARK in causes["black"] and TOO_SMALL in causes["far"]
    assert "fall, fight, crash may be missed" in run("coverage").stdout
    assert "too dark or too slow to judge" in run("incidents").stderr
    vedette.forget(camera=vedette.cameras()[0].name)
    assert not any(entry.unjudged for entry in vedette.coverage())
