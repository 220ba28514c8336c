import json
import shutil
from itertools import product

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media import run, scene, write_video
from servers import first_alert

import vedette
from vedette.networks.small_maps import quick_on_small_maps
from vedette.perception.light import brighten
from vedette.tasks.actions.bn_inception import BNInception
from vedette.tasks.actions.classifier import ActionClassifier
from vedette.tasks.actions.clip import read_clip
from vedette.tasks.actions.data import read_action_data
from vedette.tasks.actions.flow import clip_flow, quantise
from vedette.tasks.actions.linear import choose_fusion
from vedette.tasks.actions.options import METHODS
from vedette.tasks.actions.sampling import (
    STREAMS,
    even_starts,
    fixed_crops,
    flipped,
    jitter_sizes,
    random_starts,
)
from vedette.tasks.actions.tsn import build_stream, segmental_consensus
from vedette.tasks.settings import choose_settings

SETTINGS = choose_settings(METHODS["tsn"], {})
LOGITS = [[[2.0, 0, 0], [0, 1, 0], [1, 2, 0]]]


def test_even_starts():
    assert even_starts(100, 1, 3).tolist() == [16, 50, 83]
    assert even_starts(100, 5, 3).tolist() == [16, 48, 80]
    assert even_starts(100, 1, 25).tolist() == list(range(2, 100, 4))


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 6))
def test_random_starts_lie_in_their_segments_and_in_the_video(seed, frames, length):
    random = np.random.default_rng(seed)
    assert (random_starts(100, 1, 3, random) // 33).tolist() == [0, 1, 2]
    starts = random_starts(frames, length, 3, random)
    assert 0 <= starts[0] <= starts[1] <= starts[2] <= max(frames - length, 0)


@pytest.mark.parametrize(
    ("how", "loss"), [("mean", 0.861995), ("weighted", 0.861995), ("max", 0.758624)]
)
def test_consensus(how, loss):
    logits = torch.tensor(LOGITS, requires_grad=True)
    found = torch.nn.functional.cross_entropy(
        segmental_consensus(logits, how, torch.zeros(3)), torch.tensor([0])
    )
    found.backward()
    assert found.item() == pytest.approx(loss, abs=1e-6)
    if how == "mean":
        assert logits.grad[0].numpy() == pytest.approx(
            np.array([[-0.192560, 0.140773, 0.051787]] * 3), abs=1e-6
        )


def test_flow_is_quantised_and_mirrored():
    assert quantise(np.array([-25.0, -10, 0, 10, 20])).tolist() == [0, 64, 128, 191, 255]
    assert flipped(
        np.array([[[10, 20], [30, 40]]], np.uint8), STREAMS["flow"]
    ).ravel().tolist() == [225, 40, 245, 20]


def test_crops():
    assert [len(jitter_sizes(STREAMS[name], 256)) for name in ("rgb", "flow")] == [10, 7]
    assert {side for side, _ in jitter_sizes(STREAMS["rgb"], 256)} == {256, 224, 192, 168}
    crops = fixed_crops(np.zeros((256, 340, 10), np.uint8), STREAMS["flow"], 224, ten=True)
    assert np.stack(list(crops)).shape == (10, 224, 224, 10)


def test_bn_inception_loads_a_users_weights_and_crosses_modalities(tmp_path):
    published = BNInception().state_dict()
    assert sum(p.numel() for p in BNInception().parameters()) + 1025 * 1000 == 11_295_240
    torch.save(
        {name: t[None] if t.ndim == 1 else t for name, t in published.items()}, tmp_path / "w.pth"
    )
    settings = SETTINGS | {"backbone": "bn_inception", "size": 224}
    kernel = build_stream(
        "flow", settings, 3, True, tmp_path / "w.pth"
    ).backbone.conv1_7x7_s2.weight
    assert kernel.shape == (64, 10, 7, 7)
    assert torch.allclose(kernel, published["conv1_7x7_s2.weight"].mean(1, keepdim=True))
    with pytest.raises(vedette.UsageError, match="--weights"):
        build_stream("flow", settings, 3, True)


@pytest.mark.parametrize("name", ["nothing", "resnet18.nothing", "hf-hub:someone/something"])
def test_a_backbone_must_be_one_of_timms(name):
    with pytest.raises(vedette.UsageError, match="timm has no"):
        build_stream("rgb", SETTINGS | {"backbone": name}, 3, True)


def test_only_the_first_batch_norm_learns():
    network = build_stream("difference", SETTINGS, 3, True).train()
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    network.loss(torch.randint(255, (2, 3, 64, 64, 18)), torch.tensor([0, 1])).backward()
    network.optimiser(0.1).step()
    changed = {n for n, t in network.state_dict().items() if not torch.equal(t, before[n])}
    assert {name.rpartition(".")[0] for name in changed if "bn" in name} == {"backbone.bn1"}
    assert "backbone.layer4.1.conv2.weight" in changed


@pytest.mark.parametrize("solver", ["tvl1", "fast"])
def test_flow_finds_a_figure_and_warping_removes_the_camera(solver):
    random = np.random.default_rng(0)
    wall, figure = (
        cv2.resize(random.integers(0, 255, (n, n, 3), np.uint8), (5 * n,) * 2) for n in (30, 6)
    )
    frames = np.stack([wall[10:110, 10:130], wall[10:110, 7:127]])  # The camera pans by 3.
    frames[0, 30:60, 40:70], frames[1, 32:62, 43:73] = figure, figure
    for warped, pan in ((False, 3), (True, 0)):
        (flow,) = clip_flow(frames, solver, warped)
        assert np.median(flow, axis=(1, 2)) == pytest.approx([pan, 0], abs=0.2)
        assert flow[:, 45, 55] == pytest.approx([pan, 2], abs=0.4)


@given(st.integers(0, 200), st.integers(1, 255))
def test_brightening_keeps_order_and_leaves_daylight_alone(lowest, span):
    ramp = (
        np.linspace(lowest, min(lowest + span, 255), 300)
        .astype(np.uint8)
        .repeat(3)
        .reshape(1, -1, 3)
    )
    brightened = brighten(ramp)
    assert (np.diff(brightened[0, :, 0].astype(int)) >= 0).all()
    if np.ptp(ramp) > 100:
        assert brightened is ramp
    elif 20 < np.ptp(ramp) < 40:
        assert np.ptp(brightened) > 200


def test_a_stream_that_misleads_gets_no_weight():
    labels = np.arange(20) % 2
    right = 2 * np.eye(2)[labels]
    assert choose_fusion({"good": right, "bad": -right}, labels) == {"good": 2, "bad": 0}
    assert choose_fusion({"bad": -right, "as bad": -2 * right}, labels) == {
        "bad": 0.25,
        "as bad": 0.25,
    }


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_ucf101_as_distributed(tmp_path):
    first, second = (f"Archery/v_Archery_g0{n}_c01.avi" for n in (1, 2))
    lists = {"trainlist02.txt": f"{first} 1\r\n\r\n", "testlist02.txt": f"{second} \r\n"}
    write(tmp_path / "ucfTrainTestlist", lists)
    write(tmp_path / "UCF-101", {first: "", second: ""})
    videos, name = read_action_data(tmp_path, split=2)
    assert [(v.label, v.source, v.part) for v in videos] == [
        ("archery", "v_Archery_g01", "train"),
        ("archery", "v_Archery_g02", "test"),
    ]
    assert name == "UCF101's split 2"
    (tmp_path / "UCF-101" / second).unlink()
    with pytest.raises(vedette.UsageError, match=r"g02_c01\.avi is missing"):
        read_action_data(tmp_path, split=2)


def test_hmdb51_as_distributed(tmp_path):
    names = [f"April_09_brush_hair_u_nm_np1_ba_goo_{n}.avi" for n in range(3)]
    lines = "".join(f"{name} {use} \n" for name, use in zip(names, "120", strict=True))
    write(
        tmp_path,
        {"splits/brush_hair_test_split1.txt": lines} | {f"brush_hair/{n}": "" for n in names},
    )
    videos, _ = read_action_data(tmp_path)
    assert [(v.label, v.part) for v in videos] == [("brush_hair", "train"), ("brush_hair", "test")]


def moving(direction, place, seconds=2):
    """A figure that goes up or down at night: one frame cannot tell which."""
    room, pattern = (
        next(scene(1)) // 6,
        np.random.default_rng(place).integers(0, 60, (8, 5, 3), np.uint8),
    )
    for n in range(10 * seconds):
        top = 65 + (n - 10) * {"rise": -4, "sink": 4}[direction]
        (frame := room.copy())[top : top + 48, place : place + 30] = cv2.resize(pattern, (30, 48))
        yield frame


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("actions")
    for part, places in {"train": range(60, 240, 30), "test": (100, 200)}.items():
        for place, direction in ((p, d) for p in places for d in ("rise", "sink")):
            write_video(root / part / direction / f"{place}.mp4", moving(direction, place))
    return root


@pytest.fixture(scope="module")
def two_stream(clips):
    settings = {"streams": "rgb:0.1+flow:1.5", "epochs": 12, "batch": 6, "size": 32}
    vedette.train(
        "actions",
        clips,
        out=(file := clips.parent / "lifts.safetensors"),
        method="tsn",
        settings=settings,
    )
    assert not list(clips.parent.glob("*.checkpoint"))
    return file


def test_tsn_learns_from_motion_in_the_dark(clips, two_stream, tmp_path):
    result = run("eval", "actions", clips, "--model", two_stream, "--json", "--out", tmp_path)
    figures = json.loads(result.stdout)
    assert figures["accuracy"] == figures["streams"]["flow"] == 1
    assert "25 snippets, ten crops" in figures["protocol"] and (tmp_path / "confusion.png").exists()
    assert vedette.evaluate_actions(clips, model=two_stream, quick=True, fuse="flow:1").streams == {
        "flow": 1
    }


def test_a_two_stream_model_gives_features_for_chunks(clips, two_stream):
    classifier = ActionClassifier(two_stream, quick=True)
    pictures = read_clip(clips / "test/rise/100.mp4", classifier.settings).pictures
    assert classifier.chunk_features(pictures[:6]).shape == (1024,)


def test_streams_are_weighed_on_validation_data(clips, tmp_path):
    info = vedette.train(
        "actions", clips, out=tmp_path / "m", settings={"streams": "encoder+motion"}
    )
    assert info.validation["motion"] == 1 and "motion:" in info.settings["streams"]
    assert [each.label for each in vedette.predict(tmp_path / "m", clips / "test")] == [
        "rise"
    ] * 2 + ["sink"] * 2


def test_actions_are_named_in_long_videos_and_in_archives(two_stream, tmp_path):
    rise, sink = (list(moving(direction, 150)) for direction in ("rise", "sink"))
    video = write_video(tmp_path / "hall" / "a.mp4", rise + rise[-1:] * 80 + sink + sink[-1:] * 20)
    spans = vedette.predict(two_stream, video, quick=True)[0].spans
    assert [(span.label, round(span.start_s)) for span in spans] == [("rise", 0), ("sink", 10)]

    vedette.scan(video, people=False)
    vedette.add_model(two_stream)
    assert "has not named its actions" in vedette.coverage()[0].reason
    vedette.refresh()
    assert vedette.coverage()[0].status == "complete"
    assert vedette.incidents(kind="rise")[0].start_s < 2 and vedette.search("rise")[0].start_s < 3
    assert (
        vedette.incidents(kind="sink")[0].start_s > 8 and vedette.search("sinking")[0].start_s > 8
    )


def test_an_online_model_carries_its_two_stream_features(two_stream, tmp_path):
    rise = list(moving("rise", 150))
    video = write_video(tmp_path / "data" / "a.mp4", rise[:1] * 45 + rise + rise[-1:] * 30)
    (tmp_path / "data/spans.csv").write_text("video,label,start_s,end_s\na,rise,4.5,6.5")
    copy = shutil.copy(two_stream, tmp_path / "copy")
    settings = {"features": copy, "streams": "flow", "steps": 60, "hidden": 8}
    vedette.train("online", video.parent, out=(model := tmp_path / "m"), settings=settings)
    copy.unlink()
    assert vedette.predict(model, video)[0].spans[0].start_s == pytest.approx(4.5, abs=0.8)
    vedette.add_model(model)
    vedette.scan(video, people=False)
    assert vedette.incidents(kind="rise")[0].peak_s == pytest.approx(5.5, abs=1.5)
    assert first_alert(video.parent, model, "rise")["peak_s"] == pytest.approx(5.5, abs=1.5)


def test_the_encoder_stands_alone_where_appearance_decides(tmp_path):
    for n, (name, height) in product(range(3), {"tall": 100, "small": 16}.items()):
        write_video(
            tmp_path / name / f"{n}.mp4", scene(2, [(0, 2)], figure_height=height, top=20 + 9 * n)
        )
    info = vedette.train("actions", tmp_path, out=tmp_path / "m.safetensors")
    assert info.settings["streams"] == "encoder:1" and list(info.validation) == ["encoder"]


@pytest.mark.parametrize(("side", "stride"), [(1, 1), (2, 1), (3, 2), (4, 2), (5, 1)])
def test_small_maps_convolve_as_any_others(side, stride):
    conv, maps = torch.nn.Conv2d(3, 4, 3, stride, 1), torch.randn(2, 3, side, side)
    with quick_on_small_maps(conv):
        quick = conv(maps)
    assert torch.allclose(quick, conv(maps), atol=1e-5) and "forward" not in vars(conv)
