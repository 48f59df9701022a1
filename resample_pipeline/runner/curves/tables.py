"""A job's long tables. Each is a function, so that a table which nobody reads costs nothing.

Rows are numbered from 1, as in messages. Grid points are numbered from 0, in the grid's order.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.models.grids import Candidate
from resample_pipeline.results import column_name, flat_row
from resample_pipeline.runner.curves.cross_validation import Trace
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.splits import Splits

Tables = dict[str, Callable[[], pd.DataFrame]]
FOLD_COLUMNS = ("seed", "repeat", "fold", "training_rows", "held_out_rows", "value")
MOST_FOLD_ROWS, MOST_SHOWN_SPLITS, MOST_SHOWN_ROWS = 10**6, 20, 400


def of_curve(job: Job, traced: Trace, selected: int) -> Tables:
    data, candidates, (splits, predictions) = job.data, job.model.candidates, traced.first
    size = splits.repeat_segments.sizes[0]
    return {
        "folds": lambda: _folds(job, traced, candidates, selected),
        "losses": cache(lambda: _losses(data, traced.lead, range(len(candidates)))),
        "predictions": lambda: _predictions(
            data, splits.held_out.flat[:size], splits.held_out.segments.owners[:size], predictions[:, :size], candidates
        ),
        "splits": lambda: _splits(job, splits),
    }


def of_test_set(job: Job, test: Curve, predictions: Floats, selected: int) -> Tables:
    """Jobs with a test set are compared on it."""
    assert job.with_test
    (data, rows), candidates = job.with_test, [job.model.candidates[selected]]
    return {
        "losses": cache(lambda: _losses(data, test, [selected])),
        "test_predictions": lambda: _predictions(data, rows, np.zeros(len(rows), np.intp), predictions, candidates),
    }


def _folds(job: Job, traced: Trace, candidates: list[Candidate], selected: int) -> pd.DataFrame:
    """By metric, then grid point, then split. A huge leave-one-out keeps the selected point alone."""
    held_out, training = traced.split_sizes()
    each, places = len(held_out) // len(traced.seeds), np.arange(len(held_out))
    kept = (
        [selected]
        if job.scheme.name == "loocv" and len(places) * len(candidates) > MOST_FOLD_ROWS
        else range(len(candidates))
    )
    labels = pd.DataFrame(
        [
            flat_row(candidates[candidate], {"metric": name}, FOLD_COLUMNS)
            for name in traced.curves
            for candidate in kept
        ]
    )
    labels = labels.astype({name: "category" for name in labels if pd.api.types.is_string_dtype(labels[name])})
    splits = (
        np.repeat(traced.seeds, each),
        places // each % (len(traced.seeds) // len(job.config.seeds)),
        places % each,
        training,
        held_out,
    )
    values = np.concatenate([curve.metric.report(curve.folds[kept]).ravel() for curve in traced.curves.values()])
    columns = dict(zip(FOLD_COLUMNS, [*(np.tile(own, len(labels)) for own in splits), values], strict=True))
    return labels.take(np.repeat(np.arange(len(labels)), len(places))).reset_index(drop=True).assign(**columns)


def _losses(data: Dataset, curve: Curve, candidates: Any) -> pd.DataFrame:
    """Each held-out row's mean loss by the first metric, with what a comparison needs to know of the row."""
    by_row, dependence = curve.by_row, curve.dependence
    rows = by_row.rows
    columns: dict[str, Any] = {"row": data.positions[rows] + 1, "times_held_out": by_row.times}
    known = {"weight": data.weights, "group": dependence.groups, "time": dependence.times}
    columns |= {name: values[rows] for name, values in known.items() if values is not None}
    return pd.DataFrame(
        columns | {f"point_{candidate}": own for candidate, own in zip(candidates, by_row.losses, strict=True)}
    )


def _predictions(
    data: Dataset, rows: Ints, folds: Ints, predictions: Floats, candidates: list[Candidate]
) -> pd.DataFrame:
    """The first repeat's held-out predictions."""
    observed = (
        pd.Categorical.from_codes(data.target[rows], pd.Index(data.classes)) if data.classes else data.target[rows]
    )
    columns: dict[str, Any] = {"row": data.positions[rows] + 1, "fold": folds, "observed": observed}
    if not data.classes:
        columns |= {
            column_name(candidate, "prediction"): own for candidate, own in zip(candidates, predictions, strict=True)
        }
    for k in [data.positive] if len(data.classes) == 2 else range(len(data.classes)):
        columns |= {
            column_name(candidate, f"p_{data.classes[k]}"): own[:, k]
            for candidate, own in zip(candidates, predictions, strict=True)
        }
    return pd.DataFrame(columns).sort_values("row", kind="stable", ignore_index=True)


def _splits(job: Job, splits: Splits) -> pd.DataFrame:
    """For a picture: some rows, in order of their unit, in the first splits. 0 unused, 1 training, 2 held out."""
    rows = job.dependence.members.flat[np.linspace(0, splits.rows - 1, min(splits.rows, MOST_SHOWN_ROWS)).astype(int)]
    spaced = np.unique(np.linspace(0, len(splits) - 1, MOST_SHOWN_SPLITS).astype(int))
    columns = {}
    for k in spaced if splits.repeats == 1 else range(min(len(splits), MOST_SHOWN_SPLITS)):
        parts = np.zeros(splits.rows, np.int8)
        parts[splits.training(k)], parts[splits.held_out[k]] = 1, 2
        columns[str(k + 1)] = parts[rows]
    return pd.DataFrame(columns).rename_axis(job.dependence.unit)
