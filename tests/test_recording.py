import random

import av
import numpy as np
import pytest
from media import ffmpeg, scene, write_video

from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.errors import UnreadableVideoError
from vedette.perception.reading import Job, Watermark, read_windows
from vedette.video.recording import Recording

H264 = "-c:v libx264 -preset ultrafast"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clean") / "clean.mp4", scene(8, [(0, 8)]))


def read(path, **overrides):
    with Recording(path, **overrides) as recording:
        return recording, list(recording.pictures())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("full_range.avi", "-vf format=yuvj420p -c:v mjpeg -q:v 2"),
        (
            "full_range_10bit.mkv",
            f"-vf scale=out_range=pc,format=yuv420p10le -color_range pc {H264}",
        ),
        ("bt709.mp4", f"-vf scale=out_color_matrix=bt709 -colorspace bt709 {H264}"),
        ("rgb.mov", "-c:v png"),
        ("anamorphic.mp4", f"-vf scale=160:180 {H264}"),
        ("1080n.mp4", f"-vf scale=160:180,setsar=0 {H264}"),
        ("reordered.ts", "-c:v libx264 -bf 3"),
        ("reordered.mkv", "-c:v libx265 -x265-params log-level=none:keyint=20"),
        ("reordered.avi", "-c:v mpeg4 -bf 2 -q:v 2"),
        ("raw.h264", "-c copy"),
        ("vp9.webm", "-c:v libvpx-vp9 -deadline realtime"),
    ],
)
def test_every_form_gives_the_same_picture_at_the_same_time(clean, tmp_path, name, options):
    ffmpeg("-i", clean, *options.split(), tmp_path / name)
    recording, pictures = read(tmp_path / name)
    picture = min(pictures, key=lambda picture: abs(picture.time_s - 5))
    expected = list(scene(5.1, [(0, 8)]))[-1]
    assert np.abs(picture.crop(WHOLE_PICTURE, 320, 180) - expected.astype(float)).mean() < 3
    assert picture.aspect == pytest.approx(16 / 9)
    assert recording.duration_s == pytest.approx(8, abs=0.25) and not recording.gaps


def test_a_crop_takes_its_box(clean):
    figure = read(clean)[1][30].crop(Box(65 / 320, 80 / 180, 85 / 320, 120 / 180), 8, 8)
    assert np.abs(figure - np.array([30, 10, 10])).max() < 12


def test_overrides_set_the_rate_and_shape(clean, tmp_path):
    ffmpeg("-i", clean, "-c", "copy", raw := tmp_path / "raw.h264")
    recording, pictures = read(raw, fps=5, aspect=4 / 3)
    assert (recording.duration_s, pictures[0].aspect) == pytest.approx((16, 4 / 3))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_file_cut_short_says_so(clean, tmp_path, suffix):
    index_first = ["-movflags", "faststart"] if suffix == "mp4" else []
    ffmpeg("-i", clean, "-c:v", "mjpeg", *index_first, path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    recording, _ = read(path)
    assert 3 < recording.duration_s < 5
    assert recording.gaps[-1].cause == "the file is cut short" and recording.gaps[-1].end_s == 8


@pytest.mark.parametrize("form", ["mpegts", "vob", "flv", "asf", "h264", "ismv", "matroska"])
def test_a_blank_end_is_a_gap(clean, tmp_path, form):
    """A recorder reserves its file's space, and then the power is cut."""
    codec = [] if form in ("vob", "asf") else ["-c", "copy"]
    ffmpeg("-i", clean, *codec, "-seekable", 0, "-f", form, path := tmp_path / "blank")
    whole = path.read_bytes()
    assert not read(path)[0].gaps
    path.write_bytes(whole[: len(whole) // 2] + bytes(50_000))
    recording, _ = read(path)
    assert recording.duration_s < 7 and any(gap.end_s in (None, 8) for gap in recording.gaps)


def test_a_blank_start_is_a_gap(clean, tmp_path):
    every_second = ["-vf", "noise=alls=9:allf=t", "-g", 10, "-cluster_time_limit", 1000]
    ffmpeg("-i", clean, *every_second, "-preset", "ultrafast", path := tmp_path / "a.mkv")
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux() if packet.is_keyframe]
    assert not read(path)[0].gaps
    content, first = bytearray(path.read_bytes()), places[0] - 20
    content[first : places[4] - 400] = bytes(places[4] - 400 - first)
    path.write_bytes(content)
    assert read(path)[0].gaps[0].start_s == 0


def test_pictures_that_an_edit_list_hides_are_a_gap(clean, tmp_path):
    ffmpeg("-ss", 3, "-i", clean, "-c", "copy", path := tmp_path / "trimmed.mp4")
    assert not read(path)[0].gaps
    content = bytearray(clean.read_bytes())
    length_at = content.index(b"elst") + 12
    content[length_at : length_at + 4] = (500).to_bytes(4)
    path.write_bytes(content)
    assert "edit list" in read(path)[0].gaps[-1].cause


def test_longer_sound_is_no_gap(clean, tmp_path):
    ffmpeg("-i", clean, "-f", "lavfi", "-i", "sine=d=20", "-c:v", "copy", tmp_path / "sound.mkv")
    assert not read(tmp_path / "sound.mkv")[0].gaps


def test_a_second_camera_in_one_file_is_reported_unread(clean, tmp_path):
    ffmpeg("-i", clean, "-map", 0, "-map", 0, "-c", "copy", tmp_path / "two.mkv")
    assert "stream 1 was not read" in read(tmp_path / "two.mkv")[0].gaps[0].cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"HXVS" + bytes(99), "HXVS"),
        (b"PK\x03\x04" + bytes(99), "unpack"),
        (b"\0\0\0\x18ftypisom" + bytes(99), "moov"),
        (b"ffconcat version 1.0\nfile clean.mp4\n", "not a known video format"),
        (b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n", "past the limit"),
    ],
)
def test_refusals_name_their_cause(clean, content, cause):
    (path := clean.with_name("bad.mp4")).write_bytes(content)
    with pytest.raises(UnreadableVideoError, match=cause):
        read(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_no_damage_stops_the_files_that_follow(clean, tmp_path, suffix):
    ffmpeg("-i", clean, "-c", "copy", whole := tmp_path / f"whole.{suffix}")
    paths = []
    for seed in range(12):
        draw, content = random.Random(seed), bytearray(whole.read_bytes())
        for _ in range(draw.choice([1, 5, 40])):
            at, length = draw.randrange(len(content)), draw.choice([1, 4, 600])
            content[at : at + length] = draw.choice([bytes, draw.randbytes])(length)
        paths.append(tmp_path / f"{seed}.{suffix}")
        paths[-1].write_bytes(content)
    items = read_windows(Job(path) for path in [*paths, whole])
    final = [item for item in items if isinstance(item, Watermark) and item.is_final]
    assert [mark.job.path for mark in final] == [*paths, whole]
    assert not any("unexpected" in (mark.refusal or "") for mark in final)
    assert not final[-1].gaps and final[-1].until_s == pytest.approx(8, abs=0.1)
