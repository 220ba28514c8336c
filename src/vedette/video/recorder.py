"""Copy a camera's stream into files, for ever. It runs as a process that can be killed.

It reads its `Order` as one line of JSON, so that no password shows in the process list, and ends
when its input does. Each further line names a file to close early. It reports in lines of JSON:
`writing` names the open file, `packets` counts what has arrived, and `error` says why a connection
ended.
"""

import json
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vedette.video.container import FORMATS, MAX_PIXELS
from vedette.video.timestamps import StreamClock

NAME_FORMAT = "%Y%m%dT%H%M%S.%fZ.ts"
TIMEOUT_S, REPORT_EVERY_S = 5.0, 0.5
# The wait between tries is this share of how long the camera has been gone.
WAIT_SHARE, MIN_WAIT_S, MAX_WAIT_S = 0.05, 0.5, 8.0
# Cameras lock an account after a few quick wrong passwords.
REFUSED_WAIT_S = 30.0
COPIED_CODECS = ("h264", "hevc")
UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "h264", "hevc")
TICK = Fraction(1, 90_000)
INPUT_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https",
    "format_whitelist": f"rtsp,{FORMATS}",
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "max_pixels": str(MAX_PIXELS),
}
OUTPUT_OPTIONS = {"flush_packets": "1", "omit_video_pes_length": "0"}
ENCODER_OPTIONS = {
    "preset": "ultrafast",
    "tune": "zerolatency",
    "crf": "23",
    "g": "20",
    "threads": "1",
}


@dataclass(frozen=True)
class Order:
    url: str
    folder: str
    file_s: float
    blackout: Sequence[Sequence[Sequence[float]]]


def main() -> None:
    order = Order(**json.loads(sys.stdin.readline()))
    to_close: deque[str] = deque(maxlen=1)
    threading.Thread(target=_listen, args=[to_close], daemon=True).start()
    lost_at = time.monotonic()
    while True:
        started, cause = time.monotonic(), "the stream ended"
        try:
            with av.open(order.url, options=INPUT_OPTIONS, timeout=TIMEOUT_S) as source:
                _record(source, order, to_close)
        except av.ExitError:
            cause = "it sends nothing"
        except Exception as error:  # Its own text holds the address.
            cause = getattr(error, "strerror", None) or f"no usable video ({type(error).__name__})"
        _report(writing=None, error=cause)
        if time.monotonic() - started > 2 * TIMEOUT_S:
            lost_at = time.monotonic()
        wait_s = min(MIN_WAIT_S + WAIT_SHARE * (time.monotonic() - lost_at), MAX_WAIT_S)
        for _ in range(round((REFUSED_WAIT_S if "401" in cause else wait_s) / REPORT_EVERY_S)):
            time.sleep(REPORT_EVERY_S)
            _report()


def _listen(to_close: deque[str]) -> None:
    to_close.extend(map(str.strip, sys.stdin))
    os._exit(0)


def _report(**news: object) -> None:
    print(json.dumps(news), flush=True)


def _record(source: InputContainer, order: Order, to_close: deque[str]) -> None:
    stream = source.streams.video[0]
    packets = _timed(source, stream)
    is_copied = stream.codec_context.name in COPIED_CODECS and not order.blackout
    file, name, opened_s, last_dts = None, "", 0.0, -1
    try:
        for packet in packets if is_copied else _encoded(packets, order):
            time_s = float(packet.dts * TICK)
            is_due = time_s - opened_s >= order.file_s or name in list(to_close)
            if packet.is_keyframe and (file is None or is_due):
                if file:
                    file.close()
                name = datetime.now(UTC).strftime(NAME_FORMAT)
                (path := Path(order.folder, name)).touch(0o600)
                file, opened_s = av.open(str(path), "w", "mpegts", options=OUTPUT_OPTIONS), time_s
                if is_copied:
                    copy = file.add_stream_from_template(stream)
                    # Unknown until a keyframe has been decoded, and not stored in this format.
                    copy.width, copy.height = copy.width or 16, copy.height or 16
                else:
                    file.add_mux_stream("h264", width=16, height=16)
                _report(writing=name, error=None)
            if file:
                last_dts = packet.dts = max(packet.dts, last_dts + 1)
                packet.pts, packet.stream = max(packet.pts, last_dts), file.streams[0]
                file.mux(packet)
    finally:
        if file:
            file.close()


def _timed(source: InputContainer, stream: VideoStream) -> Iterator[Any]:
    """Packets with times that run on steadily, whatever the camera's clock does."""
    clock, is_untimed = StreamClock(frame_s=0.04), source.format.name in UNTIMED_FORMATS
    reported_at = 0.0
    for count, packet in enumerate(each for each in source.demux(stream) if each.size):
        stamp = packet.pts if packet.dts is None else packet.dts
        stamp_s = None if stamp is None else float(stamp * packet.time_base)
        shown_after_s = float(((packet.pts or 0) - (stamp or 0)) * packet.time_base)
        time_s = clock.advance(time.monotonic() if is_untimed else stamp_s)
        clock.gaps.clear()
        packet.dts = round(time_s / TICK)
        packet.pts = packet.dts + round(shown_after_s / TICK) * (0 < shown_after_s < 2)
        packet.time_base, packet.duration = TICK, 0
        if time.monotonic() - reported_at > REPORT_EVERY_S:
            reported_at = time.monotonic()
            _report(packets=count)
        yield packet


def _encoded(packets: Iterator[Any], order: Order) -> Iterator[Any]:
    """As H.264, so that what is blacked out never reaches the disk."""
    from vedette.video.picture import Picture

    blackout = tuple(tuple((x, y) for x, y in shape) for shape in order.blackout)
    encoder: Any = None
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        for frame in (frame for frame in frames if frame.pts is not None):
            size = frame.width // 2 * 2, frame.height // 2 * 2
            if encoder is None or (encoder.width, encoder.height) != size:
                encoder = av.CodecContext.create("libx264", "w")
                encoder.width, encoder.height = size
                encoder.pix_fmt, encoder.time_base, encoder.options = (
                    "yuv420p",
                    TICK,
                    ENCODER_OPTIONS,
                )
            shown = Picture(frame, 0.0, frame.width / frame.height, blackout).as_frame(*size)
            shown.pts, shown.time_base = frame.pts, TICK
            yield from encoder.encode(shown)


if __name__ == "__main__":
    main()
