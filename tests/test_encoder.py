import numpy as np
import pytest
import torch
from media import scene, write_video
from tokenizers import Tokenizer

from vedette.core.boxes import Box
from vedette.core.errors import VedetteError
from vedette.networks import imagenet
from vedette.networks.xclip import VideoTower, load_xclip
from vedette.perception.encoder import XCLIP, ClipEncoder
from vedette.perception.moments import Moments
from vedette.perception.motion import measure_motion
from vedette.perception.pipeline import Perceivers, analyse
from vedette.perception.reading import Job
from vedette.perception.text import embed_sentences
from vedette.video.recording import Recording


def vectors(paths, precision=None):
    results = analyse([Job(path) for path in paths], Perceivers(ClipEncoder(precision)))
    return Moments.join([result.moments for result in results]).vectors.astype(np.float32)


@torch.no_grad()
def test_with_every_patch_the_towers_equal_the_published_model():
    model = load_xclip(XCLIP.folder())
    clip = torch.from_numpy(np.stack(list(scene(0.8, [(0, 1)]))))
    clip = torch.nn.functional.interpolate(clip.permute(0, 3, 1, 2), (224, 224))
    mean, std = (torch.tensor(values)[:, None, None] for values in (imagenet.MEAN, imagenet.STD))
    expected = model.get_video_features(((clip / 255 - mean) / std)[None]).pooler_output[0]
    patches = clip.reshape(8, 3, 7, 32, 7, 32).permute(0, 2, 4, 3, 5, 1).reshape(8, 49, -1)
    assert VideoTower(model)(patches, torch.arange(49)) @ expected / expected.norm() > 0.9999

    sentence = "two people are carrying a ladder"
    ids = Tokenizer.from_file(str(XCLIP.folder() / "tokenizer.json")).encode(sentence).ids
    expected = model.get_text_features(torch.tensor([ids])).pooler_output[0].numpy()
    assert embed_sentences([sentence])[0] @ expected / np.linalg.norm(expected) > 0.999


def test_int8_stays_close_to_float(data):
    clips = sorted((data / "fights").glob("*/*.mp4"))[3::30]
    assert (vectors(clips, "int8") * vectors(clips, "float")).sum(axis=1).mean() > 0.97


def test_vectors_do_not_depend_on_what_was_scanned_first(tmp_path):
    first = write_video(tmp_path / "a.mp4", scene(2, [(0, 2)], light=lambda t: 0.3))
    second = write_video(tmp_path / "b.mp4", scene(2, [(0, 2)]))
    alone = vectors([second])
    assert len(alone) and np.array_equal(vectors([first, second])[-len(alone) :], alone)


def test_a_model_folder_that_lacks_files_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_MODELS", str(tmp_path))
    with pytest.raises(VedetteError, match=r"xclip-base-patch32 lacks .*model\.safetensors"):
        XCLIP.folder()


def motion_along(tmp_path, offsets):
    background = next(scene(0.1))
    figure = (
        np.random.default_rng(0).integers(0, 255, (10, 10, 3), np.uint8).repeat(5, 0).repeat(5, 1)
    )
    frames = [background.copy() for _ in offsets]
    for frame, (right, down) in zip(frames, offsets, strict=True):
        frame[30 + down : 80 + down, 90 + right : 140 + right] = figure
    with Recording(write_video(tmp_path / "a.mp4", frames)) as recording:
        return measure_motion(list(recording.pictures()), Box(70 / 320, 0, 250 / 320, 1)).motion


def test_motion_tells_walking_from_dropping_and_from_shaking(tmp_path):
    walking = motion_along(tmp_path, [(5 * n, 0) for n in range(16)])
    dropping = motion_along(tmp_path, [(0, 5 * n) for n in range(16)])
    shaking = motion_along(tmp_path, [(8 * (n % 2), 0) for n in range(16)])
    assert (walking.speed, dropping.downward) == pytest.approx((50 / 180, 50 / 180), rel=0.2)
    assert walking.downward < 0.05 and walking.erratic < 0.2 and shaking.erratic > 0.7
