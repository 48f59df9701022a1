"""Choosing a candidate, and measuring how much the choice flatters its error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.schemes import drawing

Rule = Literal["min", "one_se"]
BBC_DRAWS = 1000
BBC_UNITS = 1000
TIE = 1e-10


def select(losses: Floats, se: Floats, simplest_first: Ints, rule: Rule) -> Ints:
    """The chosen candidate for each row of `losses` (..., candidates). Ties go to the least flexible."""
    losses = np.where(np.isfinite(losses), losses, np.inf)[..., simplest_first]
    best = losses.min(axis=-1, keepdims=True)
    slack = np.nan_to_num(se[simplest_first])[losses.argmin(axis=-1)][..., None] if rule == "one_se" else 0
    return np.asarray(simplest_first[(losses <= best + slack + TIE * np.abs(best)).argmax(axis=-1)])


@dataclass(frozen=True, eq=False)
class Corrected:
    losses: Floats  # by each metric
    chosen: Floats  # the share of draws that select each candidate


def bias_corrected(
    by_row: list[Floats],
    curves: Floats,
    weights: Floats,
    dependence: Dependence,
    choose: Callable[[Floats], Ints],
    rng: np.random.Generator,
) -> Corrected | None:
    """Bootstrap bias correction (Tsamardinos and others, 2018): select on a draw of units, score on the rest.

    Each metric has its rows' losses (candidates, rows) and its curve, and the first selects. A draw's curve is the
    curve plus the draw's departure from all held-out rows.
    """
    units = dependence.bundles(BBC_UNITS, rng)
    if units.count < 2:
        return None
    labels = units.row_units
    shares = np.bincount(labels, weights)
    totals = np.array([[np.bincount(labels, weights * _zero_if_missing(row)) for row in losses] for losses in by_row])
    totals -= totals.sum(axis=2, keepdims=True) / shares.sum() * shares
    # A pick's departure is measured from the usual pick's, which is known to average 0. That cancels most noise.
    scores = totals - totals[:, [choose(curves[0])]] + curves[..., None] * shares
    chosen, sums, size = [], np.zeros(len(curves)), 0.0
    selecting = np.column_stack([totals[0].T, shares])
    for block in slices(BBC_DRAWS, max(units.count, curves.shape[1])):
        counts = drawing.independent(units.count, block.stop - block.start, None, rng).counts
        drawn = counts.astype(float) @ selecting
        chosen.append(picks := choose(curves[0] + drawn[:, :-1] / drawn[:, -1:]))
        for candidate in np.unique(picks):
            times_left_out = (counts[picks == candidate] == 0).sum(axis=0, dtype=np.uint16)
            sums += scores[:, candidate] @ times_left_out
            size += shares @ times_left_out
    share = np.bincount(np.concatenate(chosen), minlength=curves.shape[1]) / BBC_DRAWS
    return Corrected(sums / size, share)


def _zero_if_missing(losses: Floats) -> Floats:
    return losses if np.isfinite(losses.sum()) else np.nan_to_num(losses)
