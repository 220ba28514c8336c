"""What speaks for and against a kind, and how kinds share an event."""

import json
from dataclasses import MISSING, fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vedette.archive.incidents import StoredIncident
from vedette.core.boxes import Box
from vedette.events.cues import Cue, explain
from vedette.events.figures import View, descent, share_cut_off
from vedette.events.habits import Habits
from vedette.events.kind_files import load_kinds
from vedette.events.kinds import described_kinds
from vedette.events.prompts import PromptScorer
from vedette.events.rivals import joined
from vedette.perception.moments import FACTS, Moments, unknown_cues
from vedette.perception.people.detector import Detection
from vedette.perception.text import embed_sentences

KINDS = {kind.name: kind for kind in described_kinds(load_kinds())}
VIEW = View(Box(0.1, 0.1, 0.9, 0.9), Box(0.3, 0.2, 0.7, 0.9), 1)
TIMES_S = [0, 1, 2, 3, 4.5]


def person(top, bottom=0.8, left=0.4, right=0.5):
    return [Detection("person", 0.99, Box(left, top, right, bottom))]


@pytest.mark.parametrize(
    ("seen", "drop", "speed"),
    [
        ([person(top) for top in (0.2, 0.2, 0.2, 0.68, 0.68)], 0.6, 0.8),
        ([person(top) for top in (0.2, 0.2, 0.32, 0.44, 0.56)], 0.4, 0.2),
        ([person(top) for top in (0.2, 0.2, 0.5, 0.5, 0.2)], 0, 0.5),
        ([person(top, top + 0.3) for top in (0.2, 0.3, 0.4, 0.5, 0.6)], 0, 0),
        ([person(0.2)] * 3 + [[], []], np.nan, 0.7),
        ([[]] * 5, np.nan, np.nan),
    ],
    ids=["falls", "lies down", "gets up", "walks nearer", "vanishes", "nobody"],
)
def test_a_descent_is_measured_in_the_persons_own_height(seen, drop, speed):
    assert descent(VIEW, seen, TIMES_S) == pytest.approx((drop, speed), nan_ok=True)


def test_a_bystander_does_not_hide_a_fall():
    seen = [person(top) + person(0.2, left=0.6, right=0.7) for top in (0.2, 0.2, 0.2, 0.68, 0.68)]
    assert descent(VIEW, seen, TIMES_S).drop == pytest.approx(0.6)


def test_only_the_view_cuts_people_off_and_not_the_pictures_edge():
    limbs = [person(0.1, 0.9)]
    assert share_cut_off(VIEW, limbs) == 1
    assert share_cut_off(replace(VIEW, box=Box(0, 0, 1, 1)), [person(0, 1)]) == 0


def test_a_line_gives_the_reasons_and_then_the_doubts():
    cues = [
        Cue("a", np.array([1, -1, np.nan]), 1, "it is big", "it is small"),
        Cue("b", np.array([1, 0, np.nan]), -1, "it is dark"),
    ]
    assert explain("a cat", np.array([True, False, False]), cues).tolist() == [
        "It looks like a cat: it is big; but it is dark.",
        "It looks a little like a cat; but it is small.",
        "It looks a little like a cat.",
    ]


def moments_like(sentence, count, seed=0, apart_s=100):
    random = np.random.default_rng(seed)
    vectors = embed_sentences([sentence]) + random.normal(0, 0.01, (count, 512))
    facts, cues = np.zeros(count, FACTS), unknown_cues(count)
    facts["end_s"], facts["erratic"], facts["downward"] = np.arange(count) * apart_s, 0.3, 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Moments(facts, vectors.astype(np.float16), cues)


@pytest.mark.parametrize("name", KINDS)
def test_a_camera_learns_what_is_ordinary_and_never_learns_away_what_alerts(name):
    kind, scorer = KINDS[name], PromptScorer([KINDS[name]])

    def learned(seen):
        evidence = next(scorer.weigh(seen))[1].evidence
        cue = Habits(scorer, seen).cue(seen, seen.facts["end_s"], kind, evidence)
        return 0 if cue is None else cue.values.mean()

    assert (learned(moments_like(kind.looks_like[0], 400)) > 1) == (not kind.alerts)
    assert learned(moments_like(kind.looks_like[0], 400, apart_s=0.1)) == 0  # It is one event.
    assert learned(moments_like(kind.looks_like[0], 100)) == 0


