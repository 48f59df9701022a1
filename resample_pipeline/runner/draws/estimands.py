"""What a job estimates, and the values of those quantities on all its rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from resample_pipeline.analysis.quantities import ANY, POSITIVE, SHARE, Quantities
from resample_pipeline.analysis.statistics import FITTED, Sample
from resample_pipeline.arrays import Floats, Mask, slices
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Columns
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.models.redraws import AnyRedraws, Refit
from resample_pipeline.models.regression import Regression
from resample_pipeline.models.regression_draws import RegressionRedraws
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.drawing import Draws

STEP = 1e-3  # of a classical SE, for slopes


class Estimands:
    """Its dicts have a key for each grid point that can be fitted. With no model, there is the one key 0."""

    def __init__(
        self,
        job: Job,
        model: Model | None,
        candidates: list[int],
        dependence: Dependence,
        at: dict[str, Columns],
        statistics: dict[str, Any],
    ) -> None:
        self.data, self.dependence = job.data, dependence
        self.whole = Draws(np.ones((1, dependence.count), np.uint8))
        self.redraws = _redraws(model, candidates, dependence, at) if model else []
        fitted = {candidate: own for redraws in self.redraws for candidate, own in redraws.estimates().items()}
        fitted = dict(sorted(fitted.items())) if model else {0: ([], np.empty(0))}
        self.fits = {candidate: fit for redraws in self.redraws for candidate, fit in redraws.fits.items()}
        self.unfit = {candidate: why for redraws in self.redraws for candidate, why in redraws.unfit.items()}
        self.fitted = {
            candidate: Refit(own[None], self.fits[candidate].theta[None] if candidate in self.fits else None)
            for candidate, (_, own) in fitted.items()
        }

        limits = SHARE if job.data.classes else POSITIVE if model and model.family.name == "poisson" else ANY
        rows = Sample(job.data, dependence)
        self.quantities = {
            candidate: Quantities(rows, terms, list(at), statistics, limits) for candidate, (terms, _) in fitted.items()
        }
        # Users' functions, by their place from the end of the quantities.
        places = enumerate(statistics.values(), -len(statistics))
        self.functions = {place: own for place, own in places if not isinstance(own, Expression)}
        self.frame: Any = job.table.typed_frame().iloc[job.data.positions] if self.functions else None
        # The jackknife has a closed form where the fit is plain maximum likelihood on fixed features.
        self.has_dfbeta = bool(
            model and isinstance(model.family, Regression) and model.family.is_batched and not model.data.has_missing
        )

    @property
    def holds_gil(self) -> bool:
        return bool(self.functions) or any(not own.is_batched for own in self.redraws)

    def estimates(self) -> dict[int, Floats]:
        own = self.call_functions(self.whole)
        return {
            candidate: self.values(candidate, refit, self.whole, own)[0] for candidate, refit in self.fitted.items()
        }

    def values(self, candidate: int, refit: Refit, draws: Draws, of_functions: dict[int, Floats]) -> Floats:
        """(draws, quantities)"""
        quantities = self.quantities[candidate]
        if not quantities.statistics:
            return refit.values
        blocks = slices(len(draws), quantities.width, 2**18)
        values = np.concatenate([quantities.evaluate(refit.values[own, None], draws.take(own))[:, 0] for own in blocks])
        for place, results in of_functions.items():
            values[:, place] = results
        return values

    def call_functions(self, draws: Draws) -> dict[int, Floats]:
        results: dict[int, Floats] = {place: np.empty(len(draws)) for place in self.functions}
        for k in range(len(draws) if self.functions else 0):
            rows = self.dependence.members.take(draws.picks(k)).flat
            for place, function in self.functions.items():
                results[place][k] = _call(
                    function, self.frame.take(rows).reset_index(drop=True), strict=draws is self.whole
                )
        return results

    def at_coefficients(self, candidate: int, theta: Floats) -> Floats:
        """(any, quantities) at other coefficients, with the rows as they are."""
        fit = self.fits[candidate]
        blocks = slices(len(theta), max([len(fit.theta), *map(len, fit.at)]))
        fitted = np.concatenate([fit.values(Solution(theta[block])) for block in blocks])
        return self.quantities[candidate].evaluate(fitted[:, None], self.whole)[:, 0]

    def slopes(self, candidate: int) -> Floats:
        """(coefficients, quantities): each quantity's change for one classical SE along each axis of θ."""
        fit = self.fits[candidate]
        slopes = (fit.to_terms @ fit.model_root).T
        if len(self.quantities[candidate].names) == len(fit.terms):
            return np.asarray(slopes)
        up, down = (self.at_coefficients(candidate, fit.theta + step * fit.model_root.T) for step in (STEP, -STEP))
        return np.column_stack([slopes, ((up - down) / (2 * STEP))[:, len(fit.terms) :]])

    def hidden(self, candidate: int) -> Mask:
        """The quantities that rest on a single unit, so that the spread between units says nothing of theirs."""
        quantities = self.quantities[candidate]
        if candidate not in self.fits:
            return np.zeros(len(quantities.names), dtype=bool)
        fitted = self.fits[candidate].hidden
        calls = [own.calls(*FITTED) if isinstance(own, Expression) else [] for own in quantities.statistics.values()]
        places = [[place for place in map(quantities.place, own) if place is not None] for own in calls]
        return np.append(fitted, np.array([fitted[own].any() for own in places], dtype=bool))


def _call(function: Callable[..., Any], frame: Any, *, strict: bool) -> float:
    """A draw on which a function fails gives NaN. On the data themselves, that is a refusal."""
    try:
        return float(function(frame))
    except Exception as error:
        if not strict:
            return np.nan
        name = getattr(function, "__name__", "a function")
        raise ResampleError(
            f"statistics: {name} must take a DataFrame and return a number, and gave {error!r}."
        ) from error


def _redraws(model: Model, candidates: list[int], dependence: Dependence, at: dict[str, Columns]) -> list[Any]:
    features = [model.encoder(columns, max(map(len, columns.values()), default=1)) for columns in at.values()]
    for name, own in zip(at, features, strict=True):
        if not np.isfinite(own.x).all():
            raise ResampleError(f"at.{name}: a term of the formula is not a finite number at this point.")
    kind = RegressionRedraws if isinstance(model.family, Regression) else AnyRedraws
    strands = [[candidate for candidate in strand if candidate in candidates] for strand in model.strands]
    return [kind(model, strand, dependence, features) for strand in strands if strand]
