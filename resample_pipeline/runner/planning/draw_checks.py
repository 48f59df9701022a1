"""What the bootstrap or pseudo-Bayes cannot do with a job, refused with what it can."""

import numpy as np

from resample_pipeline.analysis.quantities import find_term
from resample_pipeline.analysis.statistics import FITTED
from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError, listed, suggest
from resample_pipeline.models.regression import Regression
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Scheme
from resample_pipeline.schemes.bootstrap import AROUND_A_FIT, Bootstrap

REGRESSIONS = "linear, polynomial, spline, logistic, poisson and mixed"


def check_draws(job: Job, scheme: Scheme) -> None:
    family, kind = job.family, getattr(scheme, "kind", scheme.name)
    is_regression = isinstance(family, Regression)
    keeps_rows = not isinstance(scheme, Bootstrap) or kind in AROUND_A_FIT
    if keeps_rows and not is_regression:
        subject = f"and not {family.name}" if family else "and there is no model"
        raise ResampleError(
            f"{scheme.name}: {kind} draws around the fits of {REGRESSIONS}, {subject}. Use the pairs bootstrap."
        )
    if family and kind in ("residual", "wild") and (job.data.classes or family.name in ("poisson", "mixed")):
        raise ResampleError(
            f"bootstrap: kind {kind} is for least squares, and not {family.name}. Use kind pairs or parametric."
        )
    dependence = scheme.dependence(job.data)
    if family and kind == "parametric" and dependence.unit == "group" and family.name != "mixed":
        raise ResampleError(
            f"bootstrap: kind parametric would ignore {dependence.key}. Use kind pairs or wild, or model=mixed."
        )
    if family and kind == "bayesian":
        if family.name in ("mixed", "lda", "qda"):
            raise ResampleError(
                f"bootstrap: kind bayesian weights the rows, which {family.name} cannot take. Use kind pairs."
            )
        family.check(job.data.with_weights(np.ones(len(job.data))))
    if scheme.name == "pseudo_bayes" and job.config.interval.method in ("bca", "studentized", "symmetric"):
        raise ResampleError(
            f"interval.method: {job.config.interval.method} needs the bootstrap. Use percentile or normal."
        )
    if family and not (is_regression or family.is_linear or job.at or job.statistics):
        raise ResampleError(
            f"{scheme.name}: {family.name} has no coefficients. Name a point to predict at, as in at.low.FEATURE=1, "
            "or use resampling=kfold for its error."
        )
    for name, statistic in job.statistics.items():
        if isinstance(statistic, Expression):
            _check_names(job, statistic)
        if keeps_rows and not (isinstance(statistic, Expression) and statistic.calls(*FITTED)):
            raise ResampleError(
                f"statistics.{name}: {kind} keeps the rows as they are, so this would never vary. Use the pairs "
                "bootstrap."
            )
        if kind == "bayesian" and not isinstance(statistic, Expression):
            raise ResampleError(
                f"statistics.{name}: a function gets rows, and kind bayesian draws weights. Use kind pairs."
            )
    if clash := job.at.keys() & job.statistics.keys():
        raise ResampleError(f"statistics.{min(clash)}: an at point has the same name. Rename one of them.")
    quantities = (family.width(len(job.model.features.names)) * len(job.model.candidates) if family else 0) + len(
        job.statistics
    )
    if dict(scheme)["draws"] * len(job.config.seeds) * quantities > MOST_CELLS:
        raise ResampleError(
            f"{scheme.name}: so many draws of {quantities:,} quantities is past the limit on a job's memory. Lower "
            "draws."
        )


def _check_names(job: Job, statistic: Expression) -> None:
    for call in statistic.calls("at"):
        if call.arguments[0] not in job.at:
            raise statistic.refuse(f"{call.text} names no point under at. {suggest(call.arguments[0], job.at)}")
    terms = job.model.terms() if job.family and statistic.calls("coef") else []
    for call in statistic.calls("coef"):
        if find_term(str(call.arguments[0]), terms) is None:
            raise statistic.refuse(f"{call.text} names no term of the model. Its terms are: {listed(terms) or 'none'}.")
