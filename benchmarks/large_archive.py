"""Time questions to a large archive, and print them as a Markdown table.

Unless it exists, the large archive is made first from the small one, which must hold people. That
takes about 3.5 GB for a million moments with 100,000 tracks. Memory is read on Linux.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from repeated_archive import START, make

import vedette

VEDETTE = Path(sys.executable).with_name("vedette")
MONTH = {"start": START.timestamp(), "end": START.timestamp() + 30 * 86400}
# Each has the same name and options on the web, in Python and as a command.
QUESTIONS = {
    "60 incidents": ("incidents", {"limit": 60}),
    "the same, of one camera": ("incidents", {"limit": 60, "camera": "camera 3"}),
    "search": ("search", {"text": "someone climbing a fence"}),
    "the first 60 people": ("people", {"limit": 60}),
    "people like a track": ("people", {"like": 5}),
    "coverage": ("coverage", {}),
}


def timed(act: Callable[[], object], repeats: int = 3) -> str:
    times_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        act()
        times_s.append(time.perf_counter() - started)
    return f"{median(times_s):.2f} s"


def command(archive: Path, name: str, options: dict, repeats: int = 1) -> str:
    """Its time and peak memory."""
    words = [value if key == "text" else f"--{key}={value}" for key, value in options.items()]
    peaks_kb = []

    def run() -> None:

        process = subprocess.Popen(
            [VEDETTE, name, *words, "--archive", archive], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{name} failed"
        peaks_kb.append(usage.ru_maxrss)

    return f"{timed(run, repeats)}, {max(peaks_kb) / 1024:,.0f} MB"


@contextmanager
def running(*words: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([VEDETTE, *words], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask_web(archive: Path, footage: Path | None, repeats: int) -> dict[str, str]:
    with ExitStack() as stack:
        server = stack.enter_context(running("serve", "--json", "--port=0", "--archive", archive))
        address, token = json.loads(server.stdout.readline())["url"].split("?token=")

        def get(name: str, options: dict) -> dict:
            url, headers = f"{address}api/{name}?", {"Authorization": f"Bearer {token}"}
            request = urllib.request.Request(url + urlencode(options), headers=headers)
            return json.load(urllib.request.urlopen(request))

        while get("status", {})["working"]:
            time.sleep(1)
        if footage:
            scan = stack.enter_context(running("scan", footage, "--archive", archive))
            time.sleep(10)
        asked = QUESTIONS | {"a month's timeline": ("timeline", MONTH)}
        times = {title: timed(partial(get, *each), repeats) for title, each in asked.items()}
        assert not footage or scan.poll() is None, "the scan ended too soon; give it more footage"
        peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        return times | {"the server's memory": f"{int(peak_kb) / 1024:,.0f} MB"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--moments", type=int, default=1_000_000)
    parser.add_argument("--tracks", type=int, default=100_000)
    parser.add_argument("--footage", type=Path, help="scan this while the web is timed")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is given")
    given = parser.parse_args()
    large, repeats = given.large.absolute(), given.repeats
    row = partial(print, "|", end=" |\n", flush=True)
    print("| | web | Python | command |\n|---|---|---|---|")
    if not large.exists():
        make(given.small, large, given.moments, search=True, tracks=given.tracks)
        row(f"the first ranking | | | {command(large, 'incidents', {'limit': 60})}")
        row(f"indexing people | | | {command(large, 'people', {'like': 5})}")
    for title in ("a kind's first verdict", "a later verdict"):
        (best,) = vedette.incidents(archive=large, kind="fight", verdict="none", limit=1)
        vedette.judge(best.id, "rejected", archive=large)
        row(f"re-ranking after {title} | | | {command(large, 'incidents', {'limit': 60})}")
    # A command's peak memory counts that of this process, so they go before it has grown.
    commands = {title: command(large, *each, repeats) for title, each in QUESTIONS.items()}
    for title, on_web in ask_web(large, given.footage, repeats).items():
        name, options = QUESTIONS.get(title, (None, {}))
        in_python = name and timed(
            partial(getattr(vedette, name), archive=large, **options), repeats
        )
        row(f"{title} | {on_web} | {in_python or ''} | {commands.get(title, '')}")


if __name__ == "__main__":
    main()
