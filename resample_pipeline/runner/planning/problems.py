"""From a table and its roles to the problem that a job works on."""

from dataclasses import dataclass, field, replace

import numpy as np

from resample_pipeline.arrays import Ints
from resample_pipeline.config.schema import Config
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.preparing.hints import unheeded_groups
from resample_pipeline.data.preparing.leaks import series_date, target_twins
from resample_pipeline.data.preparing.loading import load
from resample_pipeline.data.preparing.missing import Complete
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.preparing.series_loading import series_of
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.settings import TaskType
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.data.time_series.table_timeline import calendars_of
from resample_pipeline.errors import ResampleError, counted, listed
from resample_pipeline.models.base import Family
from resample_pipeline.runner.planning.checks import check_forecasts, check_test_file
from resample_pipeline.runner.planning.requests import Request
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.base import Purpose, Scheme, stream
from resample_pipeline.schemes.holdout import Holdout


@dataclass(frozen=True)
class Problems:
    """Those of jobs that keep the same rows of one table. Jobs with the same roles share one data set."""

    complete: Complete
    has_slow_fits: bool = False
    _loaded: dict[object, Dataset] = field(default_factory=dict)

    def of(self, request: Request, config: Config, task: TaskType | None) -> tuple[Problem, Scheme]:
        """With the scheme, resolved for it."""
        table, roles, rows = request.table, request.roles, self.complete.rows
        reading = (repr(roles.settings), roles.design, roles.folds, roles.extras)
        key = (id(table), *reading, task, config.data.sample and config.seeds[0])
        if key not in self._loaded:
            sampled, share = _sampled(rows, config, request.test_from)
            loaded = _standing_for_all(load(table, roles, sampled, task), share)
            beside = {name: lag for name in self.complete.costly if (lag := Lag.named(name, table))}
            series = series_of(table, replace(roles, lags=roles.lags | beside), loaded)
            self._loaded[key] = replace(loaded, series=series) if series else loaded
            _refuse_undeclared_series(table.training, roles, self._loaded[key])
        data = all_rows = self._loaded[key]
        test_rows = _test_rows(data, config, request.test_from) if config.assessment.method == "test" else None
        if test_rows is not None:
            others = np.setdiff1d(np.arange(len(data)), test_rows)
            if data.weights is not None:  # the test rows have no say even in the weights' scale
                scale = data.weights[others].mean()
                all_rows = replace(data, weights=data.weights / scale, weight_scale=data.weight_scale * scale)
            data = all_rows.take(others)
            if not request.test_from:
                units = config.resampling.dependence
                data = _standing_for_all(data, units(data).count / units(all_rows).count)
        scheme = (config.resampling.for_slow_fits(data) if self.has_slow_fits else config.resampling).resolved(data)
        check_forecasts(config.model, data, scheme)
        return Problem(table, roles, data, scheme.dependence(data), all_rows, test_rows, self.complete.dropped), scheme


def _refuse_undeclared_series(table: Table, roles: Roles, data: Dataset) -> None:
    if not roles.settings.time and not roles.settings.simulate and (date := series_date(table, roles.unnamed, data)):
        raise ResampleError(
            f'data.time: rows that are close in "{date}" have alike targets, so shuffling them would flatter every '
            f"result. If they are a series, set data.time={date}. If they are independent, name that column in "
            "data.features or data.exclude."
        )


def _standing_for_all(data: Dataset, share: float) -> Dataset:
    """A random `share` of the table, whose sums still estimate the whole one's."""
    return data if share == 1 else replace(data, weight_scale=data.weight_scale / share)


def _sampled(rows: Ints, config: Config, test_from: int | None) -> tuple[Ints, float]:
    """With the share that is drawn. A test file's rows all stay."""
    if not (size := config.data.sample):
        return rows, 1
    training, test = np.split(rows, [rows.searchsorted(test_from or np.inf)])
    if size > len(training):
        raise ResampleError(f"data.sample: {size:,} rows are asked for, and the data have {len(training):,}. Lower it.")
    sample = stream(config.seeds[0], Purpose.SAMPLE).choice(training, size, replace=False)
    return np.append(np.sort(sample), test), size / len(training)


def _test_rows(data: Dataset, config: Config, test_from: int | None) -> Ints:
    if test_from:
        rows = np.flatnonzero(data.positions >= test_from)
        check_test_file(data, rows, config.resampling)
        return rows
    holdout = Holdout(fraction=config.assessment.fraction, unit=config.resampling.unit)
    split = holdout.draw(data, config.resampling.dependence(data), 1, stream(config.seeds[0], Purpose.TEST_SET))
    return np.sort(split.held_out[0])


def notes_on(problem: Problem, scheme: Scheme, family: Family | None) -> list[str]:
    """What the user should know of the rows and columns."""
    data, table, roles, settings = problem.data, problem.table, problem.roles, problem.roles.settings
    notes = []
    if settings.sha256 and settings.sha256 != table.sha256:
        notes.append(f"The data in {table.name} have changed since this config was saved: data.sha256 differs.")
    if roles.lags and not calendars_of(table, settings).is_regular:
        notes.append(f'"{settings.time}" is unevenly spaced, so a lag counts its distinct values, however far apart.')
    if problem.copies:
        notes.append(
            f"{problem.copies:,} of {len(data):,} rows are exact copies of others, far beyond chance. Each counts as "
            "one unit with its copies. If they are real, set data.copies=keep."
        )
    if data.missing_counts:
        notes.append(_on_missing(data, family))
    features = [name for name in data.design.columns if name in table.columns and name != settings.time]
    if features and not settings.simulate and (twins := target_twins(data, features)):
        notes.append(
            f"The target follows {listed(twins)} almost exactly. If that is the target in another form, the results "
            "mean nothing: leave it out with data.exclude."
        )
    return notes + (unheeded_groups(table.training, roles) if scheme.unit != "row" and data.copies is None else [])


def _on_missing(data: Dataset, family: Family | None) -> str:
    counts = data.missing_counts
    values = counted(sum(counts.values()), "missing value")
    columns = listed(f"{name} ({counts[name]:,})" for name in sorted(counts, key=lambda name: -counts[name]))
    if not data.design.indicates_missing:
        return f"Filled {values} from the training rows: {columns}."
    if family and family.splits_on_missing_values():
        return f"Left {values} for the trees to split on, and filled them only where they are rare: {columns}."
    return f"Filled {values} from the training rows, and marked by an indicator where they are not rare: {columns}."
