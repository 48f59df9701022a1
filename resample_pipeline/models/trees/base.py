"""What the tree families share. Each grows once to its largest size, and is read at the smaller ones."""

from collections.abc import Callable, Collection
from functools import partial
from typing import ClassVar, Literal, Self

from sklearn.utils import get_tags

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.data.expressions import Variable
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.any_estimator import check_parameters
from resample_pipeline.models.base import Estimator, Family, Piped, Predictor, Training
from resample_pipeline.models.estimators import Fitted
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.trees.columns import TreeColumns, target_order


class Grown(Family):
    """Any other setting goes to the library's estimator under its own name."""

    least_flexibility = 1
    shares_grid = True
    estimators: ClassVar[tuple[Estimator, Estimator]]  # for numbers, and for classes
    size_parameter: ClassVar[str]
    fixed: ClassVar[Candidate] = {}

    encoding: Literal["native", "dummies"] = "native"  # of levels and missing values

    def design(self, data: Dataset) -> Design:
        design = super().design(data)
        alone = [term[0].root for term in design.terms if len(term) == 1]
        levels = [name for name in data.level_codes if Variable(name) in alone]
        return design.with_codes(levels) if levels and self.encoding == "native" else design

    def splits_on_missing_values(self) -> bool:
        return self.encoding == "native"

    def resolved(self, whole: Training) -> Self:
        if clash := {self.size_parameter, *self.fixed} & {*self.settings()}:
            raise ResampleError(
                f'model: {self.name} sets "{min(clash)}" itself. Its size is model.grid.{self.flexibility}.'
            )
        check_parameters(self, [*self.parameters(whole), *self.hyperparameters.model_fields])
        return super().resolved(whole)

    def parameters(self, whole: Training) -> Collection[str]:
        """The library's."""
        return list(self.estimators[bool(whole.classes)]().get_params())

    def estimator(self, training: Training, candidate: Candidate) -> Estimator:
        settings = {self.size_parameter if key == self.flexibility else key: value for key, value in candidate.items()}
        return self.estimators[bool(training.classes)](**{"random_state": training.seed} | self.fixed | settings)

    def numbering(self, levels: Ints, training: Training, estimator: Estimator) -> Floats:
        """The number that stands for each level."""
        return target_order(levels, training)

    def declare_levels(self, estimator: Estimator, columns: list[int]) -> dict[str, object]:
        """Tells a library that splits levels itself which columns hold them. Gives any arguments for `fit`."""
        return {}

    def class_ranks(self, training: Training, estimator: Estimator) -> Ints | None:
        """The order in which the library should meet the classes, if it matters."""
        return None

    def reader(self, estimator: Estimator, candidates: list[Candidate]) -> Callable[[Floats], Floats] | None:
        """A function from columns to the candidates' predictions, once the largest is fitted. None if there is none."""
        raise NotImplementedError

    def sizes(self, candidates: list[Candidate]) -> list[int]:
        return [candidate[self.flexibility or ""] for candidate in candidates]

    def _grow(self, training: Training, estimator: Estimator) -> tuple[TreeColumns, Fitted]:
        numbering = partial(self.numbering, training=training, estimator=estimator)
        takes_missing = self.splits_on_missing_values() and get_tags(estimator).input_tags.allow_nan
        columns = TreeColumns(training.features, numbering, takes_missing=takes_missing)
        arguments = self.declare_levels(estimator, categorical) if (categorical := columns.categorical()) else {}
        ranks = self.class_ranks(training, estimator) if training.classes else None
        return columns, Fitted(estimator, columns(training.features), training, class_ranks=ranks, arguments=arguments)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        return Piped(*self._grow(training, self.estimator(training, candidate)))

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        sizes = self.sizes(candidates)
        estimator = self.estimator(training, candidates[sizes.index(max(sizes))])
        if not (read := self.reader(estimator, candidates)):
            return None
        columns, fitted = self._grow(training, estimator)
        return None if fitted.is_certain else Piped(columns, read, fitted.widened)
