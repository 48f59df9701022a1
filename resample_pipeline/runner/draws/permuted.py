"""What a permutation test says of each estimate."""

from dataclasses import replace

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import Expression
from resample_pipeline.notes import Notes
from resample_pipeline.results import Estimate, number
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.null import Null, nulls_of
from resample_pipeline.runner.draws.null_statistics import ShuffledStatistics
from resample_pipeline.runner.draws.null_terms import ColumnTerms, term_tests
from resample_pipeline.runner.draws.resampled import UNDEFINED
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.schemes.shuffling import Shuffling
from resample_pipeline.workers.pool import Pool

UNTESTED = "No p-value for {names}, which shuffling this column cannot move."
LOST = "Some arrangements give no value for {names}. They are left out, and `draws` counts the rest."
TOO_FEW = "There are only {:,} arrangements, so no p-value can be under {:.2g}."


class Permuted:
    def __init__(self, plan: Inference, scheme: DrawScheme, shuffling: Shuffling, estimands: Estimands, pool: Pool):
        self.plan, self.scheme, self.shuffling, self.estimands = plan, scheme, shuffling, estimands
        tested = {
            name: statistic
            for name, statistic in plan.statistics.items()
            if not isinstance(statistic, Expression) or shuffling.column in statistic.columns()
        }
        self.statistics: dict[str, Null] = {}
        if tested:
            nulls = nulls_of(ShuffledStatistics(plan, shuffling, tested), scheme.draws, plan.seeds, pool)
            self.statistics = dict(zip(tested, nulls, strict=True))
        self.terms: dict[int, dict[str, Null]] = {candidate: {} for candidate in estimands.quantities}
        if plan.model and plan.tests_terms:
            for candidate, fit in estimands.fits.items():
                for term, test in term_tests(ColumnTerms(plan.model, fit, shuffling)).items():
                    (self.terms[candidate][term],) = nulls_of(test, scheme.draws, plan.seeds, pool)

    def _nulls(self, candidate: int) -> dict[int, Null]:
        """By place among the quantities."""
        quantities = self.estimands.quantities[candidate]
        by_kind = {"coefficient": self.terms[candidate], "statistic": self.statistics}
        named = enumerate(zip(quantities.names, quantities.kinds, strict=True))
        return {k: by_kind[kind][name] for k, (name, kind) in named if name in by_kind[kind]}

    def describe(self) -> str:
        nulls = [null for candidate in self.terms for null in self._nulls(candidate).values()]
        test = self.scheme.describe(self.plan.problem.data)
        if nulls and all(null.is_exact for null in nulls):
            return f"exact {test} ({max(len(null.values) for null in nulls):,} arrangements)"
        return f"{test} × {self.scheme.draws:,}"

    def fill(self, candidate: int, rows: list[Estimate], estimates: Floats, notes: Notes) -> list[Estimate]:
        nulls, scales = self._nulls(candidate), self.estimands.quantities[candidate].scales
        filled = [replace(row, null=None) for row in rows]
        for k, row in enumerate(filled):
            if row.estimate is None:
                notes.add(UNDEFINED, row.term, row.kind != "coefficient")
            elif k in nulls and not np.isnan(nulls[k].observed):
                null, observed = nulls[k], number(scales[k](nulls[k].observed).item())
                notes.add(LOST, row.term, len(null.usable) < len(null.values))
                filled[k] = replace(row, p_value=null.p_value(), draws=len(null.usable), observed=observed)
            else:
                notes.add(UNTESTED, row.term, k in nulls or row.kind == "statistic")
        if (count := self.shuffling.shuffles.count) * (1 - self.plan.level) < 2 - 1e-9:
            notes.say(TOO_FEW.format(count, 2 / count))
        return filled

    def draws(self, candidate: int) -> dict[int, Floats]:
        """By place, each test statistic in every arrangement."""
        scales = self.estimands.quantities[candidate].scales
        return {k: scales[k](null.values) for k, null in self._nulls(candidate).items()}
