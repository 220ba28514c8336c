"""A stream's last packets, from which a clip can be cut at once."""

from collections import deque
from pathlib import Path

import av

from vedette.video.clips import can_cut, write_packets
from vedette.video.decoder import TICKS_PER_SECOND, Packet, packet_time_s
from vedette.video.recording import Recording

KEPT_S, MAX_BYTES = 40.0, 64_000_000


class Replay:
    """Times count from the start of the file that is being read."""

    def __init__(self) -> None:
        # Each group starts at a keyframe. A packet is its time and its bytes.
        self._groups: deque[list[tuple[float, bytes]]] = deque()
        self._bytes, self._zero_s = 0, 0.0
        self._recording: Recording | None = None
        self._codec: object = None

    def start_file(self, recording: Recording, runs_on: bool) -> None:
        codec = recording.stream.codec_context.name, recording.stream.codec_context.extradata
        if self._recording and runs_on and codec == self._codec:
            self._zero_s += self._recording.duration_s
        else:
            self._groups, self._bytes = deque(), 0
        self._recording, self._codec = recording, codec

    def add(self, packet: Packet) -> None:
        groups, time_s = self._groups, packet_time_s(packet) + self._zero_s
        if packet.is_keyframe:
            groups.append([])
        if groups:
            groups[-1].append((time_s, bytes(packet)))
            self._bytes += packet.size
        while self._bytes > MAX_BYTES or (len(groups) > 1 and groups[1][0][0] < time_s - KEPT_S):
            self._bytes -= sum(len(data) for _, data in groups.popleft())

    def drop(self, start_s: float, end_s: float) -> None:
        """Let go of this stretch, with all that comes before it and all that is built on it."""
        groups = self._groups
        if groups and groups[-1][-1][0] >= start_s + self._zero_s:
            while groups and groups[0][0][0] <= end_s + self._zero_s:
                self._bytes -= sum(len(data) for _, data in groups.popleft())

    @property
    def can_save(self) -> bool:
        return bool(self._recording and can_cut(self._recording))

    @property
    def suffix(self) -> str:
        is_usual = self._recording and self._recording.stream.codec_context.name in ("h264", "hevc")
        return ".mp4" if is_usual else ".mkv"

    def save(self, since_s: float, target: Path) -> bool:
        """From the keyframe before `since_s` until now. False if it holds no keyframe."""
        groups = list(self._groups)
        first = max(sum(group[0][0] <= since_s + self._zero_s for group in groups) - 1, 0)
        packets = []
        for group in groups[first:]:
            for n, (time_s, data) in enumerate(group):
                packets.append(packet := av.Packet(data))
                packet.pts, packet.is_keyframe = round(time_s * TICKS_PER_SECOND), n == 0
        if packets and self._recording:
            write_packets(self._recording, packets, target)
        return bool(packets)
