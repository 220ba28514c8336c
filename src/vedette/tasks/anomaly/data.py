"""The anomaly task's data: folders of videos, or UCF-Crime."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vedette.core.errors import UsageError
from vedette.tasks.anomaly.ucf_crime import NAMING_FOLDS, NAMING_VIDEOS_PER_CLASS, UcfCrime
from vedette.tasks.folders import NORMAL, LabelledVideo, read_folders
from vedette.tasks.splits import Split, folds, part_of, train_and_test


@dataclass(frozen=True)
class AnomalyData:
    videos: list[LabelledVideo]
    ucf_crime: UcfCrime | None = None

    def part(self, name: str) -> list[LabelledVideo]:
        return part_of(self.videos, name)

    def split(self) -> tuple[Split, str]:
        split, how = train_and_test(self.videos)
        return split, "the official split" if self.ucf_crime else how

    def naming_folds(self) -> tuple[list[Split], str]:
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
    """Where UCF-Crime has both videos and features, `use_videos` chooses."""
    if root.is_dir() and (ucf_crime := UcfCrime(root, use_videos)).is_present():
        return AnomalyData(ucf_crime.videos(), ucf_crime)
    return AnomalyData(read_folders(root))


def with_normal_time(videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
    """The normal videos, and those whose spans say which of their time is not."""
    chosen = [video for video in videos if video.label == NORMAL or video.spans]
    if not chosen:
        raise UsageError("this method learns from normal footage, and there is none")
    return chosen
