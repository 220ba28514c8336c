"""Measure the tracker against a MOTChallenge sequence's labels."""

from dataclasses import asdict, dataclass
from pathlib import Path

from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.networks.runtime import Precision
from vedette.perception.people.detector import Detector
from vedette.perception.people.tracks import join_updates
from vedette.perception.pipeline import Perceivers, analyse
from vedette.perception.reading import Job
from vedette.tasks.tracking import mot
from vedette.tasks.tracking.metrics import TrackingScores, score_tracking
from vedette.video.frames import frame_times_and_size


@dataclass(frozen=True)
class TrackingEvaluation(TrackingScores):
    """The tracker's scores on one sequence, and how many tracks it made."""

    tracks: int
    protocol: str


def evaluate_tracking(
    data: PathLike,
    *,
    detector: str | None = None,
    precision: Precision | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> TrackingEvaluation:
    """Track the people in one sequence as `scan` does. `out` gets the tracks, as tracks.txt."""
    finder = Detector(detector, precision)
    updates = []
    with mot.open_sequence(Path(data)) as sequence:
        times_s, size = frame_times_and_size(sequence.video, sequence.fps)
        if (last := sequence.labels[:, 0].max()) > len(times_s):
            raise UsageError(
                f"the labels reach frame {last:g}, and there are {len(times_s)} frames"
            )
        for result in analyse([Job(sequence.video, fps=sequence.fps)], Perceivers(tracker=finder)):
            if result.mark.refusal:
                raise VedetteError(f"{sequence.video}: {result.mark.refusal}")
            on_progress(Progress("Tracking", result.mark.until_s, times_s[-1]))
            updates += [update for update in result.tracks if update.label == "person"]
    paths = [update.path for update in join_updates(updates)]
    found = mot.to_rows(enumerate(paths, 1), times_s, size)
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        mot.write_rows(Path(out, "tracks.txt"), found)
    scores = score_tracking(*mot.without_distractors(sequence.labels, found))
    protocol = (
        f"{finder.model.hub_name} as in a scan, on all {len(times_s)} frames; HOTA over overlaps "
        "of 0.05 to 0.95, IDF1 and MOTA at 0.5; labels whose 7th field is 0 are left out"
    )
    return TrackingEvaluation(**asdict(scores), tracks=len(paths), protocol=protocol)
