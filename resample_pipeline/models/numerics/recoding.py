"""Each split's own features, as a linear map of one table's columns."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Recoding:
    """Split k's features are the table's columns times scales[k]."""

    scales: Floats  # (splits, columns), with 0 for a column that a split does without

    def take(self, splits: Ints) -> "Recoding":
        return Recoding(self.scales[splits])

    def coefficients(self, theta: Floats) -> Floats:
        """(splits, any, columns): those of the table's columns, from those of the features."""
        return np.asarray(theta * self.scales[:, None])

    def sums(self, sums: Floats) -> Floats:
        """(splits, any, columns): sums over rows of the features, from those of the table's columns."""
        return np.asarray(sums * self.scales[:, None])

    def grams(self, grams: Floats) -> Floats:
        return self.sums(self.sums(grams).mT)
