"""The selected model's error within each level of a column."""

import numpy as np
import pandas as pd

from resample_pipeline.results import Segment, number
from resample_pipeline.runner.cross_validation import CrossValidation
from resample_pipeline.runner.curves.scoring import figures
from resample_pipeline.runner.curves.validation import Validation

LEAST_UNITS = 3  # from two, the upper end of an MSE's interval is thousands of times the value


def segments(
    plan: Validation, columns: dict[str, pd.Categorical], measured: CrossValidation, selected: int
) -> list[Segment]:
    """By every metric, from the predictions of the first chunk."""
    held_out, found = measured.first.of_candidates(slice(selected, selected + 1)), []
    dependence = plan.problem.dependence
    optimism = [1 - errors.training[selected] / errors.loss[selected] for errors in measured.errors]
    for column, levels in columns.items():
        codes = levels.codes[held_out.rows]
        for code in np.unique(codes):
            part = held_out.among(codes == code)
            rows = np.unique(part.rows)
            units = len(rows) if dependence.is_ordered else dependence.units_among(rows)
            for metric, share in zip(plan.metrics, optimism, strict=True):
                value, se, *ends = map(number, figures(plan, metric, part, share)[:, 0])
                low, high = ends if units >= LEAST_UNITS else (None, None)
                found.append(
                    Segment(column, str(levels.categories[code]), len(rows), metric.name, value, se, low, high)
                )
    return found
