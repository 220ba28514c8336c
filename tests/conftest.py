import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def absent(what):
    """Skip for want of something, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name) or absent(f"the program {name}")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("VEDETTE_DATA", "no such folder"))
    return folder.absolute() if folder.is_dir() else absent("VEDETTE_DATA, the labelled footage")


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    """Every test has an archive of its own, and never the user's."""
    monkeypatch.setenv("VEDETTE_ARCHIVE", str(tmp_path / "archive"))
    return tmp_path / "archive"


@pytest.fixture(scope="session")
def tool(data):
    """Runs one of the scripts that come with the labelled footage."""

    def run(name, *arguments):
        if not (script := data.parent / "tools" / name).exists():
            absent(f"tools/{name} beside VEDETTE_DATA")
        subprocess.run([sys.executable, script, *arguments], check=True)

    return run


@pytest.fixture(scope="session")
def ucf_crime(tool, tmp_path_factory):
    tool("unpack_ucf_crime.py", folder := tmp_path_factory.mktemp("ucf_crime"))
    yield folder
    shutil.rmtree(folder)
