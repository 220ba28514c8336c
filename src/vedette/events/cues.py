"""A cue is one measured reason for or against a kind. Cues add up to a score, and say why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating]
Lines = NDArray[np.object_]


class Cue(NamedTuple):
    """`values` has one for each moment: 0 where it is neutral, and not a number if unmeasured.

    `high` is said of a value from the upper limit on, and `low` of one up to the lower limit.
    """

    name: str
    values: Values
    weight: float
    high: str = ""
    low: str = ""
    limits: tuple[float, float] = (-0.5, 0.5)


def explain(sentence: str, is_likely: NDArray[np.bool_], cues: Sequence[Cue]) -> Lines:
    """For each moment, a line on why it may be what `sentence` describes, and why not."""
    remarks = [(c.high, c.weight >= 0, c.values >= c.limits[1]) for c in cues if c.high]
    remarks += [(c.low, c.weight < 0, c.values <= c.limits[0]) for c in cues if c.low]
    # Few moments differ in what is said of them, so each line is made once.
    codes = is_likely.astype(np.int64)
    for bit, (_, _, holds) in enumerate(remarks, 1):
        codes |= holds.astype(np.int64) << bit
    distinct, line_of = np.unique(codes, return_inverse=True)
    lines = np.empty(len(distinct), object)
    for n, code in enumerate(distinct.tolist()):
        said = [remark for bit, remark in enumerate(remarks, 1) if code >> bit & 1]
        reasons, doubts = ([words for words, is_for, _ in said if is_for == v] for v in (1, 0))
        lines[n] = (
            f"It looks {'' if code & 1 else 'a little '}like {sentence}"
            + f": {_listed(reasons)}" * bool(reasons)
            + f"; but {_listed(doubts)}" * bool(doubts)
            + "."
        )
    return lines[line_of]


def _listed(clauses: Sequence[str]) -> str:
    return ", and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))
