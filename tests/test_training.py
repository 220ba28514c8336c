import json
import pickle
import shutil
import sys
from functools import partial

import numpy as np
import pytest
import torch
from media import run, scene, write_video
from safetensors.numpy import load_file

import vedette
from vedette.archive import open_archive
from vedette.archive.timelines import Timeline
from vedette.core.progress import no_progress
from vedette.events import detector, unusual
from vedette.events.models import ModelScorer
from vedette.events.scorers import Columns, score_moments
from vedette.perception.steps import steps_of
from vedette.tasks import loop
from vedette.tasks.anomaly.c3d import C3D
from vedette.tasks.features import ScanFeatures
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.model_file import read_header, write_tensors
from vedette.tasks.run import Run


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    """UCF-Crime's layout, where segments 10 to 15 of an anomalous video show its class."""
    root, random = tmp_path_factory.mktemp("features"), np.random.default_rng(0)
    train, test, counts = [], [], ["video,frames"]
    for column, name in enumerate(["Abuse", "Arson", "Normal_Videos", "Normal_Videos"]):
        for n in range(column * 100, column * 100 + 16):
            rows, video = random.random((32, 16)), f"{name}{n:03}_x264.mp4"
            rows[10:16, column] += 4 * (column < 2)
            np.save(root / f"{video}.npy", rows)
            marks = "161 256" if column < 2 else "-1 -1"
            (test if n % 4 == 0 else train).append(f"{video} x {marks} -1 -1")
            counts.append(f"{video},{33 * 16}")
    (root / "Anomaly_Train.txt").write_text("\n".join(line.split()[0] for line in train))
    (root / "Temporal_Anomaly_Annotation.txt").write_text("\n".join(test))
    (root / "frame_counts.csv").write_text("\n".join(counts))
    return root


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """A small figure moves all the time in normal/; in giant/ a large one comes at 3 to 6 s."""
    root = tmp_path_factory.mktemp("videos")
    for n in range(4):
        small = list(scene(8, [(-n, 8)], figure_height=30, top=60 + 5 * n))
        large = list(scene(8, [(3, 6)], figure_height=120, top=20 + 5 * n))
        write_video(root / "normal" / f"{n}.mp4", small)
        write_video(root / "giant" / f"{n}.mp4", small[:30] + large[30:60] + small[60:])
    rows = "".join(f"giant/{n}.mp4,giant,3,6\n" for n in range(4))
    (root / "spans.csv").write_text("video,label,start_s,end_s\n" + rows)
    return root


@pytest.fixture(scope="module")
def giant_model(videos, tmp_path_factory):
    out = tmp_path_factory.mktemp("model") / "giant.safetensors"
    vedette.train("anomaly", videos, out=out, settings={"steps": 150})
    return out


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("context", {"steps": 60, "learning_rate": 0.003}),
        ("mil", {"steps": 100}),
        ("mil", {"steps": 40, "recipe": "Release"}),
        ("svm", {"steps": 100}),
        ("svm", {"steps": 100, "bag": "top"}),
    ],
)
def test_video_labels_are_enough_to_find_the_seconds(features, method, settings):
    result = vedette.evaluate_anomaly(features, method=method, settings=settings)
    assert result.auc > 0.95 and "official split" in result.protocol
    assert result.accuracy == (1 if method == "context" else None)


def test_naming_is_measured_over_four_folds(features, tmp_path):
    result = vedette.evaluate_anomaly(features, method="nearest", out=tmp_path)
    assert len(result.runs) == 4 and result.accuracy > 0.9 and result.auc is None
    assert [path.name for path in result.saved] == ["predictions.jsonl", "confusion.png"]


def test_train_eval_and_predict_as_commands(features, tmp_path):
    model, settings = (
        tmp_path / "m.safetensors",
        ["--set", "steps=60", "--set", "learning-rate=3e-3"],
    )
    assert run("train", "anomaly", features, "--out", model, *settings).returncode == 0
    result = json.loads(
        run("eval", "anomaly", features, "--model", model, "--json", cwd=tmp_path).stdout
    )
    assert result["auc"] > 0.95 and result["false_alarm_rate"] < 0.05
    assert "FAIR" not in result["protocol"]
    saved = {path.stem for path in (tmp_path / "vedette-eval").iterdir()}
    assert saved == {"predictions", "confusion", "roc", "scores", "stages"}
    predicted = json.loads(
        run("predict", model, features / "Arson100_x264.mp4.npy", "--json").stdout
    )
    span = max(predicted["spans"], key=lambda span: span["score"])
    assert span["label"] == "arson"
    assert (span["start_s"], span["end_s"]) == pytest.approx((160 / 30, 256 / 30), abs=0.6)


