import math
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import active_spans, scene, write_video

from vedette.perception.motion import Flow, Motion
from vedette.perception.pace import Mover, PacedEncoder, find_movers
from vedette.perception.reading import Job, Watermark, read_windows
from vedette.perception.regions import find_regions
from vedette.perception.settings import DEFAULT_SETTINGS as SETTINGS
from vedette.video import decoder


@pytest.fixture
def decoded(monkeypatch):
    """The times of the pictures that get decoded."""
    times = []
    original = decoder.Picture
    monkeypatch.setattr(decoder, "Picture", lambda *a: times.append(a[1]) or original(*a))
    return times


@pytest.mark.parametrize(
    "nuisance",
    [
        {"noise": 5},
        {"light": lambda t: 1 - t / 200},
        {"clock": lambda t: (f"22:15:{int(t):02}", (10, 14))},
        {"clock": lambda t: (f"22:15:{int(t):02}", (140, 95))},
    ],
    ids=["noise", "light", "clock", "clock in the middle"],
)
def test_nuisances_are_idle_and_mostly_undecoded(tmp_path, decoded, nuisance):
    assert active_spans(write_video(tmp_path / "idle.mp4", scene(60, **nuisance))) == []
    assert len(decoded) < 600 / 3


def test_quickly_swinging_light_is_idle_though_its_packets_get_it_decoded(tmp_path):
    swinging = scene(60, light=lambda t: 1 + 0.25 * math.sin(t / 6))
    assert active_spans(write_video(tmp_path / "a.mp4", swinging)) == []


def test_a_clock_with_fractions_of_a_second_is_learnt(tmp_path):
    video = write_video(tmp_path / "a.mp4", scene(40, clock=lambda t: (f"{t:05.2f}", (10, 14))))
    assert all(end < 14 for _, end in active_spans(video))


@pytest.mark.parametrize(
    ("span", "keyframe_s", "looks"),
    [
        ((21, 27), 2, {}),
        ((21, 27), 2, {"noise": 5}),
        ((21, 27), 2, {"light": lambda t: 0.1}),
        ((11, 35), 2, {"figure_height": 10}),
        ((11, 35), 2, {"figure_height": 12, "top": 2}),
        ((20.4, 21.4), 2, {}),
        ((22.2, 23.2), 30, {"noise": 5}),
    ],
    ids=["plain", "noisy", "dark", "far", "far at the edge", "between keyframes", "long GOP"],
)
def test_activity_is_seen_from_start_to_end(tmp_path, span, keyframe_s, looks):
    video = write_video(tmp_path / "a.mp4", scene(40, [span], **looks), keyframe_s=keyframe_s)
    assert active_spans(video) == [pytest.approx(span, abs=0.4)]
    assert active_spans(video) == active_spans(video, gate=False)


def test_damage_in_idle_time_is_reported(tmp_path):
    video = write_video(tmp_path / "a.mp4", scene(30, noise=3))
    with av.open(video) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(video.read_bytes())
    content[places[204] : places[212]] = bytes(places[212] - places[204])
    video.write_bytes(content)
    (gap,) = list(read_windows([Job(video)]))[-1].gaps
    assert (gap.start_s, gap.end_s, gap.cause) == (20.4, 22, "damaged")


@pytest.mark.parametrize("seconds", [0.5, 2, 3, 3.2, 3.5, 6.9])
def test_the_windows_that_are_always_encoded_cover_a_clip_of_any_length(tmp_path, seconds):
    video = write_video(tmp_path / "a.mp4", scene(seconds, [(0, 9)]))
    windows = [w for w in read_windows([Job(video)]) if not isinstance(w, Watermark)]
    kept = [w for w in windows if not w.overlaps_only]
    assert kept[0].start_s <= 0.25 and kept[-1].end_s == pytest.approx(seconds)
    assert all(b.start_s <= a.end_s + 0.25 for a, b in pairwise(kept))
    assert len({w.end_s for w in windows}) == len(windows)


def test_only_steady_travel_shares_a_vector_and_only_within_a_block(tmp_path):
    class Counter:
        def submit(self, pictures, region):
            return object()

    video = write_video(tmp_path / "a.mp4", scene(15, [(0, 15)]))
    windows = [w for w in read_windows([Job(video)]) if not isinstance(w, Watermark)]
    region = find_movers(windows[0], SETTINGS.pace, SETTINGS.regions, SETTINGS.change)[0].region

    def encoded(motion_at):
        encoder, ends_s = PacedEncoder(Counter(), SETTINGS.pace), {}
        for window in windows:
            mover = Mover(region, Flow(motion_at(window.end_s), 0.35, 1), SETTINGS.pace)
            for _, vector in encoder.vectors(window, [mover]):
                ends_s.setdefault(vector, window.end_s)
        return list(ends_s.values())

    walking = Motion(speed=0.2, downward=0.03, erratic=0.05)
    assert encoded(lambda _: walking) == [2, 8, 14, 15]
    for change in ({"downward": 0.2}, {"erratic": 0.25}, {"speed": 0.5}, {"speed": 0.1}):
        changed = {4: walking._replace(**change)}
        assert 4 in encoded(lambda end_s, changed=changed: changed.get(end_s, walking))
    assert len(encoded(lambda _: walking._replace(downward=0.5))) == len(windows)


blobs = st.tuples(st.integers(0, 170), st.integers(0, 310), st.integers(8, 90), st.integers(8, 90))


@given(st.lists(blobs, min_size=1, max_size=6))
def test_regions_are_a_few_squares_inside_the_picture_and_on_the_motion(drawn):
    energy = np.zeros((180, 320), np.float32)
    for top, left, height, width in drawn:
        energy[top : top + height, left : left + width] = 20
    regions = find_regions(energy, 1080)
    assert 1 <= len(regions) <= SETTINGS.regions.max_regions
    for region in regions:
        assert min(region.box) >= 0 and max(region.box) <= 1
        assert region.energy.shape[0] == region.energy.shape[1] and region.energy.any()


def test_a_small_figure_keeps_its_region_beside_a_large_one():
    energy = np.zeros((180, 320), np.float32)
    energy[60:140, 10:90], energy[20:34, 290:298] = 90, 20
    large, small = find_regions(energy, 1080)
    assert large.box.right < 0.5 and small.box.left > 0.8
