"""Clips a second, training and predicting with TSN, beside a plain PyTorch and OpenCV loop.

    python benchmarks/actions_speed.py DATA/dark_actions [EPOCHS]

Both train on every third clip. They use ResNet-18 at 64 pixels, RGB and DIS flow of whole frames at
8 a second, three segments in training, and 25 snippets of ten crops in prediction. vedette starts
with an empty feature cache; converting its networks, which happens once for a model, is left out.
"""

import os
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import timm
import torch

import vedette
from vedette.tasks.actions.sampling import even_starts, random_starts

SIZE, SIDE, FPS, BATCH, PREDICTED = 64, 73, 8, 16, 8
LENGTHS = {"rgb": 1, "flow": 6}
random = np.random.default_rng(0)


def snippets(path: Path, stream: str, choose: Callable) -> torch.Tensor:
    capture = cv2.VideoCapture(str(path))
    step = capture.get(cv2.CAP_PROP_FPS) / FPS
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT) / step)
    starts, length = choose(count, LENGTHS[stream]), LENGTHS[stream]
    frames = []
    for n in range(round((min(starts.max() + length, count) - 1) * step) + 1):
        capture.grab()
        if n == round(len(frames) * step):
            frames.append(cv2.resize(capture.retrieve()[1], (SIDE * 4 // 3, SIDE)))
    solver, found = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST), []
    solver.setFinestScale(0)
    for start in starts:
        chosen = [frames[min(start + n, len(frames) - 1)] for n in range(length)]
        greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in chosen]
        found.append(np.dstack([solver.calc(a, b, None) for a, b in pairwise(greys)] or chosen))
    return torch.from_numpy(np.stack(found)).permute(0, 3, 1, 2).float() / 58


def plain_train(paths: list[Path], epochs: int) -> dict[str, torch.nn.Module]:
    labels = torch.tensor(np.unique([path.parent.name for path in paths], return_inverse=True)[1])
    networks = {}
    for stream, channels in {"rgb": 3, "flow": 10}.items():
        network = timm.create_model("resnet18.tv_in1k", True, in_chans=channels, num_classes=6)
        optimiser = torch.optim.SGD(network.parameters(), 0.001, 0.9)
        for _ in range(epochs * len(paths) // BATCH):
            rows = random.choice(len(paths), BATCH, replace=False)
            drawn = [
                snippets(paths[n], stream, lambda *a: random_starts(*a, 3, random)) for n in rows
            ]
            logits = network(torch.cat(drawn)[..., :SIZE, :SIZE]).unflatten(0, (BATCH, 3)).mean(1)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, labels[rows]).backward()
            optimiser.step()
        networks[stream] = network.eval()
    return networks


@torch.no_grad()
def plain_predict(networks: dict[str, torch.nn.Module], paths: list[Path]) -> None:
    places = [(0, 0), (0, 33), (9, 0), (9, 33), (4, 16)]
    for path, (stream, network) in ((path, pair) for path in paths for pair in networks.items()):
        whole = snippets(path, stream, lambda *a: even_starts(*a, 25))
        crops = torch.cat([whole[..., y : y + SIZE, x : x + SIZE] for y, x in places])
        network(torch.cat([crops, crops.flip(3)])).mean(0)


def timed(act: Callable) -> tuple[float, object]:
    started = time.perf_counter()
    result = act()
    return time.perf_counter() - started, result


def report(title: str, clips: int, plain_s: float, own_s: float) -> None:
    print(f"| {title} | {clips / plain_s:.1f} | {clips / own_s:.1f} | {plain_s / own_s:.1f}x |")


def main() -> None:
    data, epochs = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20
    paths, tested = sorted(data.glob("train/*/*"))[::3], sorted(data.glob("test/*/*"))[:PREDICTED]
    settings = {"streams": "rgb:1+flow:1.5", "flow": "fast", "view": "whole", "epochs": epochs}
    print("| clips a second | plain loop | vedette | speed-up |\n|---|---|---|---|")
    with TemporaryDirectory() as cache:
        os.environ["VEDETTE_CACHE"], model = cache, Path(cache, "model")
        for path in paths:
            (link := Path(cache, "clips", path.parent.name, path.name)).parent.mkdir(
                parents=True, exist_ok=True
            )
            link.symlink_to(path.absolute())
        data = Path(cache, "clips")
        plain_s, networks = timed(lambda: plain_train(paths, epochs))
        own_s, _ = timed(
            lambda: vedette.train("actions", data, out=model, method="tsn", settings=settings)
        )
        report(f"training, {epochs} epochs", epochs * len(paths), plain_s, own_s)
        vedette.predict(model, paths[0])
        plain_s, _ = timed(lambda: plain_predict(networks, tested))
        report("prediction", len(tested), plain_s, timed(lambda: vedette.predict(model, tested))[0])


if __name__ == "__main__":
    main()
