"""Curved functions of one numeric column, learned from some rows and evaluated on any."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats

ROUNDING = 1e-13
CANDIDATES = 1000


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
        node = x.mean()
        if len(x) > 10 * CANDIDATES:  # the peaks lie among the extremes, or close to some evenly spaced value
            x = np.unique(x)
            x = np.concatenate([x[:CANDIDATES], x[:: 1 + len(x) // CANDIDATES], x[-CANDIDATES:]])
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


class NaturalSpline:
    """The span of R's `ns`: cubic between knots at quantiles, and straight beyond the outer two.

    Column k is 1 at knot k and 0 at the others, so its coefficient is the curve's rise from the first knot.
    Tied quantiles make one knot, and so fewer than `df` columns.
    """

    def __init__(self, x: Floats, df: int) -> None:
        from scipy.interpolate import CubicSpline

        knots = np.unique(np.quantile(x, np.linspace(0, 1, df + 1)))
        self.knots = knots if len(knots) > 1 else knots + np.array([0, 1 + abs(knots[0])])
        self.curve = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:], bc_type="natural")

    def __call__(self, x: Floats) -> Floats:
        """(knots − 1, rows)"""
        inside = x.clip(self.knots[0], self.knots[-1])
        columns = self.curve(inside)
        beyond = np.flatnonzero(x != inside)
        columns[beyond] += self.curve(inside[beyond], 1) * (x - inside)[beyond, None]
        return np.asarray(columns.T)
