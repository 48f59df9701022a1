"""Paired comparison of runs that met the same rows in the same splits."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from resample_pipeline.analysis.error_intervals import MANY_UNITS, corrected_error, critical
from resample_pipeline.analysis.selection import bias_corrected
from resample_pipeline.arrays import Floats
from resample_pipeline.data.dependence import BY_UNIT, Dependence
from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import RowLosses
from resample_pipeline.metrics.regression import squared_error
from resample_pipeline.results import Assessment, Best, CurvePoint, Member, Run, number
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.splits import Segments


@dataclass(frozen=True, eq=False)
class Competitor:
    run: Run

    @cached_property
    def points(self) -> list[CurvePoint]:
        return [point for point in self.run.curve if point.metric == self.run.curve[0].metric]

    @property
    def selected(self) -> int:
        return self.points.index(self.run.selected_points[0])

    @property
    def metric(self) -> Metric:
        name = self.points[0].metric
        if name in METRICS:
            return METRICS[name]
        return Metric(
            name, squared_error, is_score=bool(self.run.greater_is_better), limits=(-np.inf, np.inf)
        )  # for its scale

    @property
    def is_tested(self) -> bool:
        return bool(self.run.assessment and self.run.assessment.method == "test")

    @property
    def reported(self) -> Assessment | CurvePoint:
        """The assessment, or with none the selected point: either has a value and an interval."""
        return self.run.assessment or self.points[self.selected]

    @property
    def value(self) -> float:
        return np.nan if self.reported.value is None else float(self.reported.value)

    @property
    def unassessed(self) -> float:
        return self.value if self.is_tested else self.points[self.selected].value or 0

    def growth(self, df: float) -> float:
        """How many times wider its nested interval is than the plain one. NaN if it has none."""
        point = self.points[self.selected]
        if (
            self.is_tested
            or point.interval != "nested"
            or not point.se
            or point.ci_low is None
            or point.ci_high is None
        ):
            return np.nan
        return max(
            (point.ci_high - point.ci_low) / (2 * point.se * critical(self.run.config["interval"]["level"], df)), 1
        )

    @cached_property
    def folds(self) -> pd.DataFrame:
        """The selected point's splits, by the first metric."""
        table = self.run.tables["folds"]()
        splits = len(table) // len(self.run.curve)
        return table.iloc[self.selected * splits : (self.selected + 1) * splits].copy()

    def row_losses(self) -> Floats:
        """(points, rows). With a test set, only the selected point was scored."""
        return np.asarray(self.run.tables["losses"]().filter(like="point_").to_numpy().T)

    def curve(self) -> Floats:
        values = [self.value] if self.is_tested else [point.value for point in self.points]
        return np.asarray(self.metric.loss_of(np.array(values, dtype=float)))


def compare(runs: list[Run]) -> tuple[list[Member], Best | None]:
    """Every run with a curve is listed. `best` is the winner among the first runs that can be paired."""
    competitors = [Competitor(run) for run in runs if run.selected]
    pairings = defaultdict(list)
    for competitor in competitors:
        pairings[competitor.run.pairing].append(competitor)
    members = {competitor: Member(competitor.run.label, number(competitor.value)) for competitor in competitors}
    best = None
    for same in pairings.values():
        if len(same := [competitor for competitor in same if np.isfinite(competitor.value)]) > 1:
            with np.errstate(all="ignore"):
                rows, winner = _paired(same)
            members, best = members | dict(zip(same, rows, strict=True)), best or winner
    return (list(members.values()) if len(competitors) > 1 else []), best


