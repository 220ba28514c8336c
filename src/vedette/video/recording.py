"""A recording, read as short chunks of packets that can each be decoded or passed over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Self

import av

from vedette.core.errors import UnreadableVideoError
from vedette.core.spans import Gap, merge_gaps
from vedette.core.zones import Polygon
from vedette.video.container import moving_streams, open_container
from vedette.video.decoder import TICKS_PER_SECOND, Decoder, Mask, Packet, packet_time_s
from vedette.video.growing import GrowingFile
from vedette.video.picture import Picture
from vedette.video.tally import UNREADABLE_REST, Tally
from vedette.video.timestamps import MPEG_WRAP_S, StreamClock, seconds_since

MICROSECOND = timedelta(microseconds=1)
MIN_CHUNK_S = 0.9
MAX_CHUNK_S = 2.1
MAX_CHUNK_PACKETS = 1000
ASSUMED_FPS = 25.0
MAX_READ_ERRORS = 100
MAX_HELD_CHUNKS = 150
SEEK_LEAD_S = 5.0
SEEK_HEAD_PACKETS = 8  # Enough that the jump does not sway the measured frame rate.
INDEXED_FORMATS = ("mov", "matroska", "avi")
RAW_FORMATS = ("h264", "hevc", "vvc", "m4v", "mpegvideo", "mjpeg", "mpjpeg", "jpeg_pipe", "obu")


@dataclass(eq=False)
class Chunk:
    """About two seconds of packets, cut at a keyframe where there is one."""

    recording: "Recording"
    packets: list[Packet]
    start_s: float
    end_s: float
    is_last: bool

    @property
    def starts_with_keyframe(self) -> bool:
        return self.packets[0].is_keyframe

    def looks_damaged(self) -> bool:
        """Whether damage shows without decoding, such as sectors that read as zeros."""
        return any(
            packet.is_corrupt or bytes(32) in (bytes(data[:32]), bytes(data[-32:]))
            for packet in self.packets
            for data in [memoryview(packet)]
        )

    def decode(self) -> Iterator[Picture]:
        return self.recording.decoder.decode(self.packets, self.end_s)


class Recording:
    """One open file. `duration_s`, `gaps` and `notes` grow as it is read.

    `aspect` overrides the picture's shape, and `fps` the rate of a file with no timestamps.
    `has_steady_clock` says that a whole pass met no jump in it, so that seeking is safe.
    `first_stamp_s` is the stamp of second 0, in a file whose start may have been cut out.
    """

    def __init__(
        self,
        path: Path,
        aspect: float | None = None,
        fps: float | None = None,
        has_steady_clock: bool = False,
        blackout: tuple[Polygon, ...] = (),
        growing: GrowingFile | None = None,
        masks: Sequence[Mask] = (),
        first_stamp_s: float | None = None,
    ) -> None:
        self.path, self._first_stamp_s = path, first_stamp_s
        self.duration_s = 0.0
        self._container = open_container(path, growing)
        try:
            self.stream, *self._other_streams = moving_streams(self._container, path)
        except UnreadableVideoError:
            self.close()
            raise
        self.decoder = Decoder(self.stream, aspect, blackout, masks, is_live=bool(growing))
        self._formats = self._container.format.name.split(",")
        self._is_raw = self._formats[0] in RAW_FORMATS
        declared_fps = float(self.stream.codec_context.framerate or 0)
        if not self._is_raw:
            declared_fps = float(self.stream.average_rate or declared_fps)
        is_declared = 0.001 <= declared_fps <= 240
        self._clock = StreamClock(
            frame_s=1 / (fps or (declared_fps if is_declared else ASSUMED_FPS)),
            wrap_s=MPEG_WRAP_S if self._formats[0] in ("mpeg", "mpegts") else None,
        )
        if self._is_raw and not fps and not is_declared:
            self._clock.notes.append(
                f"no timestamps or frame rate, so {ASSUMED_FPS:g} fps is assumed; "
                "set the camera's fps if that is wrong"
            )
        tick = self.stream.time_base or Fraction(1)
        self._ticks = tick.numerator, tick.denominator  # Far quicker than a Fraction.
        self._gaps: list[Gap] = []
        self._tally = Tally(self._container, self.stream, self._is_raw)
        self.is_seekable = has_steady_clock and self._formats[0] in INDEXED_FORMATS
        self._seek_to_s: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()

    @property
    def assumed_frame_s(self) -> float | None:
        """How long a picture is taken to last, if the file has no timestamps to say."""
        return self._clock.frame_s if self._is_raw else None

    @property
    def bytes_read(self) -> int:
        return self._tally.bytes

    @property
    def gaps(self) -> list[Gap]:
        return merge_gaps(self._gaps + self._clock.gaps + self.decoder.gaps)

    @property
    def notes(self) -> list[str]:
        return self._clock.notes + self.decoder.notes

    @property
    def tagged_start(self) -> datetime | None:
        """When the file itself says that it starts: naive if that is the camera's local time."""
        try:
            if self._formats == ["dhav"]:  # Dahua's stamps are local time posing as Unix time.
                stamp = self._container.start_time
                return None if stamp is None else datetime(1970, 1, 1) + stamp * MICROSECOND
            tags = {key.lower(): value for key, value in self._container.metadata.items()}
            start = datetime.fromisoformat(tags["creation_time"])
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        return start if 2001 <= start.year < 2100 else None  # An unset clock says 1970 or 2000.

    def pictures(self) -> Iterator[Picture]:
        """Decode every picture, in order."""
        for chunk in self.chunks():
            yield from chunk.decode()
        yield from self.decoder.finish()

    def packets(self) -> Iterator[Packet]:
        """Read the file once, from start to end, without decoding."""
        for packet in self._timed_packets():
            end_s = packet_time_s(packet) + self._clock.frame_s
            yield packet
            self.duration_s = max(self.duration_s, end_s)
        if not self._tally.pictures:
            raise UnreadableVideoError("its video stream holds no pictures")
        self._note_unread_footage(packet)

    def chunks(self) -> Iterator[Chunk]:
        packets: list[Packet] = []
        start_s = 0.0
        for packet in self.packets():
            time_s = packet_time_s(packet)
            length_s = time_s - start_s
            if packets and (
                length_s >= (MIN_CHUNK_S if packet.is_keyframe else MAX_CHUNK_S)
                or (packet.is_keyframe and not packets[0].is_keyframe)
                or len(packets) >= MAX_CHUNK_PACKETS
            ):
                yield Chunk(self, packets, start_s, self.duration_s, is_last=False)
                packets, start_s = [], time_s
            packets.append(packet)
        yield Chunk(self, packets, start_s, self.duration_s, is_last=True)

    def chunks_from(self, time_s: float) -> Iterator[Chunk]:
        """From the keyframe before `time_s` on, with the times that a whole pass would give."""
        self._seek_to_s = time_s if self.is_seekable and time_s > 2 * SEEK_LEAD_S else None
        chunks = self.chunks()
        yield from from_keyframe_before(chunks, time_s)
        yield from chunks

    def _timed_packets(self) -> Iterator[Packet]:
        """The video's packets, restamped in ticks from the start of the file."""
        origin_s: float | None = None
        for packet, following in pairwise(chain(self._packets_with_seek(), [None])):
            assert packet is not None
            stamp_s = self._stamp_s(packet)
            time_s = self._clock.advance(stamp_s, self._stamp_s(following))
            if stamp_s is not None and packet.pts is not None:
                shown_after_s = packet.pts * self._ticks[0] / self._ticks[1] - stamp_s
                if 0 < shown_after_s < max(2.0, 16 * self._clock.frame_s):
                    time_s += shown_after_s
            if origin_s is None:
                # An edit list marks a lead-in as hidden, and gives it negative stamps.
                hidden_s = -float((packet.pts or 0) * packet.time_base) if packet.is_discard else 0
                origin_s = time_s + max(hidden_s, 0)
                if self._first_stamp_s is not None:
                    shown_s = float((packet.pts or 0) * packet.time_base)
                    origin_s -= seconds_since(self._first_stamp_s, shown_s)
            packet.pts = round((time_s - origin_s) * TICKS_PER_SECOND)
            packet.dts = None
            yield packet

    def _packets_with_seek(self) -> Iterator[Packet]:
        """The first packets set the clock, which then takes the jump for a gap and stays right."""
        packets = self._packets()
        if self._seek_to_s is not None:
            head = list(islice(packets, SEEK_HEAD_PACKETS))
            if stamps := [stamp for packet in head if (stamp := self._stamp_s(packet)) is not None]:
                time_base = head[0].time_base
                yield from head
                target = round((stamps[0] + self._seek_to_s - SEEK_LEAD_S) / time_base)
                self._container.seek(target, stream=self.stream)
                head, packets = [], self._packets()
            yield from head
        yield from packets

    def _stamp_s(self, packet: "Packet | None") -> float | None:
        if packet is None or self._is_raw:
            return None
        stamp = packet.pts if packet.dts is None else packet.dts
        return None if stamp is None else stamp * self._ticks[0] / self._ticks[1]

    def _packets(self) -> Iterator[Packet]:
        for _ in range(MAX_READ_ERRORS):
            try:
                yield from filter(self._tally.count, self._container.demux())
            except (av.FFmpegError, IndexError) as error:
                cause = getattr(error, "strerror", None)
                if cause:  # IndexError is a stream that PyAV did not know when the file opened.
                    end_s = self.duration_s + self._clock.frame_s
                    self._gaps.append(Gap(self.duration_s, end_s, f"read error: {cause}"))
            else:
                return
        self._gaps.append(Gap(self.duration_s, None, UNREADABLE_REST))

    def _note_unread_footage(self, last: Packet) -> None:
        self._gaps += self._tally.unread(last, self.duration_s, self._clock.frame_s)
        for stream in self._other_streams:
            cause = f"video stream {stream.index} was not read; save it as a file of its own"
            self._gaps.append(Gap(0.0, self.duration_s, cause))


def from_keyframe_before(chunks: Iterator[Chunk], time_s: float) -> list[Chunk]:
    """Take chunks until one reaches past `time_s`, and give those that decoding it needs."""
    held: list[Chunk] = []
    for chunk in chunks:
        if chunk.starts_with_keyframe and chunk.start_s <= time_s:
            held.clear()
        held.append(chunk)
        if chunk.end_s > time_s or len(held) > MAX_HELD_CHUNKS:
            break
    return held
