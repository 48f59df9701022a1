"""Pseudo-Bayesian simulation: fit once, and draw coefficients from a normal around the fit."""

from typing import Self

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import BY_UNIT
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.draw_base import CoefficientDraws


class PseudoBayes(CoefficientDraws):
    name: str = "pseudo_bayes"

    def puts_time_first(self) -> bool:
        return self.covariance == "hac"

    def resolved(self, data: Dataset) -> Self:
        super().resolved(data)
        dependence = self.dependence(data)
        self.check_design(data, dependence)
        if self.covariance not in ("auto", "model", *dependence.sandwiches):
            needed = next(kind for kind in BY_UNIT.values() if self.covariance in kind.sandwiches)
            cause = f"needs {needed.key}, and unit left at auto"
            if needed.is_independent:
                cause = f"would ignore {dependence.key}. Leave it at auto, or set {dependence.undoing} if it may"
            raise ResampleError(f"{self.name}: covariance {self.covariance} {cause}.")
        has_lags = dependence.is_ordered and not self.trusts_model()
        if self.lags is not None and (not has_lags or self.lags >= dependence.count):
            raise ResampleError(
                f"{self.name}: lags needs data.time and covariance hac, and must be under the number of times."
            )
        if self.adjust and (self.covariance not in ("auto", dependence.sandwiches[0]) or self.lags is not None):
            raise ResampleError(f"{self.name}: adjust needs covariance {dependence.sandwiches[0]}, and no lags.")
        return self

    def for_model(self, data: Dataset, *, knows_its_variance: bool) -> Self:
        if self.covariance != "auto":
            return self
        dependence = self.dependence(data)
        is_simple_sample = dependence.is_independent and data.weights is None and not dependence.strata
        is_classical = knows_its_variance and is_simple_sample
        if is_classical and not self.adjust:
            return self.model_copy(update={"covariance": "model"})
        adjust = self.adjust if "adjust" in self.model_fields_set else self.lags is None
        return self.model_copy(update={"covariance": dependence.sandwiches[0], "adjust": adjust})

    def describe(self, data: Dataset) -> str:
        return f"pseudo-Bayes ({self.covariance} covariance) × {self.draws:,}"