def test_a_stopped_run_resumes_to_the_same_model(features, tmp_path, monkeypatch):
    def train(name, on_progress=no_progress, seed=3):
        out = tmp_path / name
        vedette.train(
            "anomaly", features, out=out, seed=seed, settings={"steps": 40}, on_progress=on_progress
        )
        return load_file(out)

    def stop_halfway(progress):
        if progress.message.startswith("Training") and progress.done == 25:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        train("stopped", stop_halfway)
    shutil.copy(tmp_path / "stopped.checkpoint", tmp_path / "other.checkpoint")
    seen = []
    resumed, whole = train("stopped", seen.append), train("whole")
    assert "Resuming from step 25" in [progress.message for progress in seen]
    assert resumed.keys() == whole.keys()
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    other = train("other", seed=4)
    assert not np.array_equal(other["2/embed.weight"], whole["2/embed.weight"])
    assert not list(tmp_path.glob("*.checkpoint"))


def test_a_fused_optimiser_resumes_with_channels_last(tmp_path):
    def train(steps, checkpoint):
        torch.manual_seed(0)
        conv = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        optimiser = torch.optim.SGD(conv.parameters(), 0.1, momentum=0.9, fused=True)
        part = Run(checkpoint=tmp_path / checkpoint).part("flow")
        loop.fit(conv, optimiser, lambda _: conv(torch.randn(3, 5, 5)).square().mean(), steps, part)
        return conv.weight

    train(2, "stopped")
    assert torch.equal(train(4, "stopped"), train(4, "whole"))


def test_an_evaluation_that_could_not_be_saved_does_not_start(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for evaluate in (vedette.evaluate_anomaly, vedette.evaluate_actions, vedette.evaluate_online):
        with pytest.raises(vedette.UsageError, match=r"vedette\[plots\]"):
            evaluate(tmp_path, out=tmp_path)


def test_a_model_rescores_an_archive_without_its_footage(videos, giant_model, tmp_path):
    copy = shutil.copytree(videos, tmp_path / "copy")
    vedette.scan(copy, people=False)
    shutil.rmtree(copy)
    assert run("scan", "--model", giant_model).returncode == 0
    found = vedette.incidents(kind="giant")
    assert sorted(i.file.relative_to(copy).as_posix() for i in found) == [
        f"giant/{n}.mp4" for n in range(4)
    ]
    assert all(3 <= i.peak_s <= 6 and i.model == "giant" for i in found)
    vedette.remove_model("giant")
    assert not any(i.model for i in vedette.incidents(include_weak=True))


def test_a_scan_scores_as_eval_does(videos, giant_model):
    video = LabelledVideo(videos / "giant" / "1.mp4", "", "")
    ((moments, _),) = ScanFeatures().moments([video], no_progress)
    by_second = np.array(vedette.predict(giant_model, video.path)[0].scores)
    scorer = ModelScorer(vedette.add_model(giant_model))
    assert scorer(moments)[:, 0] == pytest.approx(by_second[steps_of(moments)].max(1), abs=1e-3)


def test_batches_and_long_idle_stretches_change_no_score(videos, giant_model, archive, monkeypatch):
    video = LabelledVideo(videos / "giant" / "1.mp4", "", "")
    ((moments, _),) = ScanFeatures().moments([video], no_progress)
    scorer = ModelScorer(vedette.add_model(giant_model))
    blocks = [moments.shifted(start_s) for start_s in [*range(0, 200, 10), 10**7]]
    whole = scorer(type(moments).join(blocks))
    vedette.scan(video.path, people=False)
    with open_archive(archive) as store:
        timeline = Timeline.of(store.recordings.all())
    monkeypatch.setattr(detector, "BATCH_MOMENTS", 20)
    columns = Columns([], partial(score_moments, [scorer], None, None))
    batched = detector.IncidentDetector(timeline, columns)
    for block in blocks:
        batched.add_moments(block, 0.0, {1: len(block)})
    assert len(batched._settled) > 2
    assert batched._scored().scores == pytest.approx(whole, abs=1e-5)
    assert whole[-len(moments) :] == pytest.approx(scorer(moments), abs=1e-5)


def test_testing_on_training_videos_is_called_unfair(videos, giant_model):
    assert "NOT A FAIR TEST: 8 of" in vedette.evaluate_anomaly(videos, model=giant_model).protocol


def test_unusual_is_silent_until_it_has_seen_enough(tmp_path, monkeypatch):
    for hour in range(10, 18):
        frames = scene(12, [(-hour, 12)], figure_height=30 + hour % 3)
        write_video(tmp_path / "hall" / f"20240309_{hour}0000.mp4", frames)
    odd = write_video(
        tmp_path / "hall/20240309_190000.mp4", list(scene(24, [(0, 24)], figure_height=30))[::4]
    )
    vedette.scan(tmp_path / "hall", people=False)
    assert vedette.incidents(kind="unusual", include_weak=True) == []
    assert "not seen enough" in run("incidents", "--kind", "unusual").stderr
    monkeypatch.setattr(unusual, "WARM_UP_MOMENTS", 30)
    assert [incident.file for incident in vedette.incidents(kind="unusual")] == [odd]


@pytest.mark.parametrize(
    ("method", "settings"),
    [("dictionary", {}), ("autoencoder", {"frames": 4, "width": 0.03, "steps": 40, "batch": 4})],
)
def test_pixel_baselines_learn_from_unmarked_time(videos, method, settings):
    assert vedette.evaluate_anomaly(videos, method=method, settings=settings).auc > 0.75


def test_tcnn_trains_and_lends_its_c3d_to_the_other_methods(videos, tmp_path):
    settings = {"width": 0.06, "steps": 60, "batch": 2, "clips": 3, "learning_rate": 0.001}
    vedette.train("anomaly", videos, out=tmp_path / "tcnn", method="tcnn", settings=settings)
    named = vedette.predict(tmp_path / "tcnn", [videos / "giant/0.mp4", videos / "normal/0.mp4"])
    assert named[0].label == "giant" and (
        named[1].label == "normal" or named[1].score < named[0].score
    )
    c3d = {"weights": tmp_path / "tcnn"}
    info = vedette.train(
        "anomaly", videos, out=tmp_path / "mil", method="mil", settings={"steps": 5}, **c3d
    )
    (scored,) = vedette.predict(tmp_path / "mil", videos / "giant/0.mp4", **c3d)
    assert info.extractor.startswith("c3d") and len(scored.scores) == 8 * 30 // 16
    with pytest.raises(vedette.UsageError, match="--weights"):
        vedette.predict(tmp_path / "mil", videos / "giant/0.mp4")
    with pytest.raises(vedette.UsageError, match="cannot score a scan's moments"):
        vedette.add_model(tmp_path / "mil")


def test_c3d_weights_load_from_a_pytorch_file(videos, tmp_path):
    state = {f"backbone.{name}": t for name, t in C3D(width=1 / 32).state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "c3d.pth")
    info = vedette.train(
        "anomaly", videos, out=tmp_path / "m", method="nearest", weights=tmp_path / "c3d.pth"
    )
    assert info.sizes == {"videos": 8, "inputs": 128}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return (self.path.touch, ())


def test_loading_runs_no_code(videos, giant_model, tmp_path):
    trap = Trap(tmp_path / "sprung")
    (tmp_path / "model").write_bytes(pickle.dumps(trap))
    torch.save(trap, tmp_path / "c3d.pth")
    np.save(tmp_path / "features.npy", np.array([trap]))
    for call in (
        lambda: vedette.predict(tmp_path / "model", videos),
        lambda: vedette.predict(giant_model, videos, weights=tmp_path / "c3d.pth"),
        lambda: vedette.predict(giant_model, tmp_path / "features.npy"),
    ):
        with pytest.raises(vedette.VedetteError):
            call()
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "upgrade"), ({"sizes": {"inputs": 10**9, "priors": 1}}, "do not fit")],
)
def test_a_newer_or_damaged_model_is_refused(videos, giant_model, tmp_path, change, message):
    write_tensors(tmp_path / "m", load_file(giant_model), read_header(giant_model) | change)
    with pytest.raises(vedette.UsageError, match=message):
        vedette.predict(tmp_path / "m", videos)


