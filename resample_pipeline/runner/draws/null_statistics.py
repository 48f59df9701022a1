"""The `statistics` with one column rearranged."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from resample_pipeline.analysis.quantities import ANY, Quantities, Statistic
from resample_pipeline.analysis.statistics import Sample
from resample_pipeline.arrays import Array, Floats, Ints, slices, weighted_sums
from resample_pipeline.data.dependence import Grouped, Independent
from resample_pipeline.data.expressions import Expression
from resample_pipeline.runner.draws.estimands import called
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.schemes.shuffling import Shuffling


class ShuffledStatistics:
    """A column of levels, or of two numbers, makes a copy of the rows for each value. An arrangement is then a draw
    that takes one copy of each unit, and costs what a bootstrap draw does. Other columns are rearranged outright."""

    def __init__(self, plan: Inference, shuffling: Shuffling, statistics: dict[str, Statistic]) -> None:
        self.data, self.column, self.shuffles = plan.problem.data, shuffling.column, shuffling.shuffles
        self.statistics, self.values = statistics, self.data.columns[self.column][self.shuffles.examples]
        self.functions = {k: f for k, f in enumerate(statistics.values()) if not isinstance(f, Expression)}
        self.frame = plan.frame()
        self.holds_gil = bool(self.functions)

    def __call__(self, codes: Ints) -> Floats:
        is_copied = isinstance(self.values, pd.Categorical) or len(self.values) == 2
        width = self._of_copies.width if is_copied else len(self.data)
        evaluate = self._on_copies if is_copied else self._rearranged
        values = np.concatenate([evaluate(codes[part]) for part in slices(len(codes), width, 2**18)])
        for draw, rows in enumerate(self.shuffles.examples[self.shuffles.spread(codes)] if self.functions else ()):
            frame = self.frame.reset_index(drop=True)
            frame[self.column] = frame[self.column].array.take(rows)
            values[draw, list(self.functions)] = [called(function, frame) for function in self.functions.values()]
        return values

    def _quantities(self, sample: Sample) -> Quantities:
        return Quantities(sample, [], [], [], self.statistics, ANY)

    @cached_property
    def _of_copies(self) -> Quantities:
        rows, groups = len(self.data), self.shuffles.groups
        value, row = np.divmod(np.arange(len(self.values) * rows), rows)
        data = self.data.take(row)
        data = replace(data, columns={**data.columns, self.column: self.values[value]})
        if groups is None:
            return self._quantities(Sample(data, Independent(len(data))))
        return self._quantities(Sample(data, Grouped(len(data), value * len(self.shuffles.codes) + groups[row])))

    def _on_copies(self, codes: Ints) -> Floats:
        return self._of_copies.of_rows(Choices(codes, len(self.values)))

    def _rearranged(self, codes: Ints) -> Floats:
        column = np.asarray(self.values)[self.shuffles.spread(codes)]
        data = replace(self.data, columns={**self.data.columns, self.column: column})
        whole = Draws(np.broadcast_to(np.uint8(1), column.shape))
        return self._quantities(Sample(data, Independent(len(data)))).of_rows(whole)


class Choices(Draws):
    """Draws that each take one of a unit's copies: `codes` (draws, units) says which. Copies lie copy by copy."""

    def __init__(self, codes: Ints, copies: int) -> None:
        self.codes, self.copies = codes, copies

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> Array:  # type: ignore[override]
        is_taken: Array = self.codes[:, None] == np.arange(self.copies)[:, None]
        return is_taken.reshape(len(self), -1).view(np.uint8)

    def totals(self, values: Floats) -> Floats:
        if self.copies > 2:
            return super().totals(values)
        first, second = np.split(values, 2, axis=1)
        return np.asarray(first.sum(axis=1) + weighted_sums(self.codes, second - first))
