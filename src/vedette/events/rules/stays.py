"""Someone stays in an area for some seconds."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, Strict

from vedette.archive.timelines import MARGIN_S, TimelineTrack
from vedette.core.boxes import Box
from vedette.core.settings_files import must_be, number, one_of
from vedette.core.zones import mask_of
from vedette.events.rules import Finding, Rule
from vedette.perception.people.detector import LABELS
from vedette.perception.people.tracks import boxes_at

STEP_S, GRID = 0.25, 512

Share = Annotated[float, Field(ge=0, le=1)]
Area = Annotated[
    tuple[Annotated[tuple[Share, Share], Strict(False)], ...],
    Field(min_length=3, max_length=200, strict=False),
    must_be("3 to 200 points, each an x and a y from 0 to 1, such as [[0, 0], [1, 0], [1, 1]]"),
]


class Stays(Rule):
    """An object's place is the middle of its box's lower edge."""

    object: Annotated[str, one_of(LABELS)] = "person"
    seconds: Annotated[float, number(1, MARGIN_S)]
    area: Area = ((0, 0), (1, 0), (1, 1), (0, 1))

    @property
    def why(self) -> str:
        return f"A {self.object} stayed in the area for {self.seconds:g} s or more."

    def find(self, tracks: Sequence[TimelineTrack]) -> Iterator[Finding]:
        area = mask_of((self.area,), GRID, GRID)
        for track in (each for each in tracks if each.label == self.object):
            times_s = np.arange(track.path["time_s"][0], track.path["time_s"][-1], STEP_S)
            boxes = boxes_at(track.path, times_s)
            places = np.stack([boxes[:, 3], boxes[:, ::2].mean(axis=1)])
            is_inside = area[*(places * GRID).astype(int).clip(0, GRID - 1)]
            edges = np.flatnonzero(np.diff(is_inside, prepend=False, append=False))
            for first, end in edges.reshape(-1, 2):
                if (peak := first + round(self.seconds / STEP_S)) < end:
                    start_s, peak_s, end_s = times_s[[first, peak, end - 1]].tolist()
                    yield Finding(track.id, start_s, peak_s, end_s, Box(*boxes[peak].tolist()))


RULE = Stays
