"""The anomaly task's data: folders of videos, or UCF-Crime."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vedette.core.errors import UsageError
from vedette.core.tables import label_name, read_table, read_text
from vedette.tasks.features import FEATURE_SUFFIXES, FPS
from vedette.tasks.folders import NORMAL, LabelledVideo, read_folders
from vedette.tasks.splits import Split, folds, part_of, train_and_test
from vedette.video.files import find_files
from vedette.video.frames import duration_s

MAX_FRAMES = 30_000_000
TRAIN_LIST, TEST_LIST = "anomaly_train.txt", "anomaly_test.txt"
ANNOTATION = "temporal_anomaly_annotation"
FRAME_COUNTS = "frame_counts.csv"
# Copies of the features add such endings to a video's name.
VIDEO_NAME = re.compile(r"([a-z_]+?)(_?\d+)_x264(?:\.mp4)?(?:_c|_i3d|_c3d)?")
NAMING_FOLDS, NAMING_VIDEOS_PER_CLASS = 4, 50


class UcfCrime:
    """UCF-Crime as it is distributed: videos or features, split lists and test annotations.

    Videos are matched by file name, as the lists name other folders than the zips make.
    """

    def __init__(self, root: Path, use_videos: bool = False) -> None:
        self._root = root
        found = find_files([root])
        self._lists = {path.name.casefold(): path for path in found.sidecars}
        videos = _by_key(found.videos)
        features = _by_key(p for p in found.sidecars if p.suffix.lower() in FEATURE_SUFFIXES)
        self._paths = videos if videos and (use_videos or not features) else features
        self._videos = videos

    def is_present(self) -> bool:
        """Whether the folder holds UCF-Crime's list of training videos."""
        return TRAIN_LIST in self._lists

    def videos(self) -> list[LabelledVideo]:
        """The training videos, and then the test videos with their annotated spans."""
        annotation = next((p for n, p in self._lists.items() if n.startswith(ANNOTATION)), None)
        if annotation is None:
            raise UsageError(f"{self._root} lacks Temporal_Anomaly_Annotation.txt")
        tested = [self._annotated(where, fields) for where, fields in _lines(annotation)]
        if TEST_LIST in self._lists:
            for video in self._listed(TEST_LIST):
                if all(video.path != each.path for each in tested):
                    raise UsageError(f"{annotation} has no line for {video.path.name}")
        counts = frame_counts(self._lists[FRAME_COUNTS]) if FRAME_COUNTS in self._lists else {}
        trained = [replace(video, part="train") for video in self._listed(TRAIN_LIST)]
        videos = [replace(v, frames=counts.get(v.source)) for v in trained + tested]
        return [self._measured(v) if v.part == "test" and not v.frames else v for v in videos]

    def naming_folds(self) -> list[Split] | None:
        """The paper's four folds, if their lists are there."""
        names = [(f"train_00{n}.txt", f"test_00{n}.txt") for n in range(1, NAMING_FOLDS + 1)]
        if not all(name in self._lists for pair in names for name in pair):
            return None
        return [(self._listed(train), self._listed(test)) for train, test in names]

    def _measured(self, video: LabelledVideo) -> LabelledVideo:
        """Features do not say how long their video is, but the video does, if it is there."""
        path = self._videos.get(video.source, video.path)
        return video if path == video.path else replace(video, frames=round(duration_s(path) * FPS))

    def _listed(self, name: str) -> list[LabelledVideo]:
        return [self._video(where, fields[0]) for where, fields in _lines(self._lists[name])]

    def _video(self, where: str, name: str) -> LabelledVideo:
        key = _key(name)
        if key not in self._paths:
            raise UsageError(f"{where}: the video {name} is missing from {self._root}")
        label = NORMAL if key.startswith(NORMAL) else key.rsplit(" ", 1)[0]
        return LabelledVideo(self._paths[key], label_name(label), source=key)

    def _annotated(self, where: str, fields: list[str]) -> LabelledVideo:
        if len(fields) != 6 or not all(re.fullmatch(r"-1|\d+", field) for field in fields[2:]):
            raise UsageError(f"{where}: expected a video, a class and four frame numbers")
        frames = [int(field) for field in fields[2:]]
        # Frames count from 1, and both ends are part of the event.
        pairs = zip(frames[::2], frames[1::2], strict=True)
        spans = tuple(((first - 1) / FPS, last / FPS) for first, last in pairs if last > 0)
        return replace(self._video(where, fields[0]), spans=spans, part="test")


def frame_counts(table: Path) -> dict[str, int]:
    """Read a frame_counts.csv into each video's number of frames, keyed as by `source_of`."""
    rows = read_table(table, ["video", "frames"])
    return {source_of(row["video"]): row.whole_number("frames", MAX_FRAMES) for row in rows}


def source_of(name: str) -> str:
    """One name for a video and every file of its features."""
    return _key(name) or Path(name).stem.casefold()


def _by_key(paths: Iterable[Path]) -> dict[str, Path]:
    return {key: path for path in paths if (key := _key(path.name))}


def _key(name: str) -> str:
    match = VIDEO_NAME.fullmatch(Path(name.replace("\\", "/")).stem.casefold())
    return f"{match[1]} {match[2]}" if match else ""


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.split():
            yield f"{path}, line {number}", fields


@dataclass(frozen=True)
class AnomalyData:
    """A data set's labelled videos, and the ways to split them."""

    videos: list[LabelledVideo]
    ucf_crime: UcfCrime | None = None

    def part(self, name: str) -> list[LabelledVideo]:
        """The videos for `train` or `test`; all of them, where the data is not split."""
        return part_of(self.videos, name)

    def split(self) -> tuple[Split, str]:
        """The videos to train and to test on, and how they were chosen."""
        split, how = train_and_test(self.videos)
        return split, "the official split" if self.ucf_crime else how

    def naming_folds(self) -> tuple[list[Split], str]:
        """Four folds for classifying whole videos, and how they were chosen."""
        if self.ucf_crime and (official := self.ucf_crime.naming_folds()):
            return official, "the official four folds"
        videos, how = self.videos, "four folds by source"
        if self.ucf_crime:
            taken: Counter[str] = Counter()
            videos = []
            for video in sorted(self.videos, key=lambda video: video.source):
                taken[video.label] += 1
                videos += [video] * (taken[video.label] <= NAMING_VIDEOS_PER_CLASS)
            how = (
                "four folds of the first 50 videos of each class, as the official lists are absent"
            )
        if len({video.source for video in videos}) < NAMING_FOLDS:
            raise UsageError(f"four folds need at least {NAMING_FOLDS} sources")
        return folds(videos, NAMING_FOLDS), how


def read_anomaly_data(root: Path, use_videos: bool = False) -> AnomalyData:
    """Read UCF-Crime if `root` holds its lists, and else a folder for each label.

    Where UCF-Crime has both videos and features, `use_videos` chooses.
    """
    if root.is_dir() and (ucf_crime := UcfCrime(root, use_videos)).is_present():
        return AnomalyData(ucf_crime.videos(), ucf_crime)
    return AnomalyData(read_folders(root))


def with_normal_time(videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
    """The normal videos, and those whose spans say which of their time is not."""
    chosen = [video for video in videos if video.label == NORMAL or video.spans]
    if not chosen:
        raise UsageError("this method learns from normal footage, and there is none")
    return chosen
