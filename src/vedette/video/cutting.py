"""Remove stretches from the MPEG-TS files that `watch` records, and leave the rest in its place."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av

from vedette.core.spans import Span
from vedette.video.container import open_container
from vedette.video.recorder import OUTPUT_OPTIONS
from vedette.video.timestamps import seconds_since

STAMPS = 2**33  # MPEG's stamps wrap here, so adding this changes none, and none is negative.
KEEP_STAMPS = {"mpegts_copyts": "1"}


def first_stamp_s(path: Path) -> float | None:
    """The stamp that counts as second 0. None if the file holds no picture."""
    with open_container(path) as source:
        for packet in source.demux(source.streams.video[:1]) if source.streams.video else ():
            if packet.size and packet.pts is not None:
                return float(packet.pts * packet.time_base)
    return None


def copy_without(path: Path, zero_s: float, spans: Sequence[Span], target: Path) -> bool:
    """Leave out each span up to the next keyframe. `zero_s` is the stamp of second 0.

    False if no picture is left.
    """
    is_cut, is_any_left = False, False
    with (
        open_container(path) as source,
        av.open(str(target), "w", "mpegts", options=OUTPUT_OPTIONS | KEEP_STAMPS) as file,
    ):
        stream = source.streams.video[0]
        copy: Any = file.add_mux_stream(stream.codec_context.name, width=16, height=16)
        for packet in source.demux(stream):
            if not packet.size or packet.pts is None or packet.dts is None:
                continue
            time_s = seconds_since(zero_s, float(packet.pts * packet.time_base))
            is_inside = any(first_s <= time_s <= last_s for first_s, last_s in spans)
            is_cut = is_inside or (is_cut and not packet.is_keyframe)
            if not is_cut:
                packet.pts, packet.dts = packet.pts + STAMPS, packet.dts + STAMPS
                packet.stream, is_any_left = copy, True
                file.mux(packet)
    return is_any_left
