"""How a split's features differ from those of all rows: in their fills, their levels and their indicators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Encoder, Features, is_often_missing
from resample_pipeline.data.expressions import Variable
from resample_pipeline.splits import Sets, Splits


@dataclass(frozen=True, eq=False)
class Refill:
    """What some splits learn of one raw column."""

    columns: Ints  # its places among the features
    changes: Floats  # (splits, columns): each split's fills, less those of all rows
    dropped: Mask  # (splits, columns): which a split does without
    rows: Mask  # the held-out rows that take the fills
    values: Floats  # (splits, columns): the fills


@dataclass(frozen=True, eq=False)
class Numbers:
    columns: Ints
    is_missing: Mask
    values: Floats  # less the fill of all rows, and 0 where missing
    fill: float

    def refill(self, splits: Splits, known: Ints) -> Refill:
        """`known` is the number of each split's training rows that have a value."""

        def total(sets: Sets) -> Floats:
            return np.bincount(sets.segments.owners, self.values[sets.flat], len(sets)).astype(float)

        sums = splits.listed.totals(total)
        changes = ((self.values.sum() - sums if splits.complement else sums) / np.maximum(known, 1))[:, None]
        rows = self.is_missing[splits.held_out.flat]
        return Refill(self.columns, changes, np.zeros(changes.shape, bool), rows, self.fill + changes)


@dataclass(frozen=True, eq=False)
class Levels:
    columns: Ints  # of each level or, where the first is the reference, of the others
    is_missing: Mask
    labels: Ints  # from 1, and 0 where missing
    totals: Ints

    def refill(self, splits: Splits, known: Ints) -> Refill:
        counts = splits.training_counts(self.labels, self.totals)
        labels = self.labels[splits.held_out.flat]
        rows = (labels == 0) | (counts[splits.held_out.segments.owners, labels] == 0)
        shares = counts[:, 1:] / np.maximum(known, 1)[:, None]
        dropped, first = (shares == 0) | (shares == 1), len(self.totals) - 1 - len(self.columns)
        if first:  # the first level that a split has is its reference
            dropped[np.arange(len(splits)), (shares > 0).argmax(axis=1)] = True
        changes = shares - self.totals[1:] / self.totals[1:].sum()
        return Refill(self.columns, changes[:, first:], dropped[:, first:], rows, shares[:, first:])


@dataclass(frozen=True, eq=False)
class Refills:
    """Lets a family share its algebra among splits that each learn their own fills and levels.

    It follows the raw columns that stand alone in one term. The last features mark each one's missing values.
    """

    features: Features
    columns: list[Numbers | Levels]  # those with missing values first
    marks: Ints
    indicates_missing: bool
    others: list[Levels]  # that it cannot follow, so that a split must have all their levels

    @classmethod
    def of(cls, data: Dataset, encoder: Encoder, features: Features) -> Self | None:
        """None where there is nothing to follow, or a missing value is in a term that cannot be followed."""
        design, missing = data.design, list(data.missing_counts)
        places = {name: place for place, name in enumerate(features.names)}
        if design.absorbed or len(places) < len(features.names):
            return None
        columns, others = [], []
        for name in dict.fromkeys([*missing, *data.level_codes]):
            terms = [term for term in design.terms if any(name in factor.columns() for factor in term)]
            if [[factor.root for factor in term] for term in terms] == [[Variable(name)]]:
                columns.append(_column(data, encoder, name, terms[0][0].text, places))
            elif name in missing:
                return None
            else:
                others.append(_levels(data.level_codes[name], []))
        if not columns:
            return None
        first = len(features.names) - len(encoder.indicated)
        if encoder.indicated != missing:
            x = np.column_stack([features.x[:, :first], *(column.is_missing for column in columns[: len(missing)])])
            names = (*features.names[:first], *(f"missing({name})" for name in missing))
            features = Features(x, names, np.pad(features.numeric[:first], (0, len(missing))), offset=features.offset)
        return cls(features, columns, first + np.arange(len(missing)), design.indicates_missing, others)

    def __call__(self, splits: Splits) -> Iterator[tuple[Refill, int | None, Mask]]:
        """Each column's refill, the place of its mark if it has one, and which splits keep that as an indicator."""
        sizes = splits.training_sizes
        for k, column in enumerate(self.columns):
            mark, lacking = None, np.zeros_like(sizes)
            if k < len(self.marks):
                mark = int(self.marks[k])
                lacking = splits.training_counts(1 * column.is_missing, np.bincount(column.is_missing))[:, 1]
            yield (
                column.refill(splits, sizes - lacking),
                mark,
                is_often_missing(lacking, sizes) & self.indicates_missing,
            )

    def can_follow(self, splits: Splits) -> Mask:
        counts = (splits.training_counts(other.labels, other.totals)[:, 1:] for other in self.others)
        return np.asarray(np.all([np.ones(len(splits), bool), *(each.all(axis=1) for each in counts)], axis=0))


def _column(data: Dataset, encoder: Encoder, name: str, text: str, places: dict[str, int]) -> Numbers | Levels:
    if isinstance(values := data.columns[name], pd.Categorical):
        levels = encoder.levels[name]
        terms = (
            [f"{text}[{level}]" for level in levels]
            if encoder.every_level
            else [f"{text}[T.{level}]" for level in levels[1:]]
        )
        return _levels(data.level_codes[name], [places[term] for term in terms])
    fill = float(encoder.fills[name])
    return Numbers(np.array([places[text]]), np.isnan(values), np.nan_to_num(values - fill), fill)


def _levels(codes: Ints, columns: list[int]) -> Levels:
    """Of the levels that some row has."""
    is_used = np.bincount(codes + 1) > 0
    is_used[0] = True
    labels = (is_used.cumsum() - 1)[codes + 1]
    return Levels(np.array(columns, np.intp), codes < 0, labels, np.bincount(labels))
