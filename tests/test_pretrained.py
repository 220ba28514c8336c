"""Pinned models, against a hub on the loopback interface."""

import hashlib
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download, hf_hub_url

from vedette.core.errors import VedetteError
from vedette.maintenance.offline import SCANNING_MODELS, TRAINING_MODELS
from vedette.networks import pretrained
from vedette.networks.pretrained import PINS, Pin, Pretrained, choose_model

PINNED, LATER = "a" * 40, "b" * 40
GOOD = {"config.json": b"{}", "model.safetensors": b"weights"}
CHANGED = GOOD | {"model.safetensors": b"WEIGHTS"}
MODEL = Pretrained("maker/model", tuple(GOOD))


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append(self.path)
        revision, name = self.path.split("/")[-2:]
        if revision not in hub.revisions:
            self.send_response(404)
            for header in hub.refusal.items():
                self.send_header(*header)
            self.end_headers()
            return b""
        commit, files = hub.revisions[revision]
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", sha256(files[name]))
        self.send_header("Content-Length", str(len(files[name])))
        self.end_headers()
        return files[name]

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub whose main branch has moved on since the pin, and empty caches."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.revisions = {PINNED: (PINNED, GOOD), "main": (LATER, CHANGED)}
        server.requests, server.refusal = [], {}
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        assert hf_hub_url(MODEL.hub_name, "config.json").startswith(address)
        monkeypatch.setenv("VEDETTE_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("VEDETTE_MODELS", raising=False)
        hashes = {name: sha256(content) for name, content in GOOD.items()}
        monkeypatch.setitem(PINS, MODEL.hub_name, Pin(PINNED, hashes))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def content_of(folder):
    return {name: (folder / name).read_bytes() for name in GOOD}


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def restart():
    """Forget what only this process knows."""
    pretrained._version_has_hash.cache_clear()


@pytest.mark.parametrize("model", SCANNING_MODELS + TRAINING_MODELS, ids=lambda m: m.hub_name)
def test_every_built_in_file_is_pinned_and_archives_keep_their_identity(model):
    pin = PINS[model.hub_name]
    assert re.fullmatch("[0-9a-f]{40}", pin.revision) and pin.sha256.keys() == set(model.files)
    assert all(re.fullmatch("[0-9a-f]{64}", each) for each in pin.sha256.values())
    assert model.identity() == model.hub_name


def test_the_pinned_revision_is_downloaded_once(hub):
    assert not MODEL.is_at_hand() and not hub.requests
    assert content_of(MODEL.folder()) == GOOD
    assert all(PINNED in path for path in hub.requests)
    hub.requests.clear()
    restart()
    assert MODEL.is_at_hand() and content_of(MODEL.folder()) == GOOD and not hub.requests


@pytest.mark.parametrize("refusal", [{}, {"X-Error-Code": "RevisionNotFound"}])
def test_a_mirror_with_only_main_serves_if_the_hashes_match(hub, refusal):
    hub.revisions, hub.refusal = {"main": (LATER, GOOD)}, refusal
    assert content_of(MODEL.folder()) == GOOD
    hub.requests.clear()
    restart()
    assert content_of(MODEL.folder()) == GOOD and not hub.requests


def test_other_weights_on_a_mirror_are_refused_until_it_is_mended(hub):
    del hub.revisions[PINNED]
    for _ in range(2):
        with pytest.raises(VedetteError, match=r"(?s)not model\.safetensors of .*VEDETTE_MODELS"):
            MODEL.folder()
    assert not MODEL.is_at_hand()
    hub.revisions["main"] = "c" * 40, GOOD
    assert content_of(MODEL.folder()) == GOOD


def test_a_hub_without_the_model_is_named_with_the_way_around_it(hub):
    hub.revisions.clear()
    with pytest.raises(VedetteError, match=r"(?s)cannot download maker/model.*VEDETTE_MODELS"):
        MODEL.folder()


@pytest.mark.parametrize(
    ("main", "downloads"),
    [((PINNED, GOOD), False), ((LATER, GOOD), False), ((LATER, CHANGED), True)],
)
def test_a_cache_filled_from_main_is_used_unless_it_differs(hub, main, downloads):
    hub.revisions["main"] = main
    for name in GOOD:
        hf_hub_download(MODEL.hub_name, name)  # As 0.3.0 did.
    hub.requests.clear()
    assert content_of(MODEL.folder()) == GOOD and bool(hub.requests) == downloads


def test_deleting_the_damaged_file_that_the_error_names_mends_the_cache(hub):
    (MODEL.folder() / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(VedetteError, match="Delete that file") as raised:
        MODEL.folder()
    Path(str(raised.value).partition(" is not ")[0]).unlink()
    assert content_of(MODEL.folder()) == GOOD


def test_a_file_is_hashed_once_for_each_version(hub, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: hashed.append(a) or file_digest(*a))
    folder = MODEL.folder()
    restart()
    MODEL.folder()
    assert len(hashed) == len(GOOD)
    os.utime(folder / "model.safetensors", (1, 1))
    MODEL.folder()
    assert len(hashed) == len(GOOD) + 1


def test_a_cache_that_cannot_be_written_does_not_stop_the_check(hub, tmp_path):
    (tmp_path / "cache").touch()
    assert content_of(MODEL.folder()) == GOOD


def test_files_under_vedette_models_are_checked(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_MODELS", str(tmp_path / "models"))
    folder = put(tmp_path / "models" / MODEL.hub_name, GOOD)
    assert MODEL.is_at_hand() and MODEL.folder() == folder
    put(folder, {"config.json": b"{ }"})
    with pytest.raises(VedetteError, match=r"(?s)model/config\.json is not .*doctor --fetch"):
        MODEL.folder()
    assert not MODEL.is_at_hand() and not hub.requests


def test_a_users_own_model_is_not_pinned(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / MODEL.hub_name, CHANGED)
    for name in ("someone/else", MODEL.hub_name):  # The second is a folder here.
        assert content_of(choose_model(name, MODEL).folder()) == CHANGED
