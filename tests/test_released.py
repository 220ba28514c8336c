"""What the last release wrote still opens whole, and what its manual promised still works."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from servers import Site, until

import vedette
from vedette.archive.database import DATABASE

COMMAND = "import sys; from vedette.cli.main import main; sys.exit(main())"
LISTS = ["incidents --all", "people", "people --like 1", "search a person"]
LISTS += ["coverage", "cameras", "kinds", "alerts", "models"]
ANNOTATE = """
import vedette
vedette.judge(vedette.incidents(kind="fall")[0].id, "confirmed")
vedette.judge(next(i for i in vedette.incidents(kind="fire") if i.files[1:]).id, "confirmed")
vedette.judge(vedette.incidents(kind="fight")[0].id, "rejected")
vedette.mark(vedette.coverage(camera="north")[0].recording, 1, 2.5, "walking past")
vedette.set_route("Resident", [vedette.people(camera="ward")[0].id])
vedette.set_zones("south", [vedette.Zone("ignore", ((0, 0), (0.2, 0), (0.2, 0.2)))])
vedette.set_camera("shop", rename="Till", zone="Asia/Seoul", clock_error_s=30)
vedette.forget(camera="south", until="2024-03-09 13:00:00.5")
"""
SAID = """
import json, vedette
routes = [(route.name, [track.id for track in route.tracks]) for route in vedette.routes()]
print(json.dumps([routes, [vars(each) for each in vedette.marks()]], default=str))
"""
INTERFACES = """
import dataclasses, inspect, json, vedette
from vedette.cli.arguments import build_parser

def options(parser, prefix):
    for action in parser._actions:
        yield from (f"{prefix} {each}" for each in action.option_strings)
        for name, own in action.choices.items() if isinstance(action.choices, dict) else ():
            yield from options(own, f"{prefix} {name}")

def parameters(name):
    if isinstance(value := getattr(vedette, name), type) and issubclass(value, Exception):
        return
    for n, each in enumerate(inspect.signature(value).parameters.values()):
        yield f"{name}({each.name}) " + ("" if each.kind == each.KEYWORD_ONLY else str(n))
        if each.default is not each.empty and not callable(each.default):
            yield f"{name}({each.name}={each.default})"

names = [*vedette.__all__, *(each for name in vedette.__all__ for each in parameters(name))]
print(json.dumps([*names, *options(build_parser(), "vedette")]))
"""


def python(source, code, *arguments):
    """Run code with that release, or with None this one. Each line of its output is JSON."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or arguments[:1] == ("scan",), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def answers(source, calls=LISTS):
    found = {call: python(source, COMMAND, *call.split(), "--json") for call in calls}
    return found | {"said": python(source, SAID)}


