"""What fitting leaves behind. It can be pickled, and holds no training rows but those that predicting needs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import take
from resample_pipeline.data.design import Columns
from resample_pipeline.data.encoder import Encoder
from resample_pipeline.data.features import Features
from resample_pipeline.data.predicting.new_rows import NewRows, RowReader
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.time_series.recursion import check_steps
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.held_out import decided, predicted_classes
from resample_pipeline.models.ahead import Ahead
from resample_pipeline.models.bands import Bands
from resample_pipeline.models.base import Piped, Predictor, UnfitError
from resample_pipeline.models.noise import PredictionIntervals
from resample_pipeline.models.transform import BackTransformed
from resample_pipeline.notes import Notes
from resample_pipeline.paths import users_path

UNDEFINED = "{count} row(s) get no prediction, as a term, the offset or a forecast is not a finite number there."
NEW_LEVEL = "{count} value(s) of {names} are levels that the training rows lack, and take the average effect."


@dataclass(frozen=True, eq=False)
class Fits:
    """Some candidates, fitted to one set of rows."""

    candidates: list[int]  # by place in the grid
    predictors: list[tuple[list[int], Predictor]]  # each with its candidates: a path's, or just one
    class_axis: tuple[int, ...]
    unfit: dict[int, str]  # why a candidate has no predictions

    def __call__(self, new: Features | Ahead) -> Floats:
        """(candidates, rows), and then classes. NaN for a candidate in `unfit`."""
        if isinstance(new, Ahead):
            return new.by_fits(self, len(self.candidates), self.class_axis)
        predictions = np.full((len(self.candidates), len(new), *self.class_axis), np.nan)
        places = {candidate: place for place, candidate in enumerate(self.candidates)}
        for candidates, predictor in self.predictors:
            try:
                predictions[[places[candidate] for candidate in candidates]] = predictor(new)
            except UnfitError as error:
                self.unfit.update(dict.fromkeys(candidates, str(error)))
        return predictions


@dataclass(frozen=True, eq=False)
class FittedPart:
    """One job's share of a model: how cells were read, how columns are encoded, and the fits."""

    reader: RowReader
    encoder: Encoder
    fits: Fits  # as a rule of the selected candidate alone

    def predict(self, new: NewRows, notes: Notes) -> Floats:
        """(candidates, rows), and then classes, with NaN for a row that gets no prediction."""
        features, future = self.encoded(new.columns, len(new.usable), new.groups, notes), new.future
        predictions = np.full((len(self.fits.candidates), len(features), *self.fits.class_axis), np.nan)
        if len(rows := np.flatnonzero(new.usable & features.is_finite())):
            predictions[:, rows] = self.fits(features.take(rows))
        if future and future.feedback and future.paths:
            ahead = Ahead(future.feedback, future.paths, self.encoder, take(new.groups, future.rows))
            predictions[:, future.rows] = self.fits(ahead)
            predictions[:, ~new.usable] = np.nan
            predictions[np.isinf(predictions)] = np.nan
        notes.add(UNDEFINED, count=(new.usable & np.isnan(predictions[0].reshape(len(features), -1)[:, 0])).sum())
        for why in self.fits.unfit.values():
            raise ResampleError(f"predict: the model cannot be fitted to all rows: {why}.")
        return predictions

    def encoded(self, columns: Columns, rows: int, groups: Ints | None, notes: Notes) -> Features:
        for name, levels in self.encoder.levels.items():
            notes.add(NEW_LEVEL, name, (~pd.Series(columns[name]).dropna().isin(levels)).sum())
        return self.encoder(columns, rows, groups)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model with all that it learned: how cells were read, how columns are encoded, the fit and its intervals.

    `predict` takes raw columns, as the training file had them. A model can be pickled.
    """

    parts: tuple[FittedPart, ...]  # one, unless it is an ensemble
    classes: tuple[str, ...]
    gives_probabilities: bool
    blend: Callable[[list[Floats]], Floats] | None = None  # of an ensemble's parts' predictions
    intervals: PredictionIntervals | None = None
    threshold: float | None = None  # the chance of the positive class from which that is predicted
    positive: int = -1
    bands: Bands | None = None  # the intervals of forecasts
    noise_encoder: Encoder | None = None  # of the features for `intervals`. Format 1 used the first part's own

    @property
    def estimator(self) -> object | None:
        """The fitted scikit-learn estimator or pipeline inside, if there is one. An ensemble gives its first."""
        steps = (step for _, predictor in self.parts[0].fits.predictors for step in steps_of(predictor))
        owners = (getattr(step, "__self__", step) for step in steps)
        return next((owner.estimator for owner in owners if hasattr(owner, "estimator")), None)

    def predict(self, new: pd.DataFrame | str | Path) -> pd.DataFrame:
        """For the rows of a data frame or a file: `prediction`, with `prediction_low` and `_high` or each `p_CLASS`."""
        notes = Notes()
        columns = self.predict_table(open_table(new, self.options), notes)
        for sentence in notes.sentences():
            warnings.warn(sentence, stacklevel=2)
        return pd.DataFrame(columns, index=new.index if isinstance(new, pd.DataFrame) else None)

    def forecast(self, steps: int, new: pd.DataFrame | str | Path | None = None) -> pd.DataFrame:
        """The next `steps` times of every series, with the columns of `predict`.

        `new` may hold newer history, and the future values of other features.
        """
        notes = Notes()
        frame = self.forecast_table(steps, None if new is None else open_table(new, self.options), notes)
        for sentence in notes.sentences():
            warnings.warn(sentence, stacklevel=2)
        return frame

    @property
    def options(self) -> ReadOptions:
        """With which the run's own file was opened."""
        return self.parts[0].reader.reader.options

    def predict_table(self, table: Table, notes: Notes) -> dict[str, Floats | pd.Categorical]:
        """The columns of `predict`."""
        return self._predict(lambda reader, found: reader.read(table, found), notes)[1]

    def forecast_table(self, steps: int, table: Table | None, notes: Notes) -> pd.DataFrame:
        check_steps(steps)
        new, columns = self._predict(lambda reader, found: reader.ahead(table, steps, found), notes)
        assert new.keys is not None
        return new.keys.assign(**columns)

    @np.errstate(all="ignore")
    def _predict(
        self, read: Callable[[RowReader, Notes], NewRows], notes: Notes
    ) -> tuple[NewRows, dict[str, Floats | pd.Categorical]]:
        results, rows = [], []
        for part in self.parts:
            rows.append(read(part.reader, found := Notes()))
            results.append(part.predict(rows[-1], found))
            notes.counts |= found.counts  # the parts meet the same missing values
        predictions = self.blend(results) if self.blend else results[0][0]
        new = next((some for some in rows if some.future), rows[0])
        if self.classes:
            return new, self._of_classes(predictions)
        if self.bands and new.future:
            low, high = self.bands(predictions, new.future, notes)
        elif self.intervals and not new.future:
            encoder = self.noise_encoder or self.parts[0].encoder
            low, high = self.intervals(predictions, encoder(rows[0].columns, len(predictions)))
        else:
            low, high = np.full((2, len(predictions)), np.nan)
        return new, {"prediction": predictions, "prediction_low": low, "prediction_high": high}

    def with_latest_lags(self) -> "FittedModel":
        """Without the earlier values of its series, which only predictions of the past need."""
        parts = []
        for part in self.parts:
            ends = part.reader.continuation.ends if part.reader.continuation else None
            histories = {name: history.latest(ends) for name, history in part.reader.histories.items()}
            parts.append(replace(part, reader=replace(part.reader, histories=histories)))
        return replace(self, parts=tuple(parts))

    def predict_columns(
        self, columns: Columns, rows: int, groups: Ints | None = None, notes: Notes | None = None
    ) -> Floats:
        """(candidates, rows), and then classes, for columns that are already typed."""
        (part,) = self.parts
        return part.fits(part.encoded(columns, rows, groups, notes or Notes()))

    def _of_classes(self, predictions: Floats) -> dict[str, Floats | pd.Categorical]:
        if self.threshold is not None:
            predictions = decided(predictions, self.positive, self.threshold)
        codes = np.argmax(predicted_classes(predictions, len(self.classes)), axis=0)
        codes[np.isnan(predictions[:, 0])] = -1
        labels = cast(pd.Categorical, pd.Categorical.from_codes(codes, pd.Index(self.classes)))
        probabilities = enumerate(self.classes) if self.gives_probabilities else ()
        return {"prediction": labels, **{f"p_{name}": predictions[:, k] for k, name in probabilities}}


def steps_of(predictor: object) -> list[object]:
    if isinstance(predictor, BackTransformed):
        return steps_of(predictor.predictor)
    return list(predictor.steps) if isinstance(predictor, Piped) else [predictor]


def open_table(new: pd.DataFrame | str | Path, options: ReadOptions) -> Table:
    if isinstance(new, str | Path):
        return Table.from_file(users_path(new), options, "predict")
    return Table.from_frame(new, options)
