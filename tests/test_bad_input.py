"""Damaged and absurd files get a clear refusal or honest coverage, and never a crash."""

import io
import json
import random
import zipfile

import pytest
from media import ffmpeg, scene, write_video
from PIL import Image

import vedette
from vedette.evidence.playback import preview
from vedette.tasks.online.data import read_online_data
from vedette.video.frames import duration_s
from vedette.video.images import read_image

LENGTH_S = 4


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """Nothing moves in it, so the networks see only damage."""
    return write_video(tmp_path_factory.mktemp("idle") / "idle.mp4", scene(LENGTH_S, noise=2))


def damaged(content, draw):
    content, at = bytearray(content), draw.randrange(len(content))
    match draw.choice(["cut", "flipped", "zeroed", "lying"]):
        case "cut":
            del content[at:]
        case "flipped":
            for at in draw.sample(range(len(content)), 20):
                content[at] ^= 1 << draw.randrange(8)
        case "zeroed":
            content[at : at + 4096] = bytes(len(content[at : at + 4096]))
        case "lying":
            content[at % 600 : at % 600 + 4] = b"\x7f\xff\xff\xff"
    return bytes(content)


def exported(entry, out):
    """The manifest's entry for a file's first second, and the clip's own length."""
    mark = vedette.mark(entry.recording, 0, min(entry.duration_s, 1), "normal")
    with zipfile.ZipFile(vedette.export(out, [f"mark-{mark.id}"], blur=True)) as bundle:
        (clip,) = json.loads(bundle.read("manifest.json"))["clips"]
        (copy := out.with_suffix(".clip")).write_bytes(bundle.read(clip["clip"]))
    return clip, duration_s(copy)


def test_a_damaged_recording_is_complete_only_if_it_was_read_to_its_end(idle, tmp_path):
    (folder := tmp_path / "damaged").mkdir()
    for suffix in ("mp4", "mkv", "avi"):
        whole = tmp_path / f"whole.{suffix}"
        ffmpeg("-i", idle, "-c", "copy", "-movflags", "faststart", whole)
        for seed in range(1, 5):
            content = damaged(whole.read_bytes(), random.Random(f"{seed} {suffix}"))
            (folder / f"{seed}.{suffix}").write_bytes(content)
    entries = vedette.scan(folder, people=False).coverage
    assert len(entries) == 12 and {e.status for e in entries} >= {"complete", "partial"}
    for entry in entries:
        assert "unexpected" not in (entry.reason or ""), entry
        if entry.status == "complete":
            assert entry.duration_s == pytest.approx(LENGTH_S, abs=0.5), entry
        else:
            assert entry.reason


@pytest.mark.parametrize(
    ("name", "options", "is_copied"),
    [
        ("pixel.mkv", "-vf scale=1:1 -c:v ffv1", True),
        ("strip.mkv", "-vf scale=30000:1,setsar=1 -c:v ffv1", True),
        ("stretched.mkv", "-c copy -aspect 150:1", True),
        ("windows.asf", "-c:v wmv2", False),
        ("flash.flv", "-c:v flv", False),
        ("raw.avi", "-c:v rawvideo", False),
    ],
)
def test_whatever_scans_also_plays_and_exports(idle, tmp_path, name, options, is_copied):
    ffmpeg("-i", idle, "-t", 1, *options.split(), tmp_path / name)
    (entry,) = vedette.scan(tmp_path / name, people=False).coverage
    assert entry.status == "complete" and b"moof" in b"".join(preview(entry.recording, (0, 1)))
    clip, length_s = exported(entry, tmp_path / "case.zip")
    assert ("encoded again" not in clip["faults"]) == is_copied
    assert length_s == pytest.approx(entry.duration_s, abs=0.25)


def encoded(image, form):
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


@pytest.mark.parametrize("size", [(9000, 9000), (1, 20_000), (20_000, 1)])
def test_a_huge_photo_is_refused(size):
    with pytest.raises(vedette.UsageError, match="past the limit"):
        read_image(encoded(Image.new("1", size), "PNG"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_a_damaged_photo_is_read_or_refused(form):
    whole, refusals = encoded(Image.fromarray(next(scene(1))), form), 0
    for seed in range(40):
        try:
            assert read_image(damaged(whole, random.Random(seed))).shape[2] == 3
        except vedette.UsageError:
            refusals += 1
    assert refusals


def test_an_empty_list_of_labels_is_refused(tmp_path):
    (tmp_path / "Billiards_val.txt").write_text("\r\n")
    with pytest.raises(vedette.UsageError, match=r"Billiards_val\.txt is empty"):
        read_online_data(tmp_path)
