import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from media import run, scene, write_video
from servers import first_alert
from sklearn.metrics import average_precision_score

import vedette
from vedette.core.progress import no_progress
from vedette.events.action_classifiers import StepClassifier
from vedette.tasks.features import ScanFeatures
from vedette.tasks.folders import read_folders
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.online.base import Sizes
from vedette.tasks.online.data import read_online_data, targets_of
from vedette.tasks.online.idn import DiscriminationUnit
from vedette.tasks.online.metrics import average_precisions, delays_s, precisions_by_class
from vedette.tasks.online.miniroad import MiniRoad
from vedette.tasks.online.options import METHODS
from vedette.tasks.online.red import Red, rewards
from vedette.tasks.online.tfn import filtered, true_relevance
from vedette.tasks.online.training import build_network
from vedette.tasks.online.trn import Trn
from vedette.tasks.settings import choose_settings

VARIANTS = [(name, {}) for name in METHODS] + [("tfn", {"filter": f}) for f in ("plain", "dilated")]


def hot(labels):
    return torch.eye(4)[torch.tensor([labels])]


def test_average_precision_and_its_calibration():
    labels, scores = np.array([1, 0, 0, 1, 0, 0, 0, 0], bool), np.linspace(0.9, 0.1, 8)
    assert average_precisions(labels, scores) == pytest.approx((0.75, 0.875))
    assert average_precisions(labels[:4], scores[:4]) == pytest.approx((0.75, 0.75))
    with_ambiguous = np.vstack([np.eye(2)[labels.astype(int)], [0, 0]])
    chances = np.column_stack([np.zeros(9), [*scores, 1]])
    assert precisions_by_class(with_ambiguous, chances) == {1: pytest.approx((0.75, 0.875))}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_average_precision_is_scikit_learns(drawn):
    labels, scores = map(np.array, zip((True, 2), *drawn, strict=True))
    assert average_precisions(labels, scores)[0] == pytest.approx(
        average_precision_score(labels, scores)
    )