def _paired(competitors: list[Competitor]) -> tuple[list[Member], Best]:
    metric, config = competitors[0].metric, competitors[0].run.config
    winner = min(competitors, key=lambda competitor: metric.sign * competitor.value)
    level = 1 - (1 - config["interval"]["level"]) / (len(competitors) * (len(competitors) - 1) / 2)
    table = winner.run.tables["losses"]()
    dependence, weights = dependence_of(table, winner.run), table["weight"].to_numpy() if "weight" in table else None
    counts = table["times_held_out"].to_numpy()
    losses = [competitor.row_losses() for competitor in competitors]

    half_widths = _half_widths(competitors, winner, losses, weights, dependence, level)

    curve = np.concatenate([competitor.curve() for competitor in competitors])
    everything = RowLosses(np.arange(len(table)), np.concatenate(losses), counts)
    rng = stream(config["seeds"][0], Purpose.ASSESSMENT)
    corrected = bias_corrected(
        everything, curve, np.zeros(len(curve)), weights, dependence, np.arange(len(curve)), "min", rng
    )
    shares = (
        Segments(np.array([len(rows) for rows in losses])).sum(corrected.chosen)
        if corrected
        else [None] * len(competitors)
    )

    members = []
    for competitor, half_width, share in zip(competitors, half_widths, shares, strict=True):
        # The half_width is that of the selected points' difference, and knows nothing of the assessments' own noise.
        both = competitor.value - winner.value, competitor.unassessed - winner.unassessed
        ends = number(min(both) - half_width), number(max(both) + half_width)
        members.append(Member(competitor.run.label, competitor.value, both[0], *ends, number(share)))
    value = metric.clip(metric.report(corrected.loss)) if corrected else np.nan
    moved = np.array([winner.reported.ci_low, winner.reported.ci_high], dtype=float) + (value - winner.value)
    low, high = map(number, metric.clip(moved))
    return members, Best(winner.run.label, winner.run.run_id, number(value), low, high)


def dependence_of(losses: pd.DataFrame, run: Run) -> Dependence:
    """Of the rows in a run's `losses` table."""
    groups, times = (losses[name].to_numpy() if name in losses else None for name in ("group", "time"))
    assert run.splitting
    return BY_UNIT[run.splitting.unit](len(losses), groups, times)


def _half_widths(
    competitors: list[Competitor],
    winner: Competitor,
    losses: list[Floats],
    weights: Floats | None,
    dependence: Dependence,
    level: float,
) -> Floats:
    """The half-width of each one's difference from the winner.

    Paired units give it where the two errors' own intervals show how much the plain SE must grow. Elsewhere paired
    splits give it, with a correction that is safe for any model but wide for a stable one.
    """
    selected = np.array(
        [rows[0 if one.is_tested else one.selected] for one, rows in zip(competitors, losses, strict=True)]
    )
    differences, pool, rows = (
        selected - selected[competitors.index(winner)],
        Segments(np.array([dependence.rows])),
        np.arange(dependence.rows),
    )
    df = dependence.df(rows)
    by_unit = (
        critical(level, df)
        * dependence.standard_errors(differences, pool.mean(differences, weights), rows, weights, pool)[:, 0]
    )
    growths = np.array([competitor.growth(df) for competitor in competitors])
    errors, splits = _between_splits(competitors, winner, dependence.count)
    half_widths = by_unit * np.maximum(growths, growths[competitors.index(winner)])
    for otherwise in (critical(level, splits) * errors, by_unit):
        half_widths = np.where(np.isnan(half_widths), otherwise, half_widths)
    middles = winner.metric.loss_of(np.array([(competitor.value + winner.value) / 2 for competitor in competitors]))
    return np.asarray(winner.metric.report_spread(middles, half_widths))


def _between_splits(competitors: list[Competitor], winner: Competitor, units: int) -> tuple[Floats, float]:
    """The corrected standard error of each one's difference from the winner. NaN where splits do not serve."""
    splitting = winner.run.splitting
    assert splitting
    has_many_units = units >= MANY_UNITS and winner.run.config["interval"]["method"] != "corrected_t"
    if winner.is_tested or has_many_units or splitting.is_exhaustive or splitting.with_replacement:
        return np.full(len(competitors), np.nan), np.inf
    values, folds = (
        winner.metric.loss_of(np.array([competitor.folds["value"] for competitor in competitors])),
        winner.folds,
    )
    ratio = folds["held_out_rows"].mean() / folds["training_rows"].mean()
    return corrected_error(values - values[competitors.index(winner)], ratio, len(folds) // splitting.repeating_seeds)
