"""Forecasts several steps ahead: each step's forecast stands in for the target in the lags of the next.

Backtests, `predict` and exported models all step here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.design import Columns, column_values
from resample_pipeline.data.expressions import Call, Expression, Node, Value, Variable, walk
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.errors import ResampleError
from resample_pipeline.splits import Segments

MOST_STEPS = 10_000
CELLS = 2**20  # of the paths that step together
DIVERGED = 1e150  # past which a forecast's square is no number

# Given a call's value and its other argument, if it has one, the argument at this place.
INVERSES: dict[tuple[str, int], Callable[..., Value]] = {
    ("I", 0): np.positive,
    ("UAdd", 0): np.positive,
    ("USub", 0): np.negative,
    ("log", 0): np.exp,
    ("log10", 0): lambda value: 10**value,
    ("log1p", 0): np.expm1,
    ("exp", 0): np.log,
    ("sqrt", 0): lambda value: np.square(np.maximum(value, 0)),
    ("Add", 0): np.subtract,
    ("Add", 1): np.subtract,
    ("Sub", 0): np.add,
    ("Sub", 1): lambda value, other: other - value,
    ("Mult", 0): np.divide,
    ("Mult", 1): np.divide,
    ("Div", 0): np.multiply,
    ("Div", 1): lambda value, other: other / value,
    ("Pow", 0): lambda value, power: np.maximum(value, 0) ** (1 / power),
}

# From the columns of some paths, repeated for each candidate, and those paths' places: (candidates, paths[, classes]).
Predict = Callable[[Columns, Ints], Floats]


def check_steps(steps: object) -> None:
    if not isinstance(steps, int | np.integer) or not 1 <= steps <= MOST_STEPS:
        raise ResampleError(f"--steps: this must be a whole number from 1 to {MOST_STEPS:,}, and is {steps}.")


@dataclass(frozen=True, eq=False)
class Recursion:
    """How a prediction of the formula's target becomes a value of the column that is lagged."""

    target: Expression
    column: str
    lags: dict[str, Lag]  # those of the target's columns, among the features and in the target
    class_values: tuple[float, ...] = ()  # whose mean is fed back

    @property
    def known_steps(self) -> int:
        """How many steps can be forecast from known values alone."""
        return min(1 if lag.season else lag.steps for lag in self.lags.values())

    @cached_property
    def _calls(self) -> list[tuple[Call, int]]:
        """From the target down to the column: each call, and which argument leads on."""
        node, calls = self.target.root, []
        while isinstance(node, Call):
            place = next((k for k, part in enumerate(node.arguments) if Variable(self.column) in walk(part)), 0)
            calls.append((node, place))
            node = node.arguments[place]
        return calls

    @property
    def is_solvable(self) -> bool:
        names = [node.name for node in walk(self.target.root) if isinstance(node, Variable)]
        stands_once = [name for name in names if name not in self.lags] == [self.column]
        lags_it_alone = all(lag.column == self.column for lag in self.lags.values())
        return stands_once and lags_it_alone and all((call.function, k) in INVERSES for call, k in self._calls)

    def solve(self, predictions: Floats, lags: Columns) -> Floats:
        def evaluate(node: Node) -> Value:
            return column_values(Expression(self.target.key, self.target.text, node), lags.__getitem__)

        value = predictions[..., : len(self.class_values)] @ self.class_values if self.class_values else predictions
        for call, place in self._calls:
            others = call.arguments[:place] + call.arguments[place + 1 :]
            value = INVERSES[call.function, place](value, *map(evaluate, others))
        return np.asarray(value)


