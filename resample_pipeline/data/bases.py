"""Curved functions of one numeric column, learned from some rows and evaluated on any."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, slices

ROUNDING = 1e-13
CANDIDATES, EXTREMES = 1000, 10


@dataclass(frozen=True)
class NewtonBasis:
    """Polynomials p_k(x) = p_{k-1}(x) (x − node_k) scale_k, which span the powers of x without their rounding.

    The first node is the mean. Each later one is the value where the last polynomial is largest (Leja's
    order), and the scale brings that peak to 1. Once the nodes use up the distinct values, the rest are 0.
    """

    nodes: Floats
    scales: Floats

    @classmethod
    def learn(cls, x: Floats, degree: int) -> Self:
        nodes, scales = np.zeros(degree), np.zeros(degree)
        node, x = x.mean(), _possible_peaks(x)
        size, step = np.ones_like(x), np.empty_like(x)
        for k in range(degree):
            size *= np.abs(np.subtract(x, node, out=step), out=step)
            peak = size.argmax()
            if size[peak] == 0 or step[peak] <= ROUNDING * abs(node):
                break
            nodes[k], scales[k], node = node, 1 / size[peak], x[peak]
            size *= scales[k]
        return cls(nodes, scales)

    def __call__(self, x: Floats) -> Floats:
        """(degree, rows)"""
        columns = np.empty((len(self.nodes), len(x)))
        columns[:1] = (x - self.nodes[:1, None]) * self.scales[:1, None]
        self.write_curved(x, columns[1:])
        return columns

    def write_curved(self, x: Floats, out: Floats) -> None:
        """Those of degree 2 and above, into `out`."""
        if len(out):
            np.subtract(x, self.nodes[1:, None], out=out)
            out *= self.scales[1:, None]
            out[0] *= (x - self.nodes[0]) * self.scales[0]
            for k in range(1, len(out)):
                out[k] *= out[k - 1]

    def powers(self) -> Floats:
        """(degree + 1, degree): each polynomial's coefficients on 1, x, x², ..."""
        table = np.zeros((len(self.nodes) + 1, len(self.nodes) + 1))
        table[0, 0] = 1
        for k, (node, scale) in enumerate(zip(self.nodes, self.scales, strict=True)):
            table[:, k + 1] = (np.roll(table[:, k], 1) - node * table[:, k]) * scale
        return table[:, 1:]


def _possible_peaks(x: Floats) -> Floats:
    """They lie among the extremes, or close to some value of a sample. One with many ties may miss rarer values."""
    if len(x) <= 10 * CANDIDATES:
        return x
    sample = np.unique(x[:: len(x) // CANDIDATES])
    if len(sample) < CANDIDATES / 2:
        return np.unique(x)
    return np.append(sample, x[(x < sample[EXTREMES]) | (x > sample[-EXTREMES])])


class OrthogonalPolynomials:
    """R's `poly`: polynomials of rising degree that are centred and orthonormal on the rows learned from."""

    def __init__(self, x: Floats, degree: int) -> None:
        self.basis = NewtonBasis.learn(x, min(degree, len(np.unique(x)) - 1))
        columns = self.basis(x)
        self.means = columns.mean(axis=1, keepdims=True)
        triangle = np.linalg.qr((columns - self.means).T, mode="r")
        self.rotation = np.linalg.inv(triangle) * np.sign(np.diag(triangle))

    def __call__(self, x: Floats) -> Floats:
        """(degree, rows)"""
        return np.asarray(self.rotation.T @ (self.basis(x) - self.means))


def _quantile_knots(ordered: Floats, pieces: int) -> Floats:
    places, parts = np.divmod(np.arange(pieces + 1) * (len(ordered) - 1), pieces)
    return np.unique(ordered[places] + parts / pieces * (ordered[places + (parts > 0)] - ordered[places]))


class NaturalSpline:
    """The span of R's `ns`: cubic between knots at quantiles, and straight beyond the outer two.

    Column k is 1 at knot k and 0 at the others, so its coefficient is the curve's rise from the first knot.
    Where quantiles tie, as when most values are 0, they are those of the distinct values.
    """

    def __init__(self, x: Floats, df: int) -> None:
        knots = _quantile_knots(ordered := np.sort(x), df)
        if len(knots) <= df:
            knots = _quantile_knots(distinct := np.unique(ordered), max(min(df, len(distinct) - 1), 1))
        self.knots = knots if len(knots) > 1 else knots + np.array([0, 1 + abs(knots[0])])
        # The second derivatives at the inner knots are those that make the slopes meet there.
        widths, heights = np.diff(self.knots), np.eye(len(self.knots))[:, 1:]
        slopes, bends = np.diff(heights, axis=0) / widths[:, None], np.zeros(heights.shape)
        system = np.diag(2 * (widths[:-1] + widths[1:]))
        system.flat[1 :: len(system) + 1] = system.flat[len(system) :: len(system) + 1] = widths[1:-1]
        bends[1:-1] = np.linalg.solve(system, np.diff(slopes, axis=0))
        self.widths, self.table = widths, np.vstack([heights, bends])

    def __call__(self, x: Floats) -> Floats:
        """(knots − 1, rows)"""
        columns = np.empty((len(self.widths), len(x)))
        for rows in slices(len(x), len(self.table)):
            self.write(x[rows], columns[:, rows])
        return columns

    def write(self, x: Floats, out: Floats) -> None:
        """A row mixes the heights and bends at the two ends of its piece."""
        pieces = (x > self.knots[1:-1, None]).sum(axis=0, dtype=np.int16).astype(np.intp)
        widths, places = self.widths.take(pieces), pieces * len(x) + np.arange(len(x))
        ahead = (x - self.knots.take(pieces)) / widths
        mixes = np.zeros((2, len(self.knots) * len(x)))
        for end, share in enumerate([1 - ahead, ahead]):
            heights, bends = mixes[:, end * len(x) :]
            # Beyond the last knot at either end, the far knot's bend goes on as a straight line.
            heights[places], bends[places] = share, (np.maximum(share, 0) * share * share - share) * widths * widths
        np.matmul(self.table.T, mixes.reshape(len(self.table), len(x)), out=out)
