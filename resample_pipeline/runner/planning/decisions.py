"""Plans how chances become classes. What the data or the model cannot do is refused."""

import numpy as np

from resample_pipeline.config.schema import Config
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.preparing.loading import affirmative_class
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.decision import Decision
from resample_pipeline.models.base import Family
from resample_pipeline.schemes.base import SplitScheme

NO_THRESHOLD = "This estimator gives no probabilities, so decision.costs score its predictions but cannot steer them."


def plan_decision(config: Config, data: Dataset, family: Family, metrics: list[Metric]) -> Decision:
    asked, key = config.decision, "decision.costs" if config.decision.costs else "decision.threshold"
    if not asked.costs and (priced := [metric.name for metric in metrics if metric.needs_costs]):
        raise ResampleError(
            f"metrics: {priced[0]} needs decision.costs, as in decision.costs.false_negative=5 and "
            "decision.costs.false_positive=1."
        )
    if (asked.costs or asked.threshold is not None) and len(data.classes) != 2:
        as_numbers = "is read as numbers. If they are classes, set data.task=classification"
        found = f"has {len(data.classes):,}: {listed(data.classes)}" if data.classes else as_numbers
        raise ResampleError(f'{key}: this is for a target of two classes, and "{data.target_name}" {found}.')
    one_sided = [metric.name for metric in metrics if metric.needs_positive]
    if one_sided or asked.fixed_threshold is not None:
        _check_positive(data, one_sided[0] if one_sided else key)
    if not family.gives_probabilities():
        if asked.threshold is not None:
            raise ResampleError("decision.threshold: this estimator gives no probabilities. Remove the threshold.")
        return Decision()
    return Decision(asked.fixed_threshold, _tuned_by(config, metrics) if asked.threshold == "tune" else None)


def _check_positive(data: Dataset, subject: str) -> None:
    """The class of interest is seldom the commoner one, unless its name says so."""
    if len(data.classes) != 2 or data.names_positive or affirmative_class(data.classes) is not None:
        return
    if (share := np.average(data.target == data.positive, weights=data.weights)) > 0.5:
        usual, other = data.classes[data.positive], data.classes[1 - data.positive]
        raise ResampleError(
            f'data.positive: {subject} refers to one class, and "{usual}", the default, is {share:.0%} of the rows. '
            f"Say which is meant: data.positive={other} or data.positive={usual}."
        )


def _tuned_by(config: Config, metrics: list[Metric]) -> Metric:
    """The first metric that a threshold can change."""
    if not isinstance(config.resampling, SplitScheme):
        raise ResampleError("decision.threshold: tune needs held-out rows. Use resampling=kfold, or give a number.")
    if config.ensemble.method != "none":
        raise ResampleError("decision.threshold: an ensemble's is not tuned. Give a number, or decision.costs.")
    for metric in metrics:
        if not metric.needs_probabilities:
            return metric
    raise ResampleError(
        f"decision.threshold: no threshold changes {metrics[0].name}, so it cannot tune one. Add a metric such as "
        "cost, f1 or balanced_error."
    )
