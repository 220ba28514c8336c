"""Moments in the form that the `unusual` method compares."""

import numpy as np
from numpy.typing import NDArray

from vedette.core.halves import widened
from vedette.perception.moments import Moments
from vedette.tasks.anomaly.unusual import Observed


def observe(moments: Moments, times_s: NDArray[np.float64]) -> Observed:
    boxes = moments.facts["box"]
    heights_per_s = moments.facts["speed"] * (boxes[:, 3] - boxes[:, 1])
    return Observed(
        vectors=widened(moments.vectors),
        places=(boxes[:, :2] + boxes[:, 2:]) / 2,
        log_speeds=np.log(heights_per_s + 0.01),
        times_s=times_s,
    )
