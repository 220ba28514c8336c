import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import vedette
from vedette.tasks.folders import read_folders
from vedette.tasks.metrics import roc_auc


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_auc_equals_scikit_learns(pairs):
    labels, scores = zip(*pairs, (True, 2), (False, 3), strict=True)
    assert roc_auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@pytest.fixture
def folders(tmp_path):
    for name in ["Fight/a.mp4", "Fight/b.mp4", "normal/a.mp4"]:
        (tmp_path / "data" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "data" / name).write_text("not video")
    return tmp_path / "data"


@pytest.mark.parametrize(
    "text",
    [
        "video,group\nFight/a.mp4,x\nFight/b.mp4,x\n",
        "\ufeffMy groups\r\n\r\n Group ;Video;Annotation\r\nX;fight\\A.MP4;\r\n;;\r\nx ; b\r\n",
        'video\tgroup\n"./Fight/a.mp4"\tx\nb.mp4\tx',
    ],
)
def test_groups_are_read_as_spreadsheets_save_them(folders, text):
    (folders / "Groups.csv").write_text(text, encoding="utf-8")
    read = [(video.label, video.source) for video in read_folders(folders)]
    assert read == [("fight", "x"), ("fight", "x"), ("normal", "normal/a.mp4")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,group\nc.mp4,x", "line 2: the video c.mp4 is missing"),
        ("video,group\na.mp4,x", "several folders"),
        ("video,group\nb.mp4,x\nb.mp4,y", "another group"),
        ("file,group\nb.mp4,x", "needs a header"),
    ],
)
def test_a_mistake_in_groups_is_named(folders, text, message):
    (folders / "groups.csv").write_text(text)
    with pytest.raises(vedette.UsageError, match=message):
        read_folders(folders)


def test_an_unreadable_clip_fails_by_name(folders):
    with pytest.raises(vedette.VedetteError, match=r"a\.mp4: not a known video format"):
        vedette.evaluate_incidents(folders)
