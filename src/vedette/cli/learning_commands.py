"""The commands that train a model and run one. Each returns the exit status."""

from argparse import Namespace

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
