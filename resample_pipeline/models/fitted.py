"""What fitting leaves behind. It can be pickled, and holds no training rows but those that predicting needs."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.design import Columns, Encoder, Features
from resample_pipeline.data.files import ReadOptions
from resample_pipeline.data.new_rows import RowReader
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.held_out import predicted_classes
from resample_pipeline.models.base import Predictor, UnfitError
from resample_pipeline.notes import Notes

UNDEFINED = "{count} row(s) get no prediction, as a term of the formula is not a finite number there."
NEW_LEVEL = "{count} value(s) of {names} are levels that the training rows lack, and take the average effect."


@dataclass(frozen=True, eq=False)
class Fits:
    """Some candidates, fitted to one set of rows."""

    candidates: list[int]  # by place in the grid
    predictors: list[tuple[list[int], Predictor]]  # each with its candidates: a path's, or just one
    class_axis: tuple[int, ...]
    unfit: dict[int, str]  # why a candidate has no predictions

    def __call__(self, new: Features) -> Floats:
        """(candidates, rows), and then classes. NaN for a candidate in `unfit`."""
        predictions = np.full((len(self.candidates), len(new), *self.class_axis), np.nan)
        places = {candidate: place for place, candidate in enumerate(self.candidates)}
        for candidates, predictor in self.predictors:
            try:
                predictions[[places[candidate] for candidate in candidates]] = predictor(new)
            except UnfitError as error:
                self.unfit.update(dict.fromkeys(candidates, str(error)))
        return predictions


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model with all that it learned: how cells were read, how columns are encoded, the fit and its classes.

    `predict` takes raw columns, as the training file had them. A model can be pickled.
    """

    reader: RowReader
    encoder: Encoder
    fits: Fits  # as a rule of the selected candidate alone
    classes: tuple[str, ...]
    gives_probabilities: bool

    def predict(self, new: pd.DataFrame | str | Path) -> pd.DataFrame:
        """`prediction` and, for classes, each `p_CLASS`, for the rows of a data frame or a file."""
        notes = Notes()
        predictions = self.predict_table(open_table(new, self.reader.reader.options), notes)[0]
        for sentence in notes.sentences():
            warnings.warn(sentence, stacklevel=2)
        return pd.DataFrame(self.as_columns(predictions), index=new.index if isinstance(new, pd.DataFrame) else None)

    def predict_table(self, table: Table, notes: Notes) -> Floats:
        """(candidates, rows), and then classes. NaN for a row that gets no prediction."""
        columns, usable = self.reader.features(table, notes)
        with np.errstate(all="ignore"):
            features = self._encoded(columns, len(table), self.reader.groups(table, notes), notes)
            undefined = usable & ~np.isfinite(features.x).all(axis=1)
            notes.add(UNDEFINED, count=undefined.sum())
            predictions = np.full((len(self.fits.candidates), len(table), *self.fits.class_axis), np.nan)
            if len(rows := np.flatnonzero(usable & ~undefined)):
                predictions[:, rows] = self.fits(features.take(rows))
        for why in self.fits.unfit.values():
            raise ResampleError(f"predict: the model cannot be fitted to all rows: {why}.")
        return predictions

    def predict_columns(
        self, columns: Columns, rows: int, groups: Ints | None = None, notes: Notes | None = None
    ) -> Floats:
        """As `predict_table`, for columns that are already typed."""
        return self.fits(self._encoded(columns, rows, groups, notes or Notes()))

    def _encoded(self, columns: Columns, rows: int, groups: Ints | None, notes: Notes) -> Features:
        for name, levels in self.encoder.levels.items():
            notes.add(NEW_LEVEL, name, (~pd.Series(columns[name]).dropna().isin(levels)).sum())
        return self.encoder(columns, rows, groups)

    def as_columns(self, predictions: Floats) -> dict[str, Floats | pd.Categorical]:
        """One candidate's predictions. Of classes, the predicted one and each one's probability."""
        if not self.classes:
            return {"prediction": predictions}
        codes = np.argmax(predicted_classes(predictions, len(self.classes)), axis=0)
        codes[np.isnan(predictions[:, 0])] = -1
        labels = cast(pd.Categorical, pd.Categorical.from_codes(codes, pd.Index(self.classes)))
        probabilities = enumerate(self.classes) if self.gives_probabilities else ()
        return {"prediction": labels, **{f"p_{name}": predictions[:, k] for k, name in probabilities}}


def open_table(new: pd.DataFrame | str | Path, options: ReadOptions) -> Table:
    if isinstance(new, str | Path):
        return Table.from_file(Path(new).expanduser(), options, "predict")
    return Table.from_frame(new, options)