@pytest.mark.parametrize("method", ["context", "dictionary", "tcnn"])
def test_an_unreadable_video_fails_by_name(videos, tmp_path, method):
    copy = shutil.copytree(videos, tmp_path / "copy")
    (copy / "normal" / "broken.mp4").write_text("Export failed.")
    settings = {"width": 0.03, "clips": 2} if method == "tcnn" else {}
    with pytest.raises(vedette.VedetteError, match=r"broken\.mp4"):
        vedette.train("anomaly", copy, out=tmp_path / "m", method=method, settings=settings)


def test_wrong_calls_lose_nothing(videos, tmp_path):
    with pytest.raises(vedette.UsageError, match="not both"):
        vedette.evaluate_anomaly(videos, model=tmp_path / "model", method="unusual")
    with pytest.raises(vedette.UsageError, match="not replaced"):
        vedette.train("anomaly", videos, out=videos / "giant/0.mp4")
    with pytest.raises(vedette.UsageError, match="it has: steps"):
        vedette.train("anomaly", videos, out=tmp_path / "m", settings={"epochs": 3})
    with pytest.raises(vedette.UsageError, match="at least one other folder"):
        vedette.train("anomaly", videos / "normal", out=tmp_path / "m")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_training_on_a_gpu(features, videos, monkeypatch):
    monkeypatch.setenv("VEDETTE_DEVICE", "cuda")
    tiny = {"frames": 4, "width": 0.03, "steps": 40, "batch": 4}
    assert vedette.evaluate_anomaly(videos, method="autoencoder", settings=tiny).auc > 0.75
    assert vedette.evaluate_anomaly(features, method="mil", settings={"steps": 100}).auc > 0.95
    assert torch.cuda.max_memory_allocated() > 0
