"""Which of the many equal fits predicts, where earlier columns determine some of a term's levels."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.features import Coding, Features

ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class LevelTerms:
    places: Ints  # for each of a model's columns, its term if that has levels, or else −1
    interactions: dict[int, list[Coding]]

    @classmethod
    def of(cls, features: Features, sources: Ints) -> Self:
        """Columns that have effects swept out lack their covariances. Only interactions then count, levels alike."""
        places, interactions = features.factor_of(sources), features.interactions
        if not features.absorbed:
            return cls(places, interactions)
        alike = {place: [part._replace(main_effect=None) for part in term] for place, term in interactions.items()}
        return cls(np.where(np.isin(places, list(alike)), places, -1), alike)

    def evened(self, theta: Floats, null: Floats, is_dropped: Mask, covariances: Floats) -> Floats:
        """θ (columns, any), with all that earlier columns can fit of each term's effect handed to them.

        No training row's fit changes. But a new village then takes its region's mean, and an empty cell the main
        effects, where otherwise each would follow whichever column was dropped for its name. `null` has, for each
        dropped column, the combination that is always 0.
        """
        owners = self.places[is_dropped]
        for place in np.unique(owners[owners >= 0])[::-1].tolist():
            directions, columns = null[:, owners == place], self.places == place
            spreads = directions[columns].T @ self._spread(place, covariances)
            variances = spreads @ directions[columns] + ROUNDING * np.eye(len(spreads))
            theta = theta - directions @ np.linalg.solve(variances, spreads @ theta[columns])
        return theta

    def _spread(self, place: int, covariances: Floats) -> Floats:
        """The covariances of a term's columns. An interaction's are as if its factors were independent."""
        if place not in self.interactions:
            columns = np.flatnonzero(self.places == place)
            return covariances[np.ix_(columns, columns)]
        factors = (
            np.eye(size) - has_reference / (size + 1) if main is None else self._spread(main, covariances)
            for size, has_reference, main in self.interactions[place]
        )
        return np.asarray(reduce(np.kron, factors))
