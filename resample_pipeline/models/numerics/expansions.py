"""The columns of an unpenalised model, on a scale that keeps their digits, and their raw terms."""

from typing import Protocol

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.bases import ROUNDING, NaturalSpline, NewtonBasis
from resample_pipeline.data.features import Features


class Expansion(Protocol):
    names: list[str]  # the raw terms, one for each column, the intercept first
    sources: Ints  # the feature that each comes from, and -1 for the intercept

    def write(self, x: Floats, columns: Floats) -> None:
        """Fills `columns` (columns, rows)."""

    def to_raw(self) -> Floats:
        """The matrix that turns coefficients on the columns into those on the raw terms."""


class Powers:
    """The intercept, every feature, then the numeric ones squared, cubed and so on. Lower degrees are prefixes."""

    def __init__(self, reference: Features, degree: int) -> None:
        x = reference.x[:, : None if degree else 0]
        self.centre, spread = x.mean(axis=0), np.ptp(x, axis=0)
        places = reference.factor_of(np.arange(x.shape[1]))
        for place in reference.interactions:  # one scale for a term, so that even an empty cell has one
            spread[places == place] = spread[places == place].max(initial=0)
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > ROUNDING * np.abs(self.centre))
        curved = np.flatnonzero(reference.numeric & (degree > 1))
        self.curves = {int(column): NewtonBasis.learn(x[:, column], degree) for column in curved}
        terms = [(-1, 0), *((column, 1) for column in range(x.shape[1]))]
        terms += [(column, power) for power in range(2, degree + 1) for column in self.curves]
        self.sources = np.array([column for column, _ in terms])
        self.names = [_power_name(reference.names[column], power) if power else "Intercept" for column, power in terms]

    @staticmethod
    def size(features: Features, degree: int) -> int:
        return 1 + (len(features.names) + (degree - 1) * int(features.numeric.sum()) if degree else 0)

    def write(self, x: Floats, columns: Floats) -> None:
        straight = len(self.centre)
        columns[0] = 1
        np.subtract(x.T[:straight], self.centre[:, None], out=columns[1 : 1 + straight])
        columns[1 : 1 + straight] *= self.scale[:, None]
        for place, (column, curve) in enumerate(self.curves.items()):
            curve.write_curved(x[:, column], columns[1 + straight + place :: len(self.curves)])

    def to_raw(self) -> Floats:
        straight = np.arange(1, 1 + len(self.centre))
        matrix = np.eye(len(self.names))
        matrix[0, straight], matrix[straight, straight] = -self.centre * self.scale, self.scale
        for column, curve in self.curves.items():
            places = np.flatnonzero(self.sources == column)
            matrix[np.ix_(np.append(0, places), places[1:])] = curve.powers()[:, 1:]
        return matrix


def _power_name(name: str, power: int) -> str:
    if power == 1:
        return name
    return f"({name})^{power}" if ":" in name else f"{name}^{power}"


class Splines:
    """The intercept, then a natural spline of each numeric feature and the levels as they are."""

    def __init__(self, reference: Features, df: int) -> None:
        self.splines = [
            NaturalSpline(values, df) if numeric else None
            for values, numeric in zip(reference.x.T, reference.numeric, strict=True)
        ]
        terms = [(-1, "Intercept")]
        for column, (name, spline) in enumerate(zip(reference.names, self.splines, strict=True)):
            names = [f"ns({name})[{k}]" for k in range(1, len(spline.knots))] if spline else [name]
            terms += [(column, term) for term in names]
        self.sources, self.names = np.array([column for column, _ in terms]), [name for _, name in terms]

    def write(self, x: Floats, columns: Floats) -> None:
        columns[0], bounds = 1, self.sources.searchsorted(np.arange(len(self.splines) + 1))
        for spline, values, start, stop in zip(self.splines, x.T, bounds, bounds[1:], strict=False):
            if spline:
                spline.write(values, columns[start:stop])
            else:
                columns[start] = values

    def to_raw(self) -> Floats:
        return np.eye(len(self.names))
