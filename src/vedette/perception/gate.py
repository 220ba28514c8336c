"""Decide, chunk by chunk, whether anything may have happened. When in doubt, decode."""

from collections import deque
from collections.abc import Iterator
from statistics import median

from vedette.perception.change import find_patches, measure_change
from vedette.perception.clocks import Clocks
from vedette.video.picture import Picture
from vedette.video.recording import MAX_CHUNK_S, Chunk

# A chunk is decoded if its largest packet, or their mean, is this many times the idle norm.
PEAK_BURST, MEAN_BURST = 1.35, 1.4
BURST_SLACK_BYTES = 100
REFINING_PACKETS = 4  # A keyframe and the next few, which sharpen it, vary too much to count.


def pictures_match(clocks: Clocks, before: Picture, after: Picture, apart_s: float) -> bool:
    """Whether only a clock has changed. Clocks are learnt from this."""
    changed = [patch.box for patch in find_patches(measure_change(before.grey, after.grey))]
    clocks.observe(changed, apart_s)
    return all(clocks.explain(box) for box in changed)


class ActivityGate:
    """Passes over a chunk if the keyframes on both sides match and its packets look idle."""

    def __init__(self, clocks: Clocks, enabled: bool = True) -> None:
        self._clocks = clocks
        self._enabled = enabled
        self._idle_sizes: deque[tuple[float, float]] = deque(maxlen=9)
        self._last_look: Picture | None = None

    def pictures(self, chunk: Chunk, following: Chunk | None, moving: bool) -> Iterator[Picture]:
        """Every picture of the chunk, or only its keyframe if it is idle.

        `following` is the next chunk on the timeline, and `moving` says whether something was
        moving as this one began.
        """
        if self._enabled and not moving and following and self._can_compare(chunk, following):
            yield from chunk.recording.decoder.finish()
            first, last = chunk.keyframe, following.keyframe
            if first and last and self._match(first, last, chunk) and not self._has_burst(chunk):
                self._last_look = last
                yield first
                return
            yield from chunk.decode()
            self._last_look = last
            return
        picture = None
        for picture in chunk.decode():
            yield picture
        if picture and self._last_look:
            self._match(self._last_look, picture, chunk)
        self._last_look = picture or self._last_look

    def _can_compare(self, chunk: Chunk, following: Chunk) -> bool:
        return (
            chunk.starts_with_keyframe
            and following.starts_with_keyframe
            and chunk.end_s - chunk.start_s <= MAX_CHUNK_S + 0.05
            and not chunk.looks_damaged()
        )

    def _match(self, before: Picture, after: Picture, chunk: Chunk) -> bool:
        return pictures_match(self._clocks, before, after, chunk.end_s - chunk.start_s)

    def _has_burst(self, chunk: Chunk) -> bool:
        """Something that comes and goes between two keyframes still costs the encoder bytes."""
        sizes = [packet.size for packet in chunk.packets]
        sizes = (
            sizes[REFINING_PACKETS:] if len(sizes) > 2 * REFINING_PACKETS else sizes[1:] or sizes
        )
        peak, mean = max(sizes), sum(sizes) / len(sizes)
        earlier = list(self._idle_sizes)
        self._idle_sizes.append((peak, mean))
        if len(earlier) < 2:
            return True
        usual_peak, usual_mean = (median(column) for column in zip(*earlier, strict=True))
        return bool(
            peak > PEAK_BURST * usual_peak + BURST_SLACK_BYTES
            or mean > MEAN_BURST * usual_mean + BURST_SLACK_BYTES
        )
