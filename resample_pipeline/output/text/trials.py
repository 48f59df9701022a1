"""A search's curve, trial by trial. A trial is one draw from `model.space`, and has a candidate for all the grid."""

from resample_pipeline.output.text.words import shortfall
from resample_pipeline.results import CurvePoint, Params, Run


def searched(run: Run) -> list[str]:
    """The hyperparameters that are drawn."""
    return list((run.config["model"] or {}).get("space", {}))


def trial_of(run: Run, params: Params) -> Params:
    return {key: params[key] for key in searched(run)}


def in_selected_trial(run: Run, params: Params) -> bool:
    """Without a search, every candidate is."""
    return not run.selected or trial_of(run, params) == trial_of(run, run.selected.params)


def loss(run: Run, point: CurvePoint) -> float:
    return shortfall(run, point.value)


def best_points(run: Run) -> list[CurvePoint]:
    """Each trial's best candidate by the metric that selects, in the order of drawing."""
    by_trial: dict[str, list[CurvePoint]] = {}
    for point in run.curve[:: len(run.selected_points)]:
        by_trial.setdefault(repr(trial_of(run, point.params)), []).append(point)
    return [min(points, key=lambda point: loss(run, point)) for points in by_trial.values()]
