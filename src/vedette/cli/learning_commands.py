"""The commands that learn and measure. Each prints its result and returns the exit status."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from vedette import api
from vedette.cli.output import clock, figure, print_json, print_table, printable, progress_bar


def train(arguments: Namespace) -> int:
    with progress_bar() as show:
        info = api.train(
            arguments.task,
            arguments.data,
            out=arguments.out,
            method=arguments.method,
            seed=arguments.seed,
            settings=dict(arguments.settings),
            weights=arguments.weights,
            split=arguments.split,
            on_progress=show,
        )
    examples = info.sizes.get("images", len(info.trained_on))
    if arguments.json:
        print_json([{"file": arguments.out, **vars(info), "trained_on": examples}])
        return 0
    what = f"videos, for: {', '.join(info.classes)}" if info.classes else "pictures"
    print(printable(f"Trained {info.method} on {examples:,} {what}."))
    if info.task == "actions":
        print(f"Streams and their weights: {info.settings['streams']}.")
        for name, accuracy in info.validation.items():
            print(f"Accuracy on held-out sources, {name}: {accuracy:.2f}")
    elif info.validation:
        auc = info.validation["video_auc"]
        print(
            f"Kept step {info.step}, the best on held-out sources (AUC of whole videos: {auc:.3f})."
        )
    elif info.step and info.task != "online":
        print("Kept the last step: no sources were held out to choose one.")
    print(f"Saved {printable(arguments.out)}")
    return 0


def predict(arguments: Namespace) -> int:
    with progress_bar() as show:
        found = api.predict(
            arguments.model,
            arguments.videos,
            weights=arguments.weights,
            quick=arguments.quick,
            on_progress=show,
        )
    if arguments.json:
        print_json(found)
        return 0
    rows = []
    for video in found:
        rows += [
            [figure(span.score, 2), span.label, clock(span.start_s), clock(span.end_s), video.file]
            for span in video.spans
        ] or [[figure(video.score, 2), video.label, "", "", video.file]]
    print_table(["score", "label", "from", "to", "file"], rows)
    return 0


def evaluate(arguments: Namespace) -> int:
    tasks = {
        "incidents": _evaluate_incidents,
        "anomaly": _evaluate_anomaly,
        "actions": _evaluate_actions,
        "online": _evaluate_online,
        "reid": _evaluate_reid,
        "tracking": _evaluate_tracking,
    }
    return tasks[arguments.task](arguments)


def _trial_options(arguments: Namespace) -> dict[str, Any]:
    options = {
        name: getattr(arguments, name) for name in ("model", "method", "seed", "seeds", "out")
    }
    return options | {"settings": dict(arguments.settings)}


def _with_spread(result: Any, name: str) -> str:
    spread = f" ± {figure(result.spread[name])}" if name in result.spread else ""
    return figure(getattr(result, name)) + spread


def _evaluate_actions(arguments: Namespace) -> int:
    own = {name: getattr(arguments, name) for name in ("weights", "split", "quick", "fuse")}
    with progress_bar() as show:
        options = {"on_progress": show, **own, **_trial_options(arguments)}
        result = api.evaluate_actions(arguments.data, **options)
    if arguments.json:
        print_json([result])
        return 0
    rows = [[name, figure(accuracy), ""] for name, accuracy in result.streams.items()]
    rows.append(["together", _with_spread(result, "accuracy"), _interval(result.interval)])
    print_table(["stream", "accuracy", "95% interval"], rows)
    print(f"Mean over classes: {_with_spread(result, 'class_accuracy')}")
    _print_footer(result.protocol, arguments.out)
    return 0


def _evaluate_online(arguments: Namespace) -> int:
    with progress_bar() as show:
        result = api.evaluate_online(arguments.data, on_progress=show, **_trial_options(arguments))
    if arguments.json:
        print_json([result])
        return 0
    rows = [["now", _with_spread(result, "map"), _with_spread(result, "mcap")]]
    rows += [[f"+{a.ahead_s:.2f} s", figure(a.map), figure(a.mcap)] for a in result.anticipation]
    print_table(["when", "mAP", "mcAP"], rows)
    delay = figure(result.delay_s, 2)
    print(f"Detected {result.detected:.0%} of the actions, after a median of {delay} s.")
    _print_footer(result.protocol, arguments.out)
    return 0


def _evaluate_reid(arguments: Namespace) -> int:
    with progress_bar() as show:
        result = api.evaluate_reid(arguments.data, on_progress=show, **_trial_options(arguments))
    if arguments.json:
        print_json([result])
        return 0
    print_table(
        ["protocol", "calibrated on", "queries", "rank-1", "rank-5", "mAP"],
        [
            [row.protocol, row.calibrated_on, row.queries]
            + [_with_spread(row, name) for name in ("rank1", "rank5", "map")]
            for row in result.figures
        ],
    )
    if sizes := result.sizes:
        print(
            f"Parameters: {sizes['parameters']:,}; in training, {sizes['training_parameters']:,}."
        )
    _print_footer(result.protocol, arguments.out)
    return 0


def _evaluate_tracking(arguments: Namespace) -> int:
    with progress_bar() as show:
        result = api.evaluate_tracking(
            arguments.data,
            detector=arguments.detector,
            precision=arguments.precision,
            out=arguments.out,
            on_progress=show,
        )
    if arguments.json:
        print_json([result])
        return 0
    scores = [figure(score) for score in (result.hota, result.idf1, result.mota)]
    print_table(
        ["HOTA", "IDF1", "MOTA", "switches", "tracks"], [[*scores, result.switches, result.tracks]]
    )
    _print_footer(result.protocol, arguments.out)
    return 0


def _evaluate_anomaly(arguments: Namespace) -> int:
    with progress_bar() as show:
        result = api.evaluate_anomaly(
            arguments.data,
            weights=arguments.weights,
            on_progress=show,
            **_trial_options(arguments),
        )
    if arguments.json:
        print_json([result])
        return 0
    rows = [
        [
            n,
            figure(run.auc),
            _interval(run.auc_interval),
            figure(run.false_alarm_rate),
            figure(run.accuracy),
        ]
        for n, run in enumerate(result.runs, 1)
    ]
    if len(rows) > 1:
        names = ("auc", "false_alarm_rate", "accuracy")
        for title, values in (("mean", vars(result)), ("sd", result.spread)):
            auc, rate, accuracy = (figure(values.get(name)) for name in names)
            rows.append([title, auc, "", rate, accuracy])
    print_table(["run", "AUC", "95% interval", "false-alarm rate", "naming accuracy"], rows)
    _print_footer(result.protocol, arguments.out)
    return 0


def _evaluate_incidents(arguments: Namespace) -> int:
    with progress_bar() as show:
        result = api.evaluate_incidents(
            arguments.data,
            kinds_file=arguments.kinds,
            gate=arguments.gate,
            people=arguments.people,
            precision=arguments.precision,
            out=arguments.out,
            on_progress=show,
        )
    if arguments.json:
        print_json([result])
        return 0
    print_table(
        ["kind", "clips", "AUC", "95% interval", "threshold", "recall", "false alarms"],
        [
            [
                name,
                kind.clips,
                figure(kind.auc),
                _interval(kind.auc_interval),
                kind.threshold,
                figure(kind.recall, 2),
                kind.false_alarms,
            ]
            for name, kind in result.kinds.items()
        ],
    )
    per_hour = figure(result.false_alarms_per_hour, 0)
    print(f"\n{per_hour} false alarms an hour, in {result.normal_s:.0f} s of normal footage.")
    _print_footer(result.protocol, arguments.out)
    return 0


def _interval(ends: tuple[float, float] | None) -> str:
    return " to ".join(map(figure, ends)) if ends else "-"


def _print_footer(protocol: str, out: Path) -> None:
    print(printable(f"Protocol: {protocol}."))
    print(f"Predictions and plots: {printable(out)}")
