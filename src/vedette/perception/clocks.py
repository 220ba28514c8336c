"""Learn where a camera draws its clock, so that ticking does not count as activity."""

from dataclasses import dataclass

from vedette.core.boxes import Box


@dataclass(frozen=True)
class ClockSettings:
    """How a clock on the picture is recognised. Lengths are fractions of the picture."""

    max_text_height: float = 0.09
    learning_s: float = 6.0  # Text that has ticked this long is a clock.
    forgetting_s: float = 60.0  # Faint digits can go unseen for a while.
    # Text in this strip at the top or bottom may change in every frame, as hundredths of a second
    # do, as long as its last digit stays in place.
    edge: float = 0.1
    last_digit_tolerance: float = 0.015
    digits_reach: float = 0.04  # A change this far to the side still belongs to the same clock.

    def could_be_text(self, box: Box) -> bool:
        """Say whether the box is no higher than a line of text."""
        return box.bottom - box.top <= self.max_text_height


DEFAULT_CLOCKS = ClockSettings()


@dataclass
class _Candidate:
    box: Box
    settings: ClockSettings
    ticking_s: float = 0.0
    quiet_s: float = 0.0
    last_digit_right: float | None = None

    def survives(self, moving: Box) -> bool:
        if not self.is_in_line_with(moving):
            return True
        if moving.bottom > self.settings.edge and moving.top < 1 - self.settings.edge:
            return False
        self.last_digit_right = self.last_digit_right or moving.right
        return abs(moving.right - self.last_digit_right) < self.settings.last_digit_tolerance

    @property
    def is_clock(self) -> bool:
        return self.ticking_s >= self.settings.learning_s

    def has_stopped(self) -> bool:
        patience_s = self.settings.forgetting_s if self.is_clock else self.settings.learning_s
        return self.quiet_s >= patience_s

    def is_in_line_with(self, box: Box) -> bool:
        """Each tick changes other strokes, and now and then the digits beside them."""
        off_line = abs(box.top + box.bottom - self.box.top - self.box.bottom) / 2
        apart = max(box.left - self.box.right, self.box.left - box.right)
        is_near = (
            off_line < self.settings.max_text_height / 2 and apart < self.settings.digits_reach
        )
        return is_near and self.settings.could_be_text(box)


class Clocks:
    """Learns the clocks of one timeline.

    A clock is a patch as low as a line of text that keeps changing and never leaves its line.
    """

    def __init__(self, settings: ClockSettings = DEFAULT_CLOCKS) -> None:
        self.settings = settings
        self._candidates: list[_Candidate] = []

    def observe(self, changed: list[Box], seconds: float) -> None:
        """Learn from the patches that changed over the last `seconds`."""
        unmatched = [box for box in changed if self.settings.could_be_text(box)]
        for candidate in self._candidates:
            in_line = [box for box in unmatched if candidate.is_in_line_with(box)]
            if in_line:
                candidate.ticking_s, candidate.quiet_s = candidate.ticking_s + seconds, 0.0
            else:
                candidate.quiet_s += seconds
            unmatched = [box for box in unmatched if box not in in_line]
        self._candidates = [
            candidate for candidate in self._candidates if not candidate.has_stopped()
        ]
        self._candidates += [_Candidate(box, self.settings) for box in unmatched]

    def rule_out(self, moving: Box) -> None:
        """Forget the clocks where something moves smoothly: it is a small or distant thing."""
        self._candidates = [
            candidate for candidate in self._candidates if candidate.survives(moving)
        ]

    def explain(self, box: Box) -> bool:
        """Say whether a changed patch is only a clock."""
        return any(
            candidate.is_clock and candidate.is_in_line_with(box) for candidate in self._candidates
        )
