"""A regression's coefficient under the null that it is 0.

With no other terms, or where whole groups move, the column is shuffled and the model refitted. Otherwise the
residuals of the fit without the term are (Freedman and Lane, 1983). Wherever there are other terms or units of uneven
weight, size or exposure, the statistic is the coefficient over its sandwich SE, which keeps the size under uneven noise
(DiCiccio and Romano, 2017).
Counts and classes take the weighted least squares of one Newton step from the fit without the term.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import null_space

from resample_pipeline.arrays import MOST_CELLS, Floats, Ints, Mask, slices
from resample_pipeline.data.dependence import Grouped, Independent
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.draws.averages import encoded
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.basis import Rotation
from resample_pipeline.models.numerics.newton import Newton
from resample_pipeline.models.numerics.partialling import NOTHING_LEFT, Partialling
from resample_pipeline.models.numerics.sandwich import ALONE
from resample_pipeline.schemes.shuffling import Shuffling


class ColumnTerms:
    """The columns of a fit that read the shuffled column, and the others. Arrays are (columns, rows)."""

    def __init__(self, model: Model, fit: Coefficients, shuffling: Shuffling) -> None:
        self.model, self.fit, self.shuffling, self.shuffles = model, fit, shuffling, shuffling.shuffles
        basis, size = fit.rotated.basis, len(fit.terms) + bool(fit.rotated.absorbed)  # which lists no intercept
        self.absorbed = list(model.features.absorbed.values())
        observed = basis.columns(model.features.x)
        kept = basis.rotation.kept & (np.arange(len(observed)) < size)
        is_moved = (self._with_value(0) != observed) | (self._with_value(-1) != observed)
        self.is_tested: Mask = kept & is_moved.any(axis=1)
        self.tested, self.others = observed[self.is_tested], observed[kept & ~self.is_tested]
        self.names = np.array(basis.expansion.names, dtype=object)[self.is_tested].tolist()
        self.to_terms = basis.expansion.to_raw()[np.ix_(self.is_tested, self.is_tested)]

    def _with_value(self, code: int) -> Floats:
        """All the columns, were every row to hold this one of the shuffled column's values."""
        data, name = self.model.data, self.shuffling.column
        columns = data.feature_columns(slice(None))
        constant = data.columns[name][np.full(len(data), self.shuffles.examples[code])]
        return self.fit.rotated.basis.columns(encoded(self.model.encoder, {**columns, name: constant}).x)

    @cached_property
    def is_separable(self) -> bool:
        """Whether the tested columns read no other column, and so move with this one's values."""
        return not any(np.ptp(self._with_value(code)[self.is_tested], axis=1).any() for code in (0, -1))

    @cached_property
    def by_value(self) -> Floats:
        """(tested columns, values, rows or 1)"""
        examples = self.shuffles.examples
        if self.is_separable:
            return np.asarray(self.tested[:, examples, None])
        if len(examples) * self.tested.size > MOST_CELLS / 10:
            raise ResampleError(
                f'permutation: "{self.shuffling.column}" has {len(examples):,} values and is crossed with other '
                "columns, which is past the limit on memory. Use the wild bootstrap."
            )
        return np.stack([self._with_value(code)[self.is_tested] for code in range(len(examples))], axis=1)

    def rearranged(self, codes: Ints) -> Floats:
        """(draws, tested columns, rows)"""
        rows = 0 if self.is_separable else np.arange(self.tested.shape[1])
        return np.asarray(self.by_value[:, self.shuffles.spread(codes), rows]).swapaxes(0, 1)


class _Term:
    """Tested columns are mixed so that the first one's coefficient is a weighted sum of terms. The rest are free."""

    holds_gil = False

    def __init__(self, terms: ColumnTerms, weights: Floats) -> None:
        contrast = weights @ terms.to_terms
        self.terms, self.shuffles = terms, terms.shuffles
        self.mixing = np.vstack([contrast / (contrast @ contrast), null_space(contrast[None]).T])
        self.without = np.vstack([terms.others, self.mixing[1:] @ terms.tested])
        self.response, self.weights = _working_response(terms.fit, self.without)
        self.blocks = self.shuffles.spread(self.shuffles.blocks)

    def __call__(self, codes: Ints) -> Floats:
        parts = slices(len(codes), self.terms.tested.size)
        return np.concatenate([self.statistic(codes[part]) for part in parts])[:, None]

    def statistic(self, codes: Ints) -> Floats:
        raise NotImplementedError


