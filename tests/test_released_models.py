"""Model files that release 0.3.0 wrote still load, and give the outputs that they gave then."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from media import scene, write_video

ROOT = Path(__file__).parents[1]
ONLINE = {"steps": 5, "hidden": 8, "batch": 6, "step_s": 1}
TSN = {"streams": "rgb:1+flow:1.5+motion:1", "size": 32, "epochs": 1, "pretrained": "no"}
# For each model: its data, the file or folder that it scores, and its settings.
MODELS = {
    "anomaly context": ("bags", "bags/Arson000_x264.npy", {"steps": 20, "learning_rate": 0.01}),
    "anomaly mil": ("bags", "bags/Arson000_x264.npy", {"steps": 5}),
    "anomaly svm": ("bags", "bags/Arson000_x264.npy", {"steps": 20}),
    "anomaly nearest": ("bags", "bags/Arson000_x264.npy", {}),
    "anomaly dictionary": ("clips", "clips/giant/0.mp4", {"combinations": 2}),
    "anomaly autoencoder": ("clips", "clips/giant/0.mp4", {"steps": 2, "width": 0.02, "frames": 4}),
    "anomaly tcnn": ("clips", "clips/giant/0.mp4", {"steps": 1, "width": 0.03, "batch": 1}),
    "actions tsn": ("clips", "clips/giant/0.mp4", TSN),
    **{
        f"online {method}": ("steps", "steps/rgb/video_test_1.npy", ONLINE)
        for method in ("memory", "red", "trn", "idn", "tfn", "miniroad", "per-step")
    },
    # This file holds the TSN's, and its scores show changes that a clip's one score would hide.
    "online per-step on-tsn": (
        "clips",
        "clips/giant/0.mp4",
        ONLINE | {"features": "actions tsn.safetensors"},
    ),
    "reid cloth-changing": (
        "people",
        "people/query",
        {"backbone": "resnet18", "height": 64, "epochs": 1},
    ),
}
ON_THE_CLIP_ENCODER = {
    "anomaly context": ("clips", "clips/giant/0.mp4", {"steps": 5}),
    "actions fused": ("clips", "clips/giant/0.mp4", {"streams": "encoder"}),
    "online memory": ("clips", "clips/giant/0.mp4", ONLINE),
}
# Runs under either version, trains the models that are missing, and saves every model's outputs.
SCRIPT = """
import importlib, json, sys
from pathlib import Path
import cv2, vedette

source, descriptors, models, out = sys.argv[1:]
assert Path(vedette.__file__).is_relative_to(source), vedette.__file__
outputs = {}
for name, (data, scored, settings) in json.loads(models).items():
    (task, method, *_), file = name.split(), Path(name + ".safetensors")
    if not file.exists():
        vedette.train(task, data, out=file, method=method, settings=settings)
    if task == "reid":
        crops = [cv2.imread(str(path)) for path in sorted(Path(scored).iterdir())]
        vectors = importlib.import_module(descriptors).descriptor_of(file)(crops)
        outputs[name] = {"labels": [], "numbers": vectors.ravel().tolist()}
        continue
    (found,) = vedette.predict(file, scored, quick=True)
    spans = [n for span in found.spans for n in (span.score, span.start_s, span.end_s)]
    outputs[name] = {
        "labels": [found.label, *(span.label for span in found.spans)],
        "numbers": [found.score, *found.scores, *found.times_s, *spans],
    }
Path(out).write_text(json.dumps(outputs))
"""


def write_data(root):
    random = np.random.default_rng(0)
    for folder in ("bags", "steps/rgb", "steps/target_perframe"):
        (root / folder).mkdir(parents=True)

    bags = [
        f"{label}{n:03}_x264" for label in ("Arson", "Abuse", "Normal_Videos") for n in range(4)
    ]
    for n, name in enumerate(bags):
        rows = random.random((40, 8))
        rows[10:34, n // 4] += 4 * (n < 8)
        np.save(root / "bags" / name, rows)
    (root / "bags/Anomaly_Train.txt").write_text("".join(f"{name}.mp4\n" for name in bags[1:]))
    (root / "bags/Temporal_Anomaly_Annotation.txt").write_text(f"{bags[0]}.mp4 x 161 256 -1 -1")

    for n in range(2):
        for label, height in {"normal": 50, "giant": 120}.items():
            frames = scene(2, [(-n, 2)], figure_height=height, top=30, noise=8)
            write_video(root / "clips" / label / f"{n}.mp4", frames)
    marks = "".join(f"giant/{n}.mp4,giant,1,2\n" for n in range(2))
    (root / "clips/spans.csv").write_text("video,label,start_s,end_s\n" + marks)

    for name in ("validation_1", "test_1"):
        targets = np.eye(22)[random.permutation([0, 0, 1, 2]).repeat(8)]
        np.save(root / f"steps/target_perframe/video_{name}", targets)
        np.save(root / f"steps/rgb/video_{name}", targets[:, :4] + random.normal(0, 0.3, (32, 4)))

    for folder, people in {"train": (0, 1), "query": (2,), "test": (2,)}.items():
        (root / "people" / folder).mkdir(parents=True)
        for name in (f"{p}_{outfit}_c{outfit}_1.png" for p in people for outfit in (1, 2)):
            pixels = random.integers(0, 255, (40, 20, 3), np.uint8)
            cv2.imwrite(str(root / "people" / folder / name), pixels)


@pytest.mark.parametrize("models", [MODELS, ON_THE_CLIP_ENCODER], ids=["methods", "clip encoder"])
def test_models_give_what_they_gave_in_the_release(models, release, tmp_path, subtests):
    def outputs_of(name, source, descriptors):
        environment = os.environ | {"PYTHONPATH": str(source)}
        # Each version converts its own networks, but for the clip encoder, which takes too long.
        if models is MODELS:
            environment["VEDETTE_CACHE"] = str(tmp_path / f"{name}-cache")
        command = [sys.executable, "-c", SCRIPT, source, descriptors, json.dumps(models), name]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=500)
        return json.loads((tmp_path / name).read_text())

    write_data(tmp_path)
    then = outputs_of("then", release, "vedette.analysis.finding.descriptors")
    assert len(list(tmp_path.glob("*.safetensors"))) == len(models)
    (tmp_path / "clips/giant/0.mp4").touch()  # So that its features are not taken from a cache.
    now = outputs_of("now", ROOT / "src", "vedette.tasks.reid.descriptors")

    for name in models:
        with subtests.test(name):
            assert now[name]["labels"] == then[name]["labels"]
            # Scores are rounded to four places.
            assert now[name]["numbers"] == pytest.approx(then[name]["numbers"], abs=1.5e-4)
            assert 0 < abs(then[name]["numbers"][0]) < 1, "a saturated output would hide a change"
