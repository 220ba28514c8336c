"""Decide, chunk by chunk, whether anything may have happened. When in doubt, decode."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median

from vedette.perception.change import DEFAULT_CHANGE, ChangeSettings, change_between, find_patches
from vedette.perception.clocks import Clocks
from vedette.video.decoder import THREADS
from vedette.video.picture import Picture
from vedette.video.recording import MAX_CHUNK_S, Chunk

# In idle time, this many keyframes are decoded at once, to use every core.
MAX_AHEAD = 3 * THREADS


@dataclass(frozen=True)
class GateSettings:
    """When a chunk is decoded for the sizes of its packets, though its keyframes match."""

    # It is decoded if its largest packet, or their mean, is this many times the idle norm.
    peak_burst: float = 1.35
    mean_burst: float = 1.4
    burst_slack_bytes: int = 100
    # A keyframe and the next few packets, which sharpen it, vary too much to count.
    refining_packets: int = 4
    norm_chunks: int = 9  # The idle norm is the median of this many.


def pictures_match(
    clocks: Clocks,
    before: Picture,
    after: Picture,
    apart_s: float,
    change: ChangeSettings = DEFAULT_CHANGE,
) -> bool:
    """Say whether nothing but a clock differs between two pictures, and teach `clocks` by them."""
    changed = [patch.box for patch in find_patches(change_between(before, after, change), change)]
    clocks.observe(changed, apart_s)
    return all(clocks.explain(box) for box in changed)


class ActivityGate:
    """Passes over a chunk if the keyframes on both sides match and its packets look idle."""

    def __init__(
        self, clocks: Clocks, settings: GateSettings, change: ChangeSettings, enabled: bool = True
    ) -> None:
        self._settings, self._change = settings, change
        self._clocks = clocks
        self._enabled = enabled
        self._idle_sizes: deque[tuple[float, float]] = deque(maxlen=settings.norm_chunks)
        self._reference: Picture | None = None
        self._keyframes: dict[Chunk, Picture | None] = {}
        self._idle_chunks = 0

    def pictures(self, chunk: Chunk, ahead: Sequence[Chunk], moving: bool) -> Iterator[Picture]:
        """Give every picture of the chunk, or only its keyframe if it is idle.

        `ahead` are the next chunks on the timeline, and `moving` says whether something was
        moving as this one began.
        """
        if self._enabled and not moving and ahead and self._can_compare(chunk, ahead[0]):
            yield from chunk.recording.decoder.finish()
            first, last = self._keyframe([chunk]), self._keyframe(ahead)
            del self._keyframes[chunk]
            if first and last and self._match(first, last, chunk) and not self._has_burst(chunk):
                self._reference, self._idle_chunks = last, self._idle_chunks + 1
                yield first
                return
            yield from chunk.decode()
            self._reference, self._idle_chunks = last, 0
            return
        self._keyframes.pop(chunk, None)
        self._idle_chunks = 0
        picture = None
        for picture in chunk.decode():
            yield picture
        if picture and self._reference:
            self._match(self._reference, picture, chunk)
        self._reference = picture or self._reference

    def _keyframe(self, chunks: Sequence[Chunk]) -> Picture | None:
        """The first chunk's. The longer all has been idle, the more are decoded with it."""
        if chunks[0] not in self._keyframes:
            recording = chunks[0].recording
            batch = list(
                takewhile(
                    lambda each: each.recording is recording and each.starts_with_keyframe,
                    chunks[: self._idle_chunks + 1],
                )
            )
            pictures = recording.decoder.keyframes([each.packets[0] for each in batch])
            self._keyframes.update(zip(batch, pictures, strict=True))
        return self._keyframes[chunks[0]]

    def _can_compare(self, chunk: Chunk, following: Chunk) -> bool:
        return (
            chunk.starts_with_keyframe
            and following.starts_with_keyframe
            and chunk.end_s - chunk.start_s <= MAX_CHUNK_S + 0.05
            and not chunk.looks_damaged()
        )

    def _match(self, before: Picture, after: Picture, chunk: Chunk) -> bool:
        return pictures_match(
            self._clocks, before, after, chunk.end_s - chunk.start_s, self._change
        )

    def _has_burst(self, chunk: Chunk) -> bool:
        """Something that comes and goes between two keyframes still costs the encoder bytes."""
        settings, refining = self._settings, self._settings.refining_packets
        sizes = [packet.size for packet in chunk.packets]
        sizes = sizes[refining:] if len(sizes) > 2 * refining else sizes[1:] or sizes
        peak, mean = max(sizes), sum(sizes) / len(sizes)
        earlier = list(self._idle_sizes)
        self._idle_sizes.append((peak, mean))
        if len(earlier) < 2:
            return True
        usual_peak, usual_mean = (median(column) for column in zip(*earlier, strict=True))
        return bool(
            peak > settings.peak_burst * usual_peak + settings.burst_slack_bytes
            or mean > settings.mean_burst * usual_mean + settings.burst_slack_bytes
        )
