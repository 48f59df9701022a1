"""What dropped and left-out rows mean for a sum."""

import numpy as np
import pandas as pd

from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.preparing.missing import Complete
from resample_pipeline.errors import counted, listed
from resample_pipeline.runner.planning.requests import Request


def check_totals(request: Request, complete: Complete) -> None:
    config = request.plan.config
    if config.data.missing == "auto" and complete.costly:
        _check_dropped(request, complete)
    if config.data.time and config.assessment.resolved().fraction and (totals := _totals(request)):
        raise totals[0].refuse(
            "the sum would be no total, as the test set takes the latest times. Run this statistic by itself."
        )


def _check_dropped(request: Request, complete: Complete) -> None:
    table, roles = request.table, request.roles
    for statistic in _totals(request):
        columns = statistic.columns()
        is_lost = ~np.any([pd.isna(roles.read(table, name, roles.role_kind(name))) for name in columns], axis=0)
        is_lost &= roles.kept(table)
        is_lost[complete.rows] = False
        if is_lost.any():
            raise statistic.refuse(
                "the sum would be no total: missing values in "
                f"{listed(name for name in complete.costly if name not in columns)} drop "
                f"{counted(is_lost.sum(), 'row')} with a value of {listed(columns)}. Run this statistic by itself, "
                "or set data.missing=drop to sum the complete rows."
            )


def notes_on_totals(request: Request) -> list[str]:
    """Strata keep the units that data.where leaves out. Without them, the subpopulation's size passes for known."""
    settings, keys = request.roles.settings, [statistic.key for statistic in _totals(request)]
    if not (keys and settings.where and settings.weights) or settings.strata:
        return []
    return [
        f"The standard error of {listed(keys)} takes the number of units that meet data.where as fixed. For a "
        f"subpopulation's total, move the condition into the sum, as in sum(x, {settings.where})."
    ]


def _totals(request: Request) -> list[Expression]:
    return [given for given in request.statistics.values() if isinstance(given, Expression) and given.calls("sum")]
