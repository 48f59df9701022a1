"""A regression's average predictions and effects at any coefficients, with their gradients.

A scenario changes few of a model's columns, and only those changes are kept. So all the effects of p features take
about the memory of one design matrix, and each costs a draw one pass over the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Array, Floats, weights_or_ones
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Columns
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Training
from resample_pipeline.models.draws.averages import Average, Encode, encoded
from resample_pipeline.models.numerics.basis import Basis
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.numerics.parts import Part

FEW_ROWS = 0.1


@dataclass(frozen=True, eq=False)
class Placed:
    """An average as parts. Each scenario's is added to the baseline's, and that to the rows' own."""

    average: Average
    scenarios: list[Part]
    baseline: Part | None
    are_open: list[bool]  # the scenarios that the fit does not determine


class BasisAverages:
    """`counts` (draws, units) weigh the rows that are averaged over. With none, the rows are as they are."""

    def __init__(
        self,
        averages: list[Average],
        encode: Encode,
        basis: Basis,
        size: int,
        newton: Newton,
        whole: Training,
        dependence: Dependence,
    ) -> None:
        self.encode, self.basis, self.size, self.features = encode, basis, size, whole.features
        self.likelihood, self.dependence, z = newton.likelihood, dependence, newton.z
        self.rotation = basis.rotation.matrix[:, : z.shape[1]]
        self.rows = Part(z.T[None], np.eye(z.shape[1]), np.zeros(1) if newton.offset is None else newton.offset)
        self.weights = weights_or_ones(whole.weights, len(whole))
        self.placed = [self._place(average) for average in averages]
        self.width = max((average.rows for average in averages), default=1)  # the numbers that a draw holds

    def __len__(self) -> int:
        return sum(len(placed.average) for placed in self.placed)

    def _expanded(self, features: Features, draws: int = 1) -> tuple[Floats, Floats]:
        """The model's columns (draws, columns, rows), and the offset (draws, 1, rows)."""
        columns, offset = self.basis.columns(features.x), features.plus_offset(np.zeros(len(features)))
        return columns.reshape(len(columns), draws, -1).swapaxes(0, 1), offset.reshape(draws, 1, -1)

    @cached_property
    def _observed(self) -> tuple[Floats, Floats]:
        return self._expanded(self.features)

    def _change(self, new: tuple[Floats, Floats], old: tuple[Floats, Floats]) -> Part:
        columns, offset = new[0] - old[0], new[1] - old[1]
        changed = columns.any(axis=(0, 2))
        return Part(columns[:, changed], self.rotation[changed], offset if offset.any() else 0.0)

    def _is_open(self, new: Floats, old: Floats) -> bool:
        """Whether the fit leaves this change of columns undetermined, in more than a few rows."""
        is_whole_row = old.ndim == 1  # and not a change, so that its absorbed effects would count too
        if self.basis.rank(self.size) == self.size or (self.features.absorbed and is_whole_row):
            return False
        is_open = self.basis.leaves_open((new - old)[0], self.size, self.features)
        return bool(np.average(is_open, weights=self.weights if len(is_open) > 1 else None) > FEW_ROWS)

    def _place(self, average: Average, draws: int = 1) -> Placed:
        def expanded(columns: Columns) -> tuple[Floats, Floats]:
            return self._expanded(encoded(self.encode, columns), draws)

        if average.baseline is None:
            start, baseline = self._observed if average.rows > draws else (np.zeros(1), np.zeros(1)), None
        else:
            start = expanded(average.baseline)
            baseline = self._change(start, self._observed)
        parts, are_open = [], []
        for new in map(expanded, average.scenarios):
            parts.append(part := self._change(new, start))
            are_open.append(self._is_open(new[0], start[0]) or bool(baseline and not part.rotation.any()))
        return Placed(average, parts, baseline, are_open)

    def _moved(self, placed: Placed, summaries: Floats) -> Placed:
        assert placed.average.drift
        moved = replace(placed.average, scenarios=(placed.average.drift.columns(summaries),))
        return self._place(moved, len(summaries))

    def _in_draws(self, counts: Array | None) -> Iterator[Placed]:
        for placed in self.placed:
            drift = placed.average.drift
            yield self._moved(placed, drift.summaries(counts)[:, 0]) if drift and counts is not None else placed

    def _block(self, theta: Floats, counts: Array | None) -> "_Block":
        theta = theta.reshape(len(theta), self.likelihood.outputs, -1)
        return _Block(self, theta, counts)

    def values(self, solution: Solution, counts: Array | None = None) -> Floats:
        """(draws, quantities), with NaN where a draw cannot estimate one."""
        block = self._block(solution.theta, counts)
        values = [value for placed in self._in_draws(counts) for value in block.means(placed)]
        means = np.reshape(values, (len(self), len(solution.theta))).T
        if solution.null_space is not None and len(self):
            means[solution.misses(self.gradients(solution.theta, counts))] = np.nan
        is_open = [each for placed in self.placed for each in placed.are_open for _ in placed.average.labels]
        return np.where(is_open, np.nan, means)

    def gradients(self, theta: Floats, counts: Array | None = None) -> Floats:
        """(draws, quantities, coefficients)"""
        block = self._block(theta, counts)
        gradients = [gradient for placed in self._in_draws(counts) for gradient in block.gradients(placed)]
        return np.reshape(gradients, (len(self), *theta.shape)).swapaxes(0, 1)

    def dependencies(self, theta: Floats, lone: Floats) -> Floats:
        """(quantities, coefficients): what each rests on, given the directions that single units determine alone.

        An effect rests on the change in its columns. No average rests on such units while they are few of its rows.
        """
        moved = np.abs(lone @ self.rows.columns[0])
        is_lone = self.dependence.sum(1 * (moved > 1e-6 * moved.max(axis=1, keepdims=True)).any(axis=0)) > 0
        are_few = np.average(self.dependence.spread(is_lone), weights=self.weights) <= FEW_ROWS
        block = self._block(theta[None], 1.0 * ~is_lone[None] if are_few else None)
        parts = (
            block.linear_gradients(placed) if placed.baseline else block.gradients(placed) for placed in self.placed
        )
        return np.reshape([gradient for part in parts for gradient in part], (len(self), len(theta)))

    def row_changes(self, theta: Floats, counts: Floats, removed: Floats) -> Floats:
        """(draws, quantities, units): the change at fixed θ, per count, when `removed` of a unit leaves the rows."""
        block, changes = self._block(theta, counts), np.zeros((len(theta), len(self), counts.shape[1]))
        sizes = self.dependence.sum(self.weights)
        left = (counts @ sizes)[:, None] - removed * sizes
        quantities = ((placed, each) for placed in self._in_draws(counts) for each in block.each(placed))
        for k, (placed, each) in enumerate(quantities):
            if each.shape[1] > 1:
                changes[:, k] = self.dependence.sum((block.mean(each)[:, None] - each) * self.weights) / left
            if placed.average.drift:
                changes[:, k] += self._drift_changes(placed, block, counts, removed)
        return changes

    def _drift_changes(self, placed: Placed, block: "_Block", counts: Floats, removed: Floats) -> Floats:
        """(draws, units): the point's slope in each of its summaries, times that summary's change."""
        assert placed.average.drift
        summaries = placed.average.drift.summaries(counts)
        shifts = (placed.average.drift.summaries(counts, removed) - summaries) / removed.clip(1e-300)[..., None]
        shifts[removed == 0] = 0
        steps, changes = np.abs(shifts).max(axis=1), np.zeros(counts.shape)
        if not np.isfinite(steps).all():
            return changes + np.nan
        for k, direction in enumerate(np.eye(steps.shape[1])):
            sides = (self._moved(placed, summaries[:, 0] + sign * steps * direction) for sign in (1, -1))
            up, down = (next(block.means(side)) for side in sides)
            changes += shifts[..., k] * ((up - down) / (2 * steps[:, k].clip(1e-300)))[:, None]
        return changes


