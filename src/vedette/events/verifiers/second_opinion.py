"""Ask SigLIP 2 what a proposal's place looks like: during it, or for a fall before and after."""

import hashlib
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any

import numpy as np

from vedette.events.cues import Cue
from vedette.events.kind_files import BUILT_IN, built_in_tables, without
from vedette.events.kinds import Kind
from vedette.events.sentences import SentenceMatcher
from vedette.events.verifiers import KindVerifier, Opinions
from vedette.networks.runtime import Network
from vedette.perception.appearance import SIDE, embed_captions, picture_network
from vedette.perception.light import brighten
from vedette.perception.moments import Moments
from vedette.perception.verification import MomentClip

ORDINARY_STILLS = BUILT_IN.with_name("ordinary_stills.toml")
MARGIN, SOFTNESS = 0.25, 2.0
EARLIER, MIDDLE, LAST, LATER = range(4)
# Its share of the two models' evidence. Until it has been asked, the clip encoder has it all.
SHARE = 0.65
AGREEMENT = 2.0, 3.0  # It is said to disagree up to the first, and to agree from the second.
GRAINY = "a grainy, noisy picture", "a dark, grainy black and white picture"
SHARP = "a sharp colour picture", "a clear picture"
USUAL_GRAIN, FULL_GRAIN, USUAL_BEFORE, LYING_BEFORE = 1.0, 2.5, 2.0, 4.25


class SecondOpinion(KindVerifier):
    """Each field is a likeness, against ordinary life as it is built in.

    `first` is the clip encoder's answer to the same question, so what users add as `unlike` keeps
    its whole effect. `grain` is how noisy the picture looks.
    """

    name, version, round = "second_opinion", 1, 0
    fields = ("first", "second", "before", "grain")

    def load(self) -> list[Network]:
        return [picture_network(self.precision)]

    @staticmethod
    def learn(kinds: Sequence[Kind]) -> None:
        for kind in kinds:
            _ = [each.vectors for each in _matchers(kind.looks_like, kind.pictured)]

    @classmethod
    def name_for(cls, kind: Kind) -> str:
        question = kind.looks_like, kind.pictured, _pictures_for(kind)
        return f"{cls.name} {hashlib.sha256(repr(question).encode()).hexdigest()[:12]}"

    def prepare(self, clip: MomentClip) -> Any:
        view, own = clip.box.grown(MARGIN), clip.pictures
        shown = clip.earlier, own[len(own) // 2], own[-1], clip.later
        crops = {picture: picture.crop(view, SIDE, SIDE) for picture in dict.fromkeys(shown)}
        return [crops[picture] for picture in shown]

    def submit(self, inputs: Any, kinds: list[Kind]) -> list[Future[Any]]:
        """One for each of the four crops. One that no kind needs has another's."""
        wanted = {id(inputs[n]): inputs[n] for kind in kinds for n in _pictures_for(kind)}
        started = {key: self.load()[0].submit(brighten(crop)) for key, crop in wanted.items()}
        return [started.get(id(crop), next(iter(started.values()))) for crop in inputs]

    def opinion(
        self, kind: Kind, moment: Moments, inputs: Any, outputs: list[Future[Any]]
    ) -> Sequence[float]:
        clips, stills = _matchers(kind.looks_like, kind.pictured)
        seen = stills.likeness(np.stack([outputs[n].result() for n in _pictures_for(kind)]))
        before, after = (seen[0, 0], seen[1:]) if len(seen) > 1 else (np.nan, seen)
        return clips.likeness(moment.vectors).item(), after[:, 0].mean(), before, after[-1, 1]

    @staticmethod
    def cues(kind: Kind, opinions: Opinions) -> Iterator[Cue]:
        words = "a second model agrees", "a second model disagrees"
        if kind.needs == "going_down":
            words = (
                "someone is on the floor afterwards",
                "nobody seems to be on the floor afterwards",
            )
        yield Cue("second look", opinions["second"], SHARE, *words, AGREEMENT)
        yield Cue("second look", -opinions["first"], SHARE)
        unasked = np.where(np.isnan(opinions["second"]), -1.0, np.nan)
        yield Cue("unasked", unasked, 0.0, low="no second model has checked it")
        # Noise lowers both models' evidence, in incidents and in ordinary life alike.
        grain = opinions["grain"].clip(max=FULL_GRAIN) - USUAL_GRAIN
        if kind.needs == "two_people":
            yield Cue("grain", grain, 0.4)
        elif kind.needs == "going_down":
            yield Cue("grain", grain, 0.1)
            # Under an overhead camera, or on a bare floor, it looks the same beforehand.
            yield Cue("before", opinions["before"] - USUAL_BEFORE, -0.12)
            lay = (opinions["before"] - LYING_BEFORE).clip(min=0)
            yield Cue("down before", lay, -2.0, "they seem to have been down already")


def _pictures_for(kind: Kind) -> tuple[int, ...]:
    return (EARLIER, LAST, LATER) if kind.needs == "going_down" else (MIDDLE,)


@cache
def _matchers(
    looks_like: tuple[str, ...], pictured: tuple[str, ...]
) -> tuple[SentenceMatcher, SentenceMatcher]:
    """For the clip encoder's vectors, and for stills."""
    ordinary, pictured = built_in_tables()["ordinary"], pictured or looks_like
    everyday = tuple(tomllib.loads(ORDINARY_STILLS.read_text("utf-8"))["pictured"])
    like, unlike = (
        tuple(f"a photo of {sentence}." for sentence in each)
        for each in (pictured, without(everyday, pictured))
    )
    return (
        SentenceMatcher([(looks_like, without(ordinary["looks_like"], looks_like))]),
        SentenceMatcher([(like, unlike), (GRAINY, SHARP)], embed_captions, SOFTNESS),
    )


VERIFIER = SecondOpinion
