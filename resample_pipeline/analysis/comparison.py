"""Paired comparison of runs that met the same rows in the same splits."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from scipy.special import stdtr

from resample_pipeline.analysis.adaptive import Adaptive, Jackknife
from resample_pipeline.analysis.error_intervals import corrected_error, critical
from resample_pipeline.analysis.selection import bias_corrected, select
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dependence import BY_UNIT, Dependence
from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.decision import Costs, DecisionSettings
from resample_pipeline.metrics.regression import squared_error
from resample_pipeline.results import Assessment, Best, CurvePoint, Member, Run, number
from resample_pipeline.schemes.base import Purpose, stream


@dataclass(frozen=True, eq=False)
class Competitor:
    """A run, which competes with its selected candidate at its assessed error."""

    run: Run

    @cached_property
    def assessments(self) -> dict[str, Assessment]:
        """By metric. Where nothing was assessed, the selected candidate's own figures stand in."""
        is_score = bool(self.run.greater_is_better)
        unassessed = [
            Assessment("none", point.metric, point.value, point.ci_low, point.ci_high, is_score)
            for point in self.run.selected_points
        ]
        return {assessment.metric: assessment for assessment in self.run.assessments or unassessed}

    @cached_property
    def decision(self) -> DecisionSettings:
        return DecisionSettings.model_validate(self.run.config.get("decision", {}))

    def metric_named(self, name: str) -> Metric:
        """Of a user's function only the scale is known, which is all that is needed."""
        if name in METRICS:
            return (self.decision.costs or Costs()).priced(METRICS[name].for_classes(len(self.run.data.classes)))
        return Metric(name, squared_error, is_score=self.assessments[name].greater_is_better, limits=(-np.inf, np.inf))

    @property
    def lead(self) -> str:
        return self.run.curve[0].metric

    def value_by(self, name: str) -> float:
        value = self.assessments[name].value
        return np.nan if value is None else value

    @property
    def metric(self) -> Metric:
        return self.metric_named(self.lead)

    @property
    def value(self) -> float:
        return self.value_by(self.lead)

    @property
    def points(self) -> list[CurvePoint]:
        return [point for point in self.run.curve if point.metric == self.lead]

    @property
    def is_tested(self) -> bool:
        return self.assessments[self.lead].method == "test"

    @property
    def overlap(self) -> float:
        assert self.run.splitting
        return self.run.splitting.overlap

    @cached_property
    def selected(self) -> int:
        return self.points.index(self.run.selected_points[0])

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.run.tables["losses"]()

    def column(self, name: str) -> str:
        return f"point_{self.selected}" if name == self.lead else f"selected_{name}"

    def folds(self) -> pd.DataFrame:
        """The selected candidate's splits, by the first metric."""
        table = self.run.tables["folds"]()
        splits = len(table) // len(self.run.curve)
        return table.iloc[self.selected * splits : (self.selected + 1) * splits]


def compare(runs: list[Run]) -> tuple[list[Member], Best | None]:
    """Every run with a curve is listed. `best` is the winner among the first runs that can be paired."""
    competitors = [Competitor(run) for run in runs if run.selected]
    members = {one: Member(one.run.label, number(one.value)) for one in competitors}
    pairings, best = defaultdict(list), None
    for competitor, member in members.items():
        if member.value is not None:
            pairings[competitor.run.pairing].append(competitor)
    for same in pairings.values():
        if len(same) > 1:
            with np.errstate(all="ignore"):
                paired = PairedComparison(same)
                members, best = members | dict(zip(same, paired.members(), strict=True)), best or paired.best()
    return (list(members.values()) if len(competitors) > 1 else []), best


def dependence_of(losses: pd.DataFrame, run: Run) -> Dependence:
    """Of the rows in a run's `losses` table."""
    groups, times = (losses[name].to_numpy() if name in losses else None for name in ("group", "time"))
    assert run.splitting
    return BY_UNIT[run.splitting.unit](len(losses), groups, times)


