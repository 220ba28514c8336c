import json
import os
import re
import subprocess
import sys

import pytest
from conftest import program
from media import VEDETTE, run, scene, write_video

import vedette
from vedette.cli.arguments import METHODS
from vedette.cli.main import main


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "hall" / "20240309_221500.mp4", scene(3, [(0, 3)]))


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_the_documented_fields_and_a_refusal_exits_1(clip):
    clip.with_name("empty.mp4").touch()
    assert run("scan", clip.parent, "--zone", "Asia/Seoul", "--json").returncode == 1
    read, refused = objects(run("coverage", "--json"))
    assert read.items() >= {"file": str(clip), "status": "complete", "duration_s": 3}.items()
    assert (read["gaps"], read["reason"], read["active_s"]) == ([], None, pytest.approx(3, abs=0.3))
    assert (refused["status"], refused["reason"]) == ("refused", "the file is empty")
    listing = run("incidents", "--all", "--kind", "fall", "--json")
    assert objects(listing)[0].keys() >= {"id", "score", "file", "start_s", "end_s", "box"}
    assert re.fullmatch(r"2024-03-09T22:15:0\d\+09:00", objects(listing)[0]["start"])
    assert "vedette coverage" in listing.stderr


@pytest.mark.parametrize(
    "call",
    [
        *("scan", "scan nowhere", "incidents", "scan . --zone Mars"),
        *(f"eval {task} nowhere" for task in ("incidents", "tracking", *METHODS)),
    ],
)
def test_a_wrong_call_exits_2_and_says_why(call, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(call.split()) == 2 and "vedette: " in capsys.readouterr().err


def test_names_stay_text(clip):
    name = b"[red]\x1b[2J" + (b"\xff" if sys.platform == "linux" else b"") + b".mp4"
    odd = clip.rename(clip.with_name(os.fsdecode(name)))
    result = run("scan", odd.parent)
    assert result.returncode == 0 and "[red]\\x1b[2J" in run("coverage").stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert vedette.coverage()[0].file == odd


def imported_by(result):
    assert result.returncode == 0
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    result = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert not imported_by(result) & {"numpy", "av", "openvino", "rich"}


def test_a_warm_scan_needs_neither_pytorch_nor_the_network(clip, tmp_path):
    vedette.scan(clip, archive=tmp_path / "warming")
    vedette.incidents(archive=tmp_path / "warming")
    # Telemetry goes quiet under CI, which would make this prove nothing.
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    environment["PYTHONPROFILEIMPORTTIME"] = "1"
    (own := tmp_path / "own.toml").write_text(f'[new]\nlooks_like = "number {os.getpid()}"')
    trace = [program("strace"), "-f", "-e", "trace=socket,execve", "-o", tmp_path / "calls"]
    command = [*trace, VEDETTE, "scan", clip, "--kinds", own]
    imported = imported_by(subprocess.run(command, env=environment, capture_output=True, text=True))
    assert "openvino" in imported and not imported & {"torch", "transformers"}
    calls = (tmp_path / "calls").read_text()
    assert "execve" in calls and "AF_INET" not in calls


def test_doctor_finds_unread_footage_and_a_damaged_database(site, archive):
    assert [each.about for each in vedette.doctor() if not each.ok] == ["recordings"]
    with (archive / "vedette.sqlite").open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 20_000)
    assert {"archive", "database"} & {each.about for each in vedette.doctor() if not each.ok}