class ShuffledColumn(_Term):
    def __init__(self, terms: ColumnTerms, weights: Floats) -> None:
        super().__init__(terms, weights)
        self.partialling = Partialling(terms.others, self.weights, self.blocks, terms.absorbed)
        groups = self.shuffles.groups
        self.units = Independent(len(self.blocks)) if groups is None else Grouped(len(groups), groups)
        self.y = self.partialling.residuals(self.response)
        # Where one arm holds the heavier units, its slope is noisier than that of shuffled arms, which share them.
        unit_weights = self.units.sum(self.weights)
        is_even = np.allclose(unit_weights / unit_weights[0], 1)
        self.is_studentized = len(self.mixing) > 1 or self.partialling.has_terms or not is_even

    def statistic(self, codes: Ints) -> Floats:
        columns = self.terms.rearranged(codes)
        columns = self.mixing @ columns if len(self.mixing) > 1 else self.mixing.item() * columns
        swept, y = self.partialling(columns), self.y
        x, free = swept[:, 0], swept[:, 1:]
        if len(self.mixing) > 1:
            inverse = np.linalg.pinv(free @ free.mT, rcond=NOTHING_LEFT, hermitian=True)
            x, y = (v - ((inverse @ (free @ v[..., None])).mT @ free)[:, 0] for v in (x, y))
        squares = np.vecdot(x, x)
        squares[squares < NOTHING_LEFT * (np.square(columns[:, 0]) @ self.weights)] = np.nan
        slopes = np.vecdot(x, y) / squares
        if not self.is_studentized:
            return np.asarray(slopes)
        scores = self.units.sum((y - slopes[:, None] * x) * x)
        return np.asarray(slopes * squares / np.sqrt(np.vecdot(scores, scores)))


class ShuffledResiduals(_Term):
    def __init__(self, terms: ColumnTerms, weights: Floats) -> None:
        super().__init__(terms, weights)
        self.shuffles = replace(self.shuffles, codes=np.arange(len(self.blocks)))
        self.partialling = Partialling(self.without, self.weights, self.blocks, terms.absorbed)
        self.x = self.partialling.residuals(self.mixing[0] @ terms.tested, NOTHING_LEFT)
        self.meat = np.square(self.x) / (1 - self.partialling.leverages).clip(ALONE)
        self.given_roots = np.sqrt(terms.fit.weights)  # a row keeps its own weight
        self.residuals = self.partialling.residuals(self.response) / self.given_roots

    def statistic(self, codes: Ints) -> Floats:
        """HC2, on the residuals of the fit without the term. On a few dozen rows, the full fit's reject too often."""
        y = self.partialling.of_weighted(self.residuals[codes] * self.given_roots)
        return np.asarray(y @ self.x / np.sqrt(np.square(y) @ self.meat))


def term_test(terms: ColumnTerms) -> Callable[[Floats], _Term]:
    """From the weights on the column's terms to the test that their sum is 0."""
    shuffles = terms.shuffles
    blocks = shuffles.spread(shuffles.blocks)
    others = Partialling(terms.others, terms.fit.weights, blocks, terms.absorbed)
    is_alone = terms.is_separable and not others.has_terms
    return partial(ShuffledColumn if is_alone or shuffles.groups is not None else ShuffledResiduals, terms)


def _working_response(fit: Coefficients, columns: Floats) -> tuple[Floats, Floats]:
    """The target and weights whose least squares is one Newton step from the fit on `columns`."""
    whole, likelihood = fit.whole, fit.likelihood
    if likelihood.is_quadratic:
        return whole.features.less_offset(whole.target), fit.weights
    z, targets = columns.T @ Rotation.learn(columns, whole.weights).matrix, likelihood.encode(whole.target)
    newton = Newton(z, likelihood, offset=whole.features.offset)
    theta = newton.fit(targets, whole.weights).theta
    means = newton.means(theta)[0]
    variances = likelihood.curvature(means, 0, 0).clip(1e-12)
    return z @ theta[0] + (targets - means)[0] / variances, fit.weights * variances
