"""What a job on simulated data is estimating, measured on a large fresh sample."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.files import ReadOptions
from resample_pipeline.data.loading import load
from resample_pipeline.data.simulation import Simulation, World
from resample_pipeline.data.table import Table
from resample_pipeline.metrics.base import HeldOut, Metric
from resample_pipeline.models.linear import Linear
from resample_pipeline.models.regression import Regression
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.splits import Segments

ROWS_FOR_ERRORS, ROWS_FOR_TERMS = 10_000, 100_000


@dataclass(frozen=True, eq=False)
class Population:
    """Every row stands twice: with its noise and with the opposite, or as each class, weighted by its chance.

    That takes the target's own randomness out of a mean loss, and makes squared error split exactly into parts.
    """

    table: Table
    data: Dataset

    @classmethod
    def of(cls, job: Job, size: int, *, known_groups: bool, times: range) -> "Population":
        simulation = job.config.data.simulate
        assert simulation
        known_groups = known_groups and bool(simulation.groups)
        table, chances = _rows(simulation.model_dump_json(), size, job.seed if known_groups else None, times)
        data = load(table, job.roles, np.arange(len(table)), job.config.data.task)
        if chances is not None and data.classes:
            data = data.with_weights(chances * (1 if data.weights is None else data.weights))
        if simulation.groups and job.data.groups is not None:  # coded as the job's own are, and −1 where it lacks one
            codes = np.full(simulation.groups.count + 2, -1)
            codes[job.table.frame["group"].to_numpy()[job.data.positions]] = job.data.groups
            data = replace(data, groups=codes[table.frame["group"].to_numpy()])
        return cls(table, data)

    @property
    def size(self) -> int:
        return len(self.data) // 2

    def knowable(self) -> Floats:
        """The best possible prediction for each row."""
        if not self.data.classes:
            return np.asarray(self.data.target.reshape(2, -1).mean(axis=0))
        chances = np.asarray(self.data.weights).reshape(2, -1).T
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def loss(self, metric: Metric, predictions: Floats) -> Floats:
        """Of `predictions` (points, size), and then classes."""
        pool = Segments(np.array([len(self.data)]))
        return metric.overall(HeldOut(self.data, np.arange(len(self.data)), np.hstack([predictions] * 2), pool, pool))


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
    predictions: Floats  # of the fit to all the job's rows: (points, size), and then classes

    @classmethod
    def of(cls, job: Job) -> "TrueErrors":
        """On what the scheme asks about: new groups or known ones, and in time the stretch that follows."""
        model, scheme, rows = job.model, dict(job.scheme), len(job.table)
        first = rows + 1 + (scheme["gap"] if "horizon" in scheme else 0)
        times = range(first, first + (scheme.get("horizon") or max(rows // 10, 1)))
        population = Population.of(job, ROWS_FOR_ERRORS, known_groups=job.dependence.unit != "group", times=times)
        half = population.data.take(slice(population.size), recode=False)
        new = model.encoder(half.columns, len(half), half.groups)
        predictions = np.empty((len(model.candidates), len(half), *model.class_axis))
        for strand in model.strands:
            predictions[strand] = model.refit(model.whole, strand, new, {})
        return cls(population, predictions)

    def loss(self, metric: Metric) -> Floats:
        return self.population.loss(metric, self.predictions)


def true_values(job: Job, candidates: list[int]) -> dict[tuple[int, str], float]:
    """Each quantity's value in the population, by grid point and term."""
    is_exact = not job.family or isinstance(job.family, Regression)
    size, times = ROWS_FOR_TERMS if is_exact else ROWS_FOR_ERRORS, range(1, len(job.table) + 1)
    population = Population.of(job, size, known_groups="group" in job.data.design.columns, times=times)
    data = population.data
    if not is_exact and not data.classes and data.target is not None:  # a flexible fit would follow the noise
        data = replace(data, target=np.tile(population.knowable(), 2))
    family = Linear() if job.family and job.family.name == "mixed" else job.family
    vast = replace(job, table=population.table, data=data, family=family)
    model = vast.model_of(data) if family else None
    estimands = Estimands(vast, model, candidates, Dependence(len(data), "row"), vast.at, vast.statistics)
    truths: dict[tuple[int, str], float] = {}
    for candidate, values in estimands.estimates().items():
        values = estimands.quantities[candidate].reported(values)
        if data.classes:  # a user's function would not heed the classes' weights
            values[list(estimands.functions)] = np.nan
        truths |= {
            (candidate, term): own for term, own in zip(estimands.quantities[candidate].names, values, strict=True)
        }
    return truths
