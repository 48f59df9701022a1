"""A result's numbers as MLflow's metrics.

A run's page lists them in the order of logging, and Compare opens on the first. So the figure to report leads.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from resample_pipeline.models.grids import crossed
from resample_pipeline.output.text import answers, trials, words
from resample_pipeline.results import Assessment, CurvePoint, ErrorStudy, Estimate, Number, Params, Result, Run
from resample_pipeline.tracking.keys import safe_keys

MOST_TERMS = 200
Series = Iterator[tuple[str, Number, int]]  # key, value, step
Step = Callable[[Params], int]


def metrics_of(results: Result) -> list[tuple[str, float, int]]:
    best = answers.best_assessments(results)  # only a sweep has best/, so that no job's figure can pass for it
    rest = _errors("assessed", best) if len(results.runs) > 1 else _of_job(results.runs[0])
    members = safe_keys(row.member for row in results.ensemble)
    weights = [(f"weight/{members[row.member]}", row.weight, 0) for row in results.ensemble[:MOST_TERMS]]
    series = [*_errors("best", best), *rest, *weights]
    return [(key, float(value), step) for key, value, step in series if value is not None and math.isfinite(value)]


def _of_job(run: Run) -> Series:
    """Of a search, the curves are those of the selected trial."""
    grid = {key: values for key, values in run.tried.items() if key not in trials.searched(run)}
    step = _steps(grid)
    metrics = safe_keys(row.metric for row in run.selected_points)
    if run.assessment:
        yield from _errors("assessed", answers.assessments(run))
    yield from _errors("selected", run.selected_points)
    yield from ((f"selected_se/{metrics[point.metric]}", point.se, 0) for point in run.selected_points)
    yield from _forecasts(run, metrics)
    yield from _diagnostics(run, metrics)
    yield from _estimates(run.estimates, step)
    for point in (point for point in run.curve if trials.in_selected_trial(run, point.params)):
        stems = {"curve": point.value, "curve_se": point.se, "train": point.train, "truth": point.truth}
        yield from ((f"{stem}/{metrics[point.metric]}", value, step(point.params)) for stem, value in stems.items())
    for study in run.study:
        if isinstance(study, ErrorStudy) and trials.in_selected_trial(run, study.params):
            measures = {name: value for name, value in vars(study).items() if name != "params"}
            yield from ((f"study/{name}", value, step(study.params)) for name, value in measures.items())
    if not run.error:
        yield from _axes(grid, run.selected.params if run.selected else run.candidates[-1], step)
    if run.curve and trials.searched(run):
        yield from _trials(run, metrics[run.curve[0].metric])


def _forecasts(run: Run, metrics: dict[str, str]) -> Series:
    """They step by how far ahead they look."""
    yield from ((f"naive/{metrics[row.metric]}", row.value, 0) for row in run.naive)
    for point in run.horizons:
        stems = {"": point.value, "_low": point.ci_low, "_high": point.ci_high, "_naive": point.naive}
        yield from ((f"horizon{stem}/{metrics[point.metric]}", value, point.step) for stem, value in stems.items())


def _diagnostics(run: Run, metrics: dict[str, str]) -> Series:
    """The learning curve steps by its rows. Segments are by the first metric."""
    yield "selected_threshold", run.selected.threshold if run.selected else None, 0
    yield "permutation_p_value", run.assessment.p_value if run.assessment else None, 0
    features = safe_keys(row.feature for row in run.importance)
    yield from ((f"importance/{features[row.feature]}", row.value, 0) for row in run.importance[:MOST_TERMS])
    segments = {f"{row.column}/{row.level}": row.value for row in run.segments[:: len(metrics) or 1][:MOST_TERMS]}
    yield from ((f"segment/{key}", segments[name], 0) for name, key in safe_keys(segments).items())
    for point in run.learning_curve:
        yield f"learning/{metrics[point.metric]}", point.value, point.rows
        yield f"learning_train/{metrics[point.metric]}", point.train, point.rows


def _trials(run: Run, metric: str) -> Series:
    """A step for each trial: its best value, the best so far, and its hyperparameters."""
    points, names = trials.best_points(run), safe_keys(trials.searched(run))
    leaders = accumulate(points, lambda *pair: min(pair, key=lambda point: trials.loss(run, point)))
    for step, (point, leader) in enumerate(zip(points, leaders, strict=True), 1):
        yield f"trial/{metric}", point.value, step
        yield f"best_so_far/{metric}", leader.value, step
        for key, name in names.items():
            if type(point.params[key]) in (int, float):
                yield f"space/{name}", point.params[key], step


def _steps(grid: Params) -> Step:
    """A series steps by the grid's own values where those are whole numbers, and else by place in the grid."""
    candidates = crossed(grid)
    varying = [key for key, values in grid.items() if len(values) > 1] or list(grid)
    is_whole = len(varying) == 1 and all(type(value) is int and 0 <= value < 2**53 for value in grid[varying[0]])
    places = [candidate[varying[0]] for candidate in candidates] if is_whole else range(len(candidates))
    steps = dict(zip(map(repr, candidates), places, strict=True))
    return lambda candidate: steps[repr({key: candidate[key] for key in grid})]


def _axes(grid: Params, selected: Params, step: Step) -> Series:
    """Each key's values, with the other keys as selected. A chart draws the steps that its axis has: one line."""
    for key, name in safe_keys(grid).items():
        is_numeric = all(type(value) in (int, float) for value in grid[key])
        for place, value in enumerate(grid[key], 1):
            at = step(selected | {key: value})
            yield (f"grid/{name}", value, at) if is_numeric else (f"grid_place/{name}", place, at)


def _errors(stem: str, rows: Sequence[Assessment | CurvePoint]) -> Series:
    metrics = safe_keys(row.metric for row in rows)
    for row in rows:
        for ending, value in (("", row.value), ("_low", row.ci_low), ("_high", row.ci_high)):
            yield f"{stem}{ending}/{metrics[row.metric]}", value, 0


def _estimates(rows: list[Estimate], step: Step) -> Series:
    rows = words.by_interest(rows)
    terms = safe_keys(list(dict.fromkeys(row.term for row in rows))[:MOST_TERMS])
    for row in rows:
        if row.term in terms:
            stems = {"estimate": row.estimate, "estimate_low": row.ci_low, "estimate_high": row.ci_high}
            stems |= {"se": row.se, "se_model": row.se_model, "p_value": row.p_value}
            yield from ((f"{stem}/{terms[row.term]}", value, step(row.params)) for stem, value in stems.items())
