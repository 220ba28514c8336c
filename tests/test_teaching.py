"""Verdicts move scores the way that users expect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import catch_up, record

import vedette
from vedette.events.lessons import Lessons, Peaks


def peaks(seed, count):
    random = np.random.default_rng(seed)
    vectors = 1 + random.normal(0, 0.5, (count, 8))
    corners = np.tile(random.uniform(0, 0.5, (count, 2)), 2)
    return Peaks(
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True),
        random.uniform(0, 1, count),
        random.integers(0, 2, count),
        corners + np.array([0, 0, 0.5, 0.5]),
    )


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=1, max_size=20))
def test_a_rejection_raises_nothing_and_a_confirmation_lowers_nothing(seed, are_true):
    judged, others = peaks(seed, len(are_true)), peaks(seed + 1, 30)
    (before, were_quiet), (after, are_quiet) = (
        Lessons(Peaks(*(each[:n] for each in judged)), np.array(are_true[:n], bool)).taught(others)
        for n in (len(are_true) - 1, len(are_true))
    )
    if are_true[-1]:
        assert (after >= before - 1e-9).all() and (are_quiet <= were_quiet).all()
    else:
        assert (after <= before + 1e-9).all() and (are_quiet >= were_quiet).all()


@pytest.mark.parametrize(
    ("change", "is_quiet"),
    [
        ({}, True),
        ({"scores": [0.9]}, False),
        ({"camera_ids": [2]}, False),
        ({"boxes": [[0.6, 0.6, 1, 1]]}, False),
        ({"vectors": [[0.6, 0.8]]}, False),
    ],
)
def test_rejections_quiet_only_that_look_in_that_place(change, is_quiet):
    seen = Peaks(*map(np.array, ([[1.0, 0]], [0.6], [1], [[0, 0, 0.5, 0.5]])))
    lessons = Lessons(Peaks(*(each.repeat(3, axis=0) for each in seen)), np.zeros(3, bool))
    new = seen._replace(**{name: np.array(value) for name, value in change.items()})
    assert lessons.taught(new)[1].tolist() == [is_quiet]


def test_three_rejections_quiet_a_place_live_and_in_lists_until_one_is_taken_back(archive, fall):
    for ago_s in (400, 300, 200, 100):
        record(archive, fall, ago_s)
    assert len(catch_up(archive)) == 4
    *rejected, last = vedette.incidents()
    for each in rejected:
        assert last.id in [other.id for other in vedette.incidents()]
        vedette.judge(each.id, "rejected")
    assert vedette.incidents() == [] and len(vedette.incidents(verdict="rejected")) == 3
    (quiet,) = (each for each in vedette.incidents(include_weak=True) if each.id == last.id)
    assert quiet.score < last.score and "kept quiet" in quiet.why
    record(archive, fall, 50)
    assert catch_up(archive) == []
    vedette.judge(rejected[0].id, None)
    record(archive, fall, 20)
    assert [each["kind"] for each in catch_up(archive)] == ["fall"]
    assert len(vedette.incidents(verdict="none")) == 4


def test_a_kind_made_by_marks_alerts_only_once_it_is_asked_to(site, archive):
    vedette.mark(vedette.incidents(kind="fall")[0].recording, 3, 5, "slip")
    assert not any(each.alert for each in vedette.incidents(kind="slip"))
    (archive / "kinds.toml").write_text("[Slip]\nfrom_marks = true\nalerts = true")
    found = vedette.incidents(kind="slip")[0]
    assert found.alert and found.why == "It looks like the spans that were marked as slip."


def test_what_was_confirmed_stays_listed_however_low_it_comes_to_score(site, archive):
    (archive / "kinds.toml").write_text('[odd]\nlooks_like = "a man"\nthreshold = 1e-9')
    vedette.judge(vedette.incidents(kind="odd", camera="ward")[0].id, "confirmed")
    (before,) = vedette.incidents(verdict="confirmed")
    for sentence in ("a horse jumping", "an empty bedroom", "a person lying on the floor"):
        (archive / "kinds.toml").write_text(f'[odd]\nlooks_like = "{sentence}"\nmidpoint = 20')
        found = vedette.incidents(verdict="confirmed")
        assert any(abs(each.peak_s - before.peak_s) <= 1 for each in found)
