"""What a plan asks of its table: the columns' roles, and the statistics and points that it names."""

from dataclasses import dataclass, replace
from typing import Self, cast

from resample_pipeline.analysis.at_points import Point, parse_at
from resample_pipeline.analysis.quantities import Statistic
from resample_pipeline.analysis.statistics import parse_statistic
from resample_pipeline.config.compose import Plan
from resample_pipeline.data.conditions import Conditions
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.preparing.roles import Roles, assign_roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.runner.planning.sources import Sources, Stacked
from resample_pipeline.usercode import is_users, load_trusted


@dataclass(frozen=True, eq=False)
class Request:
    plan: Plan
    table: Table
    test_from: int | None  # the first row of a test file
    roles: Roles
    statistics: dict[str, Statistic]
    points: dict[str, Point]

    @classmethod
    def of(cls, plan: Plan, sources: Sources, *, trust: bool) -> Self:
        config = plan.config
        table = sources.table(config.data, config.seeds[0])
        roles = assign_roles(table, config.data, config.resampling.fold_column())
        roles = config.model.roles(roles, table) if config.model and roles.target else roles
        roles = replace(roles, design=replace(roles.design, reports_levels=config.has_draws))
        conditions = Conditions(table, roles.levels)
        statistics = {name: _statistic(name, given, conditions, trust) for name, given in config.statistics.items()}
        request = cls(plan, table, None, roles, {}, {}).asking(statistics, parse_at(config.at, table, roles))
        if not config.assessment.path:
            return request
        test = Table.from_file(config.assessment.path, config.data.read, "assessment.path")
        return replace(request, table=Stacked(table, test, request.roles), test_from=len(table))

    def asking(self, statistics: dict[str, Statistic], points: dict[str, Point]) -> Self:
        """With these, and with roles that read their columns and the scheme's."""
        parts = [*statistics.values(), *(value for point in points.values() for value in point.values())]
        read = [name for part in parts if isinstance(part, Expression) for name in part.columns()]
        if drawing := self.plan.config.drawing:
            read += [self.table.find(name, key) for key, name in drawing.columns().items()]
        return replace(self, roles=self.roles.also_reading(read), statistics=statistics, points=points)


def _statistic(name: str, given: object, conditions: Conditions, trust: bool) -> Statistic:
    if callable(given) or (isinstance(given, str) and is_users(given)):
        return cast(Statistic, load_trusted(given, f"statistics.{name}", trust=trust))
    return parse_statistic(str(given), f"statistics.{name}", conditions)
