"""The commands and their options. This imports nothing heavy."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

DATA_HELP = "a folder of videos for each kind, and normal/"
# The first of each is the default.
METHODS = {
    "anomaly": "context, mil, svm, dictionary, autoencoder, nearest or tcnn",
    "actions": "fused or tsn",
    "online": "memory, red, trn, idn, tfn, miniroad or per-step",
    "reid": "cloth-changing, diversified, clothing or baseline",
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="vedette", description="Tells you what happened in your surveillance video."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def on_archive(name: str, summary: str) -> ArgumentParser:
        added = _command(commands, name, summary)
        added.add_argument(
            "--archive",
            type=Path,
            metavar="DIR",
            help="where results are kept (default: VEDETTE_ARCHIVE, or your data folder)",
        )
        return added

    _scan(on_archive("scan", "read recordings, and rank the incidents in them"))
    _watch(on_archive("watch", "watch live cameras, and send alerts"))
    _alerts(on_archive("alerts", "list the alerts of live cameras, newest first"))
    _incidents(on_archive("incidents", "list incidents, most likely first"))
    _people(on_archive("people", "list people's tracks, or find one person's other appearances"))
    _serve(on_archive("serve", "open the review page"))
    _search(on_archive("search", "find footage by plain words"))
    _export(on_archive("export", "write clips with their hashes and a report, or your labels"))
    _forget(on_archive("forget", "remove what is stored about a camera, a period or a person"))
    coverage = on_archive("coverage", "show what was read, and every gap and refused file")
    coverage.add_argument("--camera", help="only this camera")
    _cameras(on_archive("cameras", "list cameras, or set one's time zone, clock error or shape"))
    _kinds_option(on_archive("kinds", "list the kinds of incident, and where to add your own"))
    models = on_archive("models", "list the archive's trained models")
    models.add_argument("--remove", metavar="NAME", help="stop using this one")
    on_archive("doctor", "check the hardware, the models and the archive").add_argument(
        "--fetch", type=Path, metavar="DIR", help="first copy every model here, for use offline"
    )
    on_archive("backup", "copy the archive, or rescue a damaged one").add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder"
    )
    _train(_command(commands, "train", "learn from labelled footage"))
    _eval(commands.add_parser("eval", help="measure accuracy on labelled footage"))
    _predict(_command(commands, "predict", "run a trained model on videos"))
    return parser


def _command(commands: Any, name: str, summary: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    return parser


def _scan(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="files or folders; with none, make what the archive lacks or has in an old version",
    )
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="add a trained model; it also scores what is already there",
    )
    _people_option(parser)
    _detector_option(parser)
    parser.add_argument("--cluster", metavar="ADDRESS", help="spread the work over a Ray cluster")
    parser.add_argument("--restore", action="store_true", help="read what was forgotten again")
    parser.add_argument("--again", action="store_true", help="read every file again, in place")
    parser.add_argument("--camera", help="put every recording under this camera")
    parser.add_argument("--zone", help="the cameras' time zone (default: this machine's)")
    _pipeline_options(parser)
    _kinds_option(parser)


def _watch(parser: ArgumentParser) -> None:
    parser.add_argument("settings", type=Path, metavar="CAMERAS.toml")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--trial", action="store_true", help="store what would alert; send nothing")
    mode.add_argument("--test", action="store_true", help="send one test alert, and end")


def _alerts(parser: ArgumentParser) -> None:
    parser.add_argument("--acknowledge", nargs="+", default=[], metavar="ID", help="or `all`")
    parser.add_argument("--camera", help="only this camera")
    parser.add_argument("--limit", type=int, metavar="N", help="only the newest N")


def _incidents(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="add candidates below the threshold")
    parser.add_argument(
        "--shortlist",
        action="store_true",
        help="what is most worth a look, of every kind, with each event once",
    )
    parser.add_argument("--kind", help="only this kind")
    parser.add_argument("--verdict", choices=["confirmed", "rejected", "none"])
    parser.add_argument("--threshold", type=float, help="from 0 to 1, in place of each kind's own")
    _selection_options(parser)
    _kinds_option(parser)


def _people(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--like", metavar="IMAGE_OR_TRACK", help="rank candidates for this photo or track's id"
    )
    parser.add_argument("--vehicles", action="store_true", help="list vehicles in place of people")
    parser.add_argument("--mot", type=Path, metavar="DIR", help="export in MOTChallenge's format")
    _selection_options(parser)


def _serve(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8420, help="default: %(default)s; 0 for any")
    parser.add_argument(
        "--host", default="127.0.0.1", help="any other than loopback needs VEDETTE_PASSWORD"
    )
    parser.add_argument("--name", action="append", default=[], help="a DNS name to answer to")
    parser.add_argument("--certificate", type=Path, metavar="PEM", help="with its key, for HTTPS")


def _search(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="such as 'red jacket'")
    parser.add_argument("--like", metavar="ID", help="more like this hit or incident")
    _selection_options(parser)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument(
        "items", nargs="*", metavar="ID", help="incidents, hits or track-N; default: the incidents"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .zip or .csv")
    parser.add_argument("--blur", action="store_true", help="add copies with bystanders blurred")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--confirmed", action="store_true", help="only confirmed incidents")
    what.add_argument("--route", metavar="NAME", help="the tracks of this route")
    what.add_argument("--labels", action="store_true", help="verdicts and marks, for `train`")
    parser.add_argument("--kind", help="only this kind")
    _selection_options(parser)


def _forget(parser: ArgumentParser) -> None:
    parser.add_argument("--track", type=int, nargs="+", default=[], metavar="ID")
    _selection_options(parser, limit=False)


def _selection_options(parser: ArgumentParser, limit: bool = True) -> None:
    parser.add_argument("--camera", help="only this camera")
    parser.add_argument("--since", metavar="TIME", help="such as '2024-03-09 22:00', camera time")
    parser.add_argument("--until", metavar="TIME", help="a bare date includes all of that day")
    if limit:
        parser.add_argument("--limit", type=int, metavar="N", help="only the first N")


def _cameras(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="CAMERA")
    parser.add_argument("--rename", metavar="NAME")
    parser.add_argument("--zone", help="such as Europe/Berlin")
    parser.add_argument(
        "--clock-error",
        type=float,
        metavar="SECONDS",
        help="how far its clock runs ahead; negative if it is behind",
    )
    parser.add_argument("--aspect", type=ratio, help="the picture's true shape, such as 16:9")
    parser.add_argument("--fps", type=float, help="the rate of files that have no timestamps")
    parser.add_argument(
        "--default-policy",
        action="store_true",
        help="drop the kinds, thresholds and schedule that `watch`'s settings gave it",
    )


def _train(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=list(METHODS))
    parser.add_argument("data", type=Path, metavar="DATA", help="see `vedette eval TASK --help`")
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="the model file")
    _training_options(parser, "; ".join(f"{task}: {names}" for task, names in METHODS.items()))
    _split_option(parser)
    _weights_option(parser)


def _eval(parser: ArgumentParser) -> None:
    tasks = parser.add_subparsers(dest="task", required=True, metavar="TASK")

    def task(name: str, summary: str, data: str) -> ArgumentParser:
        added = _command(tasks, name, summary)
        added.add_argument("data", type=Path, metavar="DATA", help=data)
        added.add_argument(
            "--out",
            type=Path,
            default=Path("vedette-eval"),
            metavar="DIR",
            help="where predictions and plots go (default: %(default)s)",
        )
        if name in METHODS:
            added.add_argument("--model", type=Path, metavar="FILE", help="a trained model to test")
            _training_options(added, f"train and test: {METHODS[name]}")
            added.add_argument("--seeds", type=int, default=1, metavar="N", help="repeat N times")
        return added

    incidents = task("incidents", "measure the kinds that are described in words", DATA_HELP)
    _people_option(incidents)
    _pipeline_options(incidents)
    _kinds_option(incidents)
    _weights_option(task("anomaly", "measure a model, a method, or the kind `unusual`", DATA_HELP))
    actions = task(
        "actions", "measure how well clips are named", "a folder per class; UCF101; HMDB51"
    )
    actions.add_argument("--fuse", metavar="STREAMS", help="weigh them anew, such as rgb:1+flow:2")
    for add_option in (_weights_option, _split_option, _quick_option):
        add_option(actions)
    task(
        "online",
        "measure how well and how soon actions are detected",
        "videos with spans.csv; features; THUMOS-14; TVSeries",
    )
    task("reid", "measure how well people are found again", "Market-1501, LTCC or PRCC layout")
    tracking = task(
        "tracking", "measure the tracker", "a MOTChallenge sequence, or video and gt.txt"
    )
    _detector_option(tracking)
    _precision_option(tracking)


def _people_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-people",
        dest="people",
        action="store_false",
        help="run no detector: faster, less sure",
    )


def _split_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--split", type=int, choices=[1, 2, 3], default=1, help="of UCF101 or HMDB51"
    )


def _quick_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--quick", action="store_true", help="TSN: five snippets, not 25 x 10 crops"
    )


def _detector_option(parser: ArgumentParser) -> None:
    parser.add_argument("--detector", metavar="NAME", help="a hub name or folder, in place of DETR")


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO", help="files or folders")
    _quick_option(parser)
    _weights_option(parser)


def _training_options(parser: ArgumentParser, methods: str) -> None:
    parser.add_argument("--method", metavar="NAME", help=methods)
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument(
        "--set",
        dest="settings",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one of the method's settings, such as steps=2000",
    )


def _weights_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="your own for C3D or BN-Inception"
    )


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def _pipeline_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-gate",
        dest="gate",
        action="store_false",
        help="decode idle time too: slower, but sees what comes and goes between keyframes",
    )
    _precision_option(parser)


def _precision_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision", choices=["int8", "float"], help="default: int8 on x86, float on Arm or a GPU"
    )


def _kinds_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--kinds",
        dest="kinds_file",
        type=Path,
        metavar="FILE",
        help="your own kinds, in place of the archive's",
    )


def ratio(text: str) -> float:
    width, _, height = text.replace("/", ":").replace("x", ":").partition(":")
    if not float(height or 1):
        raise ArgumentTypeError("the height cannot be 0")
    return float(width) / float(height or 1)
