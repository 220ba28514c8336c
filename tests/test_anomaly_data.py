from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vedette
from vedette.tasks.anomaly import metrics
from vedette.tasks.anomaly.data import read_anomaly_data
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.folders import LabelledVideo, read_folders
from vedette.tasks.metrics import best_threshold, roc_auc
from vedette.tasks.splits import folds, halves, hold_out


def test_auc_counts_ties_as_half():
    assert roc_auc([0, 0, 1, 1, 0, 1], [0.1, 0.4, 0.4, 0.8, 0.6, 0.9]) == pytest.approx(5 / 6)


def test_the_best_threshold_lies_between_the_classes():
    assert best_threshold([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.15, 0.3, 0.5, 0.9]) == pytest.approx(0.4)


def test_the_false_alarm_rate_counts_normal_videos_frames_above_half():
    videos = [
        LabelledVideo(Path("a"), "normal", "a"),
        LabelledVideo(Path("b"), "x", "b", ((0, 1),)),
    ]
    predictions = [Prediction(np.array(s), np.arange(5.0)) for s in ([0.1, 0.6, 0.5, 0.2], [1] * 4)]
    assert metrics.false_alarm_rate(videos, predictions) == 0.25


@pytest.fixture
def ucf(tmp_path):
    """A small copy in the layout of the zips, with Windows line ends and text features."""
    for name in ["Abuse001_x264_C.txt", "Abuse028_x264_C.txt", "Normal_Videos_003_x264_C.txt"]:
        (folder := tmp_path / "Anomaly-Videos-Part-1" / name[:5]).mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name, np.ones((32, 4)))
    (tmp_path / "Anomaly_Detection_splits").mkdir()
    (tmp_path / "Anomaly_Detection_splits/Anomaly_Train.txt").write_text(
        "Abuse/Abuse001_x264.mp4 \r\n"
    )
    (tmp_path / "Temporal_Anomaly_Annotation.txt").write_text(
        "Abuse028_x264.mp4  Abuse  165  240  -1  -1  \r\n\r\n"
        "Normal_Videos_003_x264.mp4  Normal  -1  -1  -1  -1  \r\n"
    )
    (tmp_path / "frame_counts.csv").write_text("video,frames\nAbuse028_x264.mp4,1 412\n")
    return tmp_path


def test_ucf_crime_is_matched_by_name_and_its_frames_count_from_one(ucf):
    abuse, normal = read_anomaly_data(ucf).part("test")
    assert (abuse.label, abuse.frames, normal.label, normal.spans) == ("abuse", 1412, "normal", ())
    by_frame = Prediction(np.arange(1, 1413), np.arange(1413) / 30)
    samples = metrics.frame_samples([abuse], [by_frame])
    assert samples.scores[samples.labels].tolist() == list(range(165, 241))


def test_a_missing_video_fails_by_name(ucf):
    next(ucf.rglob("Abuse001*")).unlink()
    with pytest.raises(vedette.UsageError, match=r"line 1: the video Abuse/Abuse001_x264\.mp4"):
        read_anomaly_data(ucf)


def test_the_official_naming_folds_are_used(ucf):
    for n in range(1, 5):
        (ucf / f"train_00{n}.txt").write_text("Abuse/Abuse001_x264.mp4\n")
        (ucf / f"test_00{n}.txt").write_text("Normal_Videos_event/Normal_Videos_003_x264.mp4\n")
    splits, how = read_anomaly_data(ucf).naming_folds()
    assert [[v.label for v in train + test] for train, test in splits] == [["abuse", "normal"]] * 4
    assert "official four" in how


def test_the_real_annotation_and_split(ucf_crime):
    dataset = read_anomaly_data(ucf_crime)
    tested = dataset.part("test")
    assert (len(dataset.part("train")), len(tested)) == (1610, 290)
    assert sum(len(video.spans) == 2 for video in tested) == 16


@pytest.mark.parametrize(
    "row",
    ["a.mp4,Fall,1.5,75", "A;fall;1,5;75,0", "a.mp4\tfall\t0:01.5\t00:01:15", "a,fall,1.5 s,75s"],
)
def test_spans_are_read_as_people_write_them(tmp_path, row):
    (tmp_path / "a.mp4").touch()
    separator = next(mark for mark in ";\t," if mark in row)
    (tmp_path / "spans.csv").write_text(
        f"video,label,start_s,end_s\n{row}".replace(",", separator, 3)
    )
    (video,) = read_folders(tmp_path)
    assert (video.label, video.spans) == ("fall", ((1.5, 75),))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,fall,5,2", "not after"),
        ("a,fall,-1,2", "must be seconds"),
        ('a,fall,"1,234",2000', "decimal or thousands"),
        ("a,fall,1,5,2,5", "more cells"),
        ("a,fall,1,", "end_s is empty"),
    ],
)
def test_a_mistake_in_spans_is_named(tmp_path, row, message):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "spans.csv").write_text(f"video,label,start_s,end_s\n{row}")
    with pytest.raises(vedette.UsageError, match=f"line 2.*{message}"):
        read_folders(tmp_path)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), min_size=1), st.integers(0, 9)
)
def test_no_split_puts_a_source_on_both_sides(drawn, seed):
    videos = [LabelledVideo(Path(str(n)), label, str(s)) for n, (label, s) in enumerate(drawn)]
    kept, held = hold_out(videos, 0.15, seed)
    assert {video.label for video in kept} == {video.label for video in videos}
    for first, second in [(kept, held), halves(videos), *folds(videos, 4)]:
        assert not {v.source for v in first} & {v.source for v in second}
        assert len(first) + len(second) == len(videos)
    assert sum(len(tested) for _, tested in folds(videos, 4)) == len(videos)
