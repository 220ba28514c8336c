"""The command that measures: for each task, what it calls and how its figures are printed."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from vedette import api
from vedette.cli.output import figure, print_json, print_table, printable, progress_bar


def evaluate(arguments: Namespace) -> int:
    tasks: dict[str, tuple[Callable[..., Any], Callable[[Any], None]]] = {
        "incidents": (api.evaluate_incidents, _print_incidents),
        "anomaly": (api.evaluate_anomaly, _print_anomaly),
        "actions": (api.evaluate_actions, _print_actions),
        "online": (api.evaluate_online, _print_online),
        "reid": (api.evaluate_reid, _print_reid),
        "tracking": (api.evaluate_tracking, _print_tracking),
    }
    measure, print_figures = tasks[arguments.task]
    # A task's options are named after the keywords of its call.
    options = {
        k: v for k, v in vars(arguments).items() if k not in ("command", "task", "json", "data")
    }
    if "settings" in options:
        options["settings"] = dict(options["settings"])
    with progress_bar() as show:
        result = measure(arguments.data, on_progress=show, **options)
    if arguments.json:
        print_json([result])
        return 0
    print_figures(result)
    print(printable(f"Protocol: {result.protocol}."))
    print(f"Predictions and plots: {printable(arguments.out)}")
    return 0


def _print_incidents(result: api.IncidentEvaluation) -> None:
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


def _print_anomaly(result: api.AnomalyEvaluation) -> None:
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


def _print_actions(result: api.ActionEvaluation) -> None:
    rows = [[name, figure(accuracy), ""] for name, accuracy in result.streams.items()]
    rows.append(["together", _with_spread(result, "accuracy"), _interval(result.interval)])
    print_table(["stream", "accuracy", "95% interval"], rows)
    print(f"Mean over classes: {_with_spread(result, 'class_accuracy')}")


def _print_online(result: api.OnlineEvaluation) -> None:
    rows = [["now", _with_spread(result, "map"), _with_spread(result, "mcap")]]
    rows += [[f"+{a.ahead_s:.2f} s", figure(a.map), figure(a.mcap)] for a in result.anticipation]
    print_table(["when", "mAP", "mcAP"], rows)
    delay = figure(result.delay_s, 2)
    print(f"Detected {result.detected:.0%} of the actions, after a median of {delay} s.")


def _print_reid(result: api.ReidEvaluation) -> None:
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


def _print_tracking(result: api.TrackingEvaluation) -> None:
    scores = [figure(score) for score in (result.hota, result.idf1, result.mota)]
    print_table(
        ["HOTA", "IDF1", "MOTA", "switches", "tracks"], [[*scores, result.switches, result.tracks]]
    )


def _with_spread(result: Any, name: str) -> str:
    spread = f" ± {figure(result.spread[name])}" if name in result.spread else ""
    return figure(getattr(result, name)) + spread


def _interval(ends: tuple[float, float] | None) -> str:
    return " to ".join(map(figure, ends)) if ends else "-"
