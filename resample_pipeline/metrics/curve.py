"""From held-out predictions, a chunk of repeats at a time, to the error at each candidate."""

from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.notes import Notes
from resample_pipeline.threads import over_blocks

MOST_KEPT_LOSSES = 2**21


@dataclass(frozen=True, eq=False)
class RowLosses:
    """Each held-out row's mean loss over the times that it was held out."""

    rows: Ints
    losses: Floats  # (candidates, rows)
    counts: Floats

    def at(self, rows: Ints) -> Floats:
        """The losses of some rows. One that has none takes the mean."""
        if np.array_equal(rows, self.rows):
            return self.losses
        padded = np.column_stack([self.losses, self.losses @ self.counts / self.counts.sum()])
        return padded[:, np.where(np.isin(rows, self.rows), self.rows.searchsorted(rows), -1)]


@dataclass(eq=False)
class Curve:
    """One metric's losses, gathered chunk by chunk. Arrays have a first axis of candidate."""

    metric: Metric
    dependence: Dependence
    keeps_rows: bool = True
    basis: Floats | float = np.inf  # the share of rows that the metric rests on, if not all
    _repeats: list[Floats] = field(default_factory=list)
    _errors: list[Floats] = field(default_factory=list)
    _folds: list[Floats] = field(default_factory=list)
    _rows: list[tuple[Ints, Floats, Floats | None]] = field(default_factory=list)

    def add(self, held_out: HeldOut, notes: Notes | None = None) -> None:
        if notes is not None and self.metric.remark:
            self.metric.remark(held_out, notes)
        if self.metric.rests_on and self.keeps_rows and not self._repeats:
            self.basis = self.metric.rests_on(held_out)
        losses, weights = self.metric.losses(held_out), held_out.weights
        self._repeats.append(means := held_out.pools.mean(losses, weights))
        self._errors.append(self.dependence.standard_errors(losses, means, held_out.rows, weights, held_out.pools))
        if self.metric.is_mean or len(held_out.folds) == len(held_out.pools):
            self._folds.append(held_out.folds.mean(losses, weights))
        elif len(held_out.folds) == len(held_out.rows):  # one row has no R², AUC or balance of its own
            self._folds.append(np.full(losses.shape, np.nan))
        else:
            self._folds.append(held_out.folds.mean(self.metric.losses(held_out.by_fold()), weights))
        if self.keeps_rows:
            if sum(kept.size for _, kept, _ in self._rows[1:]) > MOST_KEPT_LOSSES:
                self._rows = [self._row_totals()]
            # A repeat whose metric is undefined at every candidate, for want of a class, counts for none of its rows.
            defined = np.repeat(np.isfinite(means).any(axis=0), held_out.pools.sizes)
            self._rows.append(
                (held_out.rows, losses, None) if defined.all() else (held_out.rows[defined], losses[:, defined], None)
            )

    def _row_totals(self) -> tuple[Ints, Floats, Floats]:
        size = self.dependence.rows
        counts = np.sum([np.bincount(rows, merged, size) for rows, _, merged in self._rows], axis=0, dtype=float)
        seen = np.flatnonzero(counts)
        totals, kept = np.empty((len(self._repeats[0]), len(seen))), slice(None) if len(seen) == size else seen

        def add_up(block: slice) -> None:
            for candidate in range(block.start, block.stop):
                parts = (np.bincount(rows, losses[candidate], size) for rows, losses, _ in self._rows)
                totals[candidate] = reduce(np.add, parts)[kept]

        over_blocks(add_up, slices(*totals.shape), totals.size)
        return seen, totals, counts[kept]

    @cached_property
    def by_row(self) -> RowLosses:
        rows, totals, counts = self._row_totals()
        if counts.max(initial=1) > 1:
            totals /= counts
        return RowLosses(rows, totals, counts)

    def row_weights(self, sampling_weights: Floats | None) -> Floats:
        """What each row of `by_row` counts for."""
        return self.by_row.counts * (1 if sampling_weights is None else sampling_weights[self.by_row.rows])

    @cached_property
    def row_dependence(self) -> Dependence:
        """Among the rows of `by_row`."""
        rows = self.by_row.rows
        return self.dependence if len(rows) == self.dependence.rows else self.dependence.of_rows(rows)

    @cached_property
    def repeats(self) -> Floats:
        return np.concatenate(self._repeats, axis=1)

    @cached_property
    def folds(self) -> Floats:
        return self._folds[0] if len(self._folds) == 1 else np.concatenate(self._folds, axis=1)

    @cached_property
    def loss(self) -> Floats:
        return self.average(self.repeats)

    @cached_property
    def se(self) -> Floats:
        """Averaged over repeats, since more repeats are not more data."""
        return mean_where_defined(np.concatenate(self._errors, axis=1))

    def average(self, values: Floats) -> Floats:
        """Over repeats or folds. Those whose rows give the metric no meaning, for want of a class, are skipped."""
        return values.mean(axis=1) if self.metric.is_mean else mean_where_defined(values)


def mean_where_defined(values: Floats) -> Floats:
    """Each candidate's mean over the columns that some candidate has. A candidate that lacks one of those has none."""
    means = values.mean(axis=1)
    if not np.isfinite(means).any():
        defined = np.isfinite(values).any(axis=0)
        means = values[:, defined].sum(axis=1) / (defined.sum() or np.nan)
    return np.where(np.isfinite(means), means, np.nan)
