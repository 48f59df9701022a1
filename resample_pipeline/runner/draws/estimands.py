"""What a job estimates, and the values of those quantities on all its rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from resample_pipeline.analysis.quantities import SHARE, Quantities
from resample_pipeline.analysis.statistics import FITTED, Sample
from resample_pipeline.arrays import Floats, Mask, slices
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.models.redraws import AnyRedraws, Refit
from resample_pipeline.models.regression_draws import RegressionRedraws
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.schemes.drawing import Draws

STEP = 1e-3  # of a classical SE, for slopes


class Estimands:
    """Its dicts have a key for each candidate that can be fitted. With no model, there is the one key 0."""

    def __init__(self, plan: Inference, candidates: list[int]) -> None:
        self.data, self.dependence, model = plan.problem.data, plan.dependence, plan.model
        self.whole = Draws(np.ones((1, self.dependence.count), np.uint8))
        self.redraws = _redraws(plan, model, candidates) if model else []
        fitted = {k: terms for redraws in self.redraws for k, terms in redraws.estimates().items()}
        fitted = dict(sorted(fitted.items())) if model else {0: ([], np.empty(0))}
        self.fits = {k: fit for redraws in self.redraws for k, fit in redraws.fits.items()}
        self.unfit = {k: why for redraws in self.redraws for k, why in redraws.unfit.items()}
        self.fitted = {k: Refit(values[None]) for k, (_, values) in fitted.items()}
        self.fitted |= {k: Refit(self.fitted[k].values, fit.theta[None]) for k, fit in self.fits.items()}

        limits = model.family.prediction_limits if model and not self.data.classes else SHARE
        sample, points = Sample(self.data, self.dependence), list(plan.points)
        self.quantities = {
            k: Quantities(sample, terms, points, plan.statistics, limits) for k, (terms, _) in fitted.items()
        }
        # Users' functions, by their place from the end of the quantities.
        places = enumerate(plan.statistics.values(), -len(plan.statistics))
        self.functions = {place: function for place, function in places if not isinstance(function, Expression)}
        self.frame = plan.problem.table.typed_frame().iloc[self.data.positions] if self.functions else None
        # The jackknife has a closed form where the fit is plain maximum likelihood on fixed features.
        self.has_dfbeta = bool(model and self.fits and not model.family.models_groups and not model.data.has_missing)

    @property
    def holds_gil(self) -> bool:
        return bool(self.functions) or any(not redraws.is_batched for redraws in self.redraws)

    def estimates(self) -> dict[int, Floats]:
        called = self.call_functions(self.whole)
        return {
            candidate: self.values(candidate, refit, self.whole, called)[0] for candidate, refit in self.fitted.items()
        }

    def values(self, candidate: int, refit: Refit, draws: Draws, of_functions: dict[int, Floats]) -> Floats:
        """(draws, quantities)"""
        quantities = self.quantities[candidate]
        if not quantities.statistics:
            return refit.values
        blocks = slices(len(draws), quantities.width, 2**18)
        values = np.concatenate(
            [quantities.evaluate(refit.values[part, None], draws.take(part))[:, 0] for part in blocks]
        )
        for place, results in of_functions.items():
            values[:, place] = results
        return values

    def call_functions(self, draws: Draws) -> dict[int, Floats]:
        results: dict[int, Floats] = {place: np.empty(len(draws)) for place in self.functions}
        for k in range(len(draws) if self.functions else 0):
            assert self.frame is not None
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

    def lone(self, candidate: int) -> Mask:
        """The quantities that rest on a single unit, so that the spread between units says nothing of theirs."""
        quantities = self.quantities[candidate]
        if candidate not in self.fits:
            return np.zeros(len(quantities.names), dtype=bool)
        fitted = self.fits[candidate].lone
        calls = [s.calls(*FITTED) if isinstance(s, Expression) else [] for s in quantities.statistics.values()]
        places = [[place for place in map(quantities.place, named) if place is not None] for named in calls]
        return np.append(fitted, np.array([fitted[used].any() for used in places], dtype=bool))


def _call(function: Callable[[pd.DataFrame], float], frame: pd.DataFrame, *, strict: bool) -> float:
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


def _redraws(plan: Inference, model: Model, candidates: list[int]) -> list[RegressionRedraws | AnyRedraws]:
    at = [model.encoder(columns, max(map(len, columns.values()), default=1)) for columns in plan.at.values()]
    for name, features in zip(plan.at, at, strict=True):
        if not np.isfinite(features.x).all():
            raise ResampleError(f"at.{name}: a term of the formula is not a finite number at this point.")
    kind = RegressionRedraws if model.family.has_likelihood else AnyRedraws
    return [kind(model, path, plan.dependence, at) for path in model.by_path(candidates)]
