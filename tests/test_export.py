import csv
import hashlib
import io
import json
import zipfile

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import ffmpeg, run, scene, write_video

import vedette
from vedette.cli.main import main
from vedette.core.boxes import WHOLE_PICTURE
from vedette.evidence.playback import timed_boxes
from vedette.evidence.table import to_csv
from vedette.tasks.folders import read_folders
from vedette.video.clips import cut_clip, encode_clip
from vedette.video.frames import duration_s
from vedette.video.recording import Recording


def frames(source):
    with av.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
        return [frame.to_ndarray(format="gray") for frame in file.decode(video=0)]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_evidence_can_be_checked_against_the_original(site, archive, tmp_path):
    vedette.set_camera("ward", rename="<b>=1+1/../x")
    fall = vedette.incidents(kind="fall")[0]
    assert fall.id in run("incidents").stdout
    assert run("export", fall.id, "--blur", "--out", tmp_path / "case.zip").returncode == 0
    bundle = zipfile.ZipFile(tmp_path / "case.zip")
    for line in bundle.read("SHA256SUMS").decode().splitlines():
        assert sha256(bundle.read(line[66:])) == line[:64]
    manifest = json.loads(bundle.read("manifest.json"))
    (clip,) = manifest["clips"]
    assert clip["original_sha256"] == sha256(fall.file.read_bytes())
    assert clip["time_source"] == "name" and "xclip" in manifest["versions"]["clip encoder"]
    assert clip["clip_start_s"] <= fall.start_s and ".." not in clip["clip"]
    original = {frame.tobytes() for frame in frames(fall.file)}
    assert {frame.tobytes() for frame in frames(bundle.read(clip["clip"]))} <= original
    assert b"<b>" not in bundle.read("report.html") and b"&lt;b&gt;" in bundle.read("report.html")
    assert bundle.read(clip["blurred"]) and '"export"' in (archive / "access.log").read_text()
    assert run("export", "--out", tmp_path / "case.zip").returncode == 2


@pytest.mark.parametrize(
    "call", ["track-1 --until 2020-01-01", "--labels --camera ward", "--labels --blur"]
)
def test_no_option_that_would_hold_footage_back_is_passed_over(call, tmp_path, capsys):
    assert main(["export", *call.split(), "--out", str(tmp_path / "a.zip")]) == 2
    assert call.split()[1] in capsys.readouterr().err


def test_only_the_subject_is_sharp_in_a_blurred_copy(site, archive, tmp_path):
    subject, bystander, *_ = vedette.people(camera="south")
    bundle = zipfile.ZipFile(vedette.export(tmp_path / "a.zip", [f"track-{subject.id}"], blur=True))
    blurred, sharp = (frames(bundle.read(name))[0] for name in bundle.namelist() if "/" in name)
    kept = {}
    for path in timed_boxes(subject.recording, (0, 0.1)):
        left, top, right, bottom = np.multiply(path.boxes[0], sharp.shape[::-1] * 2).astype(int)
        detail = [np.diff(f[top:bottom, left:right].astype(int)).std() for f in (blurred, sharp)]
        kept[path.track] = detail[0] / detail[1]
    assert kept[subject.id] > 0.8 and kept[bystander.id] < 0.3


def test_labels_export_as_train_reads_them(site, tmp_path):
    vedette.judge(vedette.incidents(kind="fall")[0].id, "confirmed")
    vedette.judge(
        vedette.incidents(kind="fight", camera="south", include_weak=True)[0].id, "rejected"
    )
    vedette.mark(vedette.coverage(camera="north")[0].recording, 1, 2.5, "Walking past")
    out = vedette.export_labels(tmp_path / "labels")
    clips = {video.label: video for video in read_folders(out / "clips")}
    assert clips.keys() == {"fall", "normal", "walking_past"}
    assert duration_s(clips["walking_past"].path) == pytest.approx(1.5, abs=0.2)
    spans = {video.label: video.spans for video in read_folders(out / "spans")}
    assert (spans["walking_past"], spans["normal"]) == (((1, 2.5),), ())


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_a_cell_stays_text(text):
    _, (cell,) = csv.reader(
        io.StringIO(to_csv(["a"], [{"a": text}]).decode("utf-8-sig"), newline="")
    )
    assert cell in (text, f"'{text}") and not cell.lstrip(" ").startswith(tuple("=+-@\t\r"))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_seeking_gives_the_pictures_and_times_of_a_whole_pass(suffix, tmp_path):
    plain = write_video(tmp_path / "plain.mov", scene(30, [(0, 30)]))
    ffmpeg("-i", plain, "-g", 20, "-bf", 2, "-c:v", "libx264", video := tmp_path / f"a.{suffix}")

    def pictures(is_steady):
        with Recording(video, has_steady_clock=is_steady) as recording:
            chunk = next(recording.chunks_from(21.3))
            found = [(round(p.time_s, 3), p.grey.tobytes()) for p in chunk.decode()]
            return found, recording.bytes_read

    (sought, few), (whole, many) = pictures(True), pictures(False)
    assert sought == whole and 19 < whole[0][0] <= 21.3
    assert few < many / 2 or suffix == "ts"


def test_every_form_that_scans_also_plays_and_cuts(forms, tmp_path):
    for name, wanted in json.loads((forms / "expected.json").read_text()).items():
        if wanted["outcome"] == "refused":
            continue
        span = (wanted["duration_s"] - 1.5, wanted["duration_s"] - 0.5)
        with Recording(forms / name, has_steady_clock=False) as recording:
            (tmp_path / "preview.mp4").write_bytes(
                b"".join(encode_clip(recording, span, is_preview=True))
            )
        assert duration_s(tmp_path / "preview.mp4") == pytest.approx(1, abs=0.3), name
        with Recording(forms / name) as recording:
            start_s, end_s = cut_clip(recording, span, tmp_path / "cut.mkv")
        with Recording(tmp_path / "cut.mkv") as cut, Recording(forms / name) as whole:
            pairs = [
                [p.crop(WHOLE_PICTURE, 32, 18) for p in each.pictures() if first <= p.time_s < last]
                for each, first, last in (
                    (cut, span[0] - start_s, span[1] - start_s),
                    (whole, *span),
                )
            ]
        assert start_s <= span[0] and end_s >= span[1], name
        assert np.abs(np.mean(pairs[0], axis=0) - np.mean(pairs[1], axis=0)).mean() < 2, name
