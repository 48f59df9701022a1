"""What `auto` means. Each choice follows from sizes and from what members declare, never from a clock."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np

from resample_pipeline.arrays import evenly_spaced
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.decision import Costs, DecisionSettings
from resample_pipeline.metrics.user_function import metric_of
from resample_pipeline.models.base import Family, Refits
from resample_pipeline.models.model import Model
from resample_pipeline.runner.curves.validation import OuterLoop
from resample_pipeline.schemes.base import Scheme, SplitScheme
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.splits import Splits

RARE_CLASS, RARE_LEVEL = 0.2, 4
LEAST_NESTED_UNITS, MANY_UNITS, MANY_UNITS_A_COLUMN = 20, 1000, 20
MOST_OUTER_SPLITS = 50
# How many more splits may be fitted for an assessment, and up to what size of model each holds.
MANY_REFITS, SOME_REFITS = 6000, 330
LARGEST_SIZES = {
    Refits.DOWNDATED: {MANY_REFITS: 26, SOME_REFITS: 130},
    Refits.BATCHED: {MANY_REFITS: 11, SOME_REFITS: 70},
    Refits.ONE_BY_ONE: {SOME_REFITS: 72},
    Refits.PLAINLY: {},
}


def choose_metrics(
    given: list[object], data: Dataset, family: Family, scheme: Scheme, seed: int, decision: DecisionSettings
) -> list[Metric]:
    metrics, taken, costs = [], set[str](), decision.costs or Costs()
    for name in given or _of_decision(decision) or _default_metrics(data, family, scheme, seed):
        if callable(name):  # a user's function never takes the name of another metric
            metric = metric_of(name, data)
            names = ("own_" * k + metric.name for k in count())
            metrics.append(replace(metric, name=next(free for free in names if free not in {*METRICS, *taken})))
            taken.add(metrics[-1].name)
        elif isinstance(name, str) and name in METRICS:
            metrics.append(replace(costs.priced(METRICS[name].for_classes(len(data.classes))), name=name))
        else:
            raise ResampleError(f'metrics: there is no "{name}". {suggest(name, METRICS)}')
    return metrics


def _of_decision(decision: DecisionSettings) -> list[str]:
    if decision.costs:
        return ["cost", "recall", "precision"]
    return ["balanced_error", "error_rate"] if decision.threshold == "tune" else []


def _default_metrics(data: Dataset, family: Family, scheme: Scheme, seed: int) -> list[str]:
    if not data.classes:
        return ["mse"]
    if len(data.classes) > 2 or np.bincount(data.target, minlength=2).min() >= RARE_CLASS * len(data):
        return ["error_rate"]
    if not family.gives_probabilities():
        return ["balanced_error", "error_rate"]
    return ["brier", "auc", "error_rate"] if has_pairs(data, scheme, seed) else ["brier", "error_rate"]


def has_pairs(data: Dataset, scheme: Scheme, seed: int) -> bool:
    """Whether some fit scores rows of two classes, as AUC needs."""
    if not isinstance(scheme, SplitScheme):
        return True
    held_out = next(scheme.splits(data, seed)).held_out
    return bool((held_out.counts(data.target, len(data.classes)).max(axis=1) < held_out.sizes).any())


def affordable_refits(model: Model, dependence: Dependence) -> int:
    """0 where units are too few to split again, or so many that selection flatters little."""
    family, data, columns = model.family, model.data, len(model.features.names)
    if not LEAST_NESTED_UNITS <= dependence.count < max(MANY_UNITS, MANY_UNITS_A_COLUMN * columns):
        return 0
    # Missing values, a formula's scales and rare levels make each split learn its own features.
    totals = (np.bincount(codes + 1) for codes in data.level_codes.values())
    has_rare_levels = any((n[n > 0] < RARE_LEVEL).any() for n in totals)
    relearns = data.has_missing or data.design.learns or family.fits_logs or has_rare_levels
    refits = Refits.ONE_BY_ONE if relearns and family.refits is not Refits.PLAINLY else family.refits
    paths = len(family.paths(model.candidates))
    has_coefficients = family.is_linear or (family.has_likelihood and family.uses_features)
    outputs = data.outputs if has_coefficients else 1
    size = family.width(columns) * outputs * paths + len(model.candidates)
    return next((fits for fits, largest in LARGEST_SIZES[refits].items() if size <= largest), 0)


def assessment(
    asked: str, model: Model, scheme: SplitScheme, dependence: Dependence, seeds: list[int], *, selects: bool
) -> tuple[str, OuterLoop]:
    """The method, with its outer loop if it is nested. With nothing to select, bbc is the curve's own value."""
    refits = affordable_refits(model, dependence) if asked == "auto" and selects else 0
    if not refits and (asked != "nested" or not selects):
        return ("bbc" if asked in ("auto", "nested") else asked), []
    first = next(scheme.splits(model.data, seeds[0]))
    loop = outer_loop(model.data, scheme, dependence, first, seeds)
    inner = 10 if model.leave_one_out else len(first) // first.repeats * scheme.inner(model.data).repeat_count() + 1
    is_affordable = sum(len(splits) for _, splits in loop) * inner <= refits
    return ("nested", loop) if asked == "nested" or is_affordable else ("bbc", [])


def outer_loop(
    data: Dataset, scheme: SplitScheme, dependence: Dependence, first: Splits, seeds: list[int]
) -> OuterLoop:
    """Whole repeats of the job's own splits, as far as they are few. Otherwise k-fold splits."""
    size = len(first) // first.repeats
    if size > MOST_OUTER_SPLITS and scheme.forecasts(data):
        return [(seeds[0], first.take(evenly_spaced(size, MOST_OUTER_SPLITS)))]
    if size > MOST_OUTER_SPLITS or scheme.with_replacement:
        size = min(10, dependence.count)
        scheme = KFold(k=size, repeats=1 if dependence.is_ordered else 3, unit=scheme.unit, gap=scheme.margins().gap)

    def repeats() -> Iterator[tuple[int, Splits]]:
        for seed in seeds if scheme.is_random(data) else seeds[:1]:
            for splits in scheme.splits(data, seed):
                yield from ((seed, splits.take(slice(start, start + size))) for start in range(0, len(splits), size))

    return list(islice(repeats(), max(1, min(MOST_OUTER_SPLITS // size, 20))))
