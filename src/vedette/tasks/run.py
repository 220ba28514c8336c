"""One run of training."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from vedette.core.errors import UsageError
from vedette.core.progress import OnProgress, no_progress


@dataclass(frozen=True)
class Run:
    """What one run of training has besides its data and settings.

    `weights` is the user's file for a network that cannot be downloaded. A checkpoint is taken up
    again only by a run with the same `identity`.
    """

    seed: int = 0
    checkpoint: Path | None = None
    weights: Path | None = None
    on_progress: OnProgress = no_progress
    identity: str = ""
    is_one_of_several: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")

    def part(self, name: str) -> "Run":
        """For one of several networks that are trained in turn, each with its own checkpoint."""
        checkpoint = self.checkpoint and self.checkpoint.with_suffix(f".{name}.checkpoint")
        return replace(self, checkpoint=checkpoint, is_one_of_several=True)

    def of_recipe(self, recipe: object) -> "Run":
        """The run that `recipe`, which is anything that JSON can hold, describes."""
        text = json.dumps([recipe, str(self.weights)])
        return replace(self, identity=hashlib.sha256(text.encode()).hexdigest())
