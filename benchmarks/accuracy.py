"""The accuracy of the built-in kinds: as they ship, without the detector, and cross-validated.

    python benchmarks/accuracy.py DATA STORE

The first run analyses the clips and their harder copies into the folder STORE. For each seed,
the sources are dealt into five folds, and each is judged with what was fitted on the others.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from fitting import Fitter
from labelled_clips import ALERTING, HARDER, Clip, analysed_clips

from vedette.events.evaluation import incidents_in_clip
from vedette.events.habits import Habits
from vedette.events.kind_files import load_kinds
from vedette.events.kinds import described_kinds
from vedette.events.prompts import PromptScorer
from vedette.perception.moments import Moments
from vedette.tasks.metrics import roc_auc

SEEDS, FOLDS = 5, 5
ROAD = "alex_dra_625"  # These clips are one camera. Every other clip is a camera of its own.
RANKED = ("robbery", "theft", "vandalism")


@dataclass(frozen=True)
class Judged:
    clip: Clip
    found: list

    @property
    def alerts(self) -> Counter:
        return Counter(each.kind for each in self.found if each.alert)

    def score(self, kind: str | None = None) -> float:
        return max((each.score for each in self.found if kind in (None, each.kind)), default=0)


def is_road(clip: Clip) -> bool:
    return clip.path.name.startswith(ROAD) and not clip.copy


def judge(clips: list[Clip], scorer: PromptScorer, learn: bool = True) -> list[Judged]:
    road, judged = [clip for clip in clips if is_road(clip)], []
    for clip in clips:
        habits = None
        if learn and is_road(clip):
            others = Moments.join([each.moments for each in road if each is not clip])
            habits = Habits(scorer, others.shifted(1e6))
        judged.append(
            Judged(clip, incidents_in_clip(clip.moments, clip.duration_s, scorer, habits))
        )
    return judged


def cross_validate(clips: list[Clip], fitter: Fitter, seed: int) -> list[Judged]:
    sources = np.random.default_rng(seed).permutation(sorted({clip.source for clip in clips}))
    judged = []
    for held_out in (set(sources[fold::FOLDS]) for fold in range(FOLDS)):
        scorer = fitter.scorer(set(sources) - held_out)
        judged += judge([clip for clip in clips if clip.source in held_out], scorer)
    return judged


def figures(judged: list[Judged]) -> dict[str, float]:
    def of(copy: str = "", **wanted: str) -> list[Judged]:
        own = (each for each in judged if each.clip.copy == copy)
        return [e for e in own if all(getattr(e.clip, key) == wanted[key] for key in wanted)]

    def recall(kind: str, clips: list[Judged]) -> float:
        return np.mean([kind in each.alerts for each in clips])

    def auc(kind: str, found: list[Judged], others: list[Judged]) -> float:
        return roc_auc(
            [n < len(found) for n in range(len(found + others))],
            [e.score(kind) for e in found + others],
        )

    def alarms(clips: list[Judged]) -> int:
        return sum(each.alerts.total() for each in clips)

    calm, everyday, falls = of(label="calm"), of(folder="everyday"), of(label="fall")
    calm_s = sum(each.clip.duration_s for each in calm)
    rows = {
        f"false alarms in {calm_s / 60:.0f} min of calm footage": alarms(calm),
        "the same, an hour": alarms(calm) * 3600 / calm_s,
    }
    for kind in ALERTING:
        rows[f"{kind}: recall, of {len(of(label=kind))}"] = recall(kind, of(label=kind))
    rows["falls that alert as another kind"] = np.mean(
        [bool(each.alerts.keys() - {"fall", "person_down"}) for each in falls]
    )
    rows["fights that alert as a fall"] = recall("fall", of(label="fight"))
    hard = of(label="normal")
    rows[f"hard normal clips that alert, of {len(hard)}"] = sum(bool(e.alerts) for e in hard)
    for kind, folder in {"fall": "falls", "fight": "fights", "crash": "crashes"}.items():
        rows[f"{kind}: AUC in `{folder}`"] = auc(
            kind, of(folder=folder, label=kind), of(folder=folder, label="normal")
        )
    for kind in ALERTING:
        for copy in (*HARDER, "1fps"):
            rows[f"{kind}: recall, {copy}"] = recall(kind, of(copy, label=kind))
    for copy in HARDER:
        rows[f"false alarms in `everyday`, {copy}"] = alarms(of(copy, label="calm"))
    rows["falls at a sixth of their speed that alert"] = recall("fall", of("slow"))
    for label in ("fall", "normal"):
        rows[f"person_down: share of held {label} clips"] = recall(
            "person_down", of("held", label=label)
        )
    road = [each for each in everyday if is_road(each.clip)]
    rows["crash: AUC against the busy road"] = auc(
        "crash", of(folder="crashes", label="crash"), road
    )
    rows[f"crash: best score in its {len(road)} clips"] = max(e.score("crash") for e in road)
    for kind in RANKED:
        own = of(label=kind)
        rows[f"{kind}: AUC against `everyday`, of {len(own)}"] = stretches_auc(own, everyday, kind)
    rows["shortlist: AUC of `wild` against `everyday`"] = stretches_auc(of(folder="wild"), everyday)
    for kind in ("crash", *RANKED, "explosion"):
        over = sum(e.kind == kind and e.score >= e.threshold for c in calm for e in c.found)
        rows[f"{kind}: false alarms an hour, were it to alert"] = over * 3600 / calm_s
    return rows


def stretches_auc(found: list[Judged], calm: list[Judged], kind: str | None = None) -> float:
    """Each clip against the calm ones, joined end to end and cut to that clip's own length."""
    calm = sorted(calm, key=lambda each: each.clip.path)
    *starts_s, total_s = np.cumsum([0, *(each.clip.duration_s for each in calm)])
    times_s, scores = np.transpose(
        [
            (start_s + time_s, each.score)
            for start_s, judged in zip(starts_s, calm, strict=True)
            for each in judged.found
            for time_s in np.arange(each.start_s + 0.5, each.end_s)
            if kind in (None, each.kind)
        ]
    )
    shares = []
    for each in found:
        count = int(total_s // each.clip.duration_s)
        best = np.zeros(count + 1)
        np.maximum.at(best, (times_s // each.clip.duration_s).astype(int).clip(max=count), scores)
        shares.append(roc_auc([True] + [False] * count, [each.score(kind), *best[:count]]))
    return np.mean(shares)


def without_detector(clip: Clip) -> Clip:
    opinions = {name: v for name, v in clip.moments.opinions.items() if name != "bodies"}
    return replace(clip, moments=replace(clip.moments, opinions=opinions))


def main() -> None:
    clips, kinds = analysed_clips(*map(Path, sys.argv[1:3])), described_kinds(load_kinds())
    shipped, fitter = PromptScorer(kinds), Fitter(clips, kinds)
    columns = [figures(judge(each, shipped)) for each in (clips, [*map(without_detector, clips)])]
    seeds = [figures(cross_validate(clips, fitter, seed)) for seed in range(SEEDS)]
    print("| | cross-validated | as shipped | with `--no-people` |\n|---|---|---|---|")
    for name in columns[0]:
        values = [each[name] for each in seeds]
        cells = [f"{np.mean(values):.3g} ± {np.std(values, ddof=1):.2g}"]
        print("|", " | ".join([name, *cells, *(f"{each[name]:.3g}" for each in columns)]), "|")
    unlearned = figures(judge(clips, shipped, learn=False))
    print("\nAs shipped, if the busy road's camera did not learn:")
    print(*(f"  {k}: {v:.3g}" for k, v in unlearned.items() if v != columns[0][k]), sep="\n")
    fitted = fitter.scorer({clip.source for clip in clips})
    print("\nFitted on every source:")
    for kind in fitted.kinds:
        own = (
            f"{cue} {w:.2f}" for (k, cue), w in fitted.settings.weights.items() if k == kind.name
        )
        print(f"  {kind.name}:", ", ".join([f"midpoint {kind.midpoint:.2f}", *own]))


if __name__ == "__main__":
    main()
