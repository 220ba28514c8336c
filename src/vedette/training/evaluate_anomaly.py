"""Measure an anomaly model, or train and measure a method by the data set's protocol."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.anomaly.data import AnomalyData, read_anomaly_data, with_normal_time
from vedette.tasks.anomaly.evaluation import (
    Figures,
    Trial,
    figures_of,
    protocol_of,
    save_anomaly_report,
)
from vedette.tasks.anomaly.unusual import predict_unusual
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import read_info
from vedette.tasks.report import mean_and_spread, overlap_note, require_plots, seeds_to_run
from vedette.tasks.run import Run
from vedette.training.train_anomaly import fit_anomaly, needs_videos

if TYPE_CHECKING:
    from vedette.tasks.anomaly.training import AnomalyModel


@dataclass(frozen=True)
class AnomalyEvaluation:
    """How well an anomaly model ranks and classifies a data set's test videos.

    Means over `runs`, which are seeds or folds; `spread` holds their standard deviations.
    """

    protocol: str
    auc: float | None
    false_alarm_rate: float | None
    accuracy: float | None
    spread: dict[str, float]
    runs: list[Figures]
    saved: list[Path] = field(default_factory=list)


def evaluate_anomaly(
    data: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    weights: PathLike | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> AnomalyEvaluation:
    """Give `model`, or a `method` to train for each of `seeds`; with neither, test `unusual`.

    Predictions and plots are saved in the folder `out`, if it is given.
    """
    require_plots(out)
    c3d = Path(weights) if weights else None
    is_untrained = method == "unusual" and not model
    all_seeds = seeds_to_run(model, None if is_untrained else method, seed, seeds, settings)
    if model:
        is_on_files = read_info(Path(model)).extractor.startswith("files")
        dataset = read_anomaly_data(Path(data), use_videos=not is_on_files)
        trials, how = _test_model(dataset, Path(model), c3d, on_progress)
    elif method in (None, "unusual"):
        (ordinary, tested), how = read_anomaly_data(Path(data), use_videos=True).split()
        predictions = list(predict_unusual(with_normal_time(ordinary), tested, on_progress))
        trials = [Trial("unusual", EXTRACTOR, ["unusual"], tested, predictions)]
        how += "; fitted to the unmarked training time, with no warm-up"
    else:
        assert method
        dataset = read_anomaly_data(Path(data), needs_videos(method, c3d))
        trials, how = _test_method(dataset, method, settings or {}, all_seeds, c3d, on_progress)
    runs = [figures_of(trial) for trial in trials]
    names = ("auc", "false_alarm_rate", "accuracy")
    means, spread = mean_and_spread({name: getattr(run, name) for name in names} for run in runs)
    return AnomalyEvaluation(
        protocol=protocol_of(trials[0], how),
        auc=means.get("auc"),
        false_alarm_rate=means.get("false_alarm_rate"),
        accuracy=means.get("accuracy"),
        spread=spread,
        runs=runs,
        saved=save_anomaly_report(Path(out), trials) if out else [],
    )


def _test_model(
    dataset: AnomalyData, path: Path, weights: Path | None, on_progress: OnProgress
) -> tuple[list[Trial], str]:
    from vedette.tasks.anomaly.training import AnomalyModel

    model, tested = AnomalyModel.load(path, "anomaly"), dataset.part("test")
    how = f"{path.name}, trained with seed {model.info.seed}{overlap_note(model.info, tested)}"
    return [_trial(model, tested, weights, on_progress, with_stages=True)], how


def _test_method(
    dataset: AnomalyData,
    method: str,
    settings: Mapping[str, object],
    seeds: range,
    weights: Path | None,
    on_progress: OnProgress,
) -> tuple[list[Trial], str]:
    from vedette.tasks.anomaly.training import find_method

    if find_method(method).names_whole_videos:
        splits, how = dataset.naming_folds()
    else:
        split, how = dataset.split()
        splits = [split]
    trials: list[Trial] = []
    for seed in seeds:
        for training, tested in splits:
            model = fit_anomaly(training, method, settings, Run(seed, None, weights, on_progress))
            trials.append(_trial(model, tested, weights, on_progress, with_stages=not trials))
    chosen = "the step chosen on validation sources" if model.info.validation else "the last step"
    seeds_text = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    return trials, f"{how}; {seeds_text}" + f"; {chosen}" * bool(model.info.step) + overlap_note(
        model.info, tested
    )


def _trial(
    model: "AnomalyModel",
    tested: list[LabelledVideo],
    weights: Path | None,
    on_progress: OnProgress,
    with_stages: bool,
) -> Trial:
    info, names_only = model.info, model.method.names_whole_videos
    stages = info.stages if with_stages and not names_only else []
    return Trial(
        method=info.method,
        extractor=info.extractor,
        classes=info.classes,
        videos=tested,
        predictions=list(model.predict(tested, weights, on_progress)),
        names_only=names_only,
        stages={step: list(model.predict(tested, weights, on_progress, step)) for step in stages},
    )
