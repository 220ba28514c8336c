"""Time questions to a large archive through the web API, the command and Python.

    python benchmarks/large_archive.py SMALL_ARCHIVE LARGE_ARCHIVE FOOTAGE

Unless it exists, the large one is made first: a million moments and 100,000 tracks, on ten
cameras, repeated from the small one's real ones with noise. While the web API is timed, a real
scan of FOOTAGE writes to it.
"""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np

import vedette
from vedette.analysis.inventory import reading_key
from vedette.analysis.stills import as_bytes
from vedette.archive.records import Camera, StoredRecording
from vedette.archive.store import open_archive
from vedette.perception.cues import unknown_cues
from vedette.perception.moments import Moments
from vedette.perception.people.descriptor import OUTFIT
from vedette.perception.people.tracks import Crop, TrackUpdate

VEDETTE = Path(sys.executable).with_name("vedette")
CAMERAS, HOURS, BURSTS, BURST_MOMENTS, TRACKS_A_BURST = 10, 200, 10, 50, 5


def make(small: Path, large: Path) -> None:
    random = np.random.default_rng(0)
    with open_archive(small) as store:
        real = store.moments.sample(10**6, 10**6)
        stills = [still for still in store.stills.find() if still.actions]
        people = [
            (store.tracks.paths(track_id=t.id)[0].rows[:2], store.tracks.crops(t.id, 1)[0], vectors)
            for t in store.tracks.find("person")
            for vectors in [store.tracks.crop_vectors(t.id)[:2]]
        ]
    with open_archive(large, create=True) as store:
        for number, hour in np.ndindex(CAMERAS, HOURS):
            start = datetime(2024, 3, 1) + timedelta(hours=hour)
            bursts = [(360.0 * n, 360.0 * n + BURST_MOMENTS + 1) for n in range(BURSTS)]
            with store.transaction():
                store.save_camera(camera := Camera(f"camera {number}", "UTC"))
                file = StoredRecording(
                    large / f"{number}-{hour}.mp4", camera.name, 1, 1, "", start, "name"
                )
                done = {"state": "done", "scanned_s": 3600.0, "active": bursts, "detector": "any"}
                record = store.save_recording(replace(file, read_with=reading_key(camera), **done))
                for start_s, _ in bursts:
                    add_burst(store, record.id, start_s, real, stills, people, random)
        store.stills.finish_blocks(store.moments.sizes())


def add_burst(store, recording_id, start_s, real, stills, people, random) -> None:
    first = random.integers(len(real) - BURST_MOMENTS)
    facts = real.facts[first : first + BURST_MOMENTS].copy()
    facts["start_s"] = start_s + np.arange(BURST_MOMENTS)
    facts["end_s"] = facts["start_s"] + 2
    vectors = real.vectors[first : first + BURST_MOMENTS] * random.uniform(0.97, 1.03, 512)
    moments, still = (
        Moments(facts, vectors.astype(np.float16), unknown_cues(len(facts))),
        stills[first % len(stills)],
    )
    store.moments.add(recording_id, moments, [still.jpeg[:300]] * BURST_MOMENTS)
    still = replace(still, id=None, recording_id=recording_id, jpeg=still.jpeg[:300])
    for rows in np.array_split(np.arange(BURST_MOMENTS), 6):
        span = {"start_s": facts["start_s"][rows[0]], "end_s": facts["end_s"][rows[-1]]}
        store.stills.add(
            replace(still, **span, actions=as_bytes(vectors[rows]), moments=facts[rows].tobytes())
        )
    for n in range(TRACKS_A_BURST):
        path, jpeg, described = people[random.integers(len(people))]
        (path := path.copy())["time_s"] = start_s + 10 * n + np.arange(len(path))
        update = TrackUpdate(None, "person", path, [Crop(1, start_s, 1.0, jpeg)])
        track_id = store.tracks.save(recording_id, update, None)
        store.tracks.describe(
            track_id, OUTFIT.name, described * random.uniform(0.9, 1.1, described.shape[1])
        )
        store.stills.add(replace(still, track_id=track_id, actions=b"", moments=b""))


def timed(title: str, act: Callable[[], object], repeats: int = 9) -> None:
    times_ms = []
    for _ in range(repeats):
        started = time.perf_counter()
        act()
        times_ms.append(1000 * (time.perf_counter() - started))
    print(f"| {title} | {median(times_ms):,.0f} ms | {max(times_ms):,.0f} ms |", flush=True)


def time_web(large: Path, footage: str) -> None:
    command = [VEDETTE, "serve", "--json", "--port", "0", "--archive", large]
    server = subprocess.Popen(command, stdout=subprocess.PIPE)
    address, token = json.loads(server.stdout.readline())["url"].split("?token=")

    def get(path: str) -> dict:
        asked = urllib.request.Request(
            f"{address}api/{path}", headers={"Authorization": f"Bearer {token}"}
        )
        return json.load(urllib.request.urlopen(asked))

    while get("status")["working"]:
        time.sleep(1)
    scan = subprocess.Popen(
        [VEDETTE, "scan", footage, "--archive", large], stdout=subprocess.DEVNULL
    )
    try:
        time.sleep(10)
        month = f"start={(start := datetime(2024, 3, 1).timestamp())}&end={start + 30 * 86400}"
        for title, path in {
            "incidents": "incidents?verdict=none",
            "incidents, filtered": "incidents?kind=fall&camera=camera+3&since=2024-03-05",
            "timeline, a month": f"timeline?{month}",
            "search": "search?text=someone+climbing+a+fence",
            "people like a track": "people?like=5",
        }.items():
            timed(f"web, during a scan: {title}", lambda path=path: get(path))
        assert scan.poll() is None, "the scan ended too soon; give it more footage"
        print(
            *(
                line
                for line in Path(f"/proc/{server.pid}/status").read_text().splitlines()
                if "HWM" in line
            )
        )
    finally:
        for process in (scan, server):
            process.terminate()
            process.wait()


def main() -> None:
    small, large = (Path(name).absolute() for name in sys.argv[1:3])
    if not large.exists():
        make(small, large)
    print("| question | median | slowest |\n|---|---|---|")
    timed("first ranking", lambda: vedette.incidents(archive=large, limit=60), 1)
    timed("first index of people", lambda: vedette.refresh(archive=large), 1)
    timed("Python: incidents", lambda: vedette.incidents(archive=large, limit=60), 3)
    timed("Python: people like a track", lambda: vedette.people(5, archive=large))
    for words in (
        ["people", "--like", "5"],
        ["incidents", "--limit", "60"],
        ["search", "red jacket"],
    ):
        command = [VEDETTE, *words, "--archive", large]
        timed(
            f"command: {words[0]}",
            lambda c=command: subprocess.run(c, capture_output=True, check=True),
            3,
        )
    (worst,) = vedette.incidents(archive=large, kind="fight", limit=1)
    vedette.judge(worst.id, "rejected", archive=large)
    timed("re-ranking after a verdict", lambda: vedette.incidents(archive=large, limit=60), 1)
    time_web(large, sys.argv[3])


if __name__ == "__main__":
    main()
