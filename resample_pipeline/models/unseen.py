"""Levels and classes that a split holds out and does not train on."""

import numpy as np

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits

UNSEEN_LEVEL = (
    "{count} held-out prediction(s) met a level of {names} that their training rows lack, and took the average effect."
)
UNSEEN_CLASS = (
    "{count} held-out prediction(s) were for a class that their training rows lack, and gave it probability 0."
)


class Unseen:
    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.level_totals = {name: np.bincount(codes + 1) for name, codes in data.level_codes.items()}
        self.class_totals = np.bincount(data.target) if data.classes else None

    def __call__(self, splits: Splits, notes: Notes) -> Mask | None:
        """The held-out rows with a level that their training rows lack. Notes those, and such classes."""
        if self.class_totals is not None:
            notes.add(UNSEEN_CLASS, count=int(_absent(self.data.target, self.class_totals, splits).sum()))
        unseen = None
        for name, codes in self.data.level_codes.items():
            if np.any(absent := _absent(codes + 1, self.level_totals[name], splits)):
                absent &= codes[splits.held_out.flat] >= 0
                notes.add(UNSEEN_LEVEL, name, absent.sum())
                if name not in self.data.design.absorbed:  # a fit to codes allows for that itself
                    unseen = absent if unseen is None else unseen | absent
        return unseen


def _absent(labels: Ints, totals: Ints, splits: Splits) -> Mask:
    """For each held-out row, whether its split trains on no row of its label. One False if none can."""
    if splits.complement and totals[totals > 0].min() > splits.listed.sizes.max():
        return np.zeros(1, dtype=bool)
    if splits.leave_one_out:
        return np.asarray(totals[labels[splits.held_out.flat]] == 1)
    counts = splits.training_counts(labels, totals)
    return np.asarray(counts[splits.held_out.segments.owners, labels[splits.held_out.flat]] == 0)
