"""From plans to jobs. Whatever can be refused is refused here, before any work."""

from typing import Any

from resample_pipeline.analysis.at_points import parse_at
from resample_pipeline.analysis.statistics import parse_statistic
from resample_pipeline.config.compose import Plan
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.loading import complete_rows
from resample_pipeline.data.roles import assign_roles
from resample_pipeline.data.table import Table
from resample_pipeline.runner.planning import checks
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.runner.planning.resolve import Request, resolve
from resample_pipeline.runner.planning.sources import Sources, Stacked
from resample_pipeline.usercode import is_users, load_trusted


def prepare(plans: list[Plan], frame: Any = None, *, trust: bool = False) -> list[Job]:
    """`frame` stands in for the data that the plans name."""
    sources = Sources(frame)
    requests = [_request(plan, sources, trust) for plan in plans]
    # Jobs on one table drop the same rows, so that they can be compared.
    users: dict[Any, list[Request]] = {}
    for request in requests:
        users.setdefault(request.table.sha256 if request.test_from else id(request.table), []).append(request)
    jobs, datasets = {}, dict[Any, Dataset]()
    for same in users.values():
        complete = complete_rows([(request.table, request.roles) for request in same])
        for request in same:
            jobs[request] = job = resolve(request, complete, datasets)
            if len(requests) > 1:
                job.release()
    in_order = [jobs[request] for request in requests]
    checks.check_ensemble(in_order)
    return in_order


def _request(plan: Plan, sources: Sources, trust: bool) -> Request:
    config = plan.config
    table, test_from = sources.table(config.data, config.seeds[0]), None
    statistics = {
        name: _statistic(given, f"statistics.{name}", table, trust) for name, given in config.statistics.items()
    }
    roles = assign_roles(table, config.data, config.resampling.fold_column())
    at = {name: parse_at(point, f"at.{name}", table, roles) for name, point in config.at.items()}
    parts = [*statistics.values(), *(value for point in at.values() for value in point.values())]
    roles = roles.also_reading([name for part in parts if isinstance(part, Expression) for name in part.columns()])
    if config.assessment.path:
        test = Table.from_file(config.assessment.path, config.data.read, "assessment.path")
        table, test_from = Stacked(table, test, roles), len(table)
    return Request(plan, table, test_from, roles, statistics, at, sources.frame is not None, trust)


def _statistic(given: Any, key: str, table: Table, trust: bool) -> Any:
    if callable(given) or (isinstance(given, str) and is_users(given)):
        return load_trusted(given, key, trust=trust)
    return parse_statistic(str(given), key, table.find)
