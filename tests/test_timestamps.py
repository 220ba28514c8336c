import pytest
from hypothesis import given
from hypothesis import strategies as st

from vedette.core.spans import Gap, merge_spans
from vedette.video.timestamps import MPEG_WRAP_S, StreamClock


def play(stamps, **settings):
    clock = StreamClock(frame_s=0.04, **settings)
    return clock, [clock.advance(a, b) for a, b in zip(stamps, [*stamps[1:], None], strict=True)]


@given(st.floats(-1e5, 2e9), st.lists(st.floats(0.01, 1.0), min_size=1, max_size=50))
def test_times_count_from_the_first_stamp_at_any_rate(first, steps):
    offsets = [sum(steps[:n]) for n in range(len(steps) + 1)]
    clock, times = play([first + offset for offset in offsets])
    assert times == pytest.approx(offsets, abs=1e-4)
    assert not clock.gaps and not clock.notes


@given(st.floats(2, 40_000), st.booleans())
def test_a_clock_reset_is_no_gap_even_when_taken_for_a_wrap(back_s, unwrapped):
    stamps = [50_000 + n / 10 - (n >= 20) * (back_s - unwrapped * MPEG_WRAP_S) for n in range(40)]
    clock, times = play(stamps, wrap_s=MPEG_WRAP_S)
    assert times == pytest.approx([n / 10 for n in range(40)], abs=1e-4)
    assert not clock.gaps and len(clock.notes) == 1


def test_a_wrap_passes_unnoticed():
    clock, times = play([(n / 10 - 1) % MPEG_WRAP_S for n in range(20)], wrap_s=MPEG_WRAP_S)
    assert times[-1] == pytest.approx(1.9) and not clock.notes


@given(st.sets(st.integers(2, 38)))
def test_missing_stamps_are_filled_at_the_measured_rate(missing):
    clock, times = play([None if n in missing else n / 10 for n in range(40)])
    assert times == pytest.approx([n / 10 for n in range(40)]) and not clock.gaps


@pytest.mark.parametrize("stray", [-5000, 5000])
def test_one_bad_stamp_moves_nothing(stray):
    clock, times = play([stray if n == 10 else n / 10 for n in range(20)])
    assert times[-1] == pytest.approx(1.9) and not clock.gaps


def test_a_real_gap_keeps_later_offsets():
    clock, times = play([0, 0.5, 1, 60, 60.5])
    assert times[-1] == 60.5
    assert clock.gaps == [Gap(1.5, 60, "nothing was recorded")]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9))))
def test_merged_spans_cover_the_same_time_once(pairs):
    merged = merge_spans((start, start + length) for start, length in pairs)
    covered = {t for start, length in pairs for t in range(start, start + length)}
    assert [t for start, end in merged for t in range(start, end)] == sorted(covered)
