"""What a permutation test cannot answer is refused, with the scheme that can."""

import pandas as pd

from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.schemes.shuffling import Shuffling


def check_permutation(config: Config, plan: Inference, scheme: DrawScheme, shuffling: Shuffling) -> None:
    asked = {"interval.method": config.interval.method != "auto", "study.datasets": config.study.datasets}
    if key := next((key for key, is_asked in asked.items() if is_asked), None):
        raise ResampleError(f"{key}: {scheme.name} gives p-values alone. Remove this key, or use the bootstrap.")
    if not plan.shuffled_statistics:
        _check_terms(plan, scheme, shuffling.column)
    _check_size(plan, scheme, shuffling)


def _check_terms(plan: Inference, scheme: DrawScheme, column: str) -> None:
    model = plan.model
    if not model or column not in model.data.design.features:
        raise ResampleError(
            f'{scheme.name}: "{column}" is no feature, and no statistic reads it, so there is nothing to test. '
            "Name one that is. To test a held-out error against shuffled targets, set diagnostics.permutations."
        )
    if not plan.tests_terms:
        subject = "three classes or more" if model.family.has_likelihood else model.family.name
        raise ResampleError(
            f"{scheme.name}: it tests the coefficients of unpenalised regressions of a number or of two classes, "
            f"and not of {subject}. Use the bootstrap or, for a held-out error, diagnostics.permutations."
        )


def _check_size(plan: Inference, scheme: DrawScheme, shuffling: Shuffling) -> None:
    shuffles, column = shuffling.shuffles, plan.problem.data.columns[shuffling.column]
    if shuffles.count <= scheme.draws and shuffles.count * len(shuffles.codes) > MOST_CELLS / 10:
        raise ResampleError(
            f"{scheme.name}: listing all {shuffles.count:,} arrangements is past the limit on memory. Lower draws."
        )
    if (
        plan.statistics
        and isinstance(column, pd.Categorical)
        and len(shuffles.examples) * len(column) > MOST_CELLS / 50
    ):
        raise ResampleError(
            f'{scheme.name}: "{shuffling.column}" has {len(shuffles.examples):,} levels, which on so many rows is past '
            "the limit on memory. Keep the levels that are compared, with data.where."
        )