class PairedComparison:
    """Competitors on the same held-out rows. Arrays lead with competitors, and hold losses."""

    def __init__(self, competitors: list[Competitor]) -> None:
        self.competitors, first = competitors, competitors[0]
        self.metric = first.metric
        self.place = int(self.metric.shortfall(self.assessed(self.metric)).argmin())
        self.winner, self.tables = competitors[self.place], [one.table for one in competitors]
        if len({len(table) for table in self.tables}) > 1:  # a metric such as precision may leave out some repeats
            shared = reduce(np.intersect1d, (table["row"].to_numpy() for table in self.tables))
            self.tables = [table[table["row"].isin(shared)] for table in self.tables]
        table = self.tables[0]
        self.dependence = dependence_of(table, first.run).of_rows(np.arange(len(table)))
        self.weights = (table["times_held_out"] * table.get("weight", 1)).to_numpy(float)

    def assessed(self, metric: Metric) -> Floats:
        return metric.loss_of(np.array([one.value_by(metric.name) for one in self.competitors]))

    def by_row(self, metric: Metric) -> Floats:
        return np.array(
            [table[one.column(metric.name)] for one, table in zip(self.competitors, self.tables, strict=True)]
        )

    def members(self) -> list[Member]:
        """Each one's difference from the winner, with an interval whose level allows for the number of pairs."""
        metric, place, count, by_row = self.metric, self.place, len(self.competitors), self.by_row(self.metric)
        level = 1 - (1 - self.winner.run.config["interval"]["level"]) / (count * (count - 1) / 2)
        assessed, (unassessed, adaptive) = self.assessed(metric), self._selected_candidates(by_row)
        paired = self._jackknife(by_row - by_row[place])
        refitting = adaptive.refitting(unassessed)
        se, df = np.sqrt(paired.variance + np.minimum(paired.variance, refitting + refitting[place])), paired.df
        estimates = [assessed, unassessed, adaptive.with_all_rows(unassessed)]
        if between_splits := self._between_splits():
            (se, df), estimates = between_splits, estimates[:2]
        half_widths = metric.report_spread((assessed + assessed[place]) / 2, critical(level, df) * se)
        # That knows nothing of the assessments' own noise, so the interval spans the other estimates of the difference.
        values = metric.report(estimates)
        differences, span = values - values[:, [place]], np.ptp(metric.report(metric.limits))
        ends = np.clip([differences.min(axis=0) - half_widths, differences.max(axis=0) + half_widths], -span, span)
        shares = _shares(metric.shortfall(assessed) - metric.shortfall(assessed[place]), se, df)
        figures = np.transpose([values[0], differences[0], *ends, shares])
        return [Member(one.run.label, *map(number, row)) for one, row in zip(self.competitors, figures, strict=True)]

    def _jackknife(self, by_row: Floats) -> Jackknife:
        return Jackknife.of(by_row, self.weights, self.dependence).inflated(self.winner.overlap)

    def _selected_candidates(self, by_row: Floats) -> tuple[Floats, Adaptive]:
        """Their errors as measured. A test set scores the very model in question, so refitting costs nothing."""
        points = [one.run.selected_points[0] for one in self.competitors]
        loss, training = self.metric.loss_of(np.array([(point.value, point.train) for point in points], float).T)
        if self.winner.is_tested:
            loss = training = self.assessed(self.metric)
        share = min(one.run.splitting.training_share for one in self.competitors if one.run.splitting)
        return loss, Adaptive(self.metric, self._jackknife(by_row), training, share)

    def _between_splits(self) -> tuple[Floats, Floats] | None:
        """The corrected standard errors and their degrees of freedom, where they are asked for and defined."""
        splitting, is_asked = self.winner.run.splitting, self.winner.run.config["interval"]["method"] == "corrected_t"
        if not (is_asked and splitting) or splitting.is_exhaustive or self.winner.is_tested:
            return None
        values, folds = np.array([one.folds()["value"] for one in self.competitors]), self.winner.folds()
        losses, ratio = self.metric.loss_of(values), folds["held_out_rows"].mean() / folds["training_rows"].mean()
        se, df = corrected_error(losses - losses[self.place], ratio, len(folds) // splitting.repeating_seeds)
        return (se, np.asarray(df)) if np.isfinite(se).all() else None

    def best(self) -> Best:
        """The winner's assessments, moved by what its being chosen flatters them."""
        run, count = self.winner.run, len(self.competitors)
        metrics = [
            self.winner.metric_named(name)
            for name in self.winner.assessments
            if all(name in one.assessments and one.column(name) in one.table for one in self.competitors)
        ]
        curves = np.array([self.assessed(metric) for metric in metrics])

        def choose(losses: Floats) -> Ints:
            return select(self.metric.shortfall(losses), np.zeros(count), np.arange(count), "min")

        rng = stream(run.config["seeds"][0], Purpose.ASSESSMENT)
        corrected = bias_corrected(list(map(self.by_row, metrics)), curves, self.weights, self.dependence, choose, rng)
        losses = corrected.losses if corrected else np.full(len(metrics), np.nan)
        losses[0] = self.metric.worse(losses[0], curves[0, self.place])  # the draws' noise must not undercut it
        shifted = [
            _shifted(self.winner.assessments[metric.name], metric, loss)
            for metric, loss in zip(metrics, losses, strict=True)
        ]
        return Best(run.label, run.run_id, shifted[0].value, shifted[0].ci_low, shifted[0].ci_high, shifted)


def _shifted(assessment: Assessment, metric: Metric, loss: float) -> Assessment:
    figures = np.array([assessment.value, assessment.ci_low, assessment.ci_high], float)
    value, low, high = map(number, metric.clip(figures - figures[0] + metric.report(loss)))
    return replace(assessment, method="bbc", value=value, ci_low=low, ci_high=high)


def _shares(differences: Floats, se: Floats, df: Floats) -> Floats:
    """In proportion to each one's odds of beating the winner, so that near twins do not split their vote."""
    chances = np.where(differences > 0, stdtr(df, -differences / se), 0.5)
    odds = chances / (1 - chances)
    return np.asarray(odds / odds.sum())
