"""Turn a stream's timestamps, faults and all, into seconds from its start."""

from collections import deque
from statistics import median

from vedette.core.spans import Gap

MPEG_WRAP_S = 2**33 / 90_000
# Reordered frames step back by less than this; a clock that was reset steps back by more.
MAX_REORDER_S = 1.0
MIN_GAP_S = 1.1
MIN_GAP_FRAMES = 4
CLOCK_JUMP = "the clock jumps"
MAX_GAP_S = 30 * 24 * 3600


class StreamClock:
    """Gives each packet a time that runs on, through wraps, resets and missing stamps.

    Feed it the stamps in stored order. `frame_s` stands in until the rate has been measured.
    """

    def __init__(self, frame_s: float, wrap_s: float | None = None) -> None:
        self.gaps: list[Gap] = []
        self.notes: list[str] = []
        self.frame_s = frame_s  # How long a frame has lately lasted.
        self._wrap_s = wrap_s
        self._steps: deque[float] = deque(maxlen=15)
        self._time_s: float | None = None
        self._stamp_s: float | None = None
        self._stamp_time_s = 0.0
        self._packets_since_stamp = 0

    def advance(self, stamp_s: float | None, next_stamp_s: float | None = None) -> float:
        """The time of the next packet. The stamp after it tells a lone bad stamp from a jump."""
        expected_s = 0.0 if self._time_s is None else self._time_s + self.frame_s
        self._packets_since_stamp += 1
        # Some recorders stamp many frames alike; only the first of them says anything.
        if stamp_s is None or stamp_s == self._stamp_s or self._is_stray(stamp_s, next_stamp_s):
            self._time_s = expected_s
            return expected_s
        if self._stamp_s is None:
            self._time_s = expected_s
        else:
            self._time_s = self._time_after(self._step_to(stamp_s), expected_s)
        self._stamp_s, self._stamp_time_s = stamp_s, self._time_s
        self._packets_since_stamp = 0
        return self._time_s

    def _step_to(self, stamp_s: float) -> float:
        assert self._stamp_s is not None
        step_s = stamp_s - self._stamp_s
        if self._wrap_s:
            # FFmpeg takes a reset for a wrap, which makes a step back look like a day forward.
            return (step_s + self._wrap_s / 2) % self._wrap_s - self._wrap_s / 2
        return step_s

    def _is_stray(self, stamp_s: float, next_stamp_s: float | None) -> bool:
        if self._stamp_s is None or next_stamp_s is None:
            return False
        step_s, both_steps_s = self._step_to(stamp_s), self._step_to(next_stamp_s)
        return abs(step_s) > MIN_GAP_S + abs(both_steps_s) and both_steps_s >= 0

    def _time_after(self, step_s: float, expected_s: float) -> float:
        if not -MAX_REORDER_S < step_s < MAX_GAP_S:
            if len(self.notes) < 10:
                self.notes.append(
                    f"{CLOCK_JUMP} by {step_s:+.0f} s at {expected_s:.1f} s; "
                    "times run on as if it had not"
                )
            return expected_s
        time_s = self._stamp_time_s + step_s
        if time_s - expected_s + self.frame_s > max(MIN_GAP_S, MIN_GAP_FRAMES * self.frame_s):
            self.gaps.append(Gap(expected_s, time_s, "nothing was recorded"))
        if step_s > 0:
            self._steps.append(step_s / self._packets_since_stamp)
            self.frame_s = median(self._steps)
        return time_s


def seconds_since(zero_s: float, stamp_s: float) -> float:
    """From one MPEG stamp to a later one, through a wrap of the clock."""
    return (stamp_s - zero_s + MAX_REORDER_S) % MPEG_WRAP_S - MAX_REORDER_S
