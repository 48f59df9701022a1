"""What a job estimates, and the values of those quantities on all its rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from resample_pipeline.analysis.effects import Effects, effects_of
from resample_pipeline.analysis.quantities import SHARE, Quantities
from resample_pipeline.arrays import Floats, Mask, slices
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.draws.absorbed import AbsorbedRedraws
from resample_pipeline.models.draws.averages import Average, encoded
from resample_pipeline.models.draws.redraws import AnyRedraws, Refit
from resample_pipeline.models.draws.regression import RegressionRedraws
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.schemes.drawing import Draws

STEP = 1e-3  # of a standard error, for slopes


class Estimands:
    """Its dicts have a key for each candidate that can be fitted. With no model, there is the one key 0."""

    def __init__(self, plan: Inference, candidates: list[int]) -> None:
        self.data, self.dependence = plan.problem.data, plan.dependence
        model = plan.model
        self.whole = Draws(np.ones((1, self.dependence.count), np.uint8))
        self.effects = effects_of(model, candidates) if model and plan.effects else Effects()
        self.averages = [*self.effects.averages, *plan.at.values()]
        self.redraws = _redraws(plan, model, candidates, self.averages) if model else []
        fitted = {k: terms for redraws in self.redraws for k, terms in redraws.estimates().items()}
        fitted = dict(sorted(fitted.items())) if model else {0: ([], np.empty(0))}
        self.fits = {k: fit for redraws in self.redraws for k, fit in redraws.fits.items()}
        self.unfit = {k: why for redraws in self.redraws for k, why in redraws.unfit.items()}
        self.fitted = {k: Refit(values[None]) for k, (_, values) in fitted.items()}
        self.fitted |= {k: Refit(self.fitted[k].values, fit.theta[None]) for k, fit in self.fits.items()}

        limits = model.family.prediction_limits if model and not self.data.classes else SHARE
        has_ratios = plan.effects and any(fit.likelihood.has_ratios for fit in self.fits.values())
        asked = self.effects.terms, list(plan.points), plan.statistics
        self.quantities = {
            k: Quantities(plan.sample, terms, *asked, limits, has_ratios) for k, (terms, _) in fitted.items()
        }
        # Users' functions, by their place from the end of the quantities.
        places = enumerate(plan.statistics.values(), -len(plan.statistics))
        self.functions = {place: function for place, function in places if not isinstance(function, Expression)}
        self.frame = plan.frame()
        self.keeps_rows = bool(plan.scheme and plan.scheme.keeps_rows())
        self.refills = bool(model and model.data.has_missing and not self.keeps_rows)
        self.is_penalised = bool(model and model.family.is_linear and not model.family.has_likelihood)

    @property
    def holds_gil(self) -> bool:
        return bool(self.functions) or any(not redraws.is_batched for redraws in self.redraws)

    def drifts(self, candidate: int) -> Mask:
        """The quantities that read a point which moves with the draw."""
        quantities = self.quantities[candidate]
        averages = [bool(average.drift) for average in self.averages for _ in range(len(average))]
        return quantities.reading(np.array([False] * len(quantities.terms) + averages))

    def estimates(self) -> dict[int, Floats]:
        of_functions = self.call_functions(self.whole)
        return {k: self.values(k, refit, self.whole, of_functions)[0] for k, refit in self.fitted.items()}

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
            rows = self.dependence.members.take(draws.picks(k)).flat
            for place, function in self.functions.items():
                frame = self.frame.take(rows).reset_index(drop=True)  # afresh, as a function may change it
                results[place][k] = called(function, frame, strict=draws is self.whole)
        return results

    def at_coefficients(self, candidate: int, theta: Floats) -> Floats:
        """(any, quantities) at other coefficients, with the rows as they are."""
        fit = self.fits[candidate]
        blocks = slices(len(theta), max(len(fit.theta), fit.averages.width))
        fitted = np.concatenate([fit.values(Solution(theta[block])) for block in blocks])
        return self.quantities[candidate].evaluate(fitted[:, None], self.whole)[:, 0]

    def slopes(self, candidate: int, root: Floats) -> Floats:
        """(coefficients, quantities): each quantity's change as θ moves along each column of a covariance's root."""
        fit = self.fits[candidate]
        slopes = (fit.to_terms @ root).T
        if len(self.quantities[candidate].names) == len(fit.terms):
            return np.asarray(slopes)
        up, down = (self.at_coefficients(candidate, fit.theta + step * root.T) for step in (STEP, -STEP))
        return np.column_stack([slopes, ((up - down) / (2 * STEP))[:, len(fit.terms) :]])

    def dfbeta(
        self, candidate: int, refit: Refit, values: Floats, draws: Draws, targets: Target | None = None
    ) -> Floats:
        """(draws, units, quantities): the change when one copy of a unit goes. NaN where it has no closed form.

        A fit has one on fixed features. A mixed model's variances are known for the data themselves alone.
        """
        quantities, fit = self.quantities[candidate], self.fits.get(candidate)
        removed = np.minimum(counts := draws.counts.astype(float), 1)
        dfbeta = np.broadcast_to(np.nan, (*counts.shape, refit.values.shape[1]))
        if fit and not self.refills and (draws is self.whole or not fit.mixed):
            dfbeta = fit.dfbeta(np.nan_to_num(refit.theta), counts, removed, targets, keeps_rows=self.keeps_rows)
            dfbeta[np.isnan(refit.theta[:, 0])] = np.nan
        if not quantities.statistics:
            return dfbeta
        fitted = refit.values[:, None] + dfbeta * removed[..., None]
        left_out = quantities.evaluate(fitted, draws, removed * (not self.keeps_rows))
        return np.asarray((left_out - values[:, None]) / np.where(removed > 0, removed, np.inf)[..., None])

    def lone(self, candidate: int) -> Mask:
        """The quantities of the fit that rest on a single unit, of whose noise the other units say nothing."""
        fitted = [redraws.lone(candidate) for redraws in self.redraws if candidate in redraws.candidates]
        return self.quantities[candidate].reading(np.ravel(fitted))


def called(function: Callable[[pd.DataFrame], float], frame: pd.DataFrame, *, strict: bool = False) -> float:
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


def _redraws(
    plan: Inference, model: Model, candidates: list[int], averages: list[Average]
) -> list[RegressionRedraws | AnyRedraws]:
    for term, point in plan.at.items():
        if not encoded(model.encoder, point.scenarios[0]).is_finite().all():
            raise ResampleError(f"at.{term}: a term of the formula is not a finite number at this point.")
    regression = AbsorbedRedraws if model.data.design.absorbed else RegressionRedraws
    kind = regression if model.family.has_likelihood else AnyRedraws
    return [kind(model, path, plan.dependence, averages) for path in model.by_path(candidates)]
