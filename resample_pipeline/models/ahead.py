"""Rows that lie several steps ahead, whose features depend on the model's own forecasts."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, take
from resample_pipeline.data.design import Columns
from resample_pipeline.data.encoder import Encoder
from resample_pipeline.data.features import Features
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.recursion import Feedback
from resample_pipeline.models.base import AffineShortcut, Predictor, Shortcut
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Ahead:
    feedback: Feedback
    paths: Paths
    encoder: Encoder
    groups: Ints | None = None  # of each row

    def __len__(self) -> int:
        return len(self.paths.path)

    def by_fits(self, fits: Predictor, candidates: int, class_axis: tuple[int, ...]) -> Floats:
        """(candidates, rows), and then classes. Each candidate is fed its own forecasts."""

        def predict(columns: Columns, chosen: Ints) -> Floats:
            features = self._features(columns, chosen, candidates)
            crossed = np.full((candidates, len(features), *class_axis), np.nan)
            if len(defined := np.flatnonzero(features.is_finite())):  # an estimator may refuse the other rows
                crossed[:, defined] = fits(features.take(defined))
            each = np.arange(candidates)
            return crossed.reshape(candidates, candidates, len(chosen), *class_axis)[each, each]

        return self.feedback.forecast(self.paths, predict, candidates)

    def by_shortcut(self, shortcut: Shortcut, splits: Splits) -> Floats | None:
        """The same for the held-out rows of `splits`, all of which step together. None if the shortcut cannot."""
        coefficients = shortcut.coefficients(splits) if isinstance(shortcut, AffineShortcut) else None
        if coefficients is None:
            return None
        candidates, of_path = coefficients.shape[1], splits.held_out.segments.owners[self.paths.rows]
        by_feature, gathered = np.ascontiguousarray(coefficients.T), dict[int, Floats]()

        def predict(columns: Columns, chosen: Ints) -> Floats:
            if (batch := int(chosen[0])) not in gathered:  # its later steps are of its first few paths
                gathered.clear()
                gathered[batch] = by_feature.take(of_path[chosen], axis=2)
            features, theta = self._features(columns, chosen, candidates), gathered[batch][..., : len(chosen)]
            predictions = theta[0] + np.einsum("pcn,pcn->cn", theta[1:], features.x.T.reshape(theta[1:].shape))
            return features.plus_offset(predictions.ravel()).reshape(candidates, -1)

        return self.feedback.forecast(self.paths, predict, candidates)

    def _features(self, columns: Columns, chosen: Ints, candidates: int) -> Features:
        groups = None if self.groups is None else np.tile(self.groups[self.paths.rows[chosen]], candidates)
        return self.encoder(columns, candidates * len(chosen), groups)


def ahead_of(data: Dataset, splits: Splits, encoder: Encoder) -> Ahead | None:
    """The held-out rows, unless their origins know all their lags."""
    if not (data.feedback and splits.origins):
        return None
    rows = splits.held_out.flat
    paths = data.paths(rows, splits.origins.flat)
    return Ahead(data.feedback, paths, encoder, take(data.groups, rows)) if data.feedback.is_needed(paths) else None
