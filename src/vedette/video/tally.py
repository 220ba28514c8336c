"""Find the footage that a demuxer passes over in silence, by the file's size and header."""

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vedette.core.spans import Gap
from vedette.video.decoder import Packet

# What a whole file may hold before or after its packets: tags, padding, and an index.
SPARE_BYTES, INDEX_BYTES_A_PACKET, SPARE_S = 8192, 32, 1.0
UNREADABLE_REST = "the rest of the file cannot be read"
BARE_FORMATS = ("mpegts", "mpeg", "flv")  # They have little before their first packet.


class Tally:
    """Counts a file's packets as they are read."""

    def __init__(self, container: InputContainer, stream: VideoStream, is_raw: bool) -> None:
        self.bytes = self.pictures = 0
        self._container, self._stream, self._is_raw = container, stream, is_raw
        self._format = container.format.name.split(",")[0]
        self._from_byte: int | None = None
        self._to_byte = 0
        self._last_other_stamp_s = 0.0

    def count(self, packet: Packet) -> bool:
        """Whether it is one of the video's."""
        self.bytes += packet.size
        if (place := packet.pos) is not None:
            self._from_byte = place if self._from_byte is None else self._from_byte
            self._to_byte = max(self._to_byte, place + packet.size)
        if packet.stream is self._stream and packet.size:
            self.pictures += 1
            return True
        if packet.pts is not None:
            self._last_other_stamp_s = float(packet.pts * packet.time_base)
        return False

    def unread(self, last: Packet, duration_s: float, frame_s: float) -> list[Gap]:
        """Once the last packet has been read."""
        spare = SPARE_BYTES + INDEX_BYTES_A_PACKET * self.pictures
        spare += round(self.bytes * SPARE_S / max(duration_s, SPARE_S))
        gaps = []
        if self._has_unread_start(spare):
            gaps.append(Gap(0.0, frame_s, "the start of the file cannot be read"))
        missing = self._stream.frames - self.pictures
        if (promised_s := self._promised_s()) > duration_s + max(0.5, 2 * frame_s):
            gaps.append(Gap(duration_s, promised_s, "the file is cut short"))
        elif self._format == "mov" and missing * frame_s > SPARE_S:
            gaps.append(Gap(duration_s, None, "its edit list hides some pictures"))
        elif missing < 0 and self._has_unread_end(last, spare):
            gaps.append(Gap(duration_s, None, UNREADABLE_REST))
        return gaps

    def _has_unread_start(self, spare: int) -> bool:
        # Matroska may start with attachments, or at a late time, but hardly with both.
        is_late = self._format == "matroska" and self._start_s() > SPARE_S
        return (is_late or self._format in BARE_FORMATS) and (self._from_byte or 0) > spare

    def _has_unread_end(self, last: Packet, spare: int) -> bool:
        """In a raw stream, a blank end becomes part of the last packet."""
        if self._is_raw and bytes(memoryview(last)[-SPARE_BYTES:]) == bytes(SPARE_BYTES):
            return True
        return 0 < self._to_byte < (self._container.size or 0) - spare

    def _promised_s(self) -> float:
        """The length in the header, where packets that it promises are missing."""
        stream = self._stream
        if stream.frames > self.pictures and stream.time_base:
            ticks = stream.frames if self._format == "avi" else stream.duration
            return float((ticks or 0) * stream.time_base)
        if self._format == "matroska" and self._container.duration:
            end_s = self._container.duration / av.time_base
            if end_s > self._last_other_stamp_s + 1:  # Sound may outlast the picture.
                return end_s - self._start_s()
        return 0.0

    def _start_s(self) -> float:
        return max(self._container.start_time or 0, 0) / av.time_base