@dataclass(frozen=True, eq=False)
class Feedback:
    """A recursion on a timeline. Arrays have a value for each slot."""

    recursion: Recursion
    timeline: Timeline
    values: Floats  # of the lagged column
    known: Columns  # the other features

    def is_needed(self, paths: Paths) -> bool:
        return bool(paths.lengths.max() > self.recursion.known_steps or paths.is_cold.any())

    def forecast(self, paths: Paths, predict: Predict, candidates: int) -> Floats:
        """(candidates, rows), and then classes. NaN from where a forecast diverges."""
        self._check(paths)
        forecasts = list[Floats]()
        first_steps, places = np.empty((2, len(paths)), np.intp)  # of each path in that list, and within a step
        for chosen in self._batches(paths.lengths, candidates):
            first_steps[chosen], places[chosen] = len(forecasts), np.arange(len(chosen))
            forecasts += self._step(paths, chosen, predict, candidates)
        bounds = Segments(np.array([step.shape[1] for step in forecasts])).bounds
        wanted = bounds[first_steps[paths.path] + paths.leads] + places[paths.path]
        return np.asarray(np.concatenate(forecasts, axis=1).take(wanted, axis=1))

    def _check(self, paths: Paths) -> None:
        recursion = self.recursion
        if not recursion.is_solvable:
            raise recursion.target.refuse(
                f'a forecast does not tell the value of "{recursion.column}", which the lags of later steps need. Make '
                f"the target a column, and lag that, or forecast no more than {recursion.known_steps} step(s) ahead."
            )
        if paths.lengths.max() > MOST_STEPS:
            raise ResampleError(
                f"data.time: a forecast of {paths.lengths.max():,} steps is past the limit of {MOST_STEPS:,}. Forecast "
                "less far, as with resampling=time_series and resampling.horizon."
            )

    @cached_property
    def _memory(self) -> int:
        return max(lag.furthest for lag in self.recursion.lags.values())

    def _batches(self, lengths: Ints, candidates: int) -> Iterator[Ints]:
        longest_first = np.argsort(-lengths, kind="stable")
        while len(longest_first):
            count = max(1, CELLS // (candidates * (self._memory + lengths[longest_first[0]] + candidates)))
            yield longest_first[:count]
            longest_first = longest_first[count:]

    def _step(self, paths: Paths, chosen: Ints, predict: Predict, candidates: int) -> list[Floats]:
        """For each step, the forecasts of those `chosen` paths that go so far. The longest come first."""
        recursion, memory, starts, lengths = self.recursion, self._memory, paths.starts[chosen], paths.lengths[chosen]
        values = np.empty((memory + lengths[0], candidates, len(chosen)))
        values[:memory] = self._past(paths, chosen)[:, None]
        is_lost, forecasts = np.zeros((candidates, len(chosen)), bool), []
        for step, count in enumerate((-lengths).searchsorted(-np.arange(lengths[0])).tolist()):
            lags = {name: lag.after(values[: memory + step, :, :count]) for name, lag in recursion.lags.items()}
            slots = np.tile(starts[:count] + step, candidates)
            columns = {name: column[slots] for name, column in self.known.items()}
            predicted = predict(columns | {name: lag.ravel() for name, lag in lags.items()}, chosen[:count])
            predicted[is_lost[:, :count]] = np.nan
            forecasts.append(predicted)
            solved = recursion.solve(predicted, lags)
            is_lost[:, :count] |= ~(np.abs(solved) < DIVERGED)
            values[memory + step, :, :count] = np.where(is_lost[:, :count], values[memory - 1, :, :count], solved)
        return forecasts

    @cached_property
    def _carried(self) -> Floats:
        return self.timeline.carried(self.values, max(1, *(lag.season for lag in self.recursion.lags.values())))

    def _past(self, paths: Paths, chosen: Ints) -> Floats:
        """(memory, paths): the values before each path, with the latest in place of any that its series lacks.

        A series with no value at all starts from the mean of the others, before the origin.
        """
        starts, is_cold, back = paths.starts[chosen], paths.is_cold[chosen], np.arange(self._memory, 0, -1)[:, None]
        latest = self.values[starts - 1]
        if is_cold.any():
            latest[is_cold] = self.timeline.mean_before(self.values, paths.origins[chosen[is_cold]])
        past = self._carried.take(starts - back, mode="clip")
        np.copyto(past, latest, where=np.isnan(past) | (back > self.timeline.steps[starts]))
        return np.asarray(past)
