"""A linear model's coefficients, read off its predictions at a typical row and a step from it in each column."""

from dataclasses import replace

import numpy as np

from resample_pipeline.arrays import Floats, Mask, snapped
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Training

SAMPLED_ROWS = 1000


class Probes:
    """With classes they are of the log odds: of the positive one or, with three or more, of each against the first."""

    def __init__(self, whole: Training) -> None:
        x, self.classes, self.positive = whole.features.x, whole.classes, whole.positive
        self.first_term = int(bool(whole.features.absorbed))  # absorbed effects take the intercept's place
        some = x[:: 1 + len(x) // SAMPLED_ROWS].copy("K")
        self.centre, spread = some.mean(axis=0), some.std(axis=0)
        is_flat = np.ptp(some, axis=0) == 0
        spread[is_flat] = np.ptp(x[:, is_flat], axis=0)
        self.ends = self.centre + np.where(spread > ROUNDING * np.abs(self.centre), spread, 1 + np.abs(self.centre))

    def before(self, others: Features) -> Features:
        """Its own rows, and then the others."""
        rows = np.tile(self.centre, (1 + len(self.centre), 1))
        np.fill_diagonal(rows[1:], self.ends)
        absorbed = {name: np.append(np.full(len(rows), -1), codes) for name, codes in others.absorbed.items()}
        return replace(others, x=np.vstack([rows, others.x]), absorbed=absorbed)

    def coefficients(self, predictions: Floats) -> Floats:
        """(..., terms), from predictions that begin with those for its own rows."""
        rows = slice(1 + len(self.centre))
        values = self._log_odds(predictions[..., rows, :]) if self.classes else predictions[..., None, rows]
        slopes = snapped(values[..., 1:] - values[..., :1], 1e-3 * np.abs(values[..., :1])) / (self.ends - self.centre)
        intercepts = values[..., :1] - slopes @ self.centre[:, None]
        return np.concatenate([intercepts, slopes], axis=-1)[..., self.first_term :].reshape(*values.shape[:-2], -1)

    def terms_of(self, columns: Mask) -> Mask:
        """The terms that are those columns' slopes."""
        return np.tile(np.append(False, columns)[self.first_term :], max(self.classes - 1, 1))

    def _log_odds(self, probabilities: Floats) -> Floats:
        logs = np.log(np.where(probabilities > 0, probabilities, np.nan)).mT
        if self.classes == 2 and self.positive == 0:
            logs = logs[..., ::-1, :]
        return np.asarray(logs[..., 1:, :] - logs[..., :1, :])
