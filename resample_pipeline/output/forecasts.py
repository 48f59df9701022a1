"""What is said of a forecast: its error by step, and how it stands against the naive one."""

from resample_pipeline.output.sheet import Sheet
from resample_pipeline.output.words import candidate, figure, figures, level, span
from resample_pipeline.results import Number, Run


def naive_name(run: Run) -> str:
    return "naive" if run.naive and run.naive[0].season == 1 else "seasonal naive"


def has_several_steps(run: Run) -> bool:
    return len({point.step for point in run.horizons}) > 1


def by_step(run: Run, steps: list[int]) -> Sheet:
    """The first metric has its interval, and the naive forecast beside it."""
    points = {(point.metric, point.step): point for point in run.horizons}
    lead, *others = dict.fromkeys(point.metric for point in run.horizons)
    rows, like = [points[lead, step] for step in steps], run.selected_points[0].value
    columns = {
        "step": [f"{step:,}" for step in steps],
        lead: figures([row.value for row in rows], like=like),
        "SE": figures([row.se for row in rows], 3, like),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high, like) for row in rows],
        naive_name(run): figures([row.naive for row in rows], like=like),
        **{metric: figures([points[metric, step].value for step in steps]) for metric in others},
    }
    count = len(points) // (1 + len(others))
    captions = [
        f"Of {name}." if (name := candidate(run, run.selected_points[0].params)) else "",
        f"{len(steps)} of {count:,} steps." if len(steps) < count else "",
    ]
    return Sheet("Error by step", columns, caption=" ".join(filter(None, captions)))


def against_naive(run: Run, value: Number) -> list[str]:
    """A line for the answer, given the model's `value` by the first metric."""
    if not run.naive or value is None or (naive := run.naive[0]).value is None:
        return []
    subject = f"the {naive_name(run)} forecast" + (f" (a season of {naive.season})" if (naive.season or 0) > 1 else "")
    lead = (value - naive.value) * (1 if run.greater_is_better else -1)
    if abs(lead) <= 1e-9 * abs(value):
        return [f"It is level with {subject}."]
    return [f"It {'beats' if lead > 0 else 'does not beat'} {subject}, whose {naive.metric} is {figure(naive.value)}."]
