import tomllib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import scene, write_video

import vedette
from vedette.events.kind_files import BUILT_IN, built_in_tables
from vedette.events.kind_tables import checked_tables
from vedette.events.kinds import PAUSE_S
from vedette.events.runs import find_runs
from vedette.perception.moments import FACTS


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """An archive whose footage is gone, so nothing that passes here can have decoded."""
    folder = tmp_path_factory.mktemp("site")
    names = ["ch01_20240309221500.mp4", "ch01_20240310221500.mp4", "ch02_20240309221500.mp4"]
    paths = [write_video(folder / "nvr" / name, scene(4, [(0, 4)])) for name in names]
    vedette.scan(paths, archive=folder / "archive", zone="Asia/Seoul", people=False)
    for path in paths:
        path.unlink()
    return folder / "archive"


def test_weak_candidates_hold_every_kind_for_every_active_file(scanned):
    found = vedette.incidents(archive=scanned, include_weak=True, threshold=1)
    assert len({(incident.file, incident.kind) for incident in found}) == 3 * 8
    assert len({incident.id for incident in found}) == len(found)
    assert [i.score for i in found] == sorted((i.score for i in found), reverse=True)
    assert cv2.imread(str(found[0].thumbnail)).shape == (160, 160, 3)
    assert found[0].box.overlaps(vedette.Box(60 / 320, 70 / 180, 180 / 320, 130 / 180))
    assert vedette.incidents(archive=scanned, threshold=1) == []


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({"camera": "CH01"}, 2),
        ({"camera": "nvr/ch02"}, 1),
        ({"since": "2024-03-10"}, 1),
        ({"until": "2024/3/9"}, 2),
        ({"since": "2024-03-09 22:15:01", "until": "2024-03-09 22:15:02"}, 2),
        ({"since": "2024-03-09T13:16Z"}, 1),
        ({"until": "2024-03-09 9:00"}, 0),
    ],
)
def test_filters(scanned, filters, count):
    assert len(vedette.incidents(archive=scanned, kind="Fall", threshold=1e-6, **filters)) == count


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"camera": "ch03"}, "nvr/ch01, nvr/ch02"),
        ({"kind": "falls"}, "fight, fall"),
        ({"since": "03/09/2024"}, "year first"),
        ({"since": "2024-03-10", "until": "2024-03-08"}, "later than"),
        ({"threshold": 60}, "up to 1"),
    ],
)
def test_a_wrong_filter_is_an_error_and_not_an_empty_list(scanned, filters, message):
    with pytest.raises(vedette.UsageError, match=message):
        vedette.incidents(archive=scanned, **filters)


def test_a_missing_archive_is_an_error_and_not_an_empty_list():
    with pytest.raises(vedette.UsageError, match="no archive"):
        vedette.incidents()


def test_a_users_kind_applies_without_a_new_scan(scanned, tmp_path):
    (own := tmp_path / "own.toml").write_text(
        '[Dark-Shape]\nlooks_like = "a dark rectangle on blurred colours"\n'
        '[horse]\nlooks_like = "a horse jumping a fence"'
    )
    found = vedette.incidents(archive=scanned, kinds_file=own, include_weak=True)
    best = {i.kind: i for i in reversed(found)}
    assert best["dark_shape"].score > best["horse"].score and not best["dark_shape"].measured


def kinds_from(tmp_path, text, encoding="utf-8"):
    (tmp_path / "kinds.toml").write_text(text, encoding=encoding)
    return {kind.name: kind for kind in vedette.kinds(archive=tmp_path)}


def test_a_kinds_file_changes_only_what_it_gives(tmp_path):
    built_in = kinds_from(tmp_path, "")
    text = "[FALL]\r\nThreshold = 0.3\r\n[fire]\r\nenabled = false\r\n"
    changed = kinds_from(tmp_path, text, "utf-8-sig")
    assert changed["fall"].threshold == 0.3 and "fire" not in changed
    assert changed["fall"].looks_like == built_in["fall"].looks_like
    assert changed["fight"] == built_in["fight"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fall]\ntreshold = 0.5", "use threshold"),
        ("[fall]\nthreshold = 50", "up to 1"),
        ("[fall]\nthreshold = 0,5", "line 2"),
        ('[fall]\nenabled = "false"', "without quotes"),
        ("[falls]\nthreshold = 0.5", "built-in kind: fight, fall"),
        ("[fall]\n[Fall]", "twice"),
        ('looks_like = "x"', "below a kind's name"),
        ("[x]\nlooks_like = [1]", "quoted sentences"),
        ("[x]\nlooks_like = " + "[" * 5000, "not valid TOML"),
        ("#" * 300_000, "past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_kinds_file_is_named(tmp_path, text, message):
    with pytest.raises(vedette.UsageError, match=message):
        kinds_from(tmp_path, text)


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=30))
def test_runs_partition_moments_by_time_and_place(drawn):
    boxes = {False: (0, 0, 0.4, 1), True: (0.6, 0, 1, 1)}
    facts = np.array([(t, t + 2, boxes[side], 0, 0, 0) for t, side in drawn], FACTS)
    runs = find_runs(facts, np.arange(len(facts)))
    run_of = {moment: n for n, run in enumerate(runs) for moment in run}
    assert sorted(moment for run in runs for moment in run) == list(range(len(facts)))
    for run in runs:
        assert len({drawn[moment][1] for moment in run}) == 1
        assert (np.diff(facts["start_s"][run]) <= 2 + PAUSE_S).all()
    for a, (time_a, side_a) in enumerate(drawn):
        for b, (time_b, side_b) in enumerate(drawn):
            if side_a == side_b and abs(time_a - time_b) <= 2 + PAUSE_S:
                assert run_of[a] == run_of[b]


def test_a_kind_that_is_only_ranked_alerts_once_it_is_given_a_threshold(tmp_path):
    assert not kinds_from(tmp_path, "")["crash"].alerts
    assert kinds_from(tmp_path, "[crash]\nthreshold = 0.8")["crash"].alerts
    assert not kinds_from(tmp_path, "[crash]\nthreshold = 0.8\nalerts = false")["crash"].alerts


def test_a_kind_that_is_only_ranked_is_listed_when_it_is_asked_for(scanned, tmp_path):
    (own := tmp_path / "own.toml").write_text("[fire]\nthreshold = 0.001\nalerts = false")
    assert "fire" not in {each.kind for each in vedette.incidents(archive=scanned, kinds_file=own)}
    found = vedette.incidents(archive=scanned, kinds_file=own, kind="fire")
    assert [each.alert for each in found] == [False] * 3


def test_the_built_in_kinds_are_valid_as_they_stand():
    assert checked_tables(tomllib.loads(BUILT_IN.read_text()), BUILT_IN) == built_in_tables()


def test_unusual_alerts_only_when_it_is_asked_to(tmp_path):
    assert not kinds_from(tmp_path, "")["unusual"].alerts
    assert kinds_from(tmp_path, "[unusual]\nalerts = true")["unusual"].alerts


def test_a_users_kind_with_a_built_in_name_is_their_own(tmp_path):
    text = '[theft]\nlooks_like = "a hand in the till"\n[other]\nlooks_like = "a hand in the till"'
    found = kinds_from(tmp_path, text)
    assert replace(found["theft"], name="other") == found["other"] and found["other"].alerts
