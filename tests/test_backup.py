"""Damaged, empty and read-only archives, and backups."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from media import run

import vedette
from vedette.archive.database import DATABASE


@pytest.fixture
def said(site):
    """A verdict, a mark, a route and an erasure."""
    vedette.judge(vedette.incidents(kind="fall")[0].id, "confirmed")
    vedette.mark(vedette.coverage(camera="shop")[0].recording, 0, 1, "normal")
    vedette.set_route("Resident", [vedette.people(camera="ward")[0].id])
    vedette.forget(camera="south")
    return answers(None)


def answers(archive):
    return (
        [(i.file, i.kind, i.start_s, i.verdict) for i in vedette.incidents(archive=archive)],
        vedette.marks(archive=archive),
        [(r.name, [t.start for t in r.tracks]) for r in vedette.routes(archive=archive)],
        [(each.file, each.reason) for each in vedette.coverage(archive=archive)],
    )


def spoil(archive, *tables):
    """Overwrite the first page of each."""
    with closing(sqlite3.connect(archive / DATABASE)) as database:
        pages = dict(database.execute("SELECT name, rootpage FROM sqlite_master"))
    with (archive / DATABASE).open("r+b") as file:
        for table in tables:
            file.seek((pages[table] - 1) * 4096)
            file.write(b"\xff" * 4096)


def test_a_backup_is_an_archive_with_the_same_answers(said, archive, tmp_path):
    report = json.loads(run("backup", "--out", tmp_path / "copy", "--json").stdout)
    assert (report["annotations"], report["erasures"], report["damage"]) == (2, 1, None)
    assert answers(tmp_path / "copy") == said and (tmp_path / "copy/kinds.toml").exists()
    for out in (tmp_path / "copy", archive / "copy"):
        assert run("backup", "--out", out).returncode == 2


def test_damage_is_named_and_what_users_said_is_rescued(said, archive, tmp_path):
    spoil(archive, "thumbnails", "paths", "annotations_by_recording", "incidents")
    before = (archive / DATABASE).read_bytes()
    failed = run("incidents")
    assert "is damaged" in failed.stderr and "vedette backup" in failed.stderr
    assert "full" not in failed.stderr and not next(
        f.ok for f in vedette.doctor() if f.about == "database"
    )
    rescued = run("backup", "--out", tmp_path / "rescued")
    assert rescued.returncode == 1 and "2 verdicts or marks" in rescued.stdout
    assert "paths" in rescued.stdout and (archive / DATABASE).read_bytes() == before
    assert vedette.scan(archive=tmp_path / "rescued").read
    assert answers(tmp_path / "rescued") == said


def test_lost_annotations_are_reported(said, archive, tmp_path):
    spoil(archive, "annotations")
    assert vedette.backup(tmp_path / "rescued").lost == ["annotations"]


def test_a_read_only_archive_that_has_lost_its_cameras_is_rescued(
    said, archive, tmp_path, as_plain_user
):
    spoil(archive, "cameras")
    archive.chmod(0o500)
    report = json.loads(as_plain_user("backup", "--out", tmp_path / "rescued", "--json").stdout)
    archive.chmod(0o700)
    assert (report["annotations"], report["erasures"], report["lost"]) == (2, 1, ["cameras"])
    assert vedette.marks(archive=tmp_path / "rescued") == said[1]


def test_a_database_that_was_cut_short_is_rescued(said, archive, tmp_path):
    os.truncate(archive / DATABASE, (archive / DATABASE).stat().st_size * 2 // 3)
    report = vedette.backup(tmp_path / "rescued")
    assert report.damage and (report.annotations, report.sightings, report.erasures) == (2, 1, 1)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "is empty"), (b"x" * 9000, "damaged")], ids=["empty", "garbage"]
)
def test_a_database_with_nothing_in_it_is_never_sound(site, archive, tmp_path, content, message):
    (archive / DATABASE).write_bytes(content)
    for call in (["doctor"], ["incidents"], ["scan", site / "shop"]):
        result = run(*call)
        assert result.returncode == 1 and message in result.stdout + result.stderr
    assert run("backup", "--out", tmp_path / "out").returncode == 1
    assert (archive / DATABASE).read_bytes() == content and not [*tmp_path.glob("out*")]


def test_an_old_sqlite_is_refused_at_the_start(site, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(vedette.VedetteError, match=r"SQLite 3\.35"):
        vedette.coverage()
    assert [each.about for each in vedette.doctor() if not each.ok] == ["SQLite"]


def test_a_read_only_archive_is_listed_and_exported(site, archive, tmp_path, as_plain_user):
    files = {path: path.is_file() and path.read_bytes() for path in archive.rglob("*")}
    for path in (archive, *files):
        path.chmod(0o500 if path.is_dir() else 0o400)
    fall = json.loads(as_plain_user("incidents", "--kind", "fall", "--json").stdout)
    for call in (
        ["coverage"],
        ["people", "--like", "1"],
        ["search", "a man"],
        ["alerts"],
    ):
        assert as_plain_user(*call).returncode == 0, call
    assert "sound, and read-only" in as_plain_user("doctor").stdout
    assert as_plain_user("export", fall["id"], "--out", tmp_path / "a.zip").returncode == 0
    assert zipfile.ZipFile(tmp_path / "a.zip").read("report.html")
    for call in (["forget", "--camera", "ward"], ["cameras", "ward", "--zone", "UTC"]):
        assert "is read-only" in as_plain_user(*call).stderr
    assert files == {path: path.is_file() and path.read_bytes() for path in archive.rglob("*")}
    for path in (archive, *files):
        path.chmod(0o700)
    assert Path(fall["thumbnail"]).exists()
    vedette.forget(camera="ward")
    assert not Path(fall["thumbnail"]).exists()
