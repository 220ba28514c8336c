"""What a moment's optical flow says for the `motion` that a kind asks for."""

from collections.abc import Iterator

import numpy as np

from vedette.events.cues import Cue, Values
from vedette.events.kinds import Kind
from vedette.perception.moments import Moments
from vedette.perception.motion import motion_evidence

# Flow loses what moves quickly between fewer pictures than this in a moment.
MIN_PICTURES = 7
USUAL_RAGGED = 0.25
# Speeds of a drop, in the region's sides a second.
GENTLE, BRISK = 0.15, 0.3
GENTLE_DOUBT = 1.5
# A drop counts for this long, among at most so many later moments.
LANDING_S, MAX_NEIGHBOURS = 2.1, 8


def motion_cues(kind: Kind, moments: Moments) -> Iterator[Cue]:
    facts, pictures = moments.facts, moments.cues["pictures"]
    is_lost = (pictures < MIN_PICTURES) | moments.are_still
    erratic, speed, downward = (
        np.where(is_lost, np.nan, motion_evidence(facts[name]))
        for name in ("erratic", "speed", "downward")
    )
    if kind.motion == "erratic":
        yield Cue("erratic", erratic, 1.5, "the movement goes back and forth")
    elif kind.motion == "struggling":
        ragged = np.log((moments.cues["ragged"] / USUAL_RAGGED).clip(1 / 3, 3))
        yield Cue("ragged", ragged, 4.0, "the movement is violent", "it is smooth", (-0.1, 0.3))
        yield Cue("erratic", erratic, 0.5)
        yield Cue("speed", speed, 0.5)
    elif kind.motion == "stopping":
        slowing = np.log(moments.cues["slowing"].clip(1 / 3, 3))
        yield Cue("slowing", slowing, 1.0, "something stops suddenly")
        yield Cue("erratic", erratic, 0.5)
    elif kind.motion == "downward" and kind.needs != "going_down":
        yield Cue("downward", downward, 1.5, "something drops quickly")
    elif kind.motion == "downward":
        # Whoever walks towards the camera moves down as fast, so only the lack of it counts.
        yield Cue("gentle", _gentleness(moments, facts["downward"]), -GENTLE_DOUBT)


def hindsight_cues(kind: Kind, moments: Moments) -> Iterator[Cue]:
    """These need the moments before, so they have no say in what is proposed."""
    if (kind.motion, kind.needs) != ("downward", "going_down"):
        return
    facts = moments.facts
    fastest, boxes = facts["downward"].copy(), facts["box"]
    for back in range(1, min(MAX_NEIGHBOURS + 1, len(facts))):
        apart_s = facts["end_s"][back:] - facts["end_s"][:-back]
        now, then = boxes[back:], boxes[:-back]
        is_near = ((now[:, :2] < then[:, 2:]) & (then[:, :2] < now[:, 2:])).all(axis=1)
        is_near &= (apart_s >= 0) & (apart_s <= LANDING_S)
        fastest[back:] = np.maximum(fastest[back:], facts["downward"][:-back] * is_near)
    # The clearest view of a fall often comes just after the drop, when little moves any more.
    yield Cue("gentle", -_gentleness(moments, facts["downward"]), -GENTLE_DOUBT)
    words = "nothing drops quickly, so it may be on purpose"
    yield Cue("no drop", _gentleness(moments, fastest), -2.5, words)


def _gentleness(moments: Moments, downward: Values) -> Values:
    gentle = ((BRISK - downward) / (BRISK - GENTLE)).clip(0, 1)
    return np.where(moments.cues["pictures"] >= MIN_PICTURES, gentle, np.nan)
