"""What a permutation test says of each estimate."""

from dataclasses import replace
from functools import cache

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.notes import Notes
from resample_pipeline.results import Estimate, number
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.null import Null, nulls_of
from resample_pipeline.runner.draws.null_contrasts import contrasts_of
from resample_pipeline.runner.draws.null_statistics import ShuffledStatistics
from resample_pipeline.runner.draws.null_terms import ColumnTerms, term_test
from resample_pipeline.runner.draws.resampled import UNDEFINED
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.schemes.shuffling import Shuffling
from resample_pipeline.workers.pool import Pool

UNTESTED = "No p-value for {names}, which shuffling this column does not test."
LOST = "Some arrangements give no value for {names}. They are left out, and `draws` counts the rest."
TOO_FEW = "There are only {:,} arrangements, so no p-value can be under {:.2g}."


class Permuted:
    def __init__(self, plan: Inference, scheme: DrawScheme, shuffling: Shuffling, estimands: Estimands, pool: Pool):
        self.plan, self.scheme, self.shuffling, self.estimands = plan, scheme, shuffling, estimands
        self.statistics: dict[str, Null] = {}
        if tested := plan.shuffled_statistics:
            nulls = nulls_of(ShuffledStatistics(plan, shuffling, tested), scheme.draws, plan.seeds, pool)
            self.statistics = dict(zip(tested, nulls, strict=True))
        self.nulls = {k: self._of_fit(k, pool) | self._of_rows(k) for k in estimands.quantities}  # and then by place

    def _of_rows(self, candidate: int) -> dict[int, Null]:
        quantities = self.estimands.quantities[candidate]
        named = enumerate(quantities.statistics, quantities.fitted_count)
        return {k: self.statistics[name] for k, name in named if name in self.statistics}

    def _of_fit(self, candidate: int, pool: Pool) -> dict[int, Null]:
        """A quantity that one term alone moves shares that term's test."""
        if not (self.plan.model and self.plan.tests_terms):
            return {}
        terms = ColumnTerms(self.plan.model, self.estimands.fits[candidate], self.shuffling)
        if not terms.names:
            return {}
        test = term_test(terms)

        @cache
        def null_of(*weights: float) -> Null:
            return nulls_of(test(np.array(weights)), self.scheme.draws, self.plan.seeds, pool)[0]

        contrasts = contrasts_of(self.estimands, candidate, terms.names)
        return {k: null_of(*weights / weights[np.abs(weights).argmax()]) for k, weights in contrasts.items()}

    def _reported(self, candidate: int, k: int, values: Floats | float) -> Floats:
        """A statistic of the rows is its own test statistic, and is shown on the scale that the user wrote."""
        scale = self.estimands.quantities[candidate].scales[k]
        return scale(values) if k in self._of_rows(candidate) else np.asarray(values)

    def describe(self) -> str:
        nulls = [null for by_place in self.nulls.values() for null in by_place.values()]
        test = self.scheme.describe(self.plan.problem.data)
        if nulls and all(null.is_exact for null in nulls):
            return f"exact {test} ({max(len(null.values) for null in nulls):,} arrangements)"
        return f"{test} × {self.scheme.draws:,}"

    def fill(self, candidate: int, rows: list[Estimate], estimates: Floats, notes: Notes) -> list[Estimate]:
        nulls = self.nulls[candidate]
        filled = [replace(row, null=None) for row in rows]
        for k, row in enumerate(filled):
            if row.estimate is None:
                notes.add(UNDEFINED, row.term, row.kind != "coefficient")
            elif k in nulls and not np.isnan(nulls[k].observed):
                null, observed = nulls[k], number(self._reported(candidate, k, nulls[k].observed).item())
                notes.add(LOST, row.term, len(null.usable) < len(null.values))
                filled[k] = replace(row, p_value=null.p_value(), draws=len(null.usable), observed=observed)
            else:
                notes.add(UNTESTED, row.term, k in nulls or row.kind == "statistic")
        count = min((len(null.values) for null in nulls.values() if null.is_exact), default=np.inf)
        if count * (1 - self.plan.level) < 2 - 1e-9:
            notes.say(TOO_FEW.format(count, 2 / count))
        return filled

    def draws(self, candidate: int) -> dict[int, Floats]:
        """By place, each test statistic in every arrangement."""
        return {k: self._reported(candidate, k, null.values) for k, null in sorted(self.nulls[candidate].items())}
