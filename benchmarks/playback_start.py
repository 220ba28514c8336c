"""Time from a click on the timeline to a moving picture, in Chromium.

    python benchmarks/playback_start.py ARCHIVE

It clicks at five places along each camera's lane.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

VEDETTE = Path(sys.executable).with_name("vedette")
UNTIL_PLAYING = """() => { window.started = new Promise((resolve) =>
    document.querySelector("video").addEventListener("playing", resolve, { once: true })) }"""


def main() -> None:
    command = [VEDETTE, "serve", "--json", "--port", "0", "--archive", sys.argv[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as browsers:
        try:
            page = browsers.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(json.loads(server.stdout.readline())["url"])
            page.wait_for_timeout(8000)
            for camera in page.locator("#lanes span").all_inner_texts():
                page.locator("#filters select").select_option(camera)
                lane, times_s = page.get_by_label(f"Timeline of {camera}"), []
                for share in (0.1, 0.3, 0.5, 0.7, 0.9):
                    page.evaluate(UNTIL_PLAYING)
                    place, started = (
                        {"x": share * lane.bounding_box()["width"], "y": 9},
                        time.time(),
                    )
                    lane.click(position=place)
                    page.evaluate("() => window.started")
                    times_s.append(time.time() - started)
                    page.keyboard.press("Escape")
                    page.wait_for_timeout(1000)
                print(f"| {camera} | {median(times_s):.2f} s | {max(times_s):.2f} s |")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
