"""The published methods against hand-worked values and their papers' sizes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from vedette.core.halves import widened
from vedette.perception.steps import MAX_REACH_STEPS
from vedette.tasks.anomaly import c3d, dictionary
from vedette.tasks.anomaly.autoencoder import FrameAutoencoder, irregularity
from vedette.tasks.anomaly.c3d import unit_rows
from vedette.tasks.anomaly.context import ContextHead
from vedette.tasks.anomaly.heads import REACH, ContextSteps, mil_head, svm_head
from vedette.tasks.anomaly.mil import MilScorer, ranking_loss
from vedette.tasks.anomaly.svm import LinearSvm
from vedette.tasks.anomaly.tcnn import TubeCnn, pool_tube
from vedette.tasks.anomaly.unusual import Observed, Ordinary
from vedette.tasks.features import make_bag, segment_bounds, segment_of_clips
from vedette.tasks.loop import weights_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_c3d_and_the_scorer_have_the_papers_sizes():
    with torch.device("meta"):
        network, clips = c3d.C3D(), torch.zeros(2, 3, 16, 112, 112)
        assert network.pool5(clips).shape == (2, 512, 1, 4, 4)
        assert network.features(clips).shape == (2, 4096) and network(clips).shape == (2, 487)
        assert (size(network), size(MilScorer(4096))) == (79_991_015, 2_114_113)


def test_bags():
    bag = make_bag(np.random.default_rng(0).random((100, 4096), np.float32))
    assert bag.shape == (32, 4096)
    assert np.linalg.norm(unit_rows(bag), axis=1) == pytest.approx(1, abs=1e-5)
    assert make_bag(np.eye(5, dtype=np.float32)).sum(axis=0).tolist() == [4, 8, 8, 8, 4]
    assert [segment_bounds(100)[i] for i in (1, 6, 16, 31, 32)] == [3, 19, 50, 96, 99]


@given(st.integers(1, 400))
def test_each_clip_takes_the_last_segment_that_holds_it(clips):
    holds = make_bag(np.eye(clips, dtype=np.float32)) > 0
    for clip, segment in enumerate(segment_of_clips(clips)):
        assert segment == max(np.flatnonzero(holds[:, clip]), default=31)


def test_ranking_loss():
    anomalous = torch.tensor([[0.1, 0.9, 0.4, 0.2], [0.3, 0.2, 0.6, 0.5]], dtype=torch.float64)
    normal = torch.tensor([[0.2, 0.3, 0.1, 0.1], [0.05, 0.1, 0.7, 0.2]], dtype=torch.float64)
    first = (anomalous[:1], normal[:1])
    assert ranking_loss(*first, smoothness=0, sparsity=0) == pytest.approx(0.4)
    assert ranking_loss(*first, smoothness=1, sparsity=0) == pytest.approx(0.4 + 0.93)
    assert ranking_loss(*first, smoothness=0, sparsity=1) == pytest.approx(0.4 + 1.6)
    assert ranking_loss(*first) == pytest.approx(0.4002024, abs=1e-8)
    assert ranking_loss(anomalous, normal) == pytest.approx(0.7501724, abs=1e-8)
    assert ranking_loss(anomalous, normal, release=True) == pytest.approx(1.5003448, abs=1e-8)


def test_the_releases_scorer_sees_unit_rows():
    scorer, bag = MilScorer(8, release=True).eval(), torch.rand(32, 8)
    assert torch.allclose(scorer(bag), scorer(5 * bag))


def test_the_svms_loss_is_least_at_scikit_learns_solution():
    labels = torch.arange(60) % 2
    bags = torch.randn(60, 1, 4) + 2 * labels[:, None, None]
    reference = SVC(kernel="linear", C=1 / 60, tol=1e-6).fit(bags[:, 0], labels)
    svm = LinearSvm(4)
    optimiser = torch.optim.Adam(svm.parameters(), 0.003)
    for _ in range(1000):
        optimiser.zero_grad()
        svm.loss(bags, labels.float()).backward()
        optimiser.step()
    assert svm.margin.weight.detach().numpy() == pytest.approx(reference.coef_, abs=0.02)


@given(st.integers(0, 99), st.integers(0, 40))
def test_context_looks_a_bounded_way_and_takes_the_ends_for_idle(changed, idle):
    torch.manual_seed(0)
    head, steps = ContextHead(6, 2).eval(), torch.rand(100, 6)
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter, std=0.05)
    other = steps.clone()
    other[changed] += 5
    differing = (head(steps) != head(other)).any(dim=1).nonzero()
    assert len(differing) and (differing - changed).abs().max() <= REACH <= MAX_REACH_STEPS
    padded = head(torch.nn.functional.pad(steps, (0, 0, idle, idle)))
    assert torch.allclose(padded[idle : idle + 100], head(steps), atol=1e-5)
    assert not padded[:idle, 0].any()


@pytest.mark.parametrize("active_share", [0.01, 0.1, 0.6, 1])
@pytest.mark.parametrize(
    ("build", "in_numpy"),
    [
        (lambda: ContextHead(6, 3, 2), ContextSteps),
        (lambda: MilScorer(6), lambda weights: mil_head(weights, False)),
        (lambda: MilScorer(6, release=True), lambda weights: mil_head(weights, True)),
        (lambda: LinearSvm(6), svm_head),
    ],
)
@torch.no_grad()
def test_an_archives_heads_give_what_the_networks_give(build, in_numpy, active_share):
    network, steps = build().eval(), torch.randn(403, 6)
    for tensor in network.state_dict().values():
        tensor += 0.05 * torch.randn_like(tensor)
    is_active = torch.rand(len(steps)) < active_share
    expected = network(steps * is_active[:, None])[is_active].numpy()
    found = in_numpy(weights_of(network))(steps[is_active].numpy(), np.flatnonzero(is_active))
    assert found.dtype == np.float32 and found == pytest.approx(expected, abs=1e-5)


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert widened(halves).tobytes() == halves.astype(np.float32).tobytes()


def test_tube_pooling_takes_the_maximum_in_each_slices_box():
    maps = torch.rand(3, 2, 8, 8)
    pooled = pool_tube(maps, [(0, 0, 4, 4), (4, 2, 8, 6)])
    assert torch.equal(pooled, torch.maximum(maps[:, 0, :4, :4], maps[:, 1, 2:6, 4:]))


def test_tcnn_names_a_video_alike_in_any_batches():
    network, clips = TubeCnn(14, width=0.03).eval(), torch.rand(3, 3, 16, 112, 112) * 255
    whole = network.video_logits([clips])
    assert whole.shape == (14,)
    assert torch.allclose(whole, network.video_logits([clips[:1], clips[1:]]), atol=1e-4)


@pytest.mark.parametrize("first_layer", ["conv1", "backbone.conv1a.conv", "module.conv1a"])
def test_published_c3d_names_are_understood(first_layer):
    weights = {f"{first_layer}.weight": 1, "backbone.fc6.bias": 2, "cls_head.fc_cls.bias": 3}
    assert c3d.published_weights(weights) == {"conv1a.weight": 1, "fc6.bias": 2}


def moving_stripes(pixels_a_frame):
    columns = torch.arange(160) - pixels_a_frame * torch.arange(30)[:, None]
    return (128 + 100 * torch.sin(columns / 4))[:, None].expand(-1, 120, -1)


def test_the_dictionary_rebuilds_only_the_motion_that_it_saw():
    usual, fast = (dictionary.motion_cubes(moving_stripes(speed)) for speed in (1, 5))
    assert usual.shape == (25, 12, 16, 500)
    model = dictionary.SparseCombinations.learn(usual[dictionary.is_moving(usual)], 5)
    errors = [dictionary.frame_errors(model.cube_errors(cubes)) for cubes in (usual, fast)]
    assert errors[0].max() < dictionary.MAX_ERROR and errors[1].min() > 2 * errors[0].max()
    assert not model.cube_errors(dictionary.motion_cubes(moving_stripes(0))).any()


def test_the_autoencoder_has_the_papers_shape_and_score():
    with torch.device("meta"):
        network = FrameAutoencoder(10)
        assert network.encode1(torch.zeros(1, 10, 227, 227)).shape == (1, 512, 55, 55)
    assert FrameAutoencoder(10, width=0.02)(torch.zeros(2, 10, 227, 227)).shape == (2, 10)
    assert irregularity(torch.tensor([2.0, 4.0, 3.0])).tolist() == [0, 0.5, 0.25]


def test_unusual_judges_speed_by_place_and_an_event_does_not_excuse_itself():
    random = np.random.default_rng(0)
    looks = np.eye(16)[np.where(np.arange(900) < 10, 1, 0)] + random.normal(0, 0.05, (900, 16))
    places = random.random((900, 2))
    log_speeds = 2 * places[:, 1] + random.normal(0, 0.05, 900)
    places[500:503], log_speeds[500:503] = (0.5, 0.1), 1.8  # Ordinary only near the camera.
    seen = Observed(unit_rows(looks), places, log_speeds, np.arange(900) * 2.0)
    scores = Ordinary(seen).score(seen, seen.times_s)
    assert scores[:10].min() > 0.5 and scores[500:503].min() > 0.5
    assert scores[12:498].max() < 0.5
