"""Fit the built-in kinds' weights and midpoints to labelled clips, for cross-validation."""

from dataclasses import replace

import numpy as np
from labelled_clips import GENEROUS, HARDER, Clip
from scipy.optimize import minimize

from vedette.events.kinds import Kind
from vedette.events.prompts import DEFAULT_PROMPT_SETTINGS, PromptScorer

# The other cues stand for common sense that these clips hardly test, and keep their weights.
FITTED = {
    "fall": ("second look", "before", "grain", "drop", "speed of drop"),
    "fight": ("second look", "ragged", "erratic", "speed", "grain", "cut off"),
}
# How much a clip counts: a false alarm in ordinary footage most, and a harder copy less.
IMPORTANCE = {"calm": 3.0, "normal": 0.8}
COPY_SHARE, RIDGE, SHARPNESS = 0.3, 0.3, 3.0
# An alerting kind's midpoint is this far above every calm clip, and lets at most this share of
# its own hard normal clips alert. A ranked kind's is the best of the third highest calm source,
# so that equal scores are about equally rare.
MARGIN, HARD_SHARE = 0.4, 0.1
LEAST_ALERTING, LEAST_RANKED = 3.5, 3.0  # For the kinds with too few clips to fit weights.


class Fitter:
    def __init__(self, clips: list[Clip], kinds: list[Kind]) -> None:
        self._kinds, scorer = kinds, PromptScorer(kinds, GENEROUS)
        self._clips = [c for c in clips if c.copy in ("", *HARDER) and c.moments]
        self._weighed = [dict(scorer.weigh(clip.moments)) for clip in self._clips]

    def scorer(self, sources: set[str]) -> PromptScorer:
        """With everything fitted on the clips of these sources alone."""
        rows = [n for n, clip in enumerate(self._clips) if clip.source in sources]
        kinds, weights = [], {}
        for kind in self._kinds:
            if kind.name in FITTED:
                own, midpoint = self._fit(kind, rows)
                weights |= {(kind.name, name): weight for name, weight in own.items()}
                kind = replace(kind, midpoint=midpoint)
            elif kind.needs != "stillness":
                kind = replace(kind, midpoint=self._midpoint(kind, rows))
            kinds.append(kind)
        return PromptScorer(kinds, replace(DEFAULT_PROMPT_SETTINGS, weights=weights))

    def _midpoint(self, kind: Kind, rows: list[int]) -> float:
        tops = {}
        for clip, weighed in ((self._clips[n], self._weighed[n][kind]) for n in rows):
            if clip.label == "calm" and not clip.copy:
                best = weighed.evidence[~clip.moments.are_still].max()
                tops[clip.source] = max(tops.get(clip.source, best), best)
        if kind.alerts:
            return max(max(tops.values()) + MARGIN, LEAST_ALERTING)
        return max(sorted(tops.values())[-3], LEAST_RANKED)

    def _fit(self, kind: Kind, rows: list[int]) -> tuple[dict[str, float], float]:
        originals = [self._clips[n] for n in rows if not self._clips[n].copy]
        rows = [
            n
            for n in rows
            if self._clips[n].label in (kind.name, *IMPORTANCE)
            and self._weighed[n][kind].proposed[0].any()
        ]
        clips, bags = [self._clips[n] for n in rows], [self._bag(kind, n) for n in rows]
        importance = [IMPORTANCE.get(c.label, 1) * (COPY_SHARE if c.copy else 1) for c in clips]
        labels = np.array([clip.label == kind.name for clip in clips])
        weights = fit_bags(bags, labels, np.array(importance))
        weights /= weights[0]
        tops = {
            clip.path: (bag @ weights).max()
            for clip, bag in zip(clips, bags, strict=True)
            if not clip.copy
        }
        calm = [tops.get(clip.path, 0) for clip in originals if clip.label == "calm"]
        hard = [
            tops.get(clip.path, 0)
            for clip in originals
            if (clip.folder, clip.label) == (f"{kind.name}s", "normal")
        ]
        midpoint = max(max(calm) + MARGIN, np.quantile(hard or [0], 1 - HARD_SHARE))
        return dict(zip(FITTED[kind.name], weights[1:].tolist(), strict=True)), float(midpoint)

    def _bag(self, kind: Kind, row: int) -> np.ndarray:
        """A clip's proposals: the evidence of the cues that are not fitted, then those that are."""
        names, weighed = FITTED[kind.name], self._weighed[row][kind]
        columns = np.zeros((len(weighed.evidence), 1 + len(names)))
        for cue in weighed.cues:
            column, weight = (
                (1 + names.index(cue.name), 1) if cue.name in names else (0, cue.weight)
            )
            columns[:, column] += weight * np.nan_to_num(cue.values)
        return columns[weighed.proposed[0]]


def fit_bags(bags: list[np.ndarray], labels: np.ndarray, importance: np.ndarray):
    """Ridge logistic regression in which a bag scores about as its best row does."""
    rows, bag_of = np.vstack(bags), np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    rows = np.c_[(rows - mean) / spread, np.ones(len(rows))]

    def loss(parameters):
        logits, tops = rows @ parameters, np.full(len(bags), -np.inf)
        np.maximum.at(tops, bag_of, logits)
        shares = np.exp(SHARPNESS * (logits - tops[bag_of]))
        totals = np.bincount(bag_of, shares)
        tops += np.log(totals) / SHARPNESS
        errors = importance * (1 / (1 + np.exp(-tops)) - labels)
        weights = np.r_[parameters[:-1], 0]
        value = importance @ (np.logaddexp(0, tops) - labels * tops) + RIDGE * weights @ weights
        return value, rows.T @ ((errors / totals)[bag_of] * shares) + 2 * RIDGE * weights

    start = np.r_[1, np.zeros(rows.shape[1] - 2), -2]
    return minimize(loss, start, jac=True, method="L-BFGS-B").x[:-1] / spread