def assert_holds(new, old, where=""):
    """Every old field has its old value. There may be new ones."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for n, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}/{n}")
    else:
        assert new == (pytest.approx(old, abs=2e-4) if isinstance(old, float) else old), where


def test_every_name_parameter_and_option_is_still_there(release):
    (old,), (new,) = python(release, INTERFACES), python(None, INTERFACES)
    assert len(old) > 500 and set(old) - set(new) == set()


@pytest.fixture(scope="module")
def released_site(release, site_master, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "archive"
    python(
        release,
        COMMAND,
        "scan",
        site_master / "footage",
        "--zone=UTC",
        "--json",
        "--archive",
        folder,
    )
    return folder


def lasting(found):
    """Of the answers, what must outlast an upgrade. Scores, and weak candidates, need not."""
    names = ("kind", "file", "files", "camera", "verdict", "alert")
    told = (each for each in found.pop("incidents --all") if each["verdict"] or each["alert"])
    told = (each for each in told if each["model"] is None and each["kind"] != "unusual")
    found["told"] = sorted(str([each[name] for name in names]) for each in told)
    if "kinds" in found:
        found["kinds"] = {each["name"]: each["looks_like"] for each in found["kinds"]}
    return found


def without_unverified(coverage):
    """Until the next scan, old footage says that the new verifiers have not seen it."""
    for entry in (each for each in coverage if each["status"] == "partial"):
        entry["gaps"] = [gap for gap in entry["gaps"] if "not yet verified" not in gap["cause"]]
        entry["reason"] = "; ".join(dict.fromkeys(gap["cause"] for gap in entry["gaps"])) or None
        entry["status"] = "partial" if entry["gaps"] else "complete"
    return coverage


def test_a_scan_finds_what_the_release_found(release, released_site, site, archive):
    new = lasting(answers(None, LISTS[:2]))
    shutil.rmtree(archive)
    shutil.copytree(released_site, archive)
    assert_holds(new, lasting(answers(release, LISTS[:2])))
    assert len(new["told"]) == 2


def test_its_archive_opens_whole(release, released_site, site_master, archive, tmp_path):
    shutil.copytree(released_site, archive)
    (archive / "kinds.toml").write_text("[fire]\nthreshold = 1e-9")
    python(release, ANNOTATE)
    vedette.backup(tmp_path / "backup")
    old = answers(release)
    ids = [each.id for each in vedette.incidents(verdict="confirmed")]
    table = vedette.export(tmp_path / "a.csv", ids).read_text()
    assert table.count("confirmed") == len(table.splitlines()) - 1 == 3  # One is in two files.
    # In the release, rejecting one fight made alerts of other candidates.
    listed = old["incidents --all"]
    listed[:] = [each for each in listed if each["kind"] != "fight" or each["verdict"]]
    new, old = lasting(answers(None)), lasting(old)
    assert_holds(new | {"coverage": without_unverified(new["coverage"])}, old)
    assert vedette.scan().read == []
    assert_holds(lasting(answers(None)), old)
    (added := tmp_path / "shop").mkdir()
    shutil.copy(site_master / "footage/shop/20240309_150000.mp4", added / "20240310_150000.mp4")
    report = vedette.scan([site_master / "footage/ward", added])
    assert len(report.read) == 1 and report.coverage[0].camera == "Till"


def test_an_archive_from_before_the_verifiers_catches_up_in_place(released_site, site, archive):
    wanted = vedette.incidents(include_weak=True)
    shutil.rmtree(archive)
    shutil.copytree(released_site, archive)
    with closing(sqlite3.connect(archive / DATABASE)) as database:
        database.executescript(
            "DROP TABLE deliveries; DROP TABLE alerts; DROP TABLE spells; DELETE FROM ranked;"
            "ALTER TABLE cameras DROP zones; ALTER TABLE blocks DROP cues; PRAGMA user_version = 4"
        )
    assert {(i.file, i.kind) for i in vedette.incidents(include_weak=True)} >= {
        (i.file, i.kind) for i in wanted if i.kind != "person_down"
    }
    assert len(vedette.scan().read) == 5
    assert [(i.id, i.score) for i in vedette.incidents(include_weak=True)] == [
        (i.id, i.score) for i in wanted
    ]


def test_its_live_archive_opens_whole_after_a_move(release, fall, archive, tmp_path, monkeypatch):
    with Site(tmp_path) as site:
        site.start_rtsp()
        site.play(fall, "hall", "-stream_loop", -1)
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(release))
            watch = site.watch(site.camera())
        until(lambda: site.hook.of("fall"), 400)
        site.hook.kill()  # So that the next alert stays undelivered.
        site.rtsp.kill()
        until(lambda: "camera_down" in site.log.read_text())
        watch.process.terminate()
        watch.process.wait(30)
        python(release, "import vedette; vedette.judge(vedette.incidents()[0].id, 'confirmed')")
        old = answers(release, ("incidents --all", "coverage", "alerts", "cameras"))
        with closing(sqlite3.connect(archive / DATABASE)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (5,)

        moved = archive.rename(tmp_path / "moved")
        monkeypatch.setenv("VEDETTE_ARCHIVE", str(moved))
        old = json.loads(json.dumps(old).replace(str(archive), str(moved)))
        new = lasting(answers(None, old.keys() - {"said"}))
        assert_holds(new | {"coverage": without_unverified(new["coverage"])}, lasting(old))
        (confirmed,) = vedette.incidents(verdict="confirmed")
        assert vedette.export(tmp_path / "a.zip", [confirmed.id]).exists()

        site.hook.start()
        heard = len(site.hook.messages)
        site.watch(site.camera())
        until(lambda: len(site.hook.messages[heard:]) > 1, 400)
        assert {each["kind"] for each in site.hook.messages[heard:]} == {"camera_down"}
        assert vedette.incidents(verdict="confirmed") == [confirmed]
