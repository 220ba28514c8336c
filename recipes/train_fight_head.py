"""Train the small correction that the kind `fight` adds, and cross-validate it by source.

    python recipes/train_fight_head.py DATA/fights [HARDER_COPY...]

It learns from the clips that docs/accuracy.md credits as `fights` (MIT). Each copy of that folder
is only tested, by the heads that never saw its sources.
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import expit, logit

from vedette.events.kind_files import load_kinds
from vedette.events.prompts import DEFAULT_PROMPT_SETTINGS, HEAD_FILE, PromptScorer
from vedette.events.proposals import default_perceivers
from vedette.events.runs import find_alerts
from vedette.perception.moments import Moments
from vedette.perception.pipeline import analyse_clips
from vedette.tasks.folders import NORMAL, LabelledVideo, read_folders
from vedette.tasks.metrics import auc_interval, roc_auc
from vedette.tasks.splits import folds

# This holds the head close to nothing, so that the sentences still decide most.
RIDGE, FOLDS = 0.6, 10
KINDS = [kind for kind in load_kinds() if kind.name in ("fight", "fall")]

Clips = dict[LabelledVideo, Moments]


def read(root: Path) -> Clips:
    videos = read_folders(root)
    analysed = analyse_clips([video.path for video in videos], default_perceivers())
    return {video: moments for video, (moments, _) in zip(videos, analysed, strict=True)}


def fit(clips: Clips) -> np.ndarray:
    """Logistic regression on each clip's best moment, on top of its score without a head."""
    scorer, rows = PromptScorer(KINDS, fight_head=False), []
    for video, moments in clips.items():
        if len(scores := np.nan_to_num(scorer(moments)[:, 0])):
            rows.append(
                (moments.vectors[scores.argmax()], logit(scores.max()), video.label != NORMAL)
            )
    vectors, logits, is_fight = (np.array(column, float) for column in zip(*rows, strict=True))
    inputs = np.column_stack([vectors - (mean := vectors.mean(axis=0)), np.ones(len(rows))])
    ridge = np.r_[np.full(len(mean), RIDGE), 0]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total = logits + inputs @ weights
        misfit = np.logaddexp(0, total).sum() - is_fight @ total + ridge @ weights**2 / 2
        return misfit, inputs.T @ (expit(total) - is_fight) + ridge * weights

    # The fitted bias only says how common fights are in this set.
    weights = (
        DEFAULT_PROMPT_SETTINGS.spread
        * minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x[:-1]
    )
    return np.r_[weights, -weights @ mean].astype(np.float32)


def report(title: str, clips: Clips, heads: dict[str, np.ndarray]) -> None:
    labels, best, alerts = np.array([video.label != NORMAL for video in clips]), [], []
    for video, moments in clips.items():
        scorer = PromptScorer(KINDS)
        scorer.fight_head = heads[video.source]
        best.append(np.nan_to_num(scores := scorer(moments)[:, 0]).max(initial=0))
        alerts.append(len(find_alerts(moments.facts, scores, KINDS[0].threshold, KINDS[0].pause_s)))
    low, high = auc_interval(labels, best, [video.source for video in clips])
    found, false = np.mean(np.array(alerts)[labels] > 0), np.array(alerts)[~labels].sum()
    area = f"{roc_auc(labels, best):.3f} ({low:.3f} to {high:.3f})"
    print(f"| {title} | {area} | {found:.2f} | {false} |")


def main() -> None:
    clips = read(root := Path(sys.argv[1]))
    save_file({"fight": fit(clips)}, HEAD_FILE)
    heads = {}
    for used, held in folds(list(clips), FOLDS):
        heads |= dict.fromkeys((v.source for v in held), fit({v: clips[v] for v in used}))
    print("| clips | AUC | recall | false alarms |\n|---|---|---|---|")
    report(root.name, clips, heads)
    for copy in map(Path, sys.argv[2:]):
        report(copy.name, read(copy), heads)


if __name__ == "__main__":
    main()
