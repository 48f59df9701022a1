"""The selected candidate's held-out predictions, summed up by time. Means are weighted."""

from functools import cache, partial

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.runner.curves.tables import Tables
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.problem import Problem


def of_candidate(plan: Validation, held_out: HeldOut, candidate: int) -> Tables:
    """From the first repeat."""
    data, held_out, makers = plan.problem.data, held_out.first_repeat(), {}
    rows, predictions = held_out.rows, held_out.predictions[candidate]
    responses = predictions[:, data.positive] if data.classes else predictions
    if plan.scheme.forecasts(data) and len(data.classes) <= 2:
        makers["forecast"] = partial(_forecast, plan.problem, rows, responses)
    return {name: cache(make) for name, make in makers.items()}


def _means(labels: Ints, values: Floats, data: Dataset, rows: Ints, count: int = 0) -> Floats:
    weights = weights_or_ones(data.weights, len(data))[rows]
    totals = np.bincount(labels, weights, count)
    return np.bincount(labels, weights * values, count) / np.where(totals > 0, totals, np.nan)


def _forecast(problem: Problem, rows: Ints, predictions: Floats) -> pd.DataFrame:
    """A row for each time. One that was never held out has no prediction."""
    data, dependence = problem.data, problem.dependence
    times, firsts = np.asarray(data.times), dependence.members.firsts
    target = data.target == data.positive if data.classes else data.target
    return pd.DataFrame(
        {
            "time": problem.table.spelled(data.roles["time"]).iloc[data.positions[firsts]].to_numpy(),
            "observed": _means(times, target, data, np.arange(len(data))),
            "prediction": _means(times[rows], predictions, data, rows, dependence.count),
        }
    )
