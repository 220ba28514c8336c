"""Verifiers and rules are one file each, and every stage can be made again in place."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import ffmpeg
from recorded import STREAM, catch_up, record

import vedette
from vedette.archive import open_archive
from vedette.archive.timelines import TimelineTrack
from vedette.core.boxes import Box
from vedette.events import rules, verifiers
from vedette.events.rules.stays import Stays
from vedette.events.verifiers.bodies import Bodies
from vedette.events.verifiers.second_opinion import SecondOpinion
from vedette.perception.people.tracks import PATH

GUIDE = (Path(__file__).parents[1] / "docs/architecture.md").read_text()


@pytest.fixture
def add_example(tmp_path, monkeypatch):
    """Puts a file of the guide into its package."""

    def add(package):
        folder = package.__name__.rpartition(".")[2]
        name, code = re.search(rf"# events/{folder}/(\w+)\.py\n(.*?)```", GUIDE, re.S).groups()
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.py").write_text(code)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / folder)])
        verifiers.all_verifiers.cache_clear(), rules.all_rules.cache_clear()

    yield add
    monkeypatch.undo()
    verifiers.all_verifiers.cache_clear(), rules.all_rules.cache_clear()


def scores(**filters):
    return {each.id: each.score for each in vedette.incidents(**filters)}


def test_a_new_verifier_judges_what_is_stored_as_it_would_have_in_a_scan(
    site, add_example, tmp_path
):
    def best(**where):
        return max(scores(kind="fall", include_weak=True, **where).values())

    (before,) = scores(kind="fall").values()
    add_example(verifiers)
    assert "not yet verified by the present brightness" in vedette.coverage(camera="ward")[0].reason
    report = vedette.scan()
    assert report.read == [] and vedette.coverage(camera="ward")[0].status == "complete"
    vedette.scan(site / "ward", archive=tmp_path / "afresh")
    assert best() < before - 0.02
    assert best() == pytest.approx(best(archive=tmp_path / "afresh"), abs=1e-3)


def test_outdated_opinions_count_until_they_are_made_again(site, archive, monkeypatch):
    before = scores(include_weak=True)
    for verifier in (Bodies, SecondOpinion):
        monkeypatch.setattr(verifier, "version", 2)
    assert scores(include_weak=True) == before
    with open_archive(archive) as store:
        for each in store.recordings.all():
            store.opinions.remove(each.id, "second_opinion")
            store.opinions.remove(each.id, "bodies")
        store.incidents.clear(store.cameras.called("ward").id)
    assert scores(include_weak=True) != before
    assert vedette.scan(site).read == [site / "shop/20240309_160000.mp4"]
    # Only a scan sees into the file before, and the camera in the north has two files.
    across = {each.id for each in vedette.incidents(camera="north", include_weak=True)}
    after = scores(include_weak=True)
    assert after.keys() == before.keys()
    for key, score in after.items():
        assert score == pytest.approx(before[key], abs=0.05 if key in across else 0.001)


@pytest.mark.parametrize("stage", ["perception.moments", "perception.people.tracks"])
def test_a_scan_reads_again_in_place_what_an_older_version_made(
    archive, fall, tmp_path, monkeypatch, stage
):
    (tmp_path / "ward").mkdir()
    tracked, untracked, gone = paths = [tmp_path / "ward" / f"{n}.mp4" for n in range(3)]
    for path in paths:
        ffmpeg("-i", fall, "-c", "copy", "-metadata", f"title={path.stem}", path)
    vedette.scan([tracked, gone]), vedette.scan(untracked, people=False)
    gone.unlink()
    for each in vedette.incidents():
        vedette.judge(each.id, "confirmed")

    def confirmed():
        """Unrounded, as noise in the seventh digit can tip the fourth."""
        listed = scores(verdict="confirmed")
        with open_archive(archive) as store:
            return {key: store.incidents.find(id=key)[0].score for key in listed}

    before, people = confirmed(), len(vedette.people())
    monkeypatch.setattr(f"vedette.{stage}.VERSION", "next")
    assert "run the scan again" in vedette.coverage()[0].reason
    assert set(vedette.scan().read) == ({tracked} if "tracks" in stage else {tracked, untracked})
    assert confirmed() == pytest.approx(before, abs=1e-5) and len(vedette.people()) == people
    assert vedette.scan().read == []


def test_stills_are_made_again_from_their_pictures(site, monkeypatch):
    before = vedette.search("a person")
    monkeypatch.setattr("vedette.retrieval.stills.VERSION", "next")
    after = vedette.search("a person")
    assert [(h.file, h.start_s, h.score) for h in after] == [
        (h.file, h.start_s, h.score) for h in before
    ]
    assert not {hit.id for hit in after} & {hit.id for hit in before}


def test_a_new_rule_gives_incidents_like_any_other(site, archive, add_example, tmp_path):
    add_example(rules)
    (archive / "kinds.toml").write_text('[visitor]\nWhen = "Appears"\ncameras = "south"')
    found = vedette.incidents(kind="visitor")
    assert sorted(t for each in found for t in each.tracks) == sorted(
        track.id for track in vedette.people(camera="south")
    )
    vedette.judge(found[0].id, "confirmed")
    assert [each.id for each in vedette.incidents(verdict="confirmed")] == [found[0].id]
    assert found[0].thumbnail.stat().st_size and vedette.search(like=found[0].id)
    assert vedette.export(tmp_path / "a.zip", [found[0].id]).exists()


def test_a_rule_alerts_once_live_as_it_is_listed(archive, fall):
    record(archive, fall, 60)
    (archive / "kinds.toml").write_text('[loitering]\nwhen = "stays"\nseconds = 2')
    raised = catch_up(archive, STREAM + 'people = true\nkinds = "loitering"')
    assert [alert["id"] for alert in raised] == [each.id for each in vedette.incidents()] != []


@given(st.integers(0, 20), st.integers(1, 20), st.integers(1, 20))
def test_whoever_stays_long_enough_is_found_once(enters_s, stays_s, seconds):
    outside, inside = Box(0, 0, 0.2, 0.5), Box(0.7, 0, 0.9, 0.5)
    times_s = np.array([-1, -0.01, 0, stays_s + 0.3, stays_s + 0.31, stays_s + 5]) + enters_s
    boxes = [outside, outside, inside, inside, outside, outside]
    path = np.array([(time_s, box, 1) for time_s, box in zip(times_s, boxes, strict=True)], PATH)
    rule = Stays(when="stays", seconds=seconds, area=[[0.5, 0], [1, 0], [1, 1], [0.5, 1]])
    found = list(rule.find([TimelineTrack(1, "person", path), TimelineTrack(2, "vehicle", path)]))
    assert [each.peak_s for each in found] == [enters_s + seconds] * (stays_s >= seconds)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('when = "lingers"', "a.when must be one of stays"),
        ('when = "stays"', "a.seconds is missing"),
        ('when = "stays"\nseconds = 5\nobject = "cat"', "a.object must be one of person, vehicle"),
        ('when = "stays"\nseconds = 5\narea = [[0, 0]]', "a.area must be 3 to 200 points"),
        ('when = "stays"\nsecond = 5', "a.second is not a setting; use seconds"),
        ('when = "stays"\nseconds = 5\ncameras = ["porch"]', "no camera is called 'porch'"),
    ],
)
def test_a_mistake_in_a_rule_is_named(site, archive, text, message):
    (archive / "kinds.toml").write_text(f"[a]\n{text}")
    with pytest.raises(vedette.UsageError, match=message):
        vedette.incidents()


def test_a_users_kind_is_verified_by_the_next_scan_as_it_would_have_been_at_first(
    site, archive, tmp_path
):
    text = '[tumble]\nlooks_like = "a man tumbling to the floor"\nneeds = "going_down"'
    (archive / "kinds.toml").write_text(text)

    def best(**where):
        return vedette.incidents(kind="tumble", camera="ward", include_weak=True, **where)[0]

    assert "no second model has checked it" in best().why
    assert vedette.scan().read == []
    assert "no second model" not in best().why
    own = {"archive": tmp_path / "afresh", "kinds_file": archive / "kinds.toml"}
    vedette.scan(site / "ward", **own)
    assert best(**own).score == pytest.approx(best().score, abs=2e-3)
