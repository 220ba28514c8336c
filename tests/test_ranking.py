"""What is ranked bit by bit must equal what is ranked afresh."""

import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import vedette
from vedette.archive import open_archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.events import stale
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import FACTS, Moments, unknown_cues
from vedette.perception.steps import STEP_FEATURES
from vedette.tasks.anomaly.context import ContextHead
from vedette.tasks.loop import weights_of
from vedette.tasks.model_file import Trained, read_header, save_model, write_tensors
from vedette.video.files import Content

FILE_S = 300.3


def add_file(start_s, camera="hall"):
    random, count = np.random.default_rng(int(start_s)), 100
    facts = np.zeros(count, FACTS)
    facts["start_s"] = np.sort(random.choice(300, count, replace=False)) - 0.875
    facts["end_s"] = facts["start_s"] + 2
    facts["box"] = np.tile(random.uniform(0, 0.6, (count, 2)), 2) + np.array([0, 0, 0.4, 0.4])
    facts["speed"], facts["downward"], facts["erratic"] = random.exponential(0.5, (3, count))
    vectors = random.normal(0, 512**-0.5, (count, 512)).astype(np.float16)
    start = datetime(2024, 3, 9) + timedelta(seconds=start_s)
    with open_archive(None, create=True) as store, store.transaction():
        own = store.cameras.called(camera) or store.cameras.save(Camera(camera, "UTC"))
        path = store.folder / f"{camera}-{start_s}.mp4"
        record = StoredRecording(
            path, own, Content(), 1, start, "name", state="done", scanned_s=FILE_S
        )
        recording_id = store.recordings.save(record).id
        moments = Moments(facts, vectors, unknown_cues(count))
        for rows in np.array_split(np.arange(count), 3):
            store.moments.add(recording_id, moments[rows], [b"picture"] * len(rows))


def model_file(path, classes, seed):
    torch.manual_seed(seed)
    head = ContextHead(STEP_FEATURES, len(classes))
    torch.nn.init.normal_(head.step_logit.weight)
    sizes = {"inputs": STEP_FEATURES, "priors": 1}
    info = vedette.ModelInfo("anomaly", "context", classes, EXTRACTOR, {}, sizes, seed)
    save_model(path, Trained(info, weights_of(head)))
    return path


def ranked(archive):
    vedette.incidents(archive=archive, limit=1)
    with open_archive(archive) as store:
        return {
            each.id: vars(each) | {"box": str(each.box), "reach": str(each.reach)}
            for each in store.incidents.find()
        }


@pytest.fixture(autouse=True)
def footage():
    """Seven files that run on, and two after breaks."""
    for number in (*range(7), 10, 20):
        add_file(number * FILE_S)


def test_every_change_ends_as_if_ranked_afresh(archive, tmp_path, monkeypatch):
    def judge():
        for each in vedette.incidents(kind="fight", include_weak=True, limit=2):
            vedette.judge(each.id, "rejected")

    site = tmp_path / "site"
    changes = [
        lambda: vedette.add_model(model_file(site, ["fight", "theft"], 1)),
        judge,
        lambda: vedette.add_model(model_file(site, ["fight", "arson"], 2)),
        lambda: add_file(7 * FILE_S),  # Enough growth for `unusual` to learn again.
        lambda: vedette.mark(2, 10, 40, "odd"),
        lambda: (archive / "kinds.toml").write_text("[fall]\nthreshold = 0.2"),
        lambda: vedette.set_camera("hall", clock_error_s=5),
        lambda: vedette.remove_model("site"),
    ]
    before = ranked(archive)
    for change in changes:
        assert ranked(archive) == before
        change()
        with monkeypatch.context() as patch:
            patch.setattr(stale, "PART_MOMENTS", 250)
            after = ranked(archive)
        assert after != before
        afresh = shutil.copytree(archive, tmp_path / f"afresh {changes.index(change)}")
        with open_archive(afresh) as store:
            store.incidents.clear(store.cameras.called("hall").id)
        expected = ranked(afresh)
        assert after.keys() == expected.keys()
        assert all(after[key] == pytest.approx(expected[key], abs=1e-4) for key in after)
        before = after
    assert {each["model"] for each in before.values()} == {None, "examples"}


def test_a_new_model_leaves_the_other_kinds_alone(archive, tmp_path):
    untouched = next(iter(ranked(archive)))
    with open_archive(archive) as store:
        store.incidents.update(untouched, picture="as it was")
    vedette.add_model(model_file(tmp_path / "site", ["theft"], 1))
    after = ranked(archive)
    assert after[untouched]["picture"] == "as it was"
    assert len({each["recording_id"] for each in after.values() if each["model"]}) == 9


def test_files_with_a_break_between_them_are_ranked_as_if_each_were_alone(tmp_path):
    vedette.add_model(model_file(tmp_path / "site", ["theft"], 1))
    add_file(10 * FILE_S, "alone")
    found = vedette.incidents(kind="theft", include_weak=True, since="2024-03-09 00:50")
    among, alone = (
        sorted((i.start_s, i.end_s, i.score) for i in found if i.recording == recording)
        for recording in (8, 10)
    )
    assert len(among) > 1 and np.array(among) == pytest.approx(np.array(alone), abs=2e-4)


def test_a_file_lists_the_incidents_that_reach_into_it():
    everything = vedette.incidents(threshold=1e-6)
    file = next(each.files[1] for each in everything if len(each.files) > 1)
    found = vedette.incidents(files=[file], threshold=1e-6)
    assert found == [each for each in everything if file in each.files]
    assert any(each.file != file for each in found) and vedette.incidents(files=[]) == []


@pytest.mark.parametrize("damage", ["missing", "shape", "classes"])
def test_a_model_whose_weights_do_not_fit_is_not_added(tmp_path, damage):
    path = model_file(tmp_path / "site", ["theft", "arson"], 1)
    weights, info = load_file(path), vedette.ModelInfo(**read_header(path))
    if damage == "missing":
        del weights["final/alert_level"]
    elif damage == "shape":
        weights["final/embed.weight"] = weights["final/embed.weight"][:, 1:]
    else:
        info = replace(info, classes=["theft"])
    write_tensors(path, weights, vars(info))
    with pytest.raises(vedette.UsageError, match="do not fit"):
        vedette.add_model(path)
    assert vedette.models() == []
