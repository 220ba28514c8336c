"""People in real footage, through the scan and the archive."""

import json
import shutil

import numpy as np
import pytest
import transformers
from media import ffmpeg, run, scene, write_video
from PIL import Image

import vedette


def test_tracks_cross_files_and_are_filtered_by_camera_and_time(site):
    north = vedette.people(camera="north")
    assert sum(track.start_s < 1 and track.end_s > 5 for track in north) >= 3
    assert vedette.people(since="2024-03-09 12:30", until="2024-03-09 13:30") == vedette.people(
        camera="south"
    )
    assert vedette.people(vehicles=True, camera="north") == []  # They are all parked.
    assert all(entry.people for entry in vedette.coverage())


def test_a_limit_lists_the_earliest_tracks(site, monkeypatch):
    everyone = vedette.people()
    monkeypatch.setattr("vedette.retrieval.people.RECORDINGS_AT_ONCE", 1)
    assert [track.start for track in everyone] == sorted(track.start for track in everyone)
    for limit in (1, len(everyone) - 1):
        assert vedette.people(limit=limit) == everyone[:limit]


def test_candidates_are_never_someone_seen_together_and_say_what_they_match(site):
    first, *others = [track for track in vedette.people(camera="north") if track.start_s < 1]
    candidates = vedette.people(first.id)
    assert candidates[0].camera == "south" and candidates[0].matches == "same outfit"
    assert not {track.id for track in candidates} & {track.id for track in [first, *others]}
    assert "same outfit only" in run("people", "--like", str(first.id)).stdout
    printed = json.loads(run("people", "--like", str(first.id), "--json").stdout.splitlines()[0])
    assert printed.keys() >= {"id", "camera", "file", "start_s", "end_s", "score"}


def test_a_photo_finds_its_track_and_a_crowd_is_refused(site, tmp_path):
    track = vedette.people(camera="north")[0]
    photo = Image.new("RGB", (300, 200), "grey")
    photo.paste(Image.open(track.thumbnail), (100, 50))
    photo.save(tmp_path / "photo.png")
    assert vedette.people(tmp_path / "photo.png", camera="north")[0].id == track.id
    ffmpeg("-i", site / "north/20240309_120000.mp4", "-frames:v", 1, tmp_path / "crowd.jpg")
    for like, message in {
        tmp_path / "crowd.jpg": "crop it",
        b"text": "cannot read",
        999: "no track",
    }.items():
        with pytest.raises(vedette.UsageError, match=message):
            vedette.people(like)


def test_exported_tracks_are_the_ones_that_eval_measures(site, tmp_path):
    (file,) = vedette.export_tracks(tmp_path / "out", camera="south")
    sequence = tmp_path / "sequence"
    (sequence / "img1").mkdir(parents=True), (sequence / "gt").mkdir()
    ffmpeg("-i", site / "south/20240309_130000.mp4", "-q:v", 2, sequence / "img1/%06d.jpg")
    (sequence / "seqinfo.ini").write_text("[Sequence]\nframeRate=7")
    shutil.copy(file, sequence / "gt" / "gt.txt")
    assert vedette.evaluate_tracking(sequence).idf1 > 0.85


def test_a_model_trained_on_the_site_describes_tracks_again_from_their_crops(
    site, archive, tmp_path
):
    track = vedette.people()[0].id
    before = vedette.people(track)
    settings = {"backbone": "resnet18", "height": 64, "epochs": 1}
    vedette.train("reid", archive, out=tmp_path / "site.safetensors", settings=settings)
    assert run("scan", "--model", tmp_path / "site.safetensors").returncode == 0
    after = vedette.people(track)
    assert {t.id for t in after} == {t.id for t in before} and after != before
    assert after[0].matches == "same outfit"  # It has seen nobody change.
    vedette.remove_model("site")
    assert vedette.people(track) == before


def test_people_can_be_left_out_and_added_later_and_a_fall_links_to_its_track(data, tmp_path):
    clip = shutil.copy(data / "falls/fall/gmdcsa_s3_16.mp4", tmp_path)
    assert run("scan", clip, "--no-people").returncode == 0
    assert vedette.people() == [] and "Not searched for people" in run("people").stderr
    vedette.scan(clip)
    (track,) = vedette.people()
    assert track.end_s > 5 and vedette.incidents(kind="fall", include_weak=True)[0].tracks == [
        track.id
    ]
    assert vedette.scan(clip, people=False).read == [] and vedette.people() == [track]


def test_a_detector_from_a_folder_is_used_and_a_wrong_one_loses_nothing(site, tmp_path):
    with pytest.raises(vedette.UsageError, match="neither a folder nor a hub name"):
        vedette.scan(site, detector="nothing")
    assert vedette.people()
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 64}
    config = transformers.YolosConfig(id2label={0: "Person"}, image_size=[384, 576], **sizes)
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path / "own")
    (tmp_path / "own" / "preprocessor_config.json").write_text('{"do_normalize": false}')
    clip = write_video(tmp_path / "a.mp4", scene(2, [(0, 2)]))
    vedette.scan(clip, people=False)
    assert vedette.scan(clip, detector=str(tmp_path / "own")).coverage[0].status == "complete"
    assert vedette.scan(clip).read == []


def test_tracking_accuracy(data, tmp_path):
    result = vedette.evaluate_tracking(data / "pets09", out=tmp_path)
    assert result.hota >= 0.56 and result.idf1 >= 0.75
    assert np.loadtxt(tmp_path / "tracks.txt", delimiter=",").shape[1] == 10
