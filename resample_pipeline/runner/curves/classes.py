"""The selected candidate's held-out chances and classes, summed up. Each row counts once, by its weight."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from resample_pipeline.arrays import weights_or_ones
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.confusion import PRECISION, RECALL, SPECIFICITY
from resample_pipeline.metrics.decision import THRESHOLDS, confusion_matrices, losses_of_matrices
from resample_pipeline.metrics.held_out import HeldOut, predicted_classes
from resample_pipeline.runner.curves.scoring import figures
from resample_pipeline.runner.curves.tables import Tables
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.workers.host import quiet_arithmetic

MOST_BINS, LEAST_ROWS_A_BIN, QUANTILES = 10, 20, 201
POSITIVE_SHARE = Metric("observed", lambda rows: 1.0 * (rows.target == rows.data.positive)[None], limits=(0, 1))


def of_candidate(plan: Validation, held_out: HeldOut, candidate: int, threshold: float | None) -> Tables:
    """From the first repeat or, as one bootstrap draw leaves few rows out, from the first chunk of draws."""
    held_out = held_out.of_candidates(slice(candidate, candidate + 1))
    held_out = held_out if plan.scheme.with_replacement else held_out.first_repeat()
    makers = {"confusion": _confusion}
    if len(held_out.data.classes) == 2 and plan.procedure.family.gives_probabilities():
        makers |= {"calibration": partial(_calibration, plan), "thresholds": partial(_thresholds, plan, threshold)}
    return {name: cache(partial(_made, make, held_out)) for name, make in makers.items()}


@quiet_arithmetic()
def _made(make: Callable[[HeldOut], pd.DataFrame], held_out: HeldOut) -> pd.DataFrame:
    return make(_once_each(held_out))


def _once_each(held_out: HeldOut) -> HeldOut:
    """As one pool, in which a row that was held out often weighs no more for that."""
    data, times = held_out.data, np.bincount(held_out.rows, minlength=len(held_out.data))
    if times.max() > 1:
        data = data.with_weights(weights_or_ones(data.weights, len(data)) / times.clip(1))
    return HeldOut.of_one_fit(data, held_out.rows, held_out.predictions)


def _confusion(held_out: HeldOut) -> pd.DataFrame:
    """A row whose classes tie is shared between them, as the error rate has it."""
    classes = held_out.data.classes
    is_best = np.column_stack(predicted_classes(held_out.predictions[0], len(classes)))
    shares = is_best * (weights_or_ones(held_out.weights, len(is_best)) / is_best.sum(axis=1))[:, None]
    counts = np.column_stack([np.bincount(held_out.target, share, len(classes)) for share in shares.T])
    pairs = pd.MultiIndex.from_product([classes] * 2, names=["observed", "predicted"])
    return pairs.to_frame(index=False).assign(rows=counts.ravel())


def _calibration(plan: Validation, held_out: HeldOut) -> pd.DataFrame:
    """Bins of equally many rows, as far as ties allow, with an interval for each one's share of positives."""
    chances, rows = held_out.predictions[0, :, held_out.data.positive], []
    count = int(np.clip(len(np.unique(held_out.rows)) // LEAST_ROWS_A_BIN, 2, MOST_BINS))
    bins = np.quantile(chances, np.arange(1, count) / count).searchsorted(chances)
    for place in np.unique(bins):
        part = held_out.among(bins == place)
        observed, _, low, high = figures(plan, POSITIVE_SHARE, part)[:, 0]
        predicted = np.average(chances[bins == place], weights=part.weights)
        rows.append((predicted, observed, len(np.unique(part.rows)), low, high))
    return pd.DataFrame(rows, columns=["predicted", "observed", "rows", "ci_low", "ci_high"])


def _thresholds(plan: Validation, threshold: float | None, held_out: HeldOut) -> pd.DataFrame:
    """What each threshold gives: the points of the ROC and precision-recall curves, and the job's own metrics."""
    chances = held_out.predictions[0, :, held_out.data.positive]
    tried = np.unique([*THRESHOLDS, *np.quantile(chances, np.linspace(0, 1, QUANTILES)), threshold or 0, 1])
    matrices = confusion_matrices(held_out, chances, tried, np.zeros(len(chances), np.intp), 1)[0]
    asked = [metric for metric in plan.metrics if not metric.needs_probabilities and not metric.is_slow]
    metrics = {metric.name: metric for metric in [*asked, RECALL, SPECIFICITY, PRECISION]}
    values = {name: one.report(losses_of_matrices(one, matrices, held_out.data)) for name, one in metrics.items()}
    # Rounded, so that a rate never steps back by its last digit.
    return pd.DataFrame({"threshold": tried} | {name: column.round(12) for name, column in values.items()})
