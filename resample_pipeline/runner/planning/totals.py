"""A sum is no total once rows are dropped for the sake of other columns."""

import numpy as np
import pandas as pd

from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.missing import Complete
from resample_pipeline.errors import counted, listed
from resample_pipeline.runner.planning.problems import Request


def check_totals(request: Request, complete: Complete) -> None:
    if request.plan.config.data.missing != "auto" or not complete.costly:
        return
    table, roles = request.table, request.roles
    for statistic in request.statistics.values():
        if isinstance(statistic, Expression) and statistic.calls("sum"):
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
