"""Split videos so that no source is on both sides."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from vedette.core.errors import UsageError
from vedette.tasks.folders import LabelledVideo

Split = tuple[list[LabelledVideo], list[LabelledVideo]]


def part_of(videos: Sequence[LabelledVideo], name: str) -> list[LabelledVideo]:
    """The videos for `train` or `test`; all of them, where the data is not split."""
    if not (chosen := [video for video in videos if video.part in (name, None)]):
        raise UsageError(f"the data has no {name} videos")
    return chosen


def train_and_test(videos: Sequence[LabelledVideo]) -> tuple[Split, str]:
    """Videos to train and to test on, and how they were chosen."""
    if any(video.part for video in videos):
        return (part_of(videos, "train"), part_of(videos, "test")), "the data's own split"
    first, second = halves(videos)
    if not first or not second:
        raise UsageError("there are too few sources to split; add videos, or train/ and test/")
    return (first, second), "the first half of the sources by name trains, the second tests"


def hold_out(videos: Sequence[LabelledVideo], share: float, seed: int) -> Split:
    """Hold out up to `share` of each label, in whole sources. Small sets may get none."""
    by_source = _by_source(videos)
    room = Counter({label: int(n * share + 0.5) for label, n in _count(videos).items()})
    held = set()
    for source in np.random.default_rng(seed).permutation(sorted(by_source)).tolist():
        if _count(by_source[source]) <= room:
            room -= _count(by_source[source])
            held.add(source)
    return _split(videos, held)


def halves(videos: Sequence[LabelledVideo]) -> Split:
    """In order of name, sources go to the first half until their labels have half of theirs."""
    wanted = {label: n / 2 for label, n in _count(videos).items()}
    second = set()
    for source, members in sorted(_by_source(videos).items()):
        counts = _count(members)
        if sum(n * (wanted[label] - n / 2) for label, n in counts.items()) >= 0:
            wanted.update({label: wanted[label] - n for label, n in counts.items()})
        else:
            second.add(source)
    return _split(videos, second)


def folds(videos: Sequence[LabelledVideo], count: int) -> list[Split]:
    """Each source is tested once. It goes to the fold that has the fewest of its labels."""
    sources: list[set[str]] = [set() for _ in range(count)]
    filled: list[Counter[str]] = [Counter() for _ in range(count)]
    by_size = sorted(_by_source(videos).items(), key=lambda pair: (-len(pair[1]), pair[0]))
    for source, members in by_size:
        loads = [(sum(fold[video.label] for video in members), fold.total()) for fold in filled]
        emptiest = loads.index(min(loads))
        sources[emptiest].add(source)
        filled[emptiest] += _count(members)
    return [_split(videos, held) for held in sources]


def _count(videos: Sequence[LabelledVideo]) -> Counter[str]:
    return Counter(video.label for video in videos)


def _by_source(videos: Sequence[LabelledVideo]) -> dict[str, list[LabelledVideo]]:
    by_source = defaultdict(list)
    for video in videos:
        by_source[video.source].append(video)
    return by_source


def _split(videos: Sequence[LabelledVideo], held: set[str]) -> Split:
    return [v for v in videos if v.source not in held], [v for v in videos if v.source in held]
