"""Learn where a camera draws its clock, so that ticking does not count as activity."""

from dataclasses import dataclass

from vedette.core.boxes import Box

MAX_TEXT_HEIGHT = 0.09
LEARNING_S, FORGETTING_S = 6.0, 60.0
# Text in this strip at the top or bottom may change in every frame, as hundredths of a second do,
# as long as its last digit stays in place.
EDGE, LAST_DIGIT_TOLERANCE = 0.1, 0.015
DIGITS_REACH = 0.04


def could_be_text(box: Box) -> bool:
    return box.bottom - box.top <= MAX_TEXT_HEIGHT


@dataclass
class _Candidate:
    box: Box
    ticking_s: float = 0.0
    quiet_s: float = 0.0
    last_digit_right: float | None = None

    def survives(self, moving: Box) -> bool:
        if not self.is_in_line_with(moving):
            return True
        if moving.bottom > EDGE and moving.top < 1 - EDGE:
            return False
        self.last_digit_right = self.last_digit_right or moving.right
        return abs(moving.right - self.last_digit_right) < LAST_DIGIT_TOLERANCE

    def has_stopped(self) -> bool:
        """Faint digits can go unseen for a while, so a known clock is given longer."""
        return self.quiet_s >= (FORGETTING_S if self.ticking_s >= LEARNING_S else LEARNING_S)

    def is_in_line_with(self, box: Box) -> bool:
        """Each tick changes other strokes, and now and then the digits beside them."""
        off_line = abs(box.top + box.bottom - self.box.top - self.box.bottom) / 2
        apart = max(box.left - self.box.right, self.box.left - box.right)
        return could_be_text(box) and off_line < MAX_TEXT_HEIGHT / 2 and apart < DIGITS_REACH


class Clocks:
    """A clock is a patch as low as a line of text that keeps changing and never leaves its line."""

    def __init__(self) -> None:
        self._candidates: list[_Candidate] = []

    def observe(self, changed: list[Box], seconds: float) -> None:
        """Learn from the patches that changed over the last `seconds`."""
        unmatched = [box for box in changed if could_be_text(box)]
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
        self._candidates += [_Candidate(box) for box in unmatched]

    def rule_out(self, moving: Box) -> None:
        """Something moves smoothly here, so it is a small or distant thing and no clock."""
        self._candidates = [
            candidate for candidate in self._candidates if candidate.survives(moving)
        ]

    def explain(self, box: Box) -> bool:
        """Whether a changed patch is only a clock."""
        return any(
            candidate.ticking_s >= LEARNING_S and candidate.is_in_line_with(box)
            for candidate in self._candidates
        )
