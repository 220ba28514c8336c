"""Show the clip encoder more of a proposal's surroundings, and take the mean of both views."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.events.kind_files import load_kinds
from vedette.events.kinds import Kind
from vedette.events.sentences import SentenceMatcher
from vedette.events.verifiers import KindVerifier, Opinions
from vedette.networks.runtime import Network
from vedette.perception.encoder import ClipEncoder, clip_inputs
from vedette.perception.moments import Moments
from vedette.perception.regions import Region
from vedette.perception.verification import MomentClip
from vedette.video.picture import cut_box

MARGIN = 0.3


class WiderView(KindVerifier):
    """Each field is how much more evidence the wider view gave for that built-in kind."""

    name, version = "wider_view", 1
    fields = ("fight", "fall", "person_down")

    def load(self) -> list[Network]:
        return [ClipEncoder(self.precision).load()]

    def concerns(self, kinds: frozenset[str]) -> bool:
        return not kinds.isdisjoint(self.fields)

    def prepare(self, clip: MomentClip) -> Any:
        view = clip.box.grown(MARGIN)
        return clip_inputs(clip.pictures, Region(view, cut_box(clip.energy, view)))

    def submit(self, inputs: Any) -> list[Future[Any]]:
        return [network.submit(*inputs) for network in self.load()]

    def opinion(self, moment: Moments, inputs: Any, outputs: list[Future[Any]]) -> Sequence[float]:
        first, wider = self._matcher.likeness(np.vstack([moment.vectors, outputs[0].result()]))
        return list(wider - first)

    @staticmethod
    def evidence(kind: Kind, opinions: Opinions) -> NDArray[np.floating] | float:
        # A kind that a user has described anew is not the one that was compared.
        return opinions[kind.name] / 2 if kind.measured and kind.name in opinions else 0.0

    @cached_property
    def _matcher(self) -> SentenceMatcher:
        built_in = {kind.name: kind for kind in load_kinds()}
        return SentenceMatcher([built_in[name] for name in self.fields])


VERIFIER = WiderView
