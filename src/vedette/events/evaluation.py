"""Measure the incidents that `scan` finds against clips that are sorted into folders."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean

from vedette.archive.cameras import Camera
from vedette.archive.incidents import StoredIncident
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import Timeline
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.events.detector import IncidentDetector
from vedette.events.habits import Habits
from vedette.events.kind_files import load_kinds
from vedette.events.kinds import Kind, described_kinds
from vedette.events.policy import policy_for
from vedette.events.prompts import PromptScorer
from vedette.events.proposals import KindProposer, default_perceivers
from vedette.events.scorers import Columns, score_moments
from vedette.networks.runtime import Precision, best_precision
from vedette.perception.moments import Moments
from vedette.perception.pipeline import Perceivers, analyse_clips
from vedette.tasks.folders import NORMAL, LabelledVideo, read_folders
from vedette.tasks.metrics import auc_interval, roc_auc
from vedette.tasks.report import require_plots, start_report
from vedette.video.files import Content


@dataclass(frozen=True)
class ClipResult:
    """For each kind, the clip's best score and how many incidents reach the threshold."""

    file: Path
    label: str
    source: str
    duration_s: float
    scores: dict[str, float]
    alerts: dict[str, int]


@dataclass(frozen=True)
class KindEvaluation:
    clips: int
    threshold: float
    auc: float | None
    auc_interval: tuple[float, float] | None
    recall: float | None
    false_alarms: int


@dataclass(frozen=True)
class IncidentEvaluation:
    """`auc` and `recall` are means over `kinds`, and false alarms their sum."""

    protocol: str
    auc: float | None
    recall: float | None
    false_alarms_per_hour: float | None
    normal_s: float
    kinds: dict[str, KindEvaluation]
    clips: list[ClipResult]


def evaluate_incidents(
    data: PathLike,
    *,
    kinds_file: PathLike | None = None,
    gate: bool = True,
    people: bool = True,
    precision: Precision | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> IncidentEvaluation:
    """`data` has a folder per kind and `normal/`. With only normal clips, count false alarms.

    Predictions and plots are saved in the folder `out`, if it is given.
    """
    require_plots(out)
    videos = read_folders(Path(data))
    kinds = described_kinds(load_kinds(Path(kinds_file) if kinds_file else None))
    labels = {video.label for video in videos} - {NORMAL}
    if unknown := labels - {kind.name for kind in kinds}:
        raise UsageError(
            f"no kind is called {min(unknown)!r}; name the folders normal, "
            f"{', '.join(kind.name for kind in kinds)}, or describe the kind with --kinds"
        )
    perceivers = default_perceivers(precision, None, people, KindProposer(kinds))
    clips = list(_score_clips(videos, kinds, perceivers, gate, on_progress))
    by_kind = {k.name: _evaluate_kind(k, clips) for k in kinds if k.name in labels or not labels}
    normal_s = sum(clip.duration_s for clip in clips if clip.label == NORMAL)
    aucs = [kind.auc for kind in by_kind.values() if kind.auc is not None]
    recalls = [kind.recall for kind in by_kind.values() if kind.recall is not None]
    false_alarms = sum(kind.false_alarms for kind in by_kind.values())
    if out:
        _save_report(Path(out), clips, list(by_kind))
    return IncidentEvaluation(
        protocol=(
            f"{len(clips)} clips from {len({clip.source for clip in clips})} sources, each its own "
            "camera and scored by its best moment; each kind against normal; recall and false "
            "alarms at the kind's threshold, with each event counted as its likeliest kind, "
            "and none for a kind that is only ranked; "
            "intervals by bootstrap over sources; "
            f"{precision or best_precision()} encoder, {'with' if people else 'without'} people, "
            f"activity gate {'on' if gate else 'off'}"
        ),
        auc=fmean(aucs) if aucs else None,
        recall=fmean(recalls) if recalls else None,
        false_alarms_per_hour=false_alarms * 3600 / normal_s if normal_s else None,
        normal_s=round(normal_s, 2),
        kinds=by_kind,
        clips=clips,
    )


def _score_clips(
    videos: Sequence[LabelledVideo],
    kinds: Sequence[Kind],
    perceivers: Perceivers,
    gate: bool,
    on_progress: OnProgress,
) -> Iterator[ClipResult]:
    scorer = PromptScorer(kinds)
    analysed = analyse_clips([video.path for video in videos], perceivers, gate)
    for done, (video, (moments, duration_s)) in enumerate(zip(videos, analysed, strict=True)):
        on_progress(Progress(video.path.name, done, len(videos)))
        scores, alerts = {kind.name: 0.0 for kind in kinds}, {kind.name: 0 for kind in kinds}
        for each in incidents_in_clip(moments, duration_s, scorer):
            scores[each.kind] = max(scores[each.kind], each.score)
            alerts[each.kind] += each.alert
        yield ClipResult(video.path, video.label, video.source, duration_s, scores, alerts)


def incidents_in_clip(
    moments: Moments, duration_s: float, scorer: PromptScorer, habits: Habits | None = None
) -> list[StoredIncident]:
    """What `incidents --all` would list for a camera with this one clip, and these habits."""
    camera, start = Camera("clip", "UTC"), datetime.fromtimestamp(0, UTC)
    record = StoredRecording(Path(), camera, Content(), 0, start, "name", scanned_s=duration_s)
    columns = Columns(list(scorer.kinds), partial(score_moments, [scorer], habits, None))
    detector = IncidentDetector(Timeline.of([record]), columns)
    if moments:
        detector.add_moments(moments, 0.0, {1: len(moments)})
    return detector.incidents({kind: policy_for(camera, kind) for kind in scorer.kinds}, ())


def _save_report(folder: Path, clips: Sequence[ClipResult], kinds: Sequence[str]) -> None:
    from vedette.tasks.plots import plot_confusion, plot_roc

    start_report(folder, map(asdict, clips))
    curves = {}
    for kind in kinds:
        tested = [clip for clip in clips if clip.label in (kind, NORMAL)]
        curves[kind] = ([c.label == kind for c in tested], [c.scores[kind] for c in tested], None)
    plot_roc(folder / "roc.png", curves)
    named = [
        max(filter(c.alerts.get, c.alerts), key=c.scores.__getitem__, default=NORMAL) for c in clips
    ]
    plot_confusion(
        folder / "confusion.png", list(zip([c.label for c in clips], named, strict=True))
    )


def _evaluate_kind(kind: Kind, clips: Sequence[ClipResult]) -> KindEvaluation:
    clips = [clip for clip in clips if clip.label in (kind.name, NORMAL)]
    labels = [clip.label == kind.name for clip in clips]
    scores = [clip.scores[kind.name] for clip in clips]
    found = [clip.alerts[kind.name] > 0 for clip in clips if clip.label == kind.name]
    return KindEvaluation(
        clips=len(found),
        threshold=kind.threshold,
        auc=roc_auc(labels, scores),
        auc_interval=auc_interval(labels, scores, [clip.source for clip in clips]),
        recall=fmean(found) if found else None,
        false_alarms=sum(clip.alerts[kind.name] for clip in clips if clip.label == NORMAL),
    )