def test_going_down_gently_counts_against_a_fall_only_where_flow_can_tell():
    moments = moments_like("a person falling down", 4)
    moments.vectors[:] = moments.vectors[0]
    moments.facts["downward"], moments.cues["pictures"] = [1, 0.1, 0.1, 0.1], [16, 16, 4, np.nan]
    _, weighed = next(PromptScorer([KINDS["fall"]]).weigh(moments))
    assert weighed.evidence - weighed.evidence[0] == pytest.approx([0, -2.5, 0, 0], abs=1e-4)
    moments.facts["end_s"][1], moments.facts["box"] = 1, (0, 0, 1, 1)  # Just after the drop.
    _, weighed = next(PromptScorer([KINDS["fall"]]).weigh(moments))
    assert weighed.evidence[1] == pytest.approx(weighed.evidence[0], abs=1e-4)


def incident(number, kind, score, start_s=0, length_s=3, left=0.0, may_alert=True):
    box, end_s = Box(left, 0, left + 0.4, 1), start_s + length_s
    values = {each.name: 1 for each in fields(StoredIncident) if each.default is MISSING}
    values |= {"id": str(number), "kind": kind, "model": None, "track_id": None, "threshold": 0.5}
    values |= {"start": start_s, "start_s": start_s, "peak_s": start_s + 1, "end": end_s}
    values |= {"box": box, "reach": box, "own_score": score, "score": score}
    return StoredIncident(
        **values | {"later_recording_ids": "[]", "may_alert": may_alert}
    ).settled()


@pytest.mark.parametrize(
    ("other", "alerts"),
    [
        ({"kind": "fight"}, ["fall"]),
        ({"kind": "fight", "score": 0.9}, ["fight"]),
        ({"kind": "fight", "score": 0.9, "may_alert": False}, ["fall"]),
        ({"kind": "fight", "left": 0.5}, ["fall", "fight"]),
        ({"kind": "fight", "start_s": 20}, ["fall", "fight"]),
        ({"kind": "fight", "length_s": 60}, ["fall", "fight"]),
        ({"kind": "theft", "score": 0.99}, ["fall"]),
        ({"kind": "fight", "score": 0.9, "start_s": -30, "length_s": 60}, ["fall", "fight"]),
        ({"kind": "fire"}, ["fall", "fire"]),
        ({"kind": "fire", "score": 0.9}, ["fall", "fire"]),
    ],
)
def test_one_event_alerts_once_and_two_events_twice(other, alerts):
    found = [incident(0, "fall", 0.8), incident(1, **{"score": 0.6} | other)]
    found = [each for each in joined(found, KINDS.values()) if each.alert]
    assert [each.kind for each in found] == alerts
    assert len(json.loads(found[0].also)) == 2 - len(alerts)


def test_quieting_one_kind_does_not_silence_another_that_it_speaks_for():
    fight, fall = joined([incident(0, "fight", 0.7), incident(1, "fall", 0.68)], KINDS.values())
    assert not fall.alert and replace(fight, is_quieted=True).settled().alert


def test_a_weak_fire_within_a_fight_can_still_be_taught_to_alert():
    fight, fire = joined([incident(0, "fight", 0.7), incident(1, "fire", 0.45)], KINDS.values())
    assert fire.part_of == fight.id and replace(fire, score=0.6).settled().alert


DRAWN = st.tuples(
    st.sampled_from(["fall", "fight", "fire", "theft"]),
    st.floats(0, 1),
    st.integers(0, 20),
    st.integers(2, 20),
    st.sampled_from([0, 0.3, 0.6]),
    st.booleans(),
)


@given(st.lists(DRAWN, max_size=12))
def test_joining_leaves_no_alert_untold(drawn):
    before = [incident(n, *each) for n, each in enumerate(drawn)]
    after = joined(before, KINDS.values())
    assert joined(after, KINDS.values()) == after == joined(before[::-1], KINDS.values())[::-1]
    for old, new in zip(before, after, strict=True):
        leader = after[int(new.part_of or new.id)]
        assert leader.part_of is None and new.alert <= old.alert
        if old.alert and not new.alert:
            assert leader.alert and old.kind in json.loads(leader.also) and old.kind != "fire"
