"""How a split's features differ from those of all rows: in their fills, their levels and their indicators."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.encoder import Encoder
from resample_pipeline.data.expressions import Variable
from resample_pipeline.data.features import Features
from resample_pipeline.splits import Sets, Splits


@dataclass(frozen=True, eq=False)
class Refill:
    """What some splits learn of one raw column."""

    fills: Floats  # (splits, the column's features)
    dropped: Mask  # (splits, the column's features): which a split does without
    missing: Ints  # how many of each split's training rows lack a value
    rows: Mask  # the held-out rows that take the fills


@dataclass(frozen=True, eq=False)
class Numbers:
    places: Ints  # among the features
    fills: Floats  # of all rows
    is_missing: Mask
    deviations: Floats  # from the fill, and 0 where missing

    def refill(self, splits: Splits) -> Refill:
        def total(sets: Sets) -> Floats:
            return np.bincount(sets.segments.owners, self.deviations[sets.flat], len(sets)).astype(float)

        sums = splits.training_totals(total, self.deviations.sum())
        known, missing = splits.training_counts(1 * self.is_missing, np.bincount(self.is_missing)).T
        fills = self.fills + (sums / np.maximum(known, 1))[:, None]
        return Refill(fills, np.zeros(fills.shape, bool), missing, self.is_missing[splits.held_out.flat])


@dataclass(frozen=True, eq=False)
class Levels:
    places: Ints  # among the features: of each level or, where the first is the reference, of the others
    labels: Ints  # from 1, and 0 where missing
    totals: Ints  # of each label

    @classmethod
    def of(cls, codes: Ints, places: list[int]) -> Self:
        is_used = np.bincount(codes + 1) > 0
        is_used[0] = True
        labels = (is_used.cumsum() - 1)[codes + 1]
        return cls(np.array(places, np.intp), labels, np.bincount(labels))

    @property
    def is_missing(self) -> Mask:
        return np.asarray(self.labels == 0)

    @property
    def fills(self) -> Floats:
        return np.asarray(self.totals[len(self.totals) - len(self.places) :] / self.totals[1:].sum())

    def refill(self, splits: Splits) -> Refill:
        counts, labels = splits.training_counts(self.labels, self.totals), self.labels[splits.held_out.flat]
        rows = (labels == 0) | (counts[splits.held_out.segments.owners, labels] == 0)
        shares = counts[:, 1:] / np.maximum(counts[:, 1:].sum(axis=1, keepdims=True), 1)
        dropped, references = (shares == 0) | (shares == 1), shares.shape[1] - len(self.places)
        if references:  # the first level that a split has is its own
            dropped[np.arange(len(splits)), (shares > 0).argmax(axis=1)] = True
        return Refill(shares[:, references:], dropped[:, references:], counts[:, 0], rows)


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
        """None where a missing value is in a term that cannot be followed."""
        design, missing = data.design, list(data.missing_counts)
        places = {name: place for place, name in enumerate(features.names)}
        if design.absorbed or len(places) < len(features.names):
            return None
        columns, others, terms_of = [], [], defaultdict(list)
        for term in design.terms:
            for name in {name for factor in term for name in factor.columns()}:
                terms_of[name].append(term)
        for name in dict.fromkeys([*missing, *data.level_codes]):
            terms = terms_of[name]
            if [[factor.root for factor in term] for term in terms] == [[Variable(name)]]:
                columns.append(_column(data, encoder, name, terms[0][0].text, places))
            elif name in missing:
                return None
            else:
                others.append(Levels.of(data.level_codes[name], []))
        first = len(features.names) - len(encoder.indicated)
        if encoder.indicated != missing:
            x = np.column_stack([features.x[:, :first], *(column.is_missing for column in columns[: len(missing)])])
            names = (*features.names[:first], *(f"missing({name})" for name in missing))
            features = replace(features, x=x, names=names, numeric=np.pad(features.numeric[:first], (0, len(missing))))
        return cls(features, columns, first + np.arange(len(missing)), design.indicates_missing, others)

    def can_follow(self, splits: Splits) -> Mask:
        counts = (splits.training_counts(other.labels, other.totals)[:, 1:] for other in self.others)
        return np.asarray(np.all([np.ones(len(splits), bool), *(each.all(axis=1) for each in counts)], axis=0))


def _column(data: Dataset, encoder: Encoder, name: str, text: str, places: dict[str, int]) -> Numbers | Levels:
    if isinstance(values := data.columns[name], pd.Categorical):
        prefix, levels = ("", encoder.levels[name]) if encoder.every_level else ("T.", encoder.levels[name][1:])
        return Levels.of(data.level_codes[name], [places[f"{text}[{prefix}{level}]"] for level in levels])
    fills = np.atleast_1d(encoder.fills[name])
    return Numbers(np.array([places[text]]), fills, np.isnan(values), np.nan_to_num(values - fills))
