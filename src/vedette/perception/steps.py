"""Pool moments into one vector a second, for the models that read sequences."""

import numpy as np
from numpy.typing import NDArray

from vedette.core.halves import widened
from vedette.perception.encoder import DIMENSIONS
from vedette.perception.moments import Moments
from vedette.perception.motion import Motion, motion_evidence

# A step is the mean embedding of its moments, their strongest motion of each sort, and a 1 that
# marks it active. An idle step is all zeros.
MOTION_COLUMNS = {name: DIMENSIONS + n for n, name in enumerate(Motion._fields)}
ACTIVE_COLUMN = DIMENSIONS + len(MOTION_COLUMNS)
STEP_FEATURES = ACTIVE_COLUMN + 1
# Keeps motion from outweighing the embedding, which has length 1.
MOTION_SCALE = 0.1
# No model that a scan runs may read further than this, back or ahead.
MAX_REACH_STEPS = 34
SPARE_S = 0.26  # A shorter remainder joins the second before it.


def steps_of(moments: Moments) -> NDArray[np.intp]:
    """Give the first and the last second that each moment belongs to, of shape (moments, 2)."""
    last = np.maximum(np.ceil(moments.facts["end_s"] - SPARE_S) - 1, 0)
    first = np.clip(np.round(moments.facts["start_s"]), np.maximum(last - 1, 0), last)
    return np.stack([first, last], axis=1).astype(np.intp)


def pool_steps(moments: Moments, steps: NDArray[np.intp], count: int) -> NDArray[np.float32]:
    """Pool moments into an array of shape (count, STEP_FEATURES).

    `steps`, of shape (moments, 2), says which two rows each moment goes into.
    """
    from scipy.sparse import csr_array  # It takes longer than a query does.

    members = steps.ravel(), np.arange(len(moments)).repeat(2)
    belonging = csr_array((np.ones(steps.size, np.float32), members), (count, len(moments)))
    summed = belonging @ widened(moments.vectors)
    pooled = np.empty((count, STEP_FEATURES), np.float32)
    lengths = np.sqrt(np.vecdot(summed, summed)).clip(min=1e-12)
    np.divide(summed, lengths[:, None], out=pooled[:, :DIMENSIONS])
    is_active = np.bincount(steps.ravel(), minlength=count) > 0
    pooled[:, ACTIVE_COLUMN] = MOTION_SCALE * is_active
    for name, column in MOTION_COLUMNS.items():
        strongest = np.where(is_active, np.float32(-np.inf), np.float32(0))
        np.maximum.at(strongest, steps.ravel(), motion_evidence(moments.facts[name]).repeat(2))
        pooled[:, column] = MOTION_SCALE * strongest
    return pooled


def pool_past_steps(moments: Moments, ends: NDArray[np.intp], count: int) -> NDArray[np.float32]:
    """Pool with nothing from the future: a moment counts in the row it `ends` in, and the next."""
    return pool_steps(moments, np.stack([ends, ends + 1], axis=1), count + 1)[:count]
