import io
import os
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

RELEASE = "49a32fd"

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


def _made_once(tmp_path_factory, name, make):
    """A folder that the workers share."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{root}.lock"):
        if not (done := root.with_suffix(".done")).exists():
            make(root)
            done.touch()
    return root


@pytest.fixture(scope="session")
def forms(data, tool, tmp_path_factory):
    """One fall, saved in the ways that recorders do; expected.json says what each should give."""
    program("ffmpeg")
    make = partial(tool, "make_recordings.py", data / "falls/fall/gmdcsa_s2_14.mp4")
    return _made_once(tmp_path_factory, "forms", make)


@pytest.fixture(scope="session")
def site_master(data, tmp_path_factory):
    """Real footage under four cameras, scanned once: people, a fall, a fight and a bad file."""
    return _made_once(tmp_path_factory, "site", partial(_make_site, data))


def _make_site(data, root):
    from media import ffmpeg

    import vedette

    square = ["-i", data / "pets09/s2l1.mp4", "-t", 3, "-crf", 18]
    other_light = ["-vf", "hflip,eq=brightness=0.1:gamma_r=1.3"]
    for name, arguments in {
        "north/20240309_120000.mp4": ["-ss", 66, *square],
        "north/20240309_120003.mp4": ["-ss", 69, *square],
        "south/20240309_130000.mp4": ["-ss", 66, *square, *other_light],
        "ward/20240309_140000.mkv": ["-i", data / "falls/fall/gmdcsa_s2_14.mp4", "-c:v", "libx265"],
        "shop/20240309_150000.mp4": ["-i", data / "fights/fight/fi044.mp4", "-c", "copy"],
    }.items():
        (root / "footage" / name).parent.mkdir(parents=True, exist_ok=True)
        ffmpeg(*arguments, root / "footage" / name)
    (root / "footage/shop/20240309_160000.mp4").write_text("not a video")
    vedette.scan(root / "footage", archive=root / "archive", zone="UTC")


@pytest.fixture
def site(site_master, archive):
    """The footage's folder. The test's archive is a copy of the scanned one."""
    shutil.copytree(site_master / "archive", archive)
    return site_master / "footage"


@pytest.fixture(scope="session")
def fall(data, tmp_path_factory):
    """9 s from a camera, with a fall after 5.4 s. A little noise keeps the picture alive."""
    from media import CAMERA, ffmpeg

    path = tmp_path_factory.mktemp("fall") / "fall.mp4"
    steps = "scale=640:360,fps=10,tpad=start_mode=clone:start_duration=2,noise=c0s=6:c0f=t"
    ffmpeg("-i", data / "falls/fall/gmdcsa_s2_14.mp4", "-vf", steps, "-t", 9, *CAMERA, path)
    return path


@pytest.fixture
def any_motion(archive):
    """Makes every stretch of activity an alert of the kind `fire`, for drawn footage."""
    archive.mkdir(exist_ok=True)
    (archive / "kinds.toml").write_text("[fire]\nthreshold = 1e-9")


@pytest.fixture
def as_plain_user():
    """Runs the command so that permissions hold, even for root."""
    from media import VEDETTE

    limits = ["--bounding-set", "-dac_override,-dac_read_search,-fowner", "--inh-caps", "-all"]
    prefix = [] if os.geteuid() else [program("setpriv"), *limits]
    run = partial(subprocess.run, capture_output=True, text=True, timeout=500)
    return lambda *arguments: run([*prefix, VEDETTE, *arguments])


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The release's src folder."""
    command = [program("git"), "archive", RELEASE, "src"]
    if (
        packed := subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    ).returncode:
        absent(f"a clone with the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("release"), filter="data")
    return folder / "src"
