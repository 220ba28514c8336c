"""The product's promises, on the labelled footage in VEDETTE_DATA."""

import json
from functools import cache

import pytest
from media import ffmpeg

import vedette


@pytest.fixture(scope="module")
def evaluate(data):
    return cache(lambda folder: vedette.evaluate_incidents(data / folder))


@pytest.mark.parametrize("folder", ["fights", "falls"])
def test_accuracy(evaluate, folder):
    result = evaluate(folder)
    assert sum(clip.label == "normal" for clip in result.clips) > 10
    assert result.auc >= 0.9 and result.recall >= 0.7


@pytest.mark.xfail(
    reason="kinds are scored apart, so some falls also alert as fights",
    raises=AssertionError,
    strict=True,
)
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


def test_one_fall_saved_in_every_way_that_recorders_do(forms, monkeypatch):
    # Verifiers would double its time, and read nothing that the rest does not.
    monkeypatch.setattr("vedette.events.proposals.PROPOSAL_SCORE", 2)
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
