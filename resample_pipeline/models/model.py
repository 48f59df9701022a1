"""A family bound to a data set. It predicts a block of splits by the quickest way that is exact."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset, take
from resample_pipeline.data.design import Design, Encoder, Features, Raw
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family, Shortcut, Training, UnfitError
from resample_pipeline.models.grids import Candidate, crossed
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits
from resample_pipeline.usercode import describe

UNSEEN_LEVEL = (
    "{count} held-out prediction(s) met a level of {names} that their training rows lack, and took the average effect."
)
UNSEEN_CLASS = (
    "{count} held-out prediction(s) were for a class that their training rows lack, and gave it probability 0."
)
SPLITS_A_REFIT_BLOCK = 32


@dataclass
class Answer:
    predictions: Floats  # (points, held-out rows), and then classes; NaN for a point in `unfit`
    notes: Notes = field(default_factory=Notes)
    unfit: dict[int, str] = field(default_factory=dict)  # why, by place in the grid


class Model:
    """A strand is a set of grid points that share their work.

    Under `leave_one_out`, scales and knots come once from the features of all rows.
    """

    def __init__(self, family: Family, data: Dataset, seed: int, *, fast: bool, leave_one_out: bool = False) -> None:
        self.data = data if family.uses_features else replace(data, design=Design(()))
        self.fast, self.leave_one_out = fast, leave_one_out
        raw: Raw = None
        if family.reads_raw_columns():
            raw = "filled" if data.design.indicates_missing and not family.takes_missing_values() else "as given"
        self.encoder = Encoder(self.data.design, data.columns, every_level=family.every_level, raw=raw)
        self.features = self.encoder(data.columns, len(data), data.groups)
        self._refuse_undefined_features()
        self.whole = self.training(self.features, data.target, data.weights, seed, Notes())
        self.family = family.resolved(self.whole)
        self._points = crossed(self.family.grid)
        self.candidates: list[Candidate] = describe(self._points)  # as results have them, with an object in words

    def training(self, features: Features, target: Any, weights: Floats | None, seed: int, notes: Notes) -> Training:
        classes, positive = self.data.classes, self.data.positive
        return Training(features, target, weights, features, weights, classes, positive, seed, notes)

    @property
    def class_axis(self) -> tuple[int, ...]:
        """The shape of one row's prediction."""
        return (len(self.data.classes) + self.family.decides,) if self.data.classes else ()

    def settings(self, candidates: list[int]) -> list[Candidate]:
        return [self.family.params | self._points[candidate] for candidate in candidates]

    def _refuse_undefined_features(self) -> None:
        if not self.data.design.is_plain and not np.isfinite(self.features.x.sum()):
            row, column = np.argwhere(~np.isfinite(self.features.x))[0]
            raise ResampleError(
                f"data.formula: {self.features.names[column]} is not a finite number in data row "
                f"{self.data.positions[row] + 1}. Change the term, or remove such rows."
            )

    @cached_property
    def strands(self) -> list[list[int]]:
        strands: dict[Any, list[int]] = {}
        for place, candidate in enumerate(self.candidates):
            others = repr({key: value for key, value in candidate.items() if key != self.family.flexibility})
            strands.setdefault(others if self.fast and self.family.shares_grid else place, []).append(place)
        return list(strands.values())

    @property
    def holds_gil(self) -> bool:
        return self.family.holds_gil or not self.fast

    def terms(self) -> list[str]:
        """The names of the coefficients, over the whole grid."""
        names = (
            self.family.terms(self.whole, candidate) for candidate in self.settings(list(range(len(self.candidates))))
        )
        terms = list(dict.fromkeys(name for own in names for name in own))
        classes = self.data.classes[1:] if len(self.data.classes) > 2 else ()
        return [f"{label}: {term}" for label in classes for term in terms] or terms

    def strand_of(self, candidate: int) -> int:
        return next(strand for strand, candidates in enumerate(self.strands) if candidate in candidates)

    @cached_property
    def simplest_first(self) -> Ints:
        """The points from least to most flexible. Where the family does not know, as the grid lists them."""
        values = np.array([candidate.get(self.family.flexibility or "", 0) for candidate in self.candidates])
        return np.argsort(values if self.family.larger_is_flexible else -values, kind="stable")

    @property
    def has_fixed_features(self) -> bool:
        """Whether a split that trains on every level has the same features as all rows have."""
        return not self.data.has_missing and (self.leave_one_out or not self.data.design.learns)

    @cached_property
    def shortcuts(self) -> list[Shortcut | None]:
        return [self._shortcut(strand) if self.fast and self.has_fixed_features else None for strand in self.strands]

    def _shortcut(self, strand: list[int]) -> Shortcut | None:
        with suppress(UnfitError):
            return self.family.shortcut(self.whole, self.settings(strand), leave_one_out=self.leave_one_out)
        return None

    def training_mse(self) -> Floats | None:
        if len(self.strands) > 1 or self.shortcuts[0] is None:
            return None
        return self.family.training_mse(self.whole, self.settings(self.strands[0]))

    def blocks(self, splits: Splits, strand: int) -> Iterator[slice]:
        """Runs of splits that each make one task. They depend on sizes alone."""
        if self.shortcuts[strand] is None:
            step = max(1, min(len(splits) // SPLITS_A_REFIT_BLOCK, SPLITS_A_REFIT_BLOCK))
            yield from (slice(start, start + step) for start in range(0, len(splits), step))
            return
        cells, start = self.family.cells(splits, len(self.features.names)), 0
        while start < len(splits):
            # A block is padded to its largest split, so that is what sets its length.
            ahead = cells[start : start + max(1, 2 * BLOCK_CELLS // cells[start])]
            stop = start + max(1, 2 * BLOCK_CELLS // int(ahead.max()))
            yield slice(start, stop := min(stop, start + len(ahead)))
            start = stop

    def predict(self, splits: Splits, strand: int, seed: int) -> Answer:
        candidates, shortcut = self.strands[strand], self.shortcuts[strand]
        shape = (len(candidates), len(splits.held_out.flat), *self.class_axis)
        answer = Answer(shortcut(splits) if shortcut else np.full(shape, np.nan))
        unseen = self._unseen(splits, answer.notes if strand == 0 else Notes())
        if unseen is not None:
            answer.predictions[:, unseen] = np.nan
        if np.isfinite(answer.predictions.sum()):
            return answer
        folds = splits.held_out.segments
        missing = folds.sum(~np.isfinite(answer.predictions.reshape(*shape[:2], -1)).all(axis=2) * 1) > 0
        for k in np.flatnonzero(missing.any(axis=0)).tolist():
            wanted = [j for j in np.flatnonzero(missing[:, k]) if candidates[j] not in answer.unfit]
            if wanted:
                training, new = self.split(splits.training(k), splits.held_out[k], seed, answer.notes)
                answer.predictions[wanted, folds.bounds[k] : folds.bounds[k + 1]] = self.refit(
                    training, [candidates[j] for j in wanted], new, answer.unfit
                )
        return answer

    def refit(self, training: Training, candidates: list[int], new: Features, unfit: dict[int, str]) -> Floats:
        """(points, new rows), for points of one strand. Notes in `unfit` why any is left as NaN."""
        settings, path = self.settings(candidates), None
        if self.fast:
            with suppress(UnfitError):
                path = self.family.path(training, settings, new)
        if path is None:
            path = np.full((len(candidates), len(new), *self.class_axis), np.nan)
        for j in np.flatnonzero(~np.isfinite(path.reshape(len(candidates), -1).sum(axis=1))):
            try:
                path[j] = self.family.fit(training, settings[j])(new)
                if not np.isfinite(path[j]).all():
                    raise UnfitError("its predictions are not finite numbers")
            except UnfitError as error:
                path[j], unfit[candidates[j]] = np.nan, str(error)
        return path

    def split(self, rows: Ints, held_out: Ints, seed: int, notes: Notes) -> tuple[Training, Features]:
        """The training rows and the held-out features, with all that is learned taken from `rows`."""
        data = self.data
        if self.has_fixed_features and all(
            np.count_nonzero(np.bincount(codes[rows])) == len(self.encoder.levels[name])
            for name, codes in data.level_codes.items()
        ):
            features, new = self.features.take(rows), self.features.take(held_out)
            reference = self.features
        else:
            columns = data.feature_columns(rows)
            shared = self.encoder if self.leave_one_out else None
            encoder = Encoder(
                data.design,
                columns,
                every_level=self.family.every_level,
                raw=self.encoder.raw,
                scales_of=shared,
            )
            features = encoder(columns, len(rows), take(data.groups, rows))
            new = encoder(data.feature_columns(held_out), len(held_out), take(data.groups, held_out))
            reference = encoder(data.columns, len(data)) if self.leave_one_out else features
        training = self.training(features, data.target[rows], take(data.weights, rows), seed, notes)
        if self.leave_one_out:
            training = replace(training, reference=reference, reference_weights=data.weights)
        return training, new

    def _unseen(self, splits: Splits, notes: Notes) -> Mask | None:
        """The held-out rows with a level that their training rows lack. Notes those, and such classes."""
        if self.data.classes:
            notes.add(UNSEEN_CLASS, count=np.sum(_absent(self.data.target, self._totals[""], splits)))
        unseen = None
        for name, codes in self.data.level_codes.items():
            if np.any(absent := _absent(codes + 1, self._totals[name], splits)):
                absent &= codes[splits.held_out.flat] >= 0
                notes.add(UNSEEN_LEVEL, name, absent.sum())
                unseen = absent if unseen is None else unseen | absent
        return unseen

    @cached_property
    def _totals(self) -> dict[str, Ints]:
        totals = {name: np.bincount(codes + 1) for name, codes in self.data.level_codes.items()}
        return totals | ({"": np.bincount(self.data.target)} if self.data.classes else {})


def _absent(labels: Ints, totals: Ints, splits: Splits) -> Any:
    """For each held-out row, whether its split trains on no row of its label. Plain False if none can."""
    if splits.complement and totals[totals > 0].min() > splits.listed.sizes.max():
        return False
    return splits.training_counts(labels, totals)[splits.held_out.segments.owners, labels[splits.held_out.flat]] == 0
