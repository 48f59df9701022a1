"""A path's two ways to share work across splits, and the choice between them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.encoder import Encoder
from resample_pipeline.models.ahead import Ahead
from resample_pipeline.models.base import Family, RefilledShortcut, Shortcut, Training, UnfitError
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.predictions import Predictions
from resample_pipeline.models.refills import Refills
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Shortcuts:
    family: Family
    candidates: list[Candidate]
    data: Dataset
    encoder: Encoder
    whole: Training
    leave_one_out: bool
    are_allowed: bool

    @cached_property
    def direct(self) -> Shortcut | None:
        """On the features of all rows."""
        with suppress(UnfitError):
            if self.are_allowed and not self.data.has_missing:
                return self.family.shortcut(self.whole, self.candidates, leave_one_out=self.leave_one_out)
        return None

    @cached_property
    def refilled(self) -> RefilledShortcut | None:
        """On each split's own fills and levels."""
        if not self.are_allowed:
            return None
        refills = self.whole.remember("refills", lambda: Refills.of(self.data, self.encoder, self.whole.features))
        with suppress(UnfitError):
            if refills:
                return self.family.refilled(self.whole, self.candidates, refills, leave_one_out=self.leave_one_out)
        return None

    def __bool__(self) -> bool:
        return bool(self.direct or self.refilled)

    def __call__(self, splits: Splits, ahead: Ahead | None, unseen: Mask | None, notes: Notes) -> Floats | None:
        """NaN where a split must be refitted, and None if all must. `unseen` rows have a level that training lacks."""
        needs_refills = not self.direct or (unseen is not None and not splits.leave_one_out)
        if needs_refills and not ahead and self.refilled:
            return self.refilled(splits, notes)
        if not self.direct:
            return None
        values = ahead.by_shortcut(self.direct, splits) if ahead else self.direct(splits)
        if values is None:
            return None
        if unseen is not None:
            values[:, unseen] = np.nan
        is_left = np.asarray(Predictions(values).lacking(splits).any(axis=0))
        if is_left.any() and not ahead and self.refilled:
            rows = is_left[splits.held_out.segments.owners]
            values[:, rows] = self.refilled(splits.take(np.flatnonzero(is_left)), notes)
        return values
