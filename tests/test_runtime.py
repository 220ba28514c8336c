import subprocess
import sys
from hashlib import sha256

import vedette
from vedette.maintenance.offline import SCANNING_MODELS, TRAINING_MODELS
from vedette.networks.pretrained import PINS, Pin

FIRST_CALLS_AT_ONCE = """
import builtins, threading, time
from vedette.networks.runtime import openvino

# OpenVINO imports NumPy as it sets itself up. A slow import holds that moment open.
fast_import = builtins.__import__
builtins.__import__ = lambda *arguments: time.sleep(0.05) or fast_import(*arguments)
for _ in range(2):
    threading.Thread(target=openvino.Type.f32.to_dtype).start()
"""


def test_workers_that_make_their_first_call_at_once_do_not_deadlock():
    finished = subprocess.run([sys.executable, "-c", FIRST_CALLS_AT_ONCE], timeout=60)
    assert finished.returncode == 0


def test_fetched_models_are_laid_out_for_an_offline_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE", str(tmp_path / "cache"))

    def lacking(folder):
        monkeypatch.setenv("VEDETTE_MODELS", str(folder))
        return [each.about for each in vedette.doctor() if "missing" in each.says]

    for model in SCANNING_MODELS + TRAINING_MODELS:
        digest = sha256(model.hub_name.encode()).hexdigest()
        monkeypatch.setitem(PINS, model.hub_name, Pin("", dict.fromkeys(model.files, digest)))
        (folder := tmp_path / "source" / model.hub_name).mkdir(parents=True)
        for name in model.files:
            (folder / name).write_text(model.hub_name)
    assert "timm/resnet18.a1_in1k" in lacking(tmp_path / "copy")
    assert not lacking(tmp_path / "source")
    vedette.fetch_models(tmp_path / "copy")
    assert not lacking(tmp_path / "copy")
    assert (tmp_path / "copy/timm/resnet50.tv_in1k/model.safetensors").read_text().endswith("in1k")
