"""A job's long tables. Each is a function, so that a table which nobody reads costs nothing.

Rows are numbered from 1, as in messages. Candidates are numbered from 0, in the grid's order.
"""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pandas as pd

from resample_pipeline.arrays import evenly_spaced
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.grids import Candidate
from resample_pipeline.results import column_name, flat_row
from resample_pipeline.runner.cross_validation import CrossValidation
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.splits import Splits

Tables = dict[str, Callable[[], pd.DataFrame]]
FOLD_COLUMNS = ("seed", "repeat", "fold", "training_rows", "held_out_rows", "value")
MOST_FOLD_ROWS, MOST_SHOWN_SPLITS, MOST_SHOWN_ROWS = 10**6, 20, 400


def of_curve(plan: Validation, measured: CrossValidation, selected: int) -> Tables:
    candidates, curves = plan.procedure.candidates, [errors.curve for errors in measured.errors]
    return {
        "folds": lambda: _folds(plan, measured, selected),
        "losses": cache(lambda: _losses(plan.problem.data, curves, range(len(candidates)), selected)),
        "predictions": lambda: _predictions(plan, measured.first.first_repeat(), candidates, selected),
        "splits": lambda: _splits(plan.problem.dependence, measured.first_splits),
    }


def of_test_set(plan: Validation, curves: list[Curve], test: HeldOut, selected: int, params: Candidate) -> Tables:
    """Jobs with a test set are compared on it."""
    return {
        "losses": cache(lambda: _losses(test.data, curves, [selected], 0)),
        "test_predictions": lambda: _predictions(plan, test, [params], 0),
    }


def _folds(plan: Validation, measured: CrossValidation, selected: int) -> pd.DataFrame:
    """By metric, then candidate, then split. A huge leave-one-out keeps the selected candidate alone."""
    candidates, places = plan.procedure.candidates, np.arange(len(measured.held_out_sizes))
    is_huge = plan.scheme.is_exhaustive and len(places) * len(candidates) > MOST_FOLD_ROWS
    kept = [selected] if is_huge else list(range(len(candidates)))
    labels = pd.DataFrame(
        [flat_row(candidates[k], {"metric": m.name}, FOLD_COLUMNS) for m in plan.metrics for k in kept]
    )
    labels = labels.astype({name: "category" for name in labels if pd.api.types.is_string_dtype(labels[name])})
    repeats, folds = np.divmod(places, len(places) // len(measured.seeds))
    seeds, repeats = np.take(measured.seeds, repeats), repeats % (len(measured.seeds) // len(plan.seeds))
    splits = [
        np.tile(part, len(labels)) for part in (seeds, repeats, folds, measured.training_sizes, measured.held_out_sizes)
    ]
    values = np.concatenate([errors.metric.report(errors.curve.folds[kept]).ravel() for errors in measured.errors])
    columns = dict(zip(FOLD_COLUMNS, [*splits, values], strict=True))
    return labels.take(np.repeat(np.arange(len(labels)), len(places))).reset_index(drop=True).assign(**columns)


def _losses(data: Dataset, curves: list[Curve], candidates: Iterable[int], selected: int) -> pd.DataFrame:
    """Each held-out row's mean loss, with what a comparison needs to know of the row.

    The first metric has a column for each candidate, and each other metric one for the selected candidate.
    """
    curve, rows = curves[0], curves[0].by_row.rows
    known = {"weight": data.weights, "group": curve.dependence.groups, "time": curve.dependence.times}
    facts = {name: values[rows] for name, values in known.items() if values is not None}
    losses = {f"point_{k}": losses for k, losses in zip(candidates, curve.by_row.losses, strict=True)}
    losses |= {f"selected_{other.metric.name}": other.by_row.at(rows)[selected] for other in curves[1:]}
    return pd.DataFrame({"row": data.positions[rows] + 1, "times_held_out": curve.by_row.counts, **facts, **losses})


def _predictions(plan: Validation, held_out: HeldOut, candidates: list[Candidate], selected: int) -> pd.DataFrame:
    """After the candidates' columns come the selected one's class at any threshold, and ids, groups and times."""
    data, pairs = held_out.data, list(zip(candidates, held_out.predictions, strict=True))
    observed = pd.Categorical.from_codes(held_out.target, pd.Index(data.classes)) if data.classes else held_out.target
    columns: dict[str, object] = (
        {} if data.classes else {column_name(params, "prediction"): values for params, values in pairs}
    )
    for k in [data.positive] if len(data.classes) == 2 else range(len(data.classes)):
        columns |= {column_name(params, f"p_{data.classes[k]}"): values[:, k] for params, values in pairs}
    leading = {"row": data.positions[held_out.rows] + 1, "fold": held_out.folds.owners, "observed": observed}
    if plan.procedure.decision.has_threshold:
        codes = np.nan_to_num(held_out.predictions[selected, :, -1], nan=-1).astype(int)
        columns["predicted"] = pd.Categorical.from_codes(codes, pd.Index(data.classes))
    for name, cells in plan.problem.key_columns().items():
        is_taken = name in leading or name in columns
        columns[f"input_{name}" if is_taken else name] = cells.iloc[data.positions[held_out.rows]].array
    return pd.DataFrame(leading | columns).sort_values("row", kind="stable", ignore_index=True)


def _splits(dependence: Dependence, splits: Splits) -> pd.DataFrame:
    """For a picture: some rows, in order of their unit, in the first splits. 0 unused, 1 training, 2 held out."""
    rows = dependence.members.flat[evenly_spaced(splits.rows, MOST_SHOWN_ROWS)]
    spaced = evenly_spaced(len(splits), MOST_SHOWN_SPLITS)
    columns = {}
    for k in spaced if splits.repeats == 1 else range(min(len(splits), MOST_SHOWN_SPLITS)):
        parts = np.zeros(splits.rows, np.int8)
        parts[splits.training(k)], parts[splits.held_out[k]] = 1, 2
        columns[str(k + 1)] = parts[rows]
    return pd.DataFrame(columns).rename_axis(dependence.unit)
