"""What an anomaly method says about one video."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError

THRESHOLD = 0.5
UNNAMED = "anomaly"


@dataclass(frozen=True)
class Prediction:
    """Score i holds from `edges_s[i]` to `edges_s[i + 1]`, and `classes[i]` names it.

    A method that only names whole videos gives one step, and no times.
    """

    scores: NDArray[np.float32]
    edges_s: NDArray[np.float64] | None
    classes: NDArray[np.intp] | None = None

    def name_at(self, step: int, classes: Sequence[str]) -> str:
        if self.classes is not None:
            return classes[int(self.classes[step])]
        return classes[0] if len(classes) == 1 else UNNAMED

    def name(self, classes: Sequence[str]) -> str:
        """The name of the highest-scoring step."""
        return self.name_at(int(self.scores.argmax()), classes)

    def known_edges_s(self, path: Path) -> NDArray[np.float64]:
        if self.edges_s is None:
            raise UsageError(
                f"{path} holds 32 segments, which do not say how long the video is; "
                "add it to a frame_counts.csv with the columns video and frames"
            )
        return self.edges_s