class _Block:
    """What the averages share on a block of draws. Each method yields an average's quantities in their order."""

    def __init__(self, averages: BasisAverages, theta: Floats, counts: Array | None) -> None:
        self.averages, self.likelihood, self.theta, self.counts = averages, averages.likelihood, theta, counts
        self._weighted_slopes: dict[int, Floats] = {}

    @cached_property
    def shares(self) -> Floats:
        """(1 or draws, rows)"""
        counts = np.ones((1, 1)) if self.counts is None else self.averages.dependence.spread(self.counts)
        weights = counts * self.averages.weights
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def predictor(self) -> Floats:
        return self.averages.rows.predictor(self.theta)

    @cached_property
    def fitted(self) -> Floats:
        return self.likelihood.mean(self.predictor.copy())

    def mean(self, each: Floats) -> Floats:
        return each[:, 0] if each.shape[1] == 1 else np.vecdot(each, self.shares)

    def _slopes(self, label: int) -> Floats:
        """(1 or draws, outputs, rows): those of each row's prediction in its predictor."""
        return (
            np.ones((1, 1, 1)) if self.likelihood.is_quadratic else self.likelihood.response_slopes(self.fitted, label)
        )

    def _is_linear(self, placed: Placed) -> bool:
        """Whether it is a change in the predictor times those slopes, which all such averages share."""
        is_local = self.likelihood.is_quadratic or placed.average.is_slope
        return bool(placed.baseline) and is_local and not any(np.ndim(part.offset) for part in placed.scenarios)

    def linear_gradients(self, placed: Placed) -> Iterator[Floats]:
        for part in placed.scenarios:
            per_width = replace(part, columns=part.columns / placed.average.width)
            for label in placed.average.labels:
                if label not in self._weighted_slopes:
                    self._weighted_slopes[label] = self._slopes(label) * self.shares[:, None]
                yield np.broadcast_to(per_width.gradient(self._weighted_slopes[label]), self.theta.shape)

    def _sides(self, placed: Placed) -> Iterator[tuple[Part, int, Floats, Floats | None]]:
        """For each quantity its scenario and label, and the model's means there and at the baseline."""
        start, low = self.predictor if _is_averaged(placed) else np.zeros(1), None
        if placed.baseline:
            start = start + placed.baseline.predictor(self.theta)
            low = self.likelihood.mean(start.copy())
        for part in placed.scenarios:
            high = self.likelihood.mean(start + part.predictor(self.theta))
            yield from ((part, label, high, low) for label in placed.average.labels)

    def each(self, placed: Placed) -> Iterator[Floats]:
        """(draws, rows)"""
        response, average = self.likelihood.response, placed.average
        if self._is_linear(placed):
            for change in (part.predictor(self.theta) / average.width for part in placed.scenarios):
                yield from ((self._slopes(label) * change).sum(axis=1) for label in average.labels)
            return
        for _, label, high, low in self._sides(placed):
            yield (
                response(high, label) if low is None else (response(high, label) - response(low, label)) / average.width
            )

    def means(self, placed: Placed) -> Iterator[Floats]:
        """(draws,)"""
        if self._is_linear(placed):
            return ((gradient * self.theta).sum(axis=(1, 2)) for gradient in self.linear_gradients(placed))
        return map(self.mean, self.each(placed))

    def gradients(self, placed: Placed) -> Iterator[Floats]:
        """(draws, outputs, rank)"""
        if self.likelihood.is_quadratic and placed.baseline:
            yield from self.linear_gradients(placed)
            return
        weights = self.shares[:, None] / placed.average.width if _is_averaged(placed) else 1
        for part, label, high, low in self._sides(placed):
            slopes = self.likelihood.response_slopes(high, label) * weights
            gradient = part.gradient(slopes)
            if placed.baseline and low is not None:
                slopes -= self.likelihood.response_slopes(low, label) * weights
                gradient += placed.baseline.gradient(slopes)
            yield gradient + self.averages.rows.gradient(slopes) if _is_averaged(placed) else gradient


def _is_averaged(placed: Placed) -> bool:
    return bool(placed.scenarios[0].columns.shape[2] > 1)
