"""Means over the K nearest rows, for every K from one search."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Ints, Mask, slices, weights_or_ones
from resample_pipeline.threads import over_blocks

TIE = 1e-9  # distances this close, relatively, are equal
SHORT = 1e-3  # a squared distance, as a share of the query's own square
MOST_CELLS = 2**22
MOST_TREE_COLUMNS, FEW_QUERIES, LEAST_BUNDLE = 8, 30, 4


def tie_width(distances: Floats, rounding: float) -> Floats:
    """`rounding` is how far the coordinates may be off, from how their raw values were stored."""
    return np.asarray(TIE * distances + rounding)


def _distinct(x: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and each row's place among them."""
    x = np.ascontiguousarray(x + 0.0)
    _, firsts, places = np.unique(x.view(f"V{x.strides[0]}").ravel(), return_index=True, return_inverse=True)
    return x[firsts], places


def _least(values: Floats, count: int) -> Ints:
    """The columns of each row's `count` least values.

    A wide row is folded into bundles. Those values are all in the `count` bundles with the least minima, or in the
    columns that are left over, and two short selections are quicker than one long one.
    """
    rows, width = values.shape
    if (size := int(np.sqrt(width / count))) < LEAST_BUNDLE:
        return np.asarray(values.argpartition(count - 1)[:, :count])
    bundles, starts = width // size, np.arange(rows)[:, None]
    minima = values[:, : size * bundles].reshape(rows, size, bundles).min(axis=1)
    members = minima.argpartition(count - 1)[:, None, :count] + bundles * np.arange(size)[:, None]
    left_over = np.broadcast_to(np.arange(size * bundles, width), (rows, width % size))
    columns = np.hstack([members.reshape(rows, -1), left_over])
    return np.asarray(columns[starts, values.take(columns + starts * width).argpartition(count - 1)[:, :count]])


class Neighbours:
    """Equal rows are searched as one place. Rows tied at the K-th distance share the weight that is left."""

    def __init__(self, x: Floats, outcomes: Floats, weights: Floats | None, rounding: float, queries: int) -> None:
        self.rounding, self.is_busy = rounding, queries > FEW_QUERIES  # or sorting the rows costs more than it saves
        weights = weights_or_ones(weights, len(x))
        # What each row adds to a neighbourhood: its count, its weight, and its weighted outcomes.
        self.totals = self.parts = np.vstack([np.ones(len(x)), weights, weights * outcomes.T])
        self.places = x
        self.place_of: Ints = np.arange(len(x))
        if self.is_busy and not np.diff(np.sort(x[:, 0])).all():
            self.places, self.place_of = _distinct(x)
            self.totals = np.array([np.bincount(self.place_of, part) for part in self.parts])

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.places, leafsize=32, balanced_tree=False)

    def means(self, queries: Floats, ks: Ints, without: Ints | None = None) -> Floats:
        """(ks, queries, outcomes). Each query ignores its row of `without`."""
        if without is None and len(self.places) < 0.8 * len(self.place_of):
            queries, places = _distinct(queries)
            return self._widening(queries, ks, None, int(ks.max()) + 2).take(places, axis=1)
        return self._widening(queries, ks, without, int(ks.max()) + 2)

    def _widening(self, queries: Floats, ks: Ints, without: Ints | None, count: int) -> Floats:
        count = min(count, len(self.places))
        means = np.empty((len(ks), len(queries), len(self.totals) - 2))

        def fill(block: slice) -> None:
            ignored = None if without is None else without[block]
            means[:, block], cut_short = self._means(queries[block], ks, ignored, count)
            if count < len(self.places) and len(again := np.flatnonzero(cut_short)):
                ignored = None if ignored is None else ignored[again]
                means[:, block.start + again] = self._widening(queries[block][again], ks, ignored, 4 * count)

        over_blocks(fill, slices(len(queries), max(count, len(ks)) * len(self.totals)), len(queries) * len(self.places))
        return means

    def _means(self, queries: Floats, ks: Ints, without: Ints | None, count: int) -> tuple[Floats, Mask]:
        """Also says for which queries a tie may run on past the places searched."""
        distances, nearest = self._search(queries, count)
        totals = self.totals.take(nearest, axis=1)
        if without is not None:
            totals -= self.parts[:, without, None] * (nearest == self.place_of[without, None])
        running = np.zeros((*totals.shape[:2], count + 1))
        np.cumsum(totals, axis=2, out=running[..., 1:])
        # Running totals count only at the edges between runs of tied places. Between edges they are straight in K.
        is_edge = np.ones(running.shape[1:], dtype=bool)
        is_edge[:, 1:-1] = np.diff(distances) > tie_width(distances[:, 1:], self.rounding)
        if count < len(self.places):  # the search's rounding may have missed a place about as far as its last
            doubt = 1e-14 * (np.vecdot(queries, queries)[:, None] + np.square(distances[:, -1:]))
            is_edge[:, 1:-1] &= np.square(distances[:, :-1]) < np.square(distances[:, -1:]) - doubt
        edges = np.flatnonzero(is_edge)
        at_edges = running.reshape(len(running), -1).take(edges, axis=1)
        stride = len(self.place_of) + 1
        wanted = np.arange(len(queries))[:, None] * stride + ks
        after = np.searchsorted(edges // (count + 1) * stride + at_edges[0], wanted)
        low, high = at_edges.take(after - 1, axis=1), at_edges.take(after, axis=1)
        sums = low[1:] + (high[1:] - low[1:]) * ((ks - low[0]) / (high[0] - low[0]))
        return (sums[1:] / sums[0]).T, edges[after.max(axis=1)] % (count + 1) == count

    def _search(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        columns = queries.shape[1]
        if self.is_busy and columns <= MOST_TREE_COLUMNS and len(self.places) > 10 * count * 1.6**columns:
            distances, nearest = self.tree.query(queries, count)
            return distances.reshape(-1, count), nearest.reshape(-1, count)
        distances, nearest = np.empty((len(queries), count)), np.empty((len(queries), count), dtype=np.intp)
        # A block stays in the cache, unless the places are so wide that more queries must share each reading of them.
        width = len(self.places)
        step = max(BLOCK_CELLS // min(width // 2 + 1, 2**13), min(2 * columns, MOST_CELLS // width))
        for block in slices(len(queries), cells=step):
            distances[block], nearest[block] = self._by_product(queries[block], count)
        return distances, nearest

    @cached_property
    def _extended(self) -> Floats:
        """(columns + 1, places): [q, 1] times it is the squared distance from q, less q's own square."""
        return np.vstack([-2 * self.places.T, np.vecdot(self.places, self.places)])

    def _by_product(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Distances so short that the product's rounding would show are measured again."""
        rough = np.column_stack([queries, np.ones(len(queries))]) @ self._extended
        found, lengths = _least(rough, count), np.vecdot(queries, queries)[:, None]
        squares = np.take_along_axis(rough, found, axis=1) + lengths
        rows, columns = np.nonzero(squares < SHORT * lengths)
        for block in slices(len(rows), queries.shape[1]):
            offsets = self.places[found[rows[block], columns[block]]] - queries[rows[block]]
            squares[rows[block], columns[block]] = np.vecdot(offsets, offsets)
        order = squares.argsort() + count * np.arange(len(squares))[:, None]
        return np.sqrt(squares.take(order)), found.take(order)
