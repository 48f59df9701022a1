"""A family bound to a data set. It predicts a block of splits by the quickest way that is exact."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, Target, take
from resample_pipeline.data.encoder import Encoder, Raw
from resample_pipeline.data.features import Features
from resample_pipeline.errors import ResampleError
from resample_pipeline.models import blocks
from resample_pipeline.models.ahead import Ahead, ahead_of
from resample_pipeline.models.base import AffineShortcut, Family, Predictor, Training, UnfitError
from resample_pipeline.models.fitted import Fits
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.predictions import Predictions
from resample_pipeline.models.shortcuts import Shortcuts
from resample_pipeline.models.transform import BackTransformed, transformed
from resample_pipeline.models.unseen import Unseen
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


class Model:
    """A path is a set of candidates that share their work. Candidates are known by their places in the grid.

    Under `leave_one_out`, scales and knots come once from the features of all rows.
    """

    def __init__(self, family: Family, data: Dataset, seed: int, *, fast: bool, leave_one_out: bool = False) -> None:
        design = family.design(data)
        self.data = data if design is data.design else replace(data, design=design)
        self.seed, self.fast, self.leave_one_out = seed, fast, leave_one_out
        raw: Raw = None
        if family.reads_raw_columns():
            raw = "filled" if data.design.indicates_missing and not family.takes_missing_values() else "as given"
        self.encoder = Encoder(self.data.design, data.columns, every_level=family.every_level, raw=raw)
        self._fitted_target = transformed(data, family).target
        self.family = family.resolved(self.whole)
        self.candidates = [self.family.params | candidate for candidate in self.family.candidates()]

    @cached_property
    def whole(self) -> Training:
        """All the rows, encoded."""
        data = self.data
        features = self.encoder(data.columns, len(data), data.groups, data.complete)
        if not data.design.is_plain and not np.isfinite(features.x.sum()):
            row, column = np.argwhere(~np.isfinite(features.x))[0]
            raise ResampleError(
                f"data.formula: {features.names[column]} is not a finite number in data row "
                f"{data.positions[row] + 1}. Change the term, or remove such rows."
            )
        return self.training(features, self._fitted_target, data.weights, self.seed, Notes())

    @property
    def features(self) -> Features:
        return self.whole.features

    def release(self) -> None:
        """Frees the design matrices, which a sweep could not hold for every job. They are made again on demand."""
        for name in ("whole", "shortcuts"):
            vars(self).pop(name, None)

    def training(self, features: Features, target: Target, weights: Floats | None, seed: int, notes: Notes) -> Training:
        data = self.data
        return Training(features, target, weights, features, weights, data.classes, data.positive, seed, notes)

    @property
    def class_axis(self) -> tuple[int, ...]:
        """The shape of one row's prediction."""
        return (len(self.data.classes) + self.family.decides,) if self.data.classes else ()

    def settings(self, candidates: list[int]) -> list[Candidate]:
        return [self.candidates[candidate] for candidate in candidates]

    @cached_property
    def paths(self) -> list[list[int]]:
        return self.family.paths(self.candidates) if self.fast else [[place] for place in range(len(self.candidates))]

    def path_of(self, candidate: int) -> int:
        return next(path for path, candidates in enumerate(self.paths) if candidate in candidates)

    def by_path(self, candidates: list[int]) -> list[list[int]]:
        wanted = set(candidates)
        return [part for path in self.paths if (part := [candidate for candidate in path if candidate in wanted])]

    @property
    def holds_gil(self) -> bool:
        return self.family.holds_gil or not self.fast

    def terms(self) -> list[str]:
        """The names of the coefficients, over the whole grid."""
        terms = dict.fromkeys(chain(*(self.family.terms(self.whole, candidate) for candidate in self.candidates)))
        classes = self.data.classes[1:] if len(self.data.classes) > 2 else ()
        return [f"{label}: {term}" for label in classes for term in terms] or list(terms)

    @property
    def _shares_scales(self) -> bool:
        """Whether every split has the scales and knots of all rows."""
        return self.leave_one_out or not self.data.design.learns

    @cached_property
    def shortcuts(self) -> list[Shortcuts]:
        """Of each path."""
        family, are_allowed = self.family, self.fast and self._shares_scales and not self.family.fits_logs
        return [
            Shortcuts(family, self.settings(path), self.data, self.encoder, self.whole, self.leave_one_out, are_allowed)
            for path in self.paths
        ]

    def training_mse(self) -> Floats | None:
        if len(self.paths) > 1 or not self.shortcuts[0]:
            return None
        return self.family.training_mse(self.whole, self.candidates)

    def blocks(self, splits: Splits, path: int) -> Iterable[slice]:
        """Runs of splits that each make one task. They depend on sizes alone."""
        columns = len(self.features.names)
        if self.data.feedback and splits.origins and isinstance(self.shortcuts[path].direct, AffineShortcut):
            return blocks.of_forecasts(splits, columns)
        if not self.shortcuts[path] or self.feeds_back(splits):
            return blocks.of_refits(splits)
        cells = self.family.cells(splits, columns * self.data.outputs)
        if splits.leave_one_out and not self.shortcuts[path].direct:  # each row has its own fills, and Gram matrix
            cells = np.maximum(cells, columns**2 // 4)
        return blocks.of_cells(cells)

    def predict(self, splits: Splits, path: int, seed: int) -> Predictions:
        """By the shortcuts, and by refits wherever they leave NaN."""
        candidates, ahead = self.paths[path], ahead_of(self.data, splits, self.encoder)
        notes = Notes()
        unseen = self._unseen(splits, notes if path == 0 else Notes())
        if (values := self.shortcuts[path](splits, ahead, unseen, notes)) is None:
            values = np.full((len(candidates), len(splits.held_out.flat), *self.class_axis), np.nan)
        predicted = Predictions(values, notes)
        lacking, bounds = predicted.lacking(splits), splits.held_out.segments.bounds
        for k in np.flatnonzero(lacking.any(axis=0)).tolist():
            if wanted := [j for j in np.flatnonzero(lacking[:, k]) if candidates[j] not in predicted.unfit]:
                training, encoder = self._learn(splits.training(k), seed, predicted.notes)
                later = ahead and ahead_of(self.data, splits.take(slice(k, k + 1)), encoder)
                new = later or self._encoded(splits.held_out[k], encoder)
                refitted = self.refit(training, [candidates[j] for j in wanted], new, predicted.unfit)
                predicted.values[wanted, bounds[k] : bounds[k + 1]] = refitted
        return predicted

    def feeds_back(self, splits: Splits) -> bool:
        """Whether some held-out row's lags are forecasts, and not the true values that `split` gives."""
        return ahead_of(self.data, splits, self.encoder) is not None

    def fit(self, training: Training, candidates: list[int], *, fast: bool = True) -> Fits:
        """By the family's paths, and plainly where it has none."""
        fits = Fits(candidates, [], self.class_axis, {})
        for path in self.by_path(candidates) if len(candidates) > 1 else [candidates]:
            if fast and self.fast and (predictor := self._fit_path(training, path)):
                fits.predictors.append((path, predictor))
                continue
            for candidate in path:
                try:
                    plain = self.family.fit(training, self.candidates[candidate])
                    fits.predictors.append(([candidate], self._on_targets_scale(plain, training)))
                except UnfitError as error:
                    fits.unfit[candidate] = str(error)
        return fits

    def _fit_path(self, training: Training, path: list[int]) -> Predictor | None:
        with suppress(UnfitError):
            predictor = self.family.path(training, self.settings(path))
            return predictor and self._on_targets_scale(predictor, training)
        return None

    def _on_targets_scale(self, predictor: Predictor, training: Training) -> Predictor:
        if self.family.log_shift is None:
            return predictor
        return BackTransformed.of(predictor, training, self.family.log_shift, models_groups=self.family.models_groups)

    def on_its_scale(self) -> "Model":
        """The model of the transformed target, whose coefficients are this one's."""
        if not self.family.fits_logs:
            return self
        data = transformed(self.data, self.family)
        family = self.family.model_copy(update={"transform": "none"})
        return Model(family, data, self.seed, fast=self.fast, leave_one_out=self.leave_one_out)

    def refit(self, training: Training, candidates: list[int], new: Features | Ahead, unfit: dict[int, str]) -> Floats:
        """(candidates, new rows). What a path leaves as NaN is fitted plainly. `unfit` is told why that fails."""
        fits = self.fit(training, candidates)
        predictions = fits(new)
        for place in np.flatnonzero(~np.isfinite(predictions.reshape(len(candidates), -1).sum(axis=1))):
            candidate = candidates[place]
            plain = fits if candidate in fits.unfit else self.fit(training, [candidate], fast=False)
            predictions[place] = np.nan if plain is fits else plain(new)[0]
            if not np.isfinite(predictions[place]).all():
                predictions[place] = np.nan
                unfit[candidate] = plain.unfit.get(candidate, "its predictions are not finite numbers")
        return predictions

    def split(self, rows: Ints, held_out: Ints, seed: int, notes: Notes) -> tuple[Training, Features]:
        """The training rows and the held-out features, with all that is learned taken from `rows`."""
        training, encoder = self._learn(rows, seed, notes)
        return training, self._encoded(held_out, encoder)

    def _encoded(self, rows: Ints, encoder: Encoder) -> Features:
        if encoder is self.encoder:
            return self.features.take(rows)
        return encoder(self.data.feature_columns(rows), len(rows), take(self.data.groups, rows))

    def _learn(self, rows: Ints, seed: int, notes: Notes) -> tuple[Training, Encoder]:
        data = self.data
        if self._shares_scales and not data.has_missing and self._have_every_level(rows):
            encoder, features, reference = self.encoder, self.features.take(rows), self.features
        else:
            columns = data.feature_columns(rows)
            shared, raw = self.encoder if self.leave_one_out else None, self.encoder.raw
            encoder = Encoder(data.design, columns, every_level=self.family.every_level, raw=raw, scales_of=shared)
            features = encoder(columns, len(rows), take(data.groups, rows))
            reference = encoder(data.columns, len(data)) if self.leave_one_out else features
        training = self.training(features, self._fitted_target[rows], take(data.weights, rows), seed, notes)
        if self.leave_one_out:
            training = replace(training, reference=reference, reference_weights=data.weights)
        return training, encoder

    def _have_every_level(self, rows: Ints) -> bool:
        levels, codes = self.encoder.levels, self.data.level_codes
        return all(np.count_nonzero(np.bincount(codes[name][rows])) == len(levels[name]) for name in codes)

    @cached_property
    def _unseen(self) -> Unseen:
        return Unseen(self.data)
