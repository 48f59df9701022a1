"""The work of one block of draws: every quantity, at every grid point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from resample_pipeline.analysis.draw_intervals import jackknife_se, serial_se
from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.analysis.quantities import ANY, POSITIVE, SHARE, Quantities
from resample_pipeline.analysis.statistics import FITTED, Rows
from resample_pipeline.arrays import Floats, Mask, slices
from resample_pipeline.data.design import Columns
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.models.redraws import AnyRedraws, Refit
from resample_pipeline.models.regression import Regression
from resample_pipeline.models.regression_draws import RegressionRedraws
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose, Scheme, stream
from resample_pipeline.schemes.bootstrap import AROUND_A_FIT, Bootstrap
from resample_pipeline.schemes.drawing import Draws, Runs
from resample_pipeline.schemes.pseudo_bayes import PseudoBayes

Chunks = list[tuple[int, int]]  # each chunk's index and size


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays are (draws, quantities)."""

    values: Floats
    errors: Floats | None = None  # each draw's own jackknife SE
    tailed: Floats | None = None  # pseudo-Bayes: the draws with t's tails, for the interval


class Sampler:
    def __init__(
        self,
        job: Job,
        model: Model | None,
        points: list[int],
        scheme: Scheme,
        at: dict[str, Columns],
        statistics: dict[str, Any],
    ) -> None:
        self.data, self.scheme, self.structure = job.data, scheme, scheme.structure(job.data)
        self.functions = {
            k: own for k, own in enumerate(statistics.values(), -len(statistics)) if not isinstance(own, Expression)
        }
        self.frame: Any = job.table.typed_frame().iloc[job.data.positions] if self.functions else None
        self.whole = Draws(np.ones((1, self.structure.count), np.uint8))
        self.redraws = _redraws(model, points, self, at) if model else []
        fitted = {point: own for redraws in self.redraws for point, own in redraws.estimates().items()}
        fitted = dict(sorted(fitted.items())) if model else {0: ([], np.empty(0))}
        self.fits = {point: fit for redraws in self.redraws for point, fit in redraws.fits.items()}
        self.unfit = {point: why for redraws in self.redraws for point, why in redraws.unfit.items()}
        # The jackknife has a closed form where the fit is plain maximum likelihood on fixed features.
        self.has_moves = bool(
            model and isinstance(model.family, Regression) and model.family.is_batched and not model.data.has_gaps
        )
        self.holds_gil = bool(self.functions) or any(not getattr(own, "is_batched", False) for own in self.redraws)
        limits = SHARE if job.data.classes else POSITIVE if model and model.family.name == "poisson" else ANY
        rows = Rows(job.data, self.structure)
        self.quantities = {
            point: Quantities(rows, terms, list(at), statistics, limits) for point, (terms, _) in fitted.items()
        }
        self.fitted = {
            point: Refit(own[None], self.fits[point].theta[None] if point in self.fits else None)
            for point, (_, own) in fitted.items()
        }
        self.roots: dict[int, tuple[Floats, float]] = {}

    def estimates(self, *, with_errors: bool) -> dict[int, Block]:
        """The values on all rows."""
        is_around = isinstance(self.scheme, Bootstrap) and self.scheme.kind in AROUND_A_FIT
        own = self._call_functions(self.whole, strict=True)
        targets = self.data.target[None] if is_around else None
        return {
            point: self._block(point, refit, self.whole, own, with_errors, targets)
            for point, refit in self.fitted.items()
        }

    def __call__(self, seed: int, chunks: Chunks, part: slice, with_errors: bool) -> dict[int, Block]:
        """Works on one `part` of the draws of `chunks`."""

        def streams() -> Iterator[tuple[int, np.random.Generator]]:
            return ((size, stream(seed, Purpose.RESAMPLES, index)) for index, size in chunks)

        scheme, blocks = self.scheme, {}
        if isinstance(scheme, PseudoBayes):
            for point, fit in self.fits.items():
                normal, tailed = np.hstack(
                    [scheme.deviations(*self.roots[point], size, rng) for size, rng in streams()]
                )
                blocks[point] = Block(
                    self.at_coefficients(point, fit.theta + normal),
                    None,
                    self.at_coefficients(point, fit.theta + tailed),
                )
            return blocks
        assert isinstance(scheme, Bootstrap)
        if scheme.kind not in AROUND_A_FIT:
            pieces = [scheme.draw(self.data, self.structure, size, rng) for size, rng in streams()]
            return self.on(type(pieces[0]).join(pieces).take(part), seed, with_errors)
        for redraws in self.redraws:
            for point, fit in redraws.fits.items():
                targets = np.vstack([scheme.targets(fit, self.structure, size, rng) for size, rng in streams()])[part]
                rows = Draws(np.broadcast_to(self.whole.counts, (len(targets), self.structure.count)))
                blocks[point] = self._block(point, redraws.retarget(point, targets), rows, {}, with_errors, targets)
        return blocks

    def on(self, draws: Draws, seed: int, with_errors: bool) -> dict[int, Block]:
        refits = {point: refit for redraws in self.redraws for point, refit in redraws.refit(draws, seed).items()}
        refits = refits if self.redraws else {0: Refit(np.empty((len(draws), 0)))}
        own = self._call_functions(draws)
        return {point: self._block(point, refit, draws, own, with_errors) for point, refit in refits.items()}

    def at_coefficients(self, point: int, theta: Floats) -> Floats:
        """(any, quantities) at other coefficients, with the rows as they are."""
        fit = self.fits[point]
        blocks = slices(len(theta), max([len(fit.theta), *map(len, fit.at)]))
        fitted = np.concatenate([fit.values(Solution(theta[block])) for block in blocks])
        return self.quantities[point].evaluate(fitted[:, None], self.whole)[:, 0]

    def slopes(self, point: int) -> Floats:
        """(coefficients, quantities): each quantity's change for one classical SE along each axis of θ."""
        fit = self.fits[point]
        slopes = (fit.to_terms @ fit.model_root).T
        if len(self.quantities[point].names) == len(fit.terms):
            return np.asarray(slopes)
        up, down = (self.at_coefficients(point, fit.theta + step * fit.model_root.T) for step in (1e-3, -1e-3))
        return np.column_stack([slopes, ((up - down) / 2e-3)[:, len(fit.terms) :]])

    def stretches(self, point: int, level: float) -> Floats:
        """How much wider each quantity's interval must be, where HC3 rests on a few rows of high leverage."""
        fit = self.fits.get(point)
        if not fit or getattr(self.scheme, "covariance", "") != "hc3" or fit.likelihood.outputs > 1:
            return np.ones(len(self.quantities[point].names))
        rows, usual = fit.effective_rows(self.slopes(point).T), self.roots[point][1]
        return np.array([critical(level, max(own, 1)) / critical(level, usual) if own < usual else 1 for own in rows])

    def hidden(self, point: int) -> Mask:
        """The quantities that rest on a single unit, so that the spread between units says nothing of theirs."""
        quantities = self.quantities[point]
        if point not in self.fits:
            return np.zeros(len(quantities.names), dtype=bool)
        fitted = self.fits[point].hidden
        calls = [own.calls(*FITTED) if isinstance(own, Expression) else [] for own in quantities.statistics.values()]
        places = [[place for place in map(quantities.place, own) if place is not None] for own in calls]
        return np.append(fitted, np.array([fitted[own].any() for own in places], dtype=bool))

    def _block(
        self,
        point: int,
        refit: Refit,
        draws: Draws,
        own: dict[int, Floats],
        with_errors: bool,
        targets: Any = None,
    ) -> Block:
        quantities, values = self.quantities[point], refit.values
        if quantities.statistics:
            blocks = slices(len(draws), quantities.width, 2**18)
            values = np.concatenate(
                [quantities.evaluate(values[block, None], draws.take(block))[:, 0] for block in blocks]
            )
        for place, results in own.items():
            values[:, place] = results
        if not with_errors:
            return Block(values)
        width = max(
            len(self.data),
            self.structure.count
            * values.shape[1]
            * (1 if self.structure.unit == "row" else max(refit.values.shape[1], 1)),
        )
        errors = [self._errors(point, refit, values, draws, block, targets) for block in slices(len(draws), width)]
        return Block(values, np.concatenate(errors))

    def _errors(self, point: int, refit: Refit, values: Floats, draws: Draws, block: slice, targets: Any) -> Floats:
        """The jackknife SE within each draw of `block`. NaN for a quantity with no closed form."""
        counts, fitted = draws.counts[block].astype(float), refit.values[block]
        removed = np.minimum(counts, 1)
        if self.has_moves and refit.theta is not None:
            theta = np.nan_to_num(refit.theta[block])
            moves = self.fits[point].moves(theta, counts, removed, None if targets is None else targets[block])
            moves[np.isnan(refit.theta[block, 0])] = np.nan
        else:
            moves = np.full((*counts.shape, fitted.shape[1]), np.nan)
        if self.quantities[point].statistics:
            left_out = fitted[:, None] + moves * removed[..., None]
            left_out = self.quantities[point].evaluate(left_out, draws.take(block), removed * (targets is None))
            moves = (left_out - values[block, None]) / np.where(removed > 0, removed, np.inf)[..., None]
        if self.structure.unit != "time":
            return jackknife_se(moves, counts)
        in_order = np.array(
            [own[draws.picks(k)] if isinstance(draws, Runs) else own for k, own in enumerate(moves, block.start)]
        )
        return serial_se(in_order)

    def _call_functions(self, draws: Draws, *, strict: bool = False) -> dict[int, Floats]:
        """A draw on which a function fails gives NaN. On the data themselves, that is a refusal."""
        results = {place: np.full(len(draws), np.nan) for place in self.functions}
        for k in range(len(draws) if self.frame is not None else 0):
            rows = self.structure.members.take(draws.picks(k)).flat
            for place, function in self.functions.items():
                try:
                    results[place][k] = float(function(self.frame.take(rows).reset_index(drop=True)))
                except Exception as error:
                    if strict:
                        name = getattr(function, "__name__", "a function")
                        raise ResampleError(
                            f"statistics: {name} must take a DataFrame and return a number, and gave {error!r}."
                        ) from error
        return results


def _redraws(model: Model, points: list[int], sampler: Sampler, at: dict[str, Columns]) -> list[Any]:
    features = [model.encoder(columns, max(map(len, columns.values()), default=1)) for columns in at.values()]
    for name, own in zip(at, features, strict=True):
        if not np.isfinite(own.x).all():
            raise ResampleError(f"at.{name}: a term of the formula is not a finite number at this point.")
    kind = RegressionRedraws if isinstance(model.family, Regression) else AnyRedraws
    strands = [[point for point in strand if point in points] for strand in model.strands]
    return [kind(model, strand, sampler.structure, features) for strand in strands if strand]
