"""Open a file by its content, and find the footage in it or say why there is none."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vedette.core.errors import UnreadableVideoError
from vedette.video.growing import GrowingFile

# Playlists (HLS, DASH, concat) are left out: they would open other files and addresses.
FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,dhav,asf,flv,live_flv,ogg,mxf,nut,dv,rm,gif,ivf,obu,ifv,"
    "h264,hevc,vvc,m4v,mpegvideo,mjpeg,mpjpeg,jpeg_pipe,yuv4mpegpipe"
)
MAX_PIXELS = 8192 * 8192
PRIVATE_FRAMING = (b"HXVS", b"HXVT")
ARCHIVES = (b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b")
PACKETS_TO_COMPARE_STREAMS = 300


def open_container(path: Path, growing: GrowingFile | None = None) -> InputContainer:
    """Open a local recording, whatever its name or tags hold."""
    try:
        with path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        raise UnreadableVideoError(f"cannot be opened: {error.strerror}") from error
    if not head:
        raise UnreadableVideoError("the file is empty")
    if head.startswith(PRIVATE_FRAMING):
        raise UnreadableVideoError(
            f"private {head[:4].decode()} framing; convert it with the camera maker's player"
        )
    # PyAV 19 dropped this argument, as it no longer fails on a tag.
    tags = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    options = {"format_whitelist": FORMATS, "max_pixels": str(MAX_PIXELS)}
    if growing:  # Finding out more would mean waiting for it.
        options |= {"analyzeduration": "200000", "fpsprobesize": "0"}
    try:
        return av.open(growing or str(path.absolute()), "r", options=options, **tags)  # type: ignore[call-overload,no-any-return,unused-ignore]
    except av.FFmpegError as error:
        raise UnreadableVideoError(_why_unreadable(head)) from error


def _why_unreadable(head: bytes) -> str:
    if head[4:8] in (b"ftyp", b"mdat"):
        return (
            "the MP4 index (moov) is missing or damaged, as after a power cut; "
            "a repair tool such as untrunc can rebuild it from an intact file of the same camera"
        )
    if head.startswith(ARCHIVES):
        return "a compressed archive; unpack it and scan the result"
    return "not a known video format"


def moving_streams(container: InputContainer, path: Path) -> list[VideoStream]:
    """The video streams that are footage and not a cover picture, largest picture first."""
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise UnreadableVideoError("holds no video stream")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise UnreadableVideoError("its video codec is unknown, or the video is encrypted")
    if len(streams) > 1:
        packets = _count_packets(path)
        streams = [stream for stream in streams if packets[stream.index] > 1] or streams[:1]
    streams.sort(key=lambda stream: -stream.codec_context.width * stream.codec_context.height)
    width, height = streams[0].codec_context.width, streams[0].codec_context.height
    if width * height > MAX_PIXELS:
        raise UnreadableVideoError(f"its {width}x{height} picture is past the limit of 8192x8192")
    return streams


def _count_packets(path: Path) -> Counter[int]:
    packets: Counter[int] = Counter()
    with open_container(path) as container, suppress(av.FFmpegError):
        for packet in islice(container.demux(container.streams.video), PACKETS_TO_COMPARE_STREAMS):
            if packet.stream and packet.size:
                packets[packet.stream.index] += 1
    return packets
