"""What every `eval` shares: a model, or a method that is trained once for each seed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean, stdev

from vedette.errors import UsageError

MAX_SEEDS = 100


def seeds_to_run(
    model: object, method: str | None, seed: int, seeds: int, settings: Mapping[str, object] | None
) -> range:
    if not 1 <= seeds <= MAX_SEEDS:
        raise UsageError(f"seeds must be from 1 to {MAX_SEEDS}, not {seeds}")
    if model and method:
        raise UsageError("give a model or a method, not both")
    if not method and (settings or seeds > 1):
        raise UsageError("settings and seeds apply only to a method that is trained")
    return range(seed, seed + seeds)


def mean_and_spread(
    runs: Iterable[Mapping[str, float | None]],
) -> tuple[dict[str, float], dict[str, float]]:
    """Each figure's mean over the runs that have it, and its standard deviation if several do."""
    values = defaultdict(list)
    for run in runs:
        for name, value in run.items():
            if value is not None:
                values[name].append(value)
    means = {name: fmean(each) for name, each in values.items()}
    return means, {name: stdev(each) for name, each in values.items() if len(each) > 1}
