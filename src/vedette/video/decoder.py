"""Packets to pictures, keeping account of every stretch that would not decode."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import av
from av.video.stream import VideoStream

from vedette.core.machine import cores
from vedette.core.spans import Gap
from vedette.core.zones import Polygon
from vedette.video.container import MAX_PIXELS
from vedette.video.picture import Picture

Packet: TypeAlias = "av.Packet[Any]"
TICKS_PER_SECOND = 1_000_000
# Decoders drop a few frames of intact streams: second fields, and those shown before a keyframe.
HARMLESS_LOSS_S = 0.3
THREADS = min(cores(), 8)
# Recorders halve the width and do not say so: 1080N (some even claim square pixels), half of 4:3,
# and half of PAL's D1. Phones, whose pictures really are upright, use 9:16 and 3:4.
HALF_WIDTH_SHAPES = (8 / 9, 2 / 3, 352 / 576)

DAMAGED = "damaged"
NO_KEYFRAME = "cannot be decoded before the first keyframe"


class Mask(NamedTuple):
    """For a stretch of time, a part of the picture is black. `area` gives that part at a time."""

    start_s: float
    end_s: float
    area: Callable[[float], Polygon]


def packet_time_s(packet: Packet) -> float:
    """The time that `Recording` stamped on a packet."""
    return (packet.pts or 0) / TICKS_PER_SECOND


class Decoder:
    """Decodes one stream, in stretches that each start at a keyframe."""

    def __init__(
        self,
        stream: VideoStream,
        aspect: float | None,
        blackout: tuple[Polygon, ...],
        masks: Sequence[Mask],
        is_live: bool,
    ) -> None:
        self.gaps: list[Gap] = []
        self.notes: list[str] = []
        self.pictures_decoded = 0
        self._context = stream.codec_context
        self._context.thread_type = "AUTO"
        # Each further thread holds a picture back.
        self._context.thread_count = 1 if is_live else THREADS
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._aspect, self._blackout, self._masks = aspect, blackout, masks
        self._pixel_shape = float(stream.sample_aspect_ratio or 0)
        self._awaited_s: list[float] = []  # Times of packets that have given no picture yet.
        self._running = False
        self._failed = False
        self._damaged_since_s: float | None = None
        self._shown_s = 0.0
        self._end_s = 0.0

    def decode(self, packets: Iterable[Packet], end_s: float) -> Iterator[Picture]:
        """Decode on from the last call. The last few pictures come later, or from `finish`."""
        self._end_s = end_s
        for packet in packets:
            time_s = packet_time_s(packet)
            if not self._running:
                self._running, self._shown_s = True, time_s
            if time_s >= self._shown_s and not packet.is_discard:
                self._awaited_s.append(time_s)
            yield from self._pictures(packet)

    def finish(self) -> Iterator[Picture]:
        """End the stretch, so that decoding can start again at any keyframe."""
        if not self._running:
            return
        yield from self._pictures(None)
        self._account_until(self._end_s)
        self._end_damage(self._end_s)
        self._context.flush_buffers()
        self._running = False

    def keyframes(self, packets: Sequence[Packet]) -> list[Picture | None]:
        """Decode keyframes side by side, between stretches; None for each that is not whole."""
        try:
            frames = [frame for each in [*packets, None] for frame in self._context.decode(each)]
        except av.FFmpegError:
            frames = []
        self._context.flush_buffers()
        whole = [frame for frame in frames if not frame.is_corrupt]
        if len(packets) == 1:
            return [self._picture(whole[0], packet_time_s(packets[0])) if whole else None]
        if [frame.pts for frame in whole] != [packet.pts for packet in packets]:
            return [self.keyframes([packet])[0] for packet in packets]
        return [self._picture(f, packet_time_s(p)) for f, p in zip(whole, packets, strict=True)]

    def hides(self, packet: Packet) -> bool:
        """Whether any of its picture must be black, so that it may not be copied."""
        return bool(self._blackout or self._masks_at(packet_time_s(packet)))

    def _pictures(self, packet: "Packet | None") -> Iterator[Picture]:
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            self._failed = True
            return
        for frame in frames:
            time_s = self._shown_s if frame.pts is None else frame.pts / TICKS_PER_SECOND
            time_s = max(time_s, self._shown_s)
            self._account_until(time_s)
            if frame.is_corrupt and self._damaged_since_s is None:
                self._damaged_since_s = time_s
            elif frame.key_frame and not frame.is_corrupt:
                # Until a keyframe, each picture is built on the damaged ones before it.
                self._end_damage(time_s)
            self._shown_s = time_s
            yield self._picture(frame, time_s)

    def _account_until(self, time_s: float) -> None:
        """Note the packets before `time_s` that gave no picture."""
        lost_s = [awaited for awaited in self._awaited_s if awaited < time_s - 1e-4]
        self._awaited_s = [awaited for awaited in self._awaited_s if awaited > time_s + 1e-4]
        if lost_s and not self.pictures_decoded and not self.gaps:
            self.gaps.append(Gap(min(lost_s), time_s, NO_KEYFRAME))
        elif self._damaged_since_s is None and (
            self._failed or (lost_s and time_s - min(lost_s) > HARMLESS_LOSS_S)
        ):
            self._damaged_since_s = min(lost_s, default=time_s)
        self._failed = False

    def _end_damage(self, time_s: float) -> None:
        if self._damaged_since_s is not None and time_s > self._damaged_since_s:
            self.gaps.append(Gap(self._damaged_since_s, time_s, DAMAGED))
            self._damaged_since_s = None

    def _picture(self, frame: av.VideoFrame, time_s: float) -> Picture:
        self.pictures_decoded += 1
        stored = frame.width / frame.height
        pixel_shape = self._pixel_shape or 1
        if not self._aspect and not frame.rotation and self._is_half_width(stored):
            pixel_shape = 2
            self.notes = [
                f"{frame.width}x{frame.height} is taken to be a picture stored at half width; "
                "set the camera's aspect if it is not"
            ]
        black = self._blackout + tuple(mask.area(time_s) for mask in self._masks_at(time_s))
        return Picture(frame, time_s, self._aspect or stored * pixel_shape, black)

    def _masks_at(self, time_s: float) -> list[Mask]:
        return [mask for mask in self._masks if mask.start_s <= time_s <= mask.end_s]

    def _is_half_width(self, stored: float) -> bool:
        if self._pixel_shape not in (0, 1):
            return False
        shapes = HALF_WIDTH_SHAPES[:1] if self._pixel_shape else HALF_WIDTH_SHAPES
        return any(abs(stored - shape) < 0.015 for shape in shapes)
