from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.networks.backbones import backbone
from vedette.tasks.reid.calibration import calibrate, camera_sums
from vedette.tasks.reid.cloth_changing import (
    BLACK,
    GREY,
    HUES,
    METHODS,
    WHITE,
    ClothChanging,
    IdentityPath,
    Labels,
    colour_label,
    cosine,
    stack_halves,
    triplet_loss,
)
from vedette.tasks.reid.data import PersonImage, parse_name, read_reid_data
from vedette.tasks.reid.metrics import rank_gallery
from vedette.tasks.reid.training import BatchSampler, augment

LABELS = Labels(torch.tensor([0, 0, 1, 1]), torch.arange(4), torch.arange(8).reshape(4, 2))


def network(name="resnet18", method="cloth-changing", branch_stage=4):
    torch.manual_seed(0)
    identity = IdentityPath(backbone(name, pretrained=False))
    return ClothChanging(identity, METHODS[method], 2, 4, HUES, branch_stage)


@pytest.mark.parametrize(("changing", "first", "precision"), [(False, 1, 34 / 45), (True, 2, 0.5)])
def test_protocols(changing, first, precision):
    ranked = [(1, 1, 0), (1, 2, 0), (2, 2, 2), (1, 3, 1), (3, 1, 3), (1, 2, 1)]
    gallery = [PersonImage(b"", person, str(camera), outfit) for person, camera, outfit in ranked]
    query = [gallery[0], PersonImage(b"", 9, "1")]
    (ranking,) = rank_gallery(query, gallery, np.ones((2, 1)), -np.arange(6.0)[:, None], changing)
    assert (ranking.first_match, ranking.average_precision) == (first, pytest.approx(precision))


def test_shapes_at_the_papers_size():
    model = network("resnet50").eval()
    with torch.no_grad():
        maps = model.maps(torch.rand(1, 3, 384, 192))
        assert model.identity(torch.zeros(1, 384, 192, 3)).shape == (1, 4096)
    assert maps.pop("shared").shape == (1, 1024, 24, 12)
    assert [each.shape for each in maps.values()] == [(1, 2048, 24, 12)] * 3
    assert stack_halves(maps["colour"]).shape == (1, 4096, 12, 12)


@pytest.mark.parametrize(
    ("loss", "reached"),
    [
        ("colour", {"colour"}),
        ("clothing", {"shared", "clothing"}),
        ("exclusion", {"shared", "identity", "clothing"}),
        ("diversification", {"shared", "identity"}),
    ],
)
def test_where_each_loss_reaches(loss, reached):
    model = network()
    model.losses(torch.rand(4, 3, 64, 32), LABELS)[loss].backward()
    stages = model.identity.stages
    parts = {"shared": stages[:4], "identity": stages[4]}
    parts |= {"clothing": model.clothing, "colour": model.colour}
    assert {n for n, part in parts.items() if next(part.parameters()).grad is not None} == reached


def test_equal_maps_have_no_diversification_loss_and_stacking_keeps_the_cosine():
    losses = network().losses(torch.rand(4, 3, 64, 32), LABELS)  # The branches start as copies.
    assert losses["diversification"].item() == pytest.approx(0, abs=1e-6)
    a, b = torch.randn(2, 3, 8, 4, 2)
    assert torch.allclose(cosine(stack_halves(a), stack_halves(b)), cosine(a, b), atol=1e-6)


def test_inference_needs_neither_branch():
    model, pixels = network().eval(), torch.randint(255, (2, 64, 32, 3))
    before = model.identity(pixels)
    del model.clothing, model.colour
    assert torch.equal(model.identity(pixels), before)
    assert torch.allclose(network(method="baseline").eval().identity(pixels), before)


def test_an_earlier_branch_makes_a_larger_model_that_still_runs():
    models = [network(method="clothing", branch_stage=stage) for stage in (4, 3, 2, 1)]
    assert (np.diff([sum(p.numel() for p in model.parameters()) for model in models]) > 0).all()
    assert models[-1].losses(torch.rand(4, 3, 64, 32), LABELS)["clothing"] > 0


def test_triplets_are_the_hardest():
    features = torch.tensor([[0.0], [2.0], [2.5], [10.0]])
    assert triplet_loss(features, LABELS.person).item() == pytest.approx((0 + 1.8 + 7.3 + 0) / 4)


