"""Blending a job's candidates, or a sweep's selected models, from their held-out predictions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from resample_pipeline.analysis.comparison import Competitor, dependence_of
from resample_pipeline.analysis.ebma import Blend
from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Design
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.grids import label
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


def with_ensemble(results: Result) -> Result:
    """Adds the weights, and the member `ebma` to the comparison."""
    competitors = [Competitor(run) for run in results.runs if run.selected]
    if not competitors or competitors[0].run.config["ensemble"]["method"] == "none":
        return results
    if len(results.runs) > 1:
        every = [Component(e.run.label, e.run, e.selected, e.points[e.selected].params, e.value) for e in competitors]
    else:
        run, curve = results.runs[0], enumerate(competitors[0].points)
        every = [Component(label(p.params), run, k, p.params, p.value) for k, p in curve if p.value is not None]
    metric, run = competitors[0].metric, every[0].run
    leader = min(every, key=lambda part: float(metric.shortfall(metric.loss_of(part.value))))
    table = run.tables["predictions"]().sort_values("fold", kind="stable")
    columns = (part.run.tables["predictions"]().iloc[table.index, LEADING_COLUMNS + part.candidate] for part in every)
    predictions, wisdom = np.array(list(columns)), run.config["ensemble"]["wisdom"]
    facts = run.tables["losses"]().set_index("row").loc[table["row"]]
    dependence, is_binary = dependence_of(facts, run).of_rows(np.arange(len(table))), bool(run.data.classes)
    target = np.asarray(table["observed"] == run.data.positive if is_binary else table["observed"], dtype=float)
    shares = facts["weight"].to_numpy() if "weight" in facts else np.ones(len(table))

    def fit(rows: Ints) -> Blend:
        rows = rows[:: -(-len(rows) // MOST_FITTED_ROWS)]
        return Blend.fit(predictions[:, rows], target[rows], shares[rows], wisdom, is_binary=is_binary)

    # Each row is scored by weights that it, and the rest of its unit, had no part in.
    bundles = dependence.bundles(FOLDS, stream(run.config["seeds"][0], Purpose.ASSESSMENT))
    folds, blended = bundles.spread(np.arange(bundles.count)), np.full(len(table), np.nan)
    for fold in range(bundles.count if bundles.count > 1 else 0):
        blended[folds == fold] = fit(np.flatnonzero(folds != fold))(predictions[:, folds == fold])
    both = np.array([blended, predictions[every.index(leader)]])
    member = _paired(competitors[0], leader, both, table, target, shares, dependence)

    blend = fit(np.arange(len(table)))
    parts = zip(every, blend.weights.tolist(), blend.intercepts.tolist(), blend.slopes.tolist(), strict=True)
    weights = [Weight(part.name, weight, part.params, intercept, slope) for part, weight, intercept, slope in parts]
    members = results.comparison or [Member(part.name, part.value, part.value - leader.value) for part in every]
    return replace(results, comparison=[*members, member], ensemble=weights)


def _paired(
    competitor: Competitor,
    leader: Component,
    both: Floats,
    table: pd.DataFrame,
    target: Floats,
    shares: Floats,
    dependence: Dependence,
) -> Member:
    """The leader's honest error, plus how far the blend is from it on the same held-out rows."""
    metric, rows, pool = competitor.metric, np.arange(len(table)), Segments(np.array([len(table)]))
    data = Dataset(rows, {}, Design(()), target, weights=shares)
    if competitor.run.data.classes:
        data = replace(data, target=target.astype(np.intp), classes=("", ""), positive=1)
        both = np.stack([1 - both, both], axis=-1)
    held_out = HeldOut(data, rows, both, pool, Segments(np.unique(table["fold"], return_counts=True)[1]))
    losses = metric.losses(held_out.at(competitor.decision.fixed_threshold))
    means, differences = pool.mean(losses, shares), losses[:1] - losses[1:]
    se = dependence.standard_errors(differences, means[:1] - means[1:], rows, shares, pool)[0, 0]
    difference = metric.report(means[0, 0]) - metric.report(means[1, 0])
    level = competitor.run.config["interval"]["level"]
    half_width = critical(level, dependence.df(rows)) * metric.report_spread(means.mean(), se)
    value = metric.clip(leader.value + difference)
    return Member(NAME, *map(number, (value, difference, difference - half_width, difference + half_width)))


def blend_of(results: Result) -> Blend:
    """For new rows: give it the predictions of `results.ensemble`'s members, in order."""
    weights, intercepts, slopes = np.array([(part.weight, part.intercept, part.slope) for part in results.ensemble]).T
    return Blend(weights, intercepts, slopes, bool(results.runs[0].data.classes))
