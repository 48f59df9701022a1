"""Standard errors and intervals, by the bootstrap or by pseudo-Bayesian simulation."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from resample_pipeline.analysis.draw_intervals import Distribution, monte_carlo_error
from resample_pipeline.arrays import Floats, slices
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import label
from resample_pipeline.notes import Notes
from resample_pipeline.results import Estimate, Fit, column_name, number
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.runner.sampler import Block, Sampler
from resample_pipeline.runner.workers.pool import Pool, Task
from resample_pipeline.schemes.base import DRAW_CELLS, Purpose, Scheme, chunks, stream
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.schemes.pseudo_bayes import PseudoBayes

LOST_DRAWS = (
    "Some draws give no value for {names}, from an absent level, separation or a zero denominator. They are left "
    "out of those rows alone, and `draws` counts the rest."
)
UNDEFINED = "No value on the data themselves for {names}, so no standard error either."
STAND_IN = "The {method} interval is undefined for {{names}}, so percentile stands in."
LONE_UNIT = (
    "One {unit} alone determines {{names}}, so its noise cannot be measured from the data. Merge rare levels, or "
    "trust the model's own variance: se_model."
)
HELD_FIXED = "The columns in {names} are held at their values here: only the fit varies."
MOST_JACKKNIFE_UNITS = 1000
DRAWS_A_TASK, CELLS_A_TASK, SLOW_TASKS = 64, 2**20, 100


@dataclass
class Estimated:
    fits: list[Fit] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    draws: dict[str, Floats] = field(default_factory=dict)


def estimate(job: Job, points: list[int], pool: Pool, notes: Notes) -> Estimated:
    """With no scheme for draws, only the estimates and their classical standard errors are filled."""
    scheme, model = job.drawing, job.model if job.family else None
    sampler = Sampler(job, model, points, scheme or Scheme(name="none"), job.at, job.statistics)
    params = model.points if model else [{}]
    if scheme and not sampler.quantities:
        raise ResampleError(f"model: {job.model.family.name} cannot be fitted: {next(iter(sampler.unfit.values()))}.")
    for point, why in sampler.unfit.items() if scheme else ():
        notes.say(f"No estimates for {label(params[point])}: {why}.")
    method = choices.draw_interval(job, scheme) if scheme else ""
    is_pivotal = method in ("symmetric", "studentized")
    whole = sampler.estimates(with_errors=is_pivotal)
    drawn = draw(sampler, job.config.seeds, pool, with_errors=is_pivotal) if scheme else {}
    jackknife = _jackknife(sampler, job.seed, pool) if method == "bca" else {}
    result = Estimated()
    for point, quantities in sampler.quantities.items():
        if fit := sampler.fits.get(point):
            result.fits.append(Fit(params[point], fit.r2, fit.sigma))
        rows = _classical(sampler, point, whole[point].values[0], params[point])
        if scheme:
            rows = _resampled(
                job, sampler, point, rows, method, whole[point], drawn[point], jackknife.get(point), notes
            )
            result.draws |= {
                column_name(params[point], name): own
                for name, own in zip(quantities.names, drawn[point].values.T, strict=True)
            }
        result.estimates += rows
    return result


def draw(
    sampler: Sampler, seeds: list[int], pool: Pool, *, with_errors: bool, most: int | None = None
) -> dict[int, Block]:
    scheme: Any = sampler.scheme
    draws, rows = min(scheme.draws, most or scheme.draws), len(sampler.data)
    if isinstance(scheme, PseudoBayes):
        sampler.roots = {
            point: fit.covariance_root(scheme.covariance, scheme.lags) for point, fit in sampler.fits.items()
        }
        sizes = chunks(draws, 16)
        wanted = sizes[0]
    else:
        sizes = chunks(draws, sampler.structure.count, DRAW_CELLS)
        # Enough draws to fill a matrix product, unless each is a refit or holds a float for every row.
        most_cells = 2**26 if scheme.kind in ("pairs", "block", "stationary") else 2**22
        wanted = max(
            1,
            min(
                max(DRAWS_A_TASK, CELLS_A_TASK // (rows if sampler.redraws else sampler.structure.count)),
                most_cells // rows,
            ),
        )
        wanted = min(wanted, max(1, draws // SLOW_TASKS)) if sampler.holds_gil else wanted
    numbered, joined = list(enumerate(sizes)), max(1, wanted // sizes[0])
    tasks = [
        Task((seed, own, part, with_errors), (part.stop - part.start) / draws / len(seeds))
        for seed in seeds
        for own in (numbered[start : start + joined] for start in range(0, len(numbered), joined))
        for part in slices(sum(size for _, size in own), cells=wanted)
    ]
    return _joined([blocks for _, blocks in pool.map(sampler, tasks, "drawing", holds_gil=sampler.holds_gil)])


def _joined(parts: list[dict[int, Block]]) -> dict[int, Block]:
    def join(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    return {
        point: Block(*(join([getattr(part[point], name) for part in parts]) for name in vars(parts[0][point])))
        for point in parts[0]
    }


def _jackknife(sampler: Sampler, seed: int, pool: Pool) -> dict[int, Floats]:
    """(units, quantities): each without one unit or, where there are many, without one bundle of them."""
    structure = sampler.structure
    bundles = structure.bundles(MOST_JACKKNIFE_UNITS, stream(seed, Purpose.INTERVAL))
    firsts = structure.members.members[structure.members.starts]
    labels = bundles.spread(np.arange(bundles.count))[firsts]

    def tasks() -> Iterator[Task]:
        for block in slices(bundles.count, structure.rows):
            counts = (labels != np.arange(block.start, block.stop)[:, None]).astype(np.uint8)
            yield Task((Draws(counts), seed, False), len(counts) / bundles.count)

    parts = [blocks for _, blocks in pool.map(sampler.on, tasks(), "jackknife", holds_gil=sampler.holds_gil)]
    return {point: block.values for point, block in _joined(parts).items()}


def _classical(sampler: Sampler, point: int, values: Floats, params: dict[str, Any]) -> list[Estimate]:
    """The estimates, with the model's own SE: exact for a coefficient, and by the delta method for the rest."""
    quantities, se, p_values = (
        sampler.quantities[point],
        np.full(len(values), np.nan),
        np.full(len(values), np.nan),
    )
    if fit := sampler.fits.get(point):
        se = np.where(quantities.reads_rows, np.nan, np.linalg.norm(sampler.slopes(point), axis=0))
        p_values = 2 * stdtr(min(fit.model_freedom, 1e12), -np.abs(values / se))
    return [
        Estimate(params, name, kind, number(value), se_model=number(error), p_model=number(p_value))
        for name, kind, value, error, p_value in zip(
            quantities.names, quantities.kinds, values, se, p_values, strict=True
        )
    ]


