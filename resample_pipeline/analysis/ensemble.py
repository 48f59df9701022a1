"""Blending a job's candidates, or a sweep's selected models, from their held-out predictions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.analysis.adaptive import Jackknife
from resample_pipeline.analysis.comparison import Competitor, dependence_of
from resample_pipeline.analysis.ebma import Blend
from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Design
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.grids import label
from resample_pipeline.models.transform import least_possible
from resample_pipeline.results import Member, Params, Result, Run, Weight, number
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.splits import Segments

NAME, FOLDS, MOST_FITTED_ROWS = "ebma", 10, 10_000
LEADING_COLUMNS = 3  # of a predictions table: row, fold, observed


@dataclass(frozen=True)
class Component:
    name: str
    run: Run
    candidate: int
    params: Params
    value: float


@dataclass(frozen=True, eq=False)
class Stack:
    """The components' held-out predictions of the same rows, which lie fold by fold."""

    predictions: Floats  # (components, rows): numbers, or the chances of the positive class
    target: Floats
    weights: Floats
    folds: Segments
    dependence: Dependence
    is_binary: bool
    is_forecast: bool

    @classmethod
    def of(cls, components: list[Component]) -> Self:
        run = components[0].run
        table, is_binary = run.tables["predictions"]().sort_values("fold", kind="stable"), bool(run.data.classes)
        columns = [c.run.tables["predictions"]().iloc[table.index, LEADING_COLUMNS + c.candidate] for c in components]
        facts = run.tables["losses"]().set_index("row").loc[table["row"]]
        return cls(
            np.array(columns),
            np.asarray(table["observed"] == run.data.positive if is_binary else table["observed"], dtype=float),
            facts["weight"].to_numpy() if "weight" in facts else np.ones(len(table)),
            Segments(np.unique(table["fold"], return_counts=True)[1]),
            dependence_of(facts, run).of_rows(np.arange(len(table))),
            is_binary,
            bool(run.horizons),
        )

    def fit(self, rows: Ints, wisdom: float) -> Blend:
        """Forecasts are not calibrated: a line through the backtest would tell each one where its series went."""
        rows = rows[:: math.ceil(len(rows) / MOST_FITTED_ROWS)]
        predictions, target, weights = self.predictions[:, rows], self.target[rows], self.weights[rows]
        return Blend.fit(
            predictions, target, weights, wisdom, is_binary=self.is_binary, calibrates=not self.is_forecast
        )

    def cross_fitted(self, wisdom: float, rng: np.random.Generator) -> Floats:
        """Each row's blend, by weights that it and the rest of its unit had no part in."""
        bundles = self.dependence.bundles(FOLDS, rng)
        folds, blended = bundles.row_units, np.full(len(self.target), np.nan)
        for fold in range(bundles.count if bundles.count > 1 else 0):
            blend = self.fit(np.flatnonzero(folds != fold), wisdom)
            blended[folds == fold] = blend(self.predictions[:, folds == fold])
        return blended

    def held_out(self, predictions: Floats) -> HeldOut:
        """Other predictions of these rows, for a metric to score."""
        rows = np.arange(len(self.target))
        data = Dataset(rows, {}, Design(()), self.target, groups=self.dependence.groups, weights=self.weights)
        if self.is_binary:
            data = replace(data, target=self.target.astype(np.intp), classes=("", ""), positive=1)
            predictions = np.stack([1 - predictions, predictions], axis=-1)
        return replace(HeldOut.of_one_fit(data, rows, predictions), folds=self.folds)


def with_ensemble(results: Result) -> Result:
    """Adds the weights, and the member `ebma` to the comparison."""
    competitors = [Competitor(run) for run in results.runs if run.selected]
    if not competitors or competitors[0].run.config["ensemble"]["method"] == "none":
        return results
    first = competitors[0]
    components = list(map(_selected, competitors)) if len(results.runs) > 1 else _candidates(first)
    values, config = [part.value for part in components], first.run.config
    leader = int(first.metric.shortfall(first.metric.loss_of(values)).argsort(kind="stable")[0])

    stack, wisdom = Stack.of(components), config["ensemble"]["wisdom"]
    blended = stack.cross_fitted(wisdom, stream(config["seeds"][0], Purpose.ASSESSMENT))
    both = stack.held_out(np.array([blended, stack.predictions[leader]]))
    member = _paired(first, values[leader], both, stack.dependence)
    members = results.comparison or [Member(part.name, part.value, part.value - values[leader]) for part in components]

    blend = stack.fit(np.arange(len(blended)), wisdom)
    parts = zip(components, blend.weights.tolist(), blend.intercepts.tolist(), blend.slopes.tolist(), strict=True)
    weights = [Weight(part.name, weight, part.params, intercept, slope) for part, weight, intercept, slope in parts]
    return replace(results, comparison=[*members, member], ensemble=weights)


def _selected(one: Competitor) -> Component:
    return Component(one.run.label, one.run, one.selected, one.points[one.selected].params, one.value)


def _candidates(one: Competitor) -> list[Component]:
    points = enumerate(one.points)
    return [Component(label(p.params), one.run, k, p.params, p.value) for k, p in points if p.value is not None]


def _paired(competitor: Competitor, leading_value: float, both: HeldOut, dependence: Dependence) -> Member:
    """The best component's honest error, plus the blend's distance from it. `both` has the blend first."""
    metric, level = competitor.metric, competitor.run.config["interval"]["level"]
    losses = metric.losses(both.at(competitor.decision.fixed_threshold))
    means = both.pools.mean(losses, both.weights)
    weights = weights_or_ones(both.weights, len(both.rows))
    paired = Jackknife.of(losses[:1] - losses[1:], weights, dependence).inflated(competitor.overlap)
    difference = metric.report(means[0, 0]) - metric.report(means[1, 0])
    half_width = critical(level, paired.df[0]) * metric.report_spread(means.mean(), np.sqrt(paired.variance[0]))
    value = metric.clip(leading_value + difference)
    return Member(NAME, *map(number, (value, difference, difference - half_width, difference + half_width)))


def blend_of(results: Result, data: Dataset) -> Blend:
    """For new rows: give it the predictions of `results.ensemble`'s members, in order."""
    weights, intercepts, slopes = np.array([(part.weight, part.intercept, part.slope) for part in results.ensemble]).T
    return Blend(weights, intercepts, slopes, bool(data.classes), least_possible(data.target))