@pytest.mark.parametrize(
    ("rgb", "greys", "label"),
    [
        *[((255, 0, blue), False, 0) for blue in (0, 20)],
        ((255, 255, 0), False, 2),
        ((0, 255, 0), True, 4),
        ((0, 0, 255), False, 8),
        ((0, 0, 40), True, BLACK),
        ((120, 125, 120), True, GREY),
        ((250, 245, 250), True, WHITE),
    ],
)
def test_colour_labels(rgb, greys, label):
    assert colour_label(np.array(rgb), greys) == label


@given(st.integers(0, 10_000))
def test_batches_mix_same_and_changed_outfits_and_augmenting_keeps_the_original(seed):
    random = np.random.default_rng(seed)
    people, outfits = np.repeat([0, 1, 2], [20, 4, 1]), np.repeat([0, 1, 2, 3], [17, 3, 4, 1])
    rows = BatchSampler(people, outfits, 8, 4)(random)
    assert np.bincount(outfits[rows]).tolist() == [2, 2, 4, 4]
    image = np.zeros((64, 32, 3), np.uint8)
    assert augment(image, random).shape == image.shape and not image.any()


def test_ltcc_names():
    image = parse_name(Path("000_1_c10_001008.png"))
    assert (image.person, image.outfit, image.camera) == (0, 1, "10")


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_market_drops_junk_and_keeps_distractors(tmp_path):
    gallery = [f"bounding_box_test/{n}_c2s1_000001_00.jpg" for n in ("-1", "0000", "0002")]
    others = [
        "query/0002_c1s1_000001_00.jpg",
        "query/Thumbs.db",
        "bounding_box_train/0001_c6s1_1_0.jpg",
    ]
    touch(tmp_path / "Market-1501-v15.09.15", *gallery, *others)
    assert [image.person for image in read_reid_data(tmp_path).gallery] == [0, 2]


def test_prcc_keeps_camera_c_for_changed_clothes(tmp_path):
    names = [f"train/092/{camera}_cropped_rgb001.jpg" for camera in "ABC"]
    names += [f"test/{camera}/001/cropped_rgb001.jpg" for camera in "ABC"]
    touch(tmp_path / "prcc" / "rgb", *names)
    data = read_reid_data(tmp_path)
    assert [(image.person, image.outfit) for image in data.train] == [(92, 0), (92, 0), (92, 1)]
    parts = (data.gallery, data.query, data.general_query)
    assert ["".join(image.camera for image in part) for part in parts] == ["A", "BC", "B"]


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 3))
def test_any_handful_of_tracks_calibrates(seed, count, crops):
    tracks = np.random.default_rng(seed).random((count, crops, 40), np.float32)
    cameras, means = ["ab"[n % 2] for n in range(count)], tracks.mean(axis=1)
    vectors = calibrate(camera_sums(zip(cameras, means, strict=True)), tracks, cameras)(
        means, cameras
    )
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-3)


def test_train_and_evaluate_on_ltccs_layout(tmp_path):
    random = np.random.default_rng(0)
    for folder, people in {"train": (0, 1), "query": (2, 3), "test": (2, 3)}.items():
        (tmp_path / folder).mkdir()
        for name in (f"{p:03}_{o}_c{c}_000001.png" for p in people for o in (1, 2) for c in (1, 2)):
            cv2.imwrite(
                str(tmp_path / folder / name), random.integers(0, 255, (40, 20, 3), np.uint8)
            )
    settings = {"backbone": "resnet18", "height": 64, "epochs": 2, "batch_images": 4}
    info = vedette.train("reid", tmp_path, out=tmp_path / "model", settings=settings)
    assert info.sizes["changes_clothes"] and info.sizes["parameters"] < 12_000_000
    result = vedette.evaluate_reid(tmp_path, model=tmp_path / "model", out=tmp_path / "report")
    counted = {(row.protocol, row.queries) for row in result.figures}
    assert counted == {("general", 8), ("cloth-changing", 8)}
    assert (tmp_path / "report" / "cloth-changing" / "top5-001.jpg").is_file()
    with pytest.raises(vedette.UsageError, match="a model for reid"):
        vedette.evaluate_anomaly(tmp_path, model=tmp_path / "model")


def test_accuracy_out_of_the_box(data):
    result = vedette.evaluate_reid(data / "ward")
    assert result.rank1 >= 0.85 and result.map >= 0.75
