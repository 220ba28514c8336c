"""Random scans, overwrites, moves, renames, verdicts and erasures, and what must outlast them."""

import hashlib
import json
import shutil
import zipfile
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from media import scene, write_video

import vedette
from vedette.evidence.playback import preview

SECONDS = 9
PLACES = [f"{folder}/20240309_{hour}0000.mp4" for folder in ("hall", "yard") for hour in (12, 13)]
VIDEOS, PICKS = st.integers(0, 3), st.integers(0, 11)


@dataclass
class Footage:
    """What must be true of one video, wherever it is, and where the last scan saw it."""

    content: bytes
    verdict: str | None = None
    marked: set[int] = field(default_factory=set)  # Seconds, each with a mark in its middle.
    erased: set[int] = field(default_factory=set)
    recording: int | None = None
    camera: int | None = None
    place: str = ""


class Archive(RuleBasedStateMachine):
    def __init__(self, contents, folder):
        super().__init__()
        self.footage, self.folder = [Footage(content) for content in contents], folder
        self.on_disk, self.serials = {}, count()
        (archive := folder / "archive").mkdir()
        (archive / "kinds.toml").write_text("[fire]\nthreshold = 1e-9")
        self.at = {"archive": archive}

    @initialize()
    def start(self):
        self.put(0, PLACES[0], False)
        self.put(1, PLACES[2], True)

    @rule(video=VIDEOS, place=st.sampled_from(PLACES), then_scan=st.booleans())
    def put(self, video, place, then_scan):
        """A new file, a move or an overwrite. Whatever was there goes out of reach."""
        for old in [each for each, there in self.on_disk.items() if there is self.footage[video]]:
            self.path(old).unlink()
            del self.on_disk[old]
        self.path(place).parent.mkdir(parents=True, exist_ok=True)
        self.path(place).write_bytes(self.footage[video].content)
        self.on_disk[place] = self.footage[video]
        if then_scan:
            self.scan(again=False)

    @rule(again=st.booleans())
    def scan(self, again):
        report = vedette.scan(self.path(""), people=False, zone="UTC", again=again, **self.at)
        cameras = {each.name: each.id for each in vedette.cameras(**self.at)}
        for place, footage in self.on_disk.items():
            (entry,) = (each for each in report.coverage if each.file == self.path(place))
            assert all(o.recording != entry.recording for o in self.footage if o is not footage)
            footage.recording, footage.camera = entry.recording, cameras[entry.camera]
            footage.place = place

    @rule(
        pick=PICKS, name=st.sampled_from(["hall", "yard", "lobby"]), error=st.sampled_from([0, 90])
    )
    def rename(self, pick, name, error):
        cameras = vedette.cameras(**self.at)
        new = None if name in [each.name for each in cameras] else name
        old = cameras[pick % len(cameras)].name
        vedette.set_camera(old, rename=new, clock_error_s=error, **self.at)

    @rule()
    def move_archive(self):
        self.at["archive"] = self.at["archive"].rename(self.folder / str(next(self.serials)))

    @rule(pick=PICKS, verdict=st.sampled_from(["confirmed", "rejected", None]))
    def judge(self, pick, verdict):
        entry, footage = self.listed(pick)
        for incident in self.incidents(entry):
            vedette.judge(incident.id, verdict, **self.at)
            footage.verdict = verdict

    @rule(pick=PICKS, second=st.integers(0, SECONDS - 1))
    def mark(self, pick, second):
        entry, footage = self.listed(pick)
        span = entry.recording, second + 0.3, second + 0.7, "normal"
        if second in footage.erased:
            with pytest.raises(vedette.UsageError, match="forgotten"):
                vedette.mark(*span, **self.at)
        else:
            vedette.mark(*span, **self.at)
            footage.marked.add(second)

    @rule(pick=PICKS, second=st.integers(0, SECONDS - 1))
    def forget(self, pick, second):
        entry, chosen = self.listed(pick)
        since, until = (entry.start + timedelta(seconds=second + each) for each in (0.2, 0.8))
        listed = {each.recording for each in vedette.coverage(**self.at)}
        vedette.forget(camera=entry.camera, since=since, until=until, **self.at)
        for footage in self.footage:
            is_known = (
                footage.recording in listed or footage.verdict or footage.marked or footage.erased
            )
            if is_known and (footage.camera, footage.place[5:]) == (
                chosen.camera,
                chosen.place[5:],
            ):
                footage.erased.add(second)
                footage.marked.discard(second)

    @rule(pick=PICKS)
    def export(self, pick):
        entry, footage = self.listed(pick)
        out, ids = self.folder / f"{next(self.serials)}.zip", [i.id for i in self.incidents(entry)]
        if ids and self.on_disk.get(footage.place) is footage:
            manifest = zipfile.ZipFile(vedette.export(out, ids, **self.at)).read("manifest.json")
            for clip in json.loads(manifest)["clips"]:
                assert clip["original_sha256"] == hashlib.sha256(footage.content).hexdigest()
                assert is_clear(clip["clip_start_s"], clip["clip_end_s"], footage)
        elif ids:
            with pytest.raises(vedette.VedetteError, match=r"changed since|no longer there"):
                vedette.export(out, ids, **self.at)

    @invariant()
    def nothing_is_lost_misplaced_or_back(self):
        marks, entries = vedette.marks(**self.at), vedette.coverage(**self.at)
        assert {each.recording for each in marks} <= {entry.recording for entry in entries}
        for entry, footage in map(self.listed, range(len(entries))):
            incidents = self.incidents(entry)
            assert {
                int(m.start_s) for m in marks if m.recording == entry.recording
            } == footage.marked
            assert {each.verdict for each in incidents} <= {footage.verdict}
            assert incidents or footage.erased
            assert {int(gap.start_s) for gap in entry.gaps} == footage.erased
            spans = [*entry.active, *((each.start_s, each.end_s) for each in incidents)]
            assert all(is_clear(*span, footage) for span in spans)
            for second in footage.erased:
                with pytest.raises(vedette.VedetteError, match="forgotten"):
                    next(preview(entry.recording, (second + 0.3, second + 0.7), **self.at))

    def path(self, place):
        return Path(self.folder, "footage", place)

    def listed(self, pick):
        entries = vedette.coverage(**self.at)
        entry = entries[pick % len(entries)]
        (footage,) = (each for each in self.footage if each.recording == entry.recording)
        return entry, footage

    def incidents(self, entry):
        found = vedette.incidents(kind="fire", **self.at)
        return [each for each in found if each.recording == entry.recording]

    def teardown(self):
        shutil.rmtree(self.folder)


def is_clear(start_s, end_s, footage):
    return all(end_s < each + 0.21 or start_s > each + 0.79 for each in footage.erased)


def test_no_annotation_is_lost_or_misplaced_and_nothing_erased_comes_back(
    tmp_path, tmp_path_factory
):
    scenes = (scene(SECONDS, [(0, SECONDS)], top=20 + 20 * n) for n in range(4))
    contents = [write_video(tmp_path / "a.mp4", each).read_bytes() for each in scenes]
    run_state_machine_as_test(
        lambda: Archive(contents, tmp_path_factory.mktemp("run")),
        settings=settings(
            max_examples=12, stateful_step_count=30, suppress_health_check=list(HealthCheck)
        ),
    )
