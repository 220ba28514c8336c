"""Small generated recordings: a textured scene that a figure crosses at set times."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from conftest import program

from vedette.core.spans import merge_spans
from vedette.perception.reading import Job, Watermark, read_windows

VEDETTE = Path(sys.executable).with_name("vedette")
WIDTH, HEIGHT, FPS = 320, 180, 10
CAMERA = ["-r", 10, "-preset", "ultrafast", "-g", 10, "-bf", 0, "-pix_fmt", "yuv420p"]


def scene(
    seconds, active=(), *, start_s=0, figure_height=60, top=70, noise=0, light=None, clock=None
):
    """RGB frames. `light` gives the gain at a time, and `clock` the text at a time."""
    random = np.random.default_rng(0)
    background = cv2.resize(random.uniform(90, 180, (9, 16, 3)), (WIDTH, HEIGHT))
    for n in range(round(seconds * FPS)):
        time_s = start_s + n / FPS
        frame = background.copy()
        for first_s, last_s in active:
            if first_s <= time_s < last_s:
                left = 60 + round(figure_height / 2 * abs((time_s - first_s) % 6 - 3))
                frame[top : top + figure_height, left : left + figure_height // 2] = (30, 10, 10)
        frame *= light(time_s) if light else 1
        frame += random.normal(0, noise, (HEIGHT, WIDTH, 1)) if noise else 0
        frame = frame.clip(0, 255).astype(np.uint8)
        if clock:
            text, place = clock(time_s)
            cv2.putText(frame, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 255, 255))
        yield frame


def write_video(path, frames, *, keyframe_s=2, tags=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"preset": "veryfast", "g": str(keyframe_s * FPS), "sc_threshold": "0", "bf": "0"}
    with av.open(str(path), "w") as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("libx264", FPS, options=options, width=WIDTH, height=HEIGHT)
        for n, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = n, Fraction(1, FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def ffmpeg(*arguments):
    command = [program("ffmpeg"), "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    subprocess.run(command, check=True)


def active_spans(path, gate=True):
    items = read_windows([Job(path)], gate)
    return merge_spans(item.active for item in items if not isinstance(item, Watermark))


def run(*arguments, **options):
    command = [VEDETTE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
