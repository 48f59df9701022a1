"""How a model comes of some rows: try each candidate, select one with its threshold, and refit it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from resample_pipeline.analysis.selection import Rule, select
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.predicting.new_rows import RowReader
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.decision import Decision
from resample_pipeline.models.base import Family
from resample_pipeline.models.fitted import FittedModel, FittedPart
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.runner.cross_validation import cross_validate
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.usercode import describe
from resample_pipeline.workers.pool import Pool


@dataclass(frozen=True)
class Choice:
    candidate: int
    threshold: float | None


@dataclass(frozen=True, eq=False)
class Procedure:
    """This is what a job assesses."""

    family: Family  # with its grid filled in, and the user's own code loaded
    metric: Metric  # by which it selects
    rule: Rule
    seed: int
    fast: bool
    decision: Decision

    @cached_property
    def candidates(self) -> list[Candidate]:
        """As results have them, with any object in words. Elsewhere a candidate is known by its place here."""
        return list(describe(self.family.candidates()))

    @cached_property
    def simplest_first(self) -> Ints:
        """The candidates from least to most flexible. Where the family does not know, as the grid lists them."""
        values = np.array([candidate.get(self.family.flexibility or "", 0) for candidate in self.candidates])
        return np.argsort(values if self.family.larger_is_flexible else -values, kind="stable")

    @property
    def selects(self) -> bool:
        """Whether held-out rows have a say in the model."""
        return len(self.candidates) > 1 or self.decision.tuned_by is not None

    def choose(self, losses: Floats, se: Floats, rule: Rule) -> Ints:
        """The candidate for each row of `losses` (..., candidates)."""
        return select(self.metric.shortfall(losses), se, self.simplest_first, rule)

    def model(self, data: Dataset, *, leave_one_out: bool = False) -> Model:
        return Model(self.family, data, self.seed, fast=self.fast, leave_one_out=leave_one_out)

    def select(self, training: Dataset, scheme: SplitScheme, seed: int, *, leave_one_out: bool) -> Choice | None:
        """What `scheme` picks within some training rows. None if they are too few."""
        try:
            model, inner = self.model(training, leave_one_out=leave_one_out), scheme.inner(training).resolved(training)
            measured = cross_validate(
                model, inner, [seed], [self.metric], Pool(), decision=self.decision, with_training_error=False
            )
        except ResampleError:
            return None
        candidate = int(self.choose(measured.lead.loss, measured.lead.se, self.rule))
        return Choice(candidate, measured.threshold(candidate)) if np.isfinite(measured.lead.loss[candidate]) else None

    def fit(self, problem: Problem, data: Dataset, candidates: list[int], notes: Notes | None = None) -> FittedModel:
        """To `data`, which are some or all of the problem's rows."""
        model, family = self.model(data), self.family
        reader = RowReader.of(problem.table, problem.roles, model.data, with_groups=family.models_groups)
        fits = model.fit(replace(model.whole, notes=notes or Notes()), candidates)
        parts = (FittedPart(reader, model.encoder, fits),)
        return FittedModel(parts, data.classes, family.gives_probabilities(), positive=data.positive)
