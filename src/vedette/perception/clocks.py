"""Learn where a camera draws its clock, so that ticking does not count as activity."""

from dataclasses import dataclass

from vedette.boxes import Box

MAX_TEXT_HEIGHT = 0.08
LEARNING_S = 6.0
# Text in this strip at the top or bottom may change in every frame, as hundredths of a second do.
EDGE = 0.1
ROW_TOLERANCE = 0.012


def could_be_text(box: Box) -> bool:
    return box.bottom - box.top <= MAX_TEXT_HEIGHT


@dataclass
class _Ticker:
    box: Box
    ticking_s: float = 0.0
    quiet_s: float = 0.0

    def is_in_line_with(self, box: Box) -> bool:
        return (
            self.box.overlaps(box)
            and box.top >= self.box.top - ROW_TOLERANCE
            and box.bottom <= self.box.bottom + ROW_TOLERANCE
        )


class Clocks:
    """A clock is a patch as low as a line of text that keeps changing and never leaves its line."""

    def __init__(self) -> None:
        self._tickers: list[_Ticker] = []

    def observe(self, changed: list[Box], seconds: float) -> None:
        """Learn from the patches that changed over the last `seconds`."""
        unmatched = [box for box in changed if could_be_text(box)]
        for ticker in self._tickers:
            others = [box for box in unmatched if not ticker.is_in_line_with(box)]
            if len(others) < len(unmatched):
                ticker.ticking_s, ticker.quiet_s = ticker.ticking_s + seconds, 0.0
            else:
                ticker.quiet_s += seconds
            unmatched = others
        self._tickers = [ticker for ticker in self._tickers if ticker.quiet_s < LEARNING_S]
        self._tickers += [_Ticker(box) for box in unmatched]

    def rule_out(self, moving: Box) -> None:
        """Something moves smoothly here, so it is a small or distant thing and no clock."""
        if moving.bottom > EDGE and moving.top < 1 - EDGE:
            self._tickers = [
                ticker
                for ticker in self._tickers
                if not (could_be_text(moving) and ticker.box.overlaps(moving))
            ]

    def explain(self, box: Box) -> bool:
        """Whether a changed patch is only a clock."""
        return any(
            ticker.ticking_s >= LEARNING_S and ticker.is_in_line_with(box)
            for ticker in self._tickers
        )
