"""Search, teaching, routes and forgetting, on real footage."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import run, scene, write_video

import vedette
from vedette.archive import open_archive
from vedette.archive.database import DATABASE
from vedette.core.spans import merge_spans, without_span
from vedette.retrieval import search_index
from vedette.review.overview import Overview


@pytest.mark.parametrize(
    ("text", "cameras"),
    [
        ("people fighting", {"shop"}),
        ("a man falls down in a bedroom", {"ward"}),
        ("침대 옆 바닥에 쓰러진 사람", {"ward"}),
        ("people walking outdoors", {"north", "south"}),
    ],
)
def test_search(site, text, cameras):
    assert vedette.search(text)[0].camera in cameras


def test_search_is_filtered_and_finds_more_like_a_hit_or_an_incident(site):
    result = run("search", "a", "man", "--camera", "north", "--limit", "2", "--json")
    hits = [json.loads(line) for line in result.stdout.splitlines()]
    assert [hit["camera"] for hit in hits] == ["north", "north"]
    assert hits[0].keys() >= {"id", "score", "file", "start_s", "end_s", "start", "box"}
    assert vedette.search(like=hits[0]["id"])[0].camera in ("north", "south")
    assert vedette.search(like=vedette.incidents(kind="fall")[0].id)[0].camera == "ward"
    assert vedette.search("a man", since="2025-01-01") == []


def test_search_finds_the_same_however_much_is_held_in_memory(site, monkeypatch):
    monkeypatch.setattr(search_index, "SHARD_STILLS", 2)
    indexes = [vedette.SearchIndex(), vedette.SearchIndex(max_bytes=1)]
    for _ in range(2):
        hits = vedette.search("a person")
        assert hits and all(vedette.search("a person", index=each) == hits for each in indexes)
        vedette.forget(camera=hits[0].camera)


def scores(kind):
    return {each.id: each.score for each in vedette.incidents(kind=kind, include_weak=True)}


def test_verdicts_rerank_can_be_taken_back_and_silence_nothing(site):
    before, alerts = scores("fight"), {each.id for each in vedette.incidents()}
    fight = vedette.incidents(kind="fight", camera="shop")[0]
    vedette.judge(fight.id, "rejected")
    assert scores("fight") != before and scores("fight")[fight.id] < fight.score
    assert {each.id for each in vedette.incidents()} >= alerts
    assert [each.id for each in vedette.incidents(verdict="rejected")] == [fight.id]
    vedette.judge(fight.id, None)
    assert scores("fight") == before


def test_verdicts_marks_and_routes_survive_a_rescan_and_a_new_name(site):
    fall, track = vedette.incidents(kind="fall")[0], vedette.people(camera="ward")[0]
    vedette.judge(fall.id, "confirmed")
    vedette.mark(fall.recording, 3, 5, "Slip")
    vedette.set_route("Resident", [track.id])
    vedette.set_camera("ward", rename="Room 4", clock_error_s=60)
    assert vedette.scan(site / "ward", gate=False, precision="float").read
    (again,) = vedette.incidents(verdict="confirmed")
    assert (again.camera, again.kind, f"{again.start:%H:%M}") == ("Room 4", "fall", "13:59")
    assert vedette.incidents(kind="slip")[0].camera == "Room 4"
    assert [t.id for t in vedette.routes()[0].tracks] == [vedette.people(camera="Room 4")[0].id]


def test_new_files_follow_a_renamed_camera(site, tmp_path):
    vedette.set_camera("shop", rename="Till")
    (tmp_path / "shop").mkdir()
    shutil.copy(site / "shop/20240309_150000.mp4", tmp_path / "shop/20240310_150000.mp4")
    assert vedette.scan(tmp_path / "shop", people=False).coverage[0].camera == "Till"
    with pytest.raises(vedette.UsageError, match="already"):
        vedette.set_camera("Till", rename="NORTH")


def test_people_seen_together_cannot_share_a_route(site):
    first, second, *_ = vedette.people(camera="north")
    vedette.set_route("A", [first.id])
    with pytest.raises(vedette.UsageError, match="seen together"):
        vedette.set_route("A", [first.id, second.id])
    assert vedette.routes() == [vedette.Route("A", [first])]


def everything_in(archive):
    return b"".join(path.read_bytes() for path in archive.rglob("*") if path.is_file())


def test_a_forgotten_camera_leaves_no_trace_and_stays_forgotten(site, archive):
    vedette.judge(vedette.incidents(kind="fall")[0].id, "confirmed")
    with open_archive(archive) as store, closing(sqlite3.connect(archive / DATABASE)) as other:
        (entry,) = vedette.coverage(camera="ward")
        stills = store.stills.find(recording_id=entry.recording)
        traces = [still.jpeg[-200:-150] for still in stills] + [stills[0].appearance[:50]]
        traces += [next(store.moments.blocks(entry.recording))[1].vectors.tobytes()[:50]]
        assert sum(trace in everything_in(archive) for trace in traces) > 2
        assert run("forget", "--camera", "ward").returncode == 0
        assert not any(trace in everything_in(archive) for trace in traces)
        assert other.execute("SELECT count(*) FROM annotations").fetchone() == (0,)
    for _ in range(2):
        assert vedette.incidents(camera="ward", include_weak=True) == []
        assert vedette.people(camera="ward") == vedette.search("a person", camera="ward") == []
        assert vedette.coverage(camera="ward")[0].reason == "forgotten"
        vedette.scan(site / "ward", gate=False)
    assert vedette.people(camera="north") and (site / "ward/20240309_140000.mkv").exists()
    vedette.scan(site / "ward", restore=True)
    assert vedette.incidents(kind="fall")[0].camera == "ward"


def test_a_forgotten_person_stays_forgotten_and_the_others_stay(site):
    gone, *others = vedette.people(camera="south")
    assert vedette.forget(tracks=[gone.id]).tracks == 1
    assert vedette.people(camera="south") == others
    assert gone.id not in {track.id for track in vedette.people(vedette.people()[0].id)}
    assert vedette.scan(site / "south", gate=False).read
    assert len(vedette.people(camera="south")) == len(others)


def test_a_forgotten_period_keeps_the_rest_searchable(site, archive):
    vedette.forget(since="2024-03-09 14:00:00", until="2024-03-09 14:00:02")
    assert vedette.people(camera="ward")[0].start_s >= 2
    assert min(hit.start_s for hit in vedette.search("a person", camera="ward")) >= 2
    assert vedette.incidents(kind="fall")[0].camera == "ward"
    with pytest.raises(vedette.UsageError, match="say what"):
        vedette.forget()


def test_a_track_that_goes_on_does_not_bring_back_its_forgotten_crops(site, archive, monkeypatch):
    monkeypatch.setattr("vedette.ingest.scan.SAVE_EVERY_S", 0)
    vedette.forget(camera="north", until="2024-03-09 12:00:02")
    assert vedette.scan(site / "north", gate=False).read
    with closing(sqlite3.connect(archive / DATABASE)) as database:
        first = vedette.coverage(camera="north")[0].recording
        query = "SELECT min(time_s + 3 * n) FROM (SELECT *, recording_id - ? AS n FROM crops)"
        assert database.execute(f"{query} WHERE n IN (0, 1)", [first]).fetchone()[0] > 2


def test_the_timeline_tells_read_from_unread_and_missing(site, archive):
    vedette.incidents()
    with open_archive(archive) as store:
        overview = Overview(store)
    start = overview.extents["shop"][0]
    (lane,) = (each for each in overview.lanes(start, start + 7200, 4) if each.camera == "shop")
    assert [share > 0 for share in lane.read] == [True, False, False, False]
    assert [share > 0 for share in lane.unread] == [False, False, True, False]
    assert lane.alerts[0] >= 1 and lane.score[0] > 0.5 and lane.active[0] > 0
    assert overview.place("north", start - 3 * 3600 + 4).time_s == pytest.approx(1)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9))),
    st.integers(0, 30),
    st.integers(1, 9),
)
def test_removing_a_span(starts, first, length):
    spans = merge_spans((start, start + each) for start, each in starts)
    seconds = {
        s for start, end in without_span(spans, first, first + length) for s in range(start, end)
    }
    assert seconds == {s for a, b in spans for s in range(a, b)} - set(range(first, first + length))


def test_a_scan_does_not_bring_back_forgotten_activity(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.ingest.scan.SAVE_EVERY_S", 0)
    video = write_video(tmp_path / "hall" / "20240309_120000.mp4", scene(14, [(0, 2), (12, 14)]))
    vedette.scan(video, people=False, zone="UTC")
    vedette.forget(until="2024-03-09 12:00:04")
    assert vedette.scan(video, people=False, gate=False).coverage[0].active[0][0] > 4
