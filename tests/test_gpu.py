"""The GPU's path. All but the last tests run it without one."""

import threading
from functools import partial

import numpy as np
import pytest
import torch
from media import scene, write_video
from torch import nn
from torch._subclasses import FakeTensorMode

import vedette
from vedette.core.boxes import WHOLE_PICTURE
from vedette.networks import batched, device
from vedette.networks.batched import BATCH, BatchedNetwork
from vedette.networks.runtime import CompiledNetwork, best_precision
from vedette.perception import appearance, encoder
from vedette.perception.people import detector
from vedette.perception.people.descriptor import OUTFIT, fit_crop
from vedette.perception.pipeline import Perceivers, analyse_clips
from vedette.video.recording import Recording

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

BUILDERS = {
    "clips": partial(encoder._build, "float"),
    "stills": partial(appearance._build_pictures, "float"),
    "detector": partial(detector._build, detector.DETR, "float", (320, 320)),
    "outfits": lambda: (OUTFIT.build(), [np.zeros((1, 128, 64, 3), np.uint8)]),
}


def tripler(*more_layers):
    """Its module, and the network that runs it."""
    module = nn.Sequential(linear := nn.Linear(1, 1, bias=False), *more_layers)
    nn.init.constant_(linear.weight, 3)
    return module, BatchedNetwork("tripler", lambda: (module, [np.ones(1, np.float32)]), "cpu")


def submit_at_once(network, inputs, cancel=()):
    batched._worker.submit((all_there := threading.Event()).wait)
    started = [network.submit(each[None]) for each in inputs]
    cancelled = [started[n].cancel() for n in cancel]
    all_there.set()
    assert all(cancelled)
    return [each for each in started if not each.cancelled()]


def test_waiting_inputs_share_batches_and_keep_their_own_results():
    (module, network), calls = tripler(), []
    module.register_forward_hook(lambda *_: calls.append(1))
    started = submit_at_once(network, np.float32(range(2 * BATCH + 1)), cancel=[1])
    assert [each.result()[0] for each in started] == [0, *range(6, 6 * BATCH + 1, 3)]
    assert len(calls) == 2


def test_layers_run_in_half_precision_unless_that_overflows():
    started = submit_at_once(tripler()[1], np.float32([1 + 2**-12, 100_001]))
    assert [each.result()[0] for each in started] == [3, 300_003]


def test_a_failure_reaches_all_who_wait_and_the_next_batch_runs():
    module, network = tripler()

    def fail(*_):
        raise torch.OutOfMemoryError("out of memory")

    with module.register_forward_hook(fail):
        for each in submit_at_once(network, np.float32([1, 2])):
            with pytest.raises(vedette.VedetteError, match=r"memory\nSet VEDETTE_DEVICE=cpu"):
                each.result()
    with pytest.raises(vedette.VedetteError, match="not finite"):
        network.run(np.array([np.nan], np.float32))
    assert network.run(np.ones(1, np.float32)) == 3


def test_a_network_that_half_precision_changes_is_refused():
    nn.init.constant_((rounding := nn.Linear(1, 1)).weight, 1 + 2**-12)
    nn.init.constant_(rounding.bias, -3)
    with pytest.raises(vedette.VedetteError, match="differs from the CPU's"):
        tripler(rounding)


def test_batches_in_half_precision_agree_with_openvino():
    frames = list(scene(1.5, [(0, 2)]))[::8]
    crops = [fit_crop(frame[60:140, 80 * n :][:, :80], 128) for n, frame in enumerate(frames)]
    network = BatchedNetwork("outfits", BUILDERS["outfits"], "cpu", batch=2)
    started = submit_at_once(network, crops)
    found = np.concatenate([each.result() for each in started])
    assert found == pytest.approx(OUTFIT(crops), abs=1e-3)
    assert found[0] != pytest.approx(found[1], abs=1e-2)


@pytest.mark.parametrize("name", BUILDERS)
def test_every_network_takes_batches_and_leaves_no_tensor_on_the_cpu(name):
    """Fake tensors have a shape, a type and a device, and refuse what a GPU would."""
    module, examples = BUILDERS[name]()
    own = dict([*module.eval().named_parameters(), *module.named_buffers()])
    given = [torch.from_numpy(np.stack([each] * 3)) for each in examples]
    with FakeTensorMode(allow_non_fake_inputs=True):

        def moved(tensor):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")

        weights = {key: moved(tensor) for key, tensor in own.items()}
        outputs = batched.run_batch(
            lambda *inputs: torch.func.functional_call(module, weights, inputs),
            [moved(each) for each in given],
            half=True,
        )
    assert (len(outputs), outputs.dtype, outputs.device.type) == (3, torch.float32, "meta")


def test_the_user_can_rule_out_a_gpu_or_insist_on_one(monkeypatch):
    def networks(wanted, found):
        monkeypatch.setenv("VEDETTE_DEVICE", wanted)
        monkeypatch.setattr(device, "_find_gpu", lambda: device.Device(*found))
        return next((each.ok, each.says) for each in vedette.doctor() if each.about == "networks")

    assert networks("", ("cuda", "T4")) == (True, "PyTorch in half precision, on T4")
    assert best_precision() == "float"
    assert networks("CPU ", ("cuda", "T4"))[1].startswith("OpenVINO")
    assert networks("cuda", ("cpu", "no driver")) == (
        False,
        "VEDETTE_DEVICE is cuda, but no driver",
    )
    assert networks("gpu", ("cuda", "T4"))[1].startswith("VEDETTE_DEVICE must be")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_driver_without_a_working_gpu_leaves_the_cpu(monkeypatch):
    monkeypatch.setattr(device, "DRIVER", None)  # The program itself, which always loads.
    kind, note = device._find_gpu.__wrapped__()
    assert kind == "cpu" and "PyTorch" in note


@needs_gpu
@pytest.mark.parametrize("name", BUILDERS)
def test_a_gpu_agrees_with_the_cpu(name, data):
    with Recording(data / "pets09/s2l1.mp4") as recording:
        picture = next(iter(recording.pictures()))
    inputs = {
        "clips": [picture.crop(WHOLE_PICTURE, 800, 256).reshape(8, 25, -1), np.arange(25)],
        "stills": [picture.crop(WHOLE_PICTURE, 224, 224)],
        "detector": [picture.crop(WHOLE_PICTURE, 320, 320)],
        "outfits": [picture.crop(WHOLE_PICTURE, 64, 128)[None]],
    }[name]
    expected = CompiledNetwork(name, BUILDERS[name], False, keep=False).run(*inputs)
    found = BatchedNetwork(name, BUILDERS[name], "cuda").run(*inputs)
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


@needs_gpu
def test_a_scan_uses_the_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_DEVICE", "cuda")
    video = write_video(tmp_path / "a.mp4", scene(4, [(0, 4)]))
    on_gpu, on_cpu = (
        next(analyse_clips([video], Perceivers(encoder.ClipEncoder(precision))))[0].vectors
        for precision in (None, "int8")
    )
    assert torch.cuda.memory_allocated() > 0
    assert (on_gpu.astype(float) * on_cpu).sum(axis=1).min() > 0.95