def test_a_delay_runs_to_the_end_of_the_step_that_detects():
    chances, spans = np.eye(2)[[1, 0, 0, 1, 0]], [(1, (1.5, 4.0)), (1, (4.0, 5.0))]
    assert list(delays_s(spans, np.arange(6.0), chances)) == pytest.approx(
        [2.5, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(("method", "given_settings"), VARIANTS)
@settings(max_examples=6)
@given(st.integers(0, 1000), st.integers(1, 23))
def test_the_future_changes_nothing_and_steps_equal_one_pass(method, given_settings, seed, cut):
    torch.manual_seed(seed)
    chosen = choose_settings(METHODS[method], given_settings | {"hidden": 8})
    info = ModelInfo("online", method, list("abc"), "", chosen, {"features": 5, "horizon": 3}, 0)
    network, steps = build_network(info).eval().requires_grad_(False), torch.randn(24, 5)
    whole, _ = network(steps, network.start())
    altered, _ = network(torch.cat([steps[:cut], 3 + steps[cut:]]), network.start())
    assert torch.allclose(altered[:cut], whole[:cut], atol=1e-5) and not torch.equal(altered, whole)
    if method == "red":
        assert torch.allclose(altered[cut, 0], whole[cut, 0], atol=1e-6)
    state = network.start()
    for step, expected in zip(steps, whole, strict=True):
        chances, state = network(step[None], state)
        assert torch.allclose(chances[0], expected, atol=1e-5)
    assert [part.shape for part in state] == [part.shape for part in network.start()]


def test_trn_shapes_and_miniroad_size():
    network = Trn(Sizes(6, 4, 8, 8))
    now, ahead, _ = network.logits(torch.zeros(2, 64, 6), network.start(2))
    assert (now.shape, ahead.shape) == ((2, 64, 4), (2, 64, 8, 4))
    with torch.device("meta"):
        assert sum(p.numel() for p in MiniRoad(Sizes(3072, 22, 1024, 8)).parameters()) == 15_763_478


def test_reds_rewards_and_baseline():
    future = hot([0, 0, 3, 3, 3, 3, 3, 3])
    earned = rewards(future, torch.tensor([[0, 0, 0, 3, 3, 0, 3, 3]]))[0]
    assert earned.tolist() == pytest.approx([0, 0, 0, 1 / 2, 1 / 3, 0, 1 / 5, 1 / 6])
    assert earned.sum() == pytest.approx(1.2)
    network = Red(Sizes(5, 4, 8, 8))
    forecasts, outputs = network._decode(torch.randn(1, 16, 5))
    network.reward_losses(network.classify(forecasts), outputs, future)[1].backward()
    learning = {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None}
    assert learning == {"baseline"}


def test_a_discrimination_unit_of_zeros_halves_its_state():
    unit, state = DiscriminationUnit(4).requires_grad_(False), torch.randn(1, 4)
    for weight in unit.parameters():
        weight.zero_()
    assert torch.allclose(unit(torch.randn(1, 1, 4), state), state / 2)


def test_tfns_relevance():
    assert true_relevance(hot([2, 2, 0, 2, 2])).tolist() == [[0, 0, 0, 1, 1]]
    steps = torch.randn(1, 2, 3)
    assert torch.equal(
        filtered(steps, torch.tensor([[0.0, 1.0]])), steps * torch.tensor([[1], [2]])
    )


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    """THUMOS-14's usual layout, with two of its classes and some ambiguous steps."""
    root, random = tmp_path_factory.mktemp("features"), np.random.default_rng(0)
    for name in ("validation_1", "validation_2", "validation_3", "test_1"):
        labels = random.permutation([0, 0, 1, 1, 2, 2, 21]).repeat(12)
        rows = 3 * np.eye(22)[labels, :4] + random.normal(0, 0.3, (len(labels), 4))
        parts = {"rgb_a": rows[:, :2], "flow_a": rows[:, 2:], "target_perframe": np.eye(22)[labels]}
        for folder, values in parts.items():
            (root / folder).mkdir(exist_ok=True)
            np.save(root / folder / f"video_{name}.npy", values)
    return root


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns(features, method):
    chosen = {
        "hidden": 24,
        "steps": 20 if method == "trn" else 80,
        "learning_rate": 0.03,
        "batch": 12,
    }
    chosen |= {"noise": 0, "step_s": 1} | (
        {"unlabelled": features / "rgb_a"} if method == "red" else {}
    )
    result = vedette.evaluate_online(features, method=method, settings=chosen)
    assert result.map > 0.75 and list(result.classes) == ["baseballpitch", "basketballdunk"]
    assert "72 steps" in result.protocol
    expected = [1, 2] if method in ("memory", "red", "trn") else []
    assert [each.ahead_s for each in result.anticipation] == expected


def test_a_model_of_features_as_a_user_meets_it(features, tmp_path):
    model = tmp_path / "model"
    vedette.train(
        "online", features, out=model, method="per-step", settings={"learning_rate": 0.05}
    )
    figures = json.loads(
        run("eval", "online", features, "--model", model, "--json", "--out", tmp_path).stdout
    )
    assert figures["map"] == figures["mcap"] == 1 and (tmp_path / "scores.png").exists()
    (found,) = vedette.predict(model, features / "rgb_a/video_test_1.npy")
    assert {span.label for span in found.spans} == {"baseballpitch", "basketballdunk"}
    stream = vedette.OnlineStream(model)
    assert stream.classes[stream.step([0, 3, 0, 0]).now.argmax()] == "baseballpitch"
    with pytest.raises(vedette.UsageError, match="4 finite numbers"):
        stream.step([0, np.nan, 0, 0])
    with pytest.raises(vedette.UsageError, match="cannot score video"):
        vedette.add_model(model)


@pytest.mark.parametrize(
    ("lists", "action"),
    [
        (
            {"Diving_val.txt": "a  1 2", "Diving_test.txt": "b 0 2", "Ambiguous_test.txt": "b 1 2"},
            "diving",
        ),
        (
            {
                "GT-val.txt": "a\tPick up\t1\t2\t0",
                "GT-test.txt": "b\tPick up\t0\t2\r\n\nb\tAmbiguous\t1\t2",
            },
            "pick_up",
        ),
    ],
)
def test_thumos_and_tvseries_as_distributed(tmp_path, lists, action):
    for name, text in (lists | {"a.mp4": "", "b.mp4": "", "unlabelled.mp4": ""}).items():
        (tmp_path / name).write_text(text)
    data, edges_s = read_online_data(tmp_path), np.arange(4.0)
    videos = {video.part: video for video in data.videos}
    assert len(data.videos) == 2 and data.classes(data.videos) == ["background", action]
    targets = targets_of(data.spans(videos["test"], edges_s), edges_s, data.classes(data.videos))
    assert targets.tolist() == [[0, 1], [0, 0], [1, 0]]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("online"), ["video,label,start_s,end_s"]
    for n, start_s in enumerate((3, 5)):
        write_video(root / f"{n}.mp4", scene(12, [(start_s, start_s + 4)]))
        rows.append(f"{n}.mp4,Crossing,{start_s},{start_s + 4}")
    (root / "spans.csv").write_text("\n".join(rows))
    return root


def test_scan_and_watch_say_what_predict_says(videos, tmp_path):
    vedette.train(
        "online", videos, out=(model := tmp_path / "m"), settings={"steps": 60, "hidden": 8}
    )
    (predicted,) = vedette.predict(model, videos / "1.mp4")
    assert [(span.label, round(span.start_s / 3)) for span in predicted.spans] == [("crossing", 2)]
    moments, _ = next(ScanFeatures().moments(read_folders(videos)[1:], no_progress))
    classifier = StepClassifier(model)
    one_by_one = [classifier(moments[n : n + 1], None)[0, 1] for n in range(len(moments))]
    expected = [predicted.scores[round(end_s) - 1] for end_s in moments.facts["end_s"]]
    assert one_by_one == pytest.approx(expected, abs=1e-3)
    vedette.add_model(model)
    vedette.scan(videos / "1.mp4", people=False)
    assert vedette.incidents(kind="crossing")[0].score == pytest.approx(max(expected), abs=1e-3)
    (live := tmp_path / "live").mkdir()
    shutil.copy(videos / "1.mp4", live)
    first = next(score for score in expected if score >= 0.6)
    assert first_alert(live, model, "crossing")["score"] == pytest.approx(first, abs=1e-3)
