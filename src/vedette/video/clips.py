"""Stretches of a recording as files: its own packets, or H.264 that any browser plays."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from io import BytesIO
from itertools import chain, dropwhile
from pathlib import Path

import av
import numpy as np

from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UnreadableVideoError
from vedette.core.spans import Span
from vedette.video.decoder import TICKS_PER_SECOND, Packet, packet_time_s
from vedette.video.picture import Picture, Pixels
from vedette.video.recording import Recording

# What Matroska takes as it is. WMV, DV, H.263 and raw pictures are among those that it refuses.
COPIED_CODECS = (
    *("h264", "hevc", "av1", "vp8", "vp9", "mjpeg", "ffv1", "prores"),
    *("mpeg1video", "mpeg2video", "mpeg4", "msmpeg4v3"),
)
PREVIEW_SIDE, MAX_SIDE = 1280, 8192
MIN_STEP_S = 1 / 31
TICK = Fraction(1, 90_000)
# Each fragment can be played as soon as it has arrived.
STREAMED = {
    "movflags": "empty_moov+default_base_moof",
    "frag_duration": "300000",
    "flush_packets": "1",
}

Retouch = Callable[[Pixels, float], Pixels]


def can_cut(recording: Recording) -> bool:
    """Otherwise a clip of it must be encoded again."""
    return recording.stream.codec_context.codec.canonical_name in COPIED_CODECS


def cut_clip(recording: Recording, span: Span, target: Path) -> Span | None:
    """Copy the packets into a Matroska file, from the keyframe before. Returns its span.

    None if that would show anything that must be black.
    """
    packets: list[Packet] = []
    for chunk in recording.chunks_from(span[0]):
        if chunk.start_s >= span[1] and packets:
            break
        packets += chunk.packets
        end_s = chunk.end_s
    packets = list(dropwhile(lambda packet: not packet.is_keyframe, packets))
    if not packets:
        raise UnreadableVideoError("no keyframe comes before the end of the clip")
    if any(map(recording.decoder.hides, packets)):
        return None
    start_s = packet_time_s(packets[0])
    try:
        write_packets(recording, packets, target)
    except (av.ArgumentError, av.InvalidDataError) as error:
        raise UnreadableVideoError("it is too damaged there to be cut") from error
    return start_s, end_s


def write_packets(recording: Recording, packets: list[Packet], target: Path) -> None:
    """As MP4 if `target` ends in .mp4, and otherwise as Matroska."""
    shown = sorted(packet.pts or 0 for packet in packets)
    # Decoding times went with the file's own clock; these keep the order that a muxer wants.
    delay = max(due - (packet.pts or 0) for due, packet in zip(shown, packets, strict=True))
    with av.open(str(target), "w", "mp4" if target.suffix == ".mp4" else "matroska") as file:
        stream = file.add_stream_from_template(recording.stream)
        for packet, due in zip(packets, shown, strict=True):
            packet.stream, packet.time_base, packet.duration = (
                stream,
                Fraction(1, TICKS_PER_SECOND),
                0,
            )
            packet.pts, packet.dts = (packet.pts or 0) - shown[0], due - delay - shown[0]
            file.mux(packet)


def save_clip(
    recording: Recording,
    span: Span,
    target: Path,
    retouch: Retouch | None = None,
    is_preview: bool = False,
) -> None:
    """Write what `encode_clip` makes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.writelines(encode_clip(recording, span, retouch, is_preview))


def encode_clip(
    recording: Recording, span: Span, retouch: Retouch | None = None, is_preview: bool = False
) -> Iterator[bytes]:
    """A fragmented MP4 that starts at `span[0]`, upright and in its true shape, as it is made.

    `retouch` gets each picture's RGB and time.
    """
    pictures, output = pictures_of(recording, span), BytesIO()
    if (first := next(pictures, None)) is None:
        raise UnreadableVideoError("nothing there can be decoded")
    height = first.shorter_side_pixels / min(first.aspect, 1)
    scale = min(1, (PREVIEW_SIDE if is_preview else MAX_SIDE) / height / max(first.aspect, 1))
    width, height = (
        max(2, 2 * round(side * scale / 2)) for side in (height * first.aspect, height)
    )
    options = {
        "preset": "ultrafast" if is_preview else "veryfast",
        "tune": "zerolatency",
        "crf": "21",
    }
    with av.open(output, "w", "mp4", options=STREAMED) as file:
        stream = file.add_stream("libx264", 25, options=options, width=width, height=height)
        stream.codec_context.time_base = TICK
        last_s, frame = -1.0, None
        for picture in chain([first], pictures):
            time_s = picture.time_s - span[0] if frame else 0.0
            if time_s - last_s >= (MIN_STEP_S * 0.9 if is_preview else 1e-3):
                pixels = picture.crop(WHOLE_PICTURE, width, height)
                pixels = retouch(pixels, picture.time_s) if retouch else pixels
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base, last_s = round(time_s / TICK), TICK, time_s
                file.mux(stream.encode(frame))
                yield from _drained(output)
        # The last picture stands to the end, so that the next clip joins on without a hole.
        if frame and (end_s := span[1] - span[0]) - last_s > 3 * MIN_STEP_S:
            for time_s in (end_s - 2 * MIN_STEP_S, end_s - MIN_STEP_S):
                frame.pts, frame.time_base = round(time_s / TICK), TICK
                file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    yield from _drained(output)


def pictures_of(recording: Recording, span: Span) -> Iterator[Picture]:
    """Those of the span, after the one that is showing as it starts."""

    def decoded() -> Iterator[Picture]:
        for chunk in recording.chunks_from(span[0]):
            yield from chunk.decode()
        yield from recording.decoder.finish()

    showing, has_begun = None, False
    for picture in decoded():
        if picture.time_s <= span[0] + 1e-3:
            showing = picture
            continue
        if showing:
            yield showing
            showing, has_begun = None, True
        if picture.time_s >= span[1] and has_begun:
            return
        has_begun = True
        yield picture
    if showing:
        yield showing


def _drained(output: BytesIO) -> Iterator[bytes]:
    if data := output.getvalue():
        output.seek(0)
        output.truncate()
        yield data