def _resampled(
    job: Job,
    sampler: Sampler,
    point: int,
    rows: list[Estimate],
    method: str,
    whole: Block,
    drawn: Block,
    jackknife: Floats | None,
    notes: Notes,
) -> list[Estimate]:
    scheme: Any = sampler.scheme
    kind, quantities = getattr(scheme, "kind", None) or scheme.covariance, sampler.quantities[point]
    keeps_rows = kind not in ("pairs", "bayesian", "block", "stationary")
    trusts_model = kind in ("model", "residual", "parametric")
    hidden = np.zeros(len(rows), dtype=bool) if trusts_model else sampler.hidden(point)
    filled, stretches = [], sampler.stretches(point, job.config.interval.level)
    for k, (row, limits) in enumerate(zip(rows, quantities.ranges(), strict=True)):
        usable = np.isfinite(drawn.values[:, k])
        if row.estimate is None:
            notes.add(UNDEFINED, row.term, row.kind != "coefficient")
            filled.append(replace(row, draws=0))
            continue
        notes.add(LOST_DRAWS, row.term, not usable.all())
        notes.add(LONE_UNIT.format(unit=sampler.structure.unit), row.term, hidden[k])
        notes.add(HELD_FIXED, row.term, keeps_rows and quantities.reads_rows[k])
        if usable.sum() < 2 or (hidden[k] and keeps_rows):
            filled.append(replace(row, draws=int(usable.sum())))
            continue
        values = drawn.values[usable, k]
        se, spread = float(values.std(ddof=1)), values if drawn.tailed is None else drawn.tailed[:, k]
        shape = Distribution(
            row.estimate,
            spread[np.isfinite(spread)],
            se,
            sampler.roots[point][1] if sampler.roots else np.inf,
            jackknife=None if jackknife is None else jackknife[:, k],
        )
        if drawn.errors is not None and whole.errors is not None and not hidden[k]:
            shape = shape.studentised(whole.errors[0, k], drawn.errors[usable, k])
        served, low, high, p_value = shape.stretched(stretches[k]).interval(method, job.config.interval.level)
        notes.add(STAND_IN.format(method=method), row.term, served != method == job.config.interval.method)
        filled.append(
            replace(
                row,
                se=se,
                se_error=monte_carlo_error(values, se),
                bias=float(values.mean() - row.estimate),
                ci_low=float(np.clip(low, *limits)),
                ci_high=float(np.clip(high, *limits)),
                interval=served,
                draws=len(values),
                p_value=p_value,
            )
        )
    return filled
