"""A model refitted to bootstrap draws: its coefficients, its effects and its predictions at `at` points."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Ints, Mask, is_constant, slices
from resample_pipeline.data.dataset import Target, take
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Redrawn, Training, UnfitError
from resample_pipeline.models.draws.averages import Average
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.models.draws.probes import Probes
from resample_pipeline.models.draws.stacked_averages import StackedAverages
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.schemes.drawing import Draws


@dataclass(frozen=True, eq=False)
class Refit:
    """One candidate on a block of draws."""

    values: Floats  # (draws, terms and then averages), NaN where a draw gives none
    theta: Floats = field(default_factory=lambda: np.empty(0))  # (draws, coefficients in the basis), of a regression

    def put(self, draws: slice, values: Floats, theta: Floats) -> None:
        self.values[draws], self.theta[draws] = values, theta


def drawn_training(model: Model, dependence: Dependence, draws: Draws, k: int, seed: int) -> tuple[Ints, Training]:
    """Draw k as training rows. Levels and a formula's scales stay those of all rows; fills are learned afresh."""
    data, units = model.data, dependence.members.take(draws.picks(k))
    rows, weights = units.flat, take(data.weights, units.flat)
    if not draws.is_whole:
        weights = dependence.spread(draws.counts[k])[rows] * (1.0 if weights is None else weights)
    groups = dependence.drawn_groups(units, data.groups)
    if data.has_missing:
        columns = data.feature_columns(rows)
        features = model.encoder.refilled(columns)(columns, len(rows), groups)
    else:
        features = replace(model.features.take(rows), groups=groups)
    return rows, model.training(features, data.target[rows], weights, seed, Notes())


class AnyRedraws:
    """Any family, refitted draw by draw. A linear one's coefficients are read off its predictions."""

    def __init__(self, model: Model, candidates: list[int], dependence: Dependence, averages: list[Average]) -> None:
        self.model, self.dependence, self.candidates = model, dependence, candidates
        self.probes = Probes(model.whole) if model.family.is_linear else None
        self.terms = model.terms() if self.probes else []
        self.averages = StackedAverages(averages, model)
        self.levels_set = self.averages.levels_set()
        self.new = self._rows_to_predict(self.averages)
        self.unfit: dict[int, str] = {}
        self.fits: dict[int, Coefficients] = {}

    def _rows_to_predict(self, averages: StackedAverages) -> Features:
        return self.probes.before(averages.features) if self.probes else averages.features

    def estimates(self) -> dict[int, tuple[list[str], Floats]]:
        """For each candidate that can be fitted to all rows, its terms, and their values and the averages'."""
        values = (
            self._values(self.model.whole, np.ones(1), self.averages, self.unfit)
            if len(self.new)
            else np.empty((len(self.candidates), 0))
        )
        return {
            candidate: (self.terms, quantities)
            for candidate, quantities in zip(self.candidates, values, strict=True)
            if candidate not in self.unfit
        }

    def lone(self, candidate: int) -> Mask:
        """The quantities that rest on a single unit: some column of theirs is constant in all the others."""
        x, dependence = self.model.features.x, self.dependence
        varying = [
            np.count_nonzero(dependence.sum(1 * (x != x[row]).T), axis=1) for row in dependence.members.firsts[:2]
        ]
        columns = np.min(varying, axis=0) == 1
        rare = columns & (np.count_nonzero(dependence.sum(x.T), axis=1) == 1)
        terms = self.probes.terms_of(columns) if self.probes else columns[:0]
        return np.append(terms, [rare[levels].any() for levels in self.levels_set])

    @cached_property
    def _redrawn(self) -> Redrawn | None:
        model = self.model
        with suppress(UnfitError):
            if model.fast and not (model.data.has_missing or self.averages.drifts):
                return model.family.redrawn(model.whole, model.settings(self.candidates), self.new)
        return None

    @property
    def is_batched(self) -> bool:
        return self._redrawn is not None

    def refit(self, draws: Draws, seed: int) -> dict[int, Refit]:
        values = np.full((len(self.candidates), len(draws), len(self.terms) + len(self.averages)), np.nan)
        if self._redrawn and values.size:
            size = len(self.candidates) * max(self.model.whole.classes, 1) * (len(self.new) + self.new.x.shape[1] ** 2)
            for block in slices(len(draws), size, 4 * BLOCK_CELLS):
                counts = self.dependence.spread(draws.counts[block])
                values[:, block] = self._read(self._redrawn(counts), counts, self.averages)
        for k in np.flatnonzero(np.isnan(values).any(axis=(0, 2))).tolist():
            _, training = drawn_training(self.model, self.dependence, draws, k, seed)
            averages = self.averages.in_draw(draws.counts[k : k + 1])
            values[:, k] = self._values(training, self.dependence.spread(draws.counts[k]), averages, {})
        return {
            candidate: Refit(quantities)
            for candidate, quantities in zip(self.candidates, values, strict=True)
            if candidate not in self.unfit
        }

    def _values(self, training: Training, counts: Target, averages: StackedAverages, unfit: dict[int, str]) -> Floats:
        """(candidates, quantities) from one refit. A constant column has no coefficient."""
        new = self.new if averages is self.averages else self._rows_to_predict(averages)
        values = self._read(self.model.refit(training, self.candidates, new, unfit), counts, averages)
        x = training.features.x
        if self.probes:
            values[:, np.flatnonzero(self.probes.terms_of(is_constant(x)))] = np.nan
        for place, levels in enumerate(self.levels_set, len(self.terms)):
            if not x[:, levels].any(axis=0).all():
                values[:, place] = np.nan
        return values

    def _read(self, predictions: Floats, counts: Target, averages: StackedAverages) -> Floats:
        """(..., quantities) from predictions (..., new rows). `counts` weigh the rows that are averaged over."""
        values = averages.read(predictions, counts)
        return np.concatenate([self.probes.coefficients(predictions), values], axis=-1) if self.probes else values
