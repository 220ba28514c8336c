"""Test `unusual` on a data set, which stands in for one camera's archive."""

from collections.abc import Iterator, Sequence

import numpy as np

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress
from vedette.perception.moments import Moments
from vedette.perception.steps import steps_of
from vedette.tasks.anomaly.observe import observe
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.anomaly.unusual import MAX_SEEN, NEIGHBOURS, Ordinary
from vedette.tasks.features import ScanFeatures, is_feature_file, second_edges_s
from vedette.tasks.folders import LabelledVideo

APART_S = 1e6  # Each video is an event of its own.


def predict_unusual(
    ordinary: Sequence[LabelledVideo], tested: Sequence[LabelledVideo], on_progress: OnProgress
) -> Iterator[Prediction]:
    """Learn from the time that no span marks, however little that is."""
    if is_feature_file(tested[0].path):
        raise UsageError("`unusual` needs videos; for features, give --method or --model")
    parts = []
    for n, (moments, _) in enumerate(ScanFeatures().moments(ordinary, on_progress)):
        spans = moments.facts[["start_s", "end_s"]].tolist()
        is_free = np.array([not ordinary[n].is_marked(*span) for span in spans], bool)
        parts.append(moments[is_free].shifted(-APART_S * (n + 1)))
    seen = Moments.join(parts)
    if len(seen) < NEIGHBOURS:
        raise UsageError("too little moves in the normal footage to learn what is ordinary")
    seen = seen[:: -(-len(seen) // MAX_SEEN)]
    model = Ordinary(observe(seen, seen.facts["end_s"]))
    for moments, duration_s in ScanFeatures().moments(tested, on_progress):
        edges_s = second_edges_s(duration_s)
        scores = np.zeros(len(edges_s) - 1, np.float32)
        ends_s = moments.facts["end_s"]
        of_moments = model.score(observe(moments, ends_s), ends_s)
        np.maximum.at(scores, steps_of(moments), of_moments[:, None])
        yield Prediction(scores, edges_s)
