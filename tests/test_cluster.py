import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from conftest import program

from vedette.archive import open_archive
from vedette.ingest.cluster import units_of
from vedette.perception.moments import Moments
from vedette.perception.reading import Job


def test_only_files_that_may_run_on_stay_together():
    start = datetime(2024, 3, 9, tzinfo=UTC)
    jobs = [
        Job(Path(str(n)), *each)
        for n, each in enumerate([("a", start)] * 2 + [("a", None)] * 2 + [("b", start)])
    ]
    assert [len(unit) for unit in units_of(jobs)] == [2, 1, 1, 1]


def contents(archive):
    found = {}
    with open_archive(archive) as store:
        for record in store.recordings.all("north") + store.recordings.all("shop"):
            moments = Moments.join([block for _, block in store.moments.blocks(record.id)])
            paths = sorted(path.rows.tobytes() for path in store.tracks.paths(record.id))
            arrays = [each.tobytes() for each in vars(moments).values()]
            found[record.path] = record.state, record.scanned_s, record.active, arrays, paths
        return found, sum(track.camera in ("north", "shop") for track in store.tracks.find())


def test_two_nodes_give_a_local_scans_results_though_workers_are_killed(site, archive, tmp_path):
    program("ip")
    confined = [
        program("unshare"),
        "--net",
        "--pid",
        "--fork",
        "--mount-proc",
        "--map-root-user",
        "--kill-child",
    ]
    script, footage = Path(__file__).with_name("two_nodes.py"), [site / "north", site / "shop"]
    command = [*confined, sys.executable, script, tmp_path / "spread", *footage]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0 and re.search("killed [12]", done.stdout), done.stderr[-3000:]
    assert contents(tmp_path / "spread") == contents(archive)
