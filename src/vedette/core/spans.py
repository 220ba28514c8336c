"""Stretches of time, in seconds from the start of a file."""

from collections.abc import Iterable
from dataclasses import dataclass

Span = tuple[float, float]
# What is left of a span beside an erased one must last this long to count.
MIN_PART_S = 0.05


@dataclass(frozen=True, order=True)
class Gap:
    """A stretch that was not read, or not read whole. `end_s` is None if unknown."""

    start_s: float
    end_s: float | None
    cause: str


def merge_spans(spans: Iterable[Span], bridge_s: float = 0.0) -> list[Span]:
    """The union of spans, in order, joining those at most `bridge_s` apart."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + bridge_s:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def merge_gaps(gaps: Iterable[Gap], bridge_s: float = 0.1) -> list[Gap]:
    """Join touching gaps of one cause, and round them to hundredths of a second."""
    merged: set[Gap] = set()
    spans: dict[str, list[Span]] = {}
    for gap in gaps:
        if gap.end_s is None:
            merged.add(Gap(round(gap.start_s, 2), None, gap.cause))
        else:
            spans.setdefault(gap.cause, []).append((gap.start_s, gap.end_s))
    for cause, of_cause in spans.items():
        for start, end in merge_spans(of_cause, bridge_s):
            merged.add(Gap(round(start, 2), round(end, 2), cause))
    return sorted(merged, key=lambda gap: (gap.start_s, gap.cause))


def without_span(spans: Iterable[Span], start_s: float, end_s: float) -> list[Span]:
    parts = (part for a, b in spans for part in ((a, min(b, start_s)), (max(a, end_s), b)))
    return [(first, last) for first, last in parts if first < last]


def parts_outside(span: Span, erased: Iterable[Span]) -> list[Span]:
    """What is left of a span. Each part keeps just clear of the erased ones."""
    parts = [span]
    for start_s, end_s in erased:
        parts = without_span(parts, start_s - 0.01, end_s + 0.01)
    return [each for each in parts if each == span or each[1] - each[0] >= MIN_PART_S]
