"""Choosing a grid point, and measuring how much the choice flatters its error."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.metrics.curve import RowLosses
from resample_pipeline.schemes import drawing

Rule = Literal["min", "one_se"]
BBC_DRAWS = 1000
BBC_UNITS = 1000
TIE = 1e-10


def select(losses: Floats, se: Floats, simplest_first: Ints, rule: Rule) -> Ints:
    """The chosen point for each row of `losses` (..., points). Ties go to the least flexible."""
    losses = np.where(np.isfinite(losses), losses, np.inf)[..., simplest_first]
    best = losses.min(axis=-1, keepdims=True)
    slack = np.nan_to_num(se[simplest_first])[losses.argmin(axis=-1)][..., None] if rule == "one_se" else 0
    return np.asarray(simplest_first[(losses <= best + slack + TIE * np.abs(best)).argmax(axis=-1)])


@dataclass(frozen=True, eq=False)
class Corrected:
    loss: float
    chosen: Floats  # the share of draws that select each point


def bias_corrected(
    held_out: RowLosses,
    loss: Floats,
    se: Floats,
    weights: Floats | None,
    dependence: Dependence,
    simplest_first: Ints,
    rule: Rule,
    rng: np.random.Generator,
) -> Corrected | None:
    """Bootstrap bias correction (Tsamardinos and others, 2018): select on a draw of units, score on the rest.

    `loss` is the curve itself. A draw's curve is that plus the draw's departure from all held-out rows.
    """
    units = dependence.of_rows(held_out.rows).bundles(BBC_UNITS, rng)
    if units.count < 2:
        return None
    shares = held_out.times * (1 if weights is None else weights[held_out.rows])
    totals, shares = units.sum(np.nan_to_num(held_out.losses) * shares), units.sum(shares)
    totals -= np.outer(totals.sum(axis=1) / shares.sum(), shares)
    # A pick's departure is measured from the usual pick's, which is known to average 0. That cancels most noise.
    usual = totals[select(loss, se, simplest_first, rule)]
    chosen, scores, sizes = [], [], []
    for block in slices(BBC_DRAWS, max(units.count, len(loss))):
        counts = drawing.independent(units.count, block.stop - block.start, None, rng).counts.astype(float)
        picked = select(loss + counts @ totals.T / (counts @ shares)[:, None], se, simplest_first, rule)
        chosen.append(picked)
        sizes.append((counts == 0) @ shares)
        scores.append(loss[picked] * sizes[-1] + np.vecdot(counts == 0, totals[picked] - usual))
    share = np.bincount(np.concatenate(chosen), minlength=len(loss)) / BBC_DRAWS
    return Corrected(float(np.concatenate(scores).sum() / np.concatenate(sizes).sum()), share)
