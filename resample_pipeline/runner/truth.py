"""What a job on simulated data is estimating, measured on a large fresh sample."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Independent
from resample_pipeline.data.preparing.loading import load
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.settings import TaskType
from resample_pipeline.data.simulation import Simulation, World
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.decision import Decision
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.results import Number, number
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.base import Purpose, stream

ROWS_FOR_ERRORS, ROWS_FOR_TERMS = 10_000, 100_000


@dataclass(frozen=True, eq=False)
class Population:
    """Every row stands twice: with its noise and with the opposite, or as each class, weighted by its chance.

    That takes the target's own randomness out of a mean loss, and makes squared error split exactly into parts.
    """

    table: Table
    data: Dataset

    @classmethod
    def of(cls, problem: Problem, seed: int, size: int, *, known_groups: bool, times: range) -> "Population":
        simulation = problem.roles.settings.simulate
        assert simulation
        known_groups = known_groups and bool(simulation.groups)
        table, chances = _rows(simulation.model_dump_json(), size, seed if known_groups else None, times)
        task: TaskType = "classification" if problem.data.classes else "regression"
        data = load(table, problem.roles, np.arange(len(table)), task)
        if chances is not None and data.classes:
            data = data.with_weights(chances * (1 if data.weights is None else data.weights))
        if simulation.groups and problem.data.groups is not None:
            # Groups are coded as the job's own are, and −1 where it lacks one.
            codes = np.full(simulation.groups.count + 2, -1)
            codes[problem.table.frame["group"].to_numpy()[problem.data.positions]] = problem.data.groups
            data = replace(data, groups=codes[table.frame["group"].to_numpy()])
        return cls(table, data)

    @property
    def size(self) -> int:
        return len(self.data) // 2

    def least_loss(self, metric: Metric, decision: Decision) -> Floats:
        """That of the best possible predictions."""
        best = self._twice(self.knowable()[None])
        return metric.overall(best.at(decision.thresholds(best)))

    def _twice(self, predictions: Floats) -> HeldOut:
        return HeldOut.of_one_fit(self.data, np.arange(len(self.data)), np.hstack([predictions] * 2))

    def knowable(self) -> Floats:
        """The best possible prediction for each row."""
        if not self.data.classes:
            return np.asarray(self.data.target.reshape(2, -1).mean(axis=0))
        chances = np.asarray(self.data.weights).reshape(2, -1).T
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def loss(self, metric: Metric, predictions: Floats, thresholds: Floats | None) -> Floats:
        """Of `predictions` (candidates, size), and then classes."""
        return metric.overall(self._twice(predictions).at(thresholds))


@lru_cache(maxsize=2)
def _rows(simulation_json: str, size: int, groups_seed: int | None, times: range) -> tuple[Table, Floats | None]:
    """The rows' own randomness is the same for every seed, so that a study can follow each row's predictions."""
    simulation = Simulation.model_validate_json(simulation_json)
    sample = World.sample(simulation, stream(groups_seed or 0, Purpose.SIMULATION))
    groups = None if groups_seed is None else np.resize(np.asarray(sample.groups), size)
    rng = stream(0, Purpose.SIMULATION, 1)
    world = replace(sample, times=rng.permutation(np.resize(times, size)), groups=groups, rows_rng=rng, is_series=False)
    frame, chances = pd.concat([world.frame()] * 2, ignore_index=True), None
    if simulation.has_target:
        centre, noise = world.target()
        if simulation.probability is None:
            frame["y"] = np.concatenate([centre + noise, centre - noise])
        else:
            frame["y"], chances = np.repeat([0, 1], size), np.concatenate([1 - centre, centre])
    return Table.from_frame(frame, ReadOptions()), chances


@dataclass(frozen=True, eq=False)
class TrueErrors:
    population: Population
    predictions: Floats  # of the fit to all the job's rows: (candidates, size), and then classes

    @classmethod
    def of(cls, plan: Validation) -> "TrueErrors":
        """On what the scheme asks about: new groups or known ones, and in time the stretch that follows."""
        problem, procedure, margins, rows = plan.problem, plan.procedure, plan.scheme.margins(), len(plan.problem.table)
        first = rows + 1 + (margins.gap if margins.horizon else 0)
        times = range(first, first + (margins.horizon or max(rows // 10, 1)))
        known_groups = not problem.dependence.is_grouped
        population = Population.of(problem, procedure.seed, ROWS_FOR_ERRORS, known_groups=known_groups, times=times)
        half = population.data.take(slice(population.size), recode=False)
        fitted = procedure.fit(problem, problem.data, list(range(len(procedure.candidates))))
        return cls(population, fitted.predict_columns(half.columns, len(half), half.groups))

    def loss(self, metric: Metric, thresholds: Floats | None) -> Floats:
        return self.population.loss(metric, self.predictions, thresholds)


def true_values(job: Job, candidates: list[int]) -> dict[tuple[str, str], Number]:
    """Each quantity's value in the population, by its candidate's repr and its term."""
    problem, procedure = job.problem, job.procedure
    is_exact = not procedure or procedure.family.has_likelihood
    size, times = ROWS_FOR_TERMS if is_exact else ROWS_FOR_ERRORS, range(1, len(problem.table) + 1)
    known_groups = "group" in problem.data.design.columns
    population = Population.of(problem, job.config.seeds[0], size, known_groups=known_groups, times=times)
    data, independent = population.data, Independent(len(population.data))
    if not is_exact and not data.classes:  # a flexible fit would follow the noise
        data = replace(data, target=np.tile(population.knowable(), 2))
    model = replace(procedure, family=procedure.family.marginal()).model(data) if procedure else None
    on_population = Problem(population.table, problem.roles, data, independent, data)
    plan = replace(job.inference, problem=on_population, model=model, dependence=independent)
    estimands = Estimands(plan, candidates)
    truths: dict[tuple[str, str], Number] = {}
    for candidate, values in estimands.estimates().items():
        quantities, params = estimands.quantities[candidate], repr(job.candidates[candidate])
        values = quantities.reported(values)
        if data.classes:  # a user's function would not heed the classes' weights
            values[list(estimands.functions)] = np.nan
        truths |= {(params, term): number(value) for term, value in zip(quantities.names, values, strict=True)}
    return truths
