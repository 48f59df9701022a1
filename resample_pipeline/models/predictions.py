"""What a model gives for some splits."""

from dataclasses import dataclass, field

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


@dataclass
class Predictions:
    values: Floats  # (candidates, held-out rows), and then classes; NaN for a candidate in `unfit`
    notes: Notes = field(default_factory=Notes)
    unfit: dict[int, str] = field(default_factory=dict)  # why, by place in the grid

    def lacking(self, splits: Splits) -> Mask:
        """(candidates, splits): where some prediction is missing."""
        values = self.values
        if np.isfinite(values.sum()):
            return np.zeros((len(values), len(splits)), dtype=bool)
        is_missing = ~np.isfinite(values.reshape(*values.shape[:2], -1)).all(axis=2)
        return np.asarray(splits.held_out.segments.sum(is_missing * 1) > 0)
