"""What is said of a forecast: how it stands against the naive one."""

from resample_pipeline.output.text.words import figure
from resample_pipeline.results import Number, Run


def naive_name(run: Run) -> str:
    return "naive" if run.naive and run.naive[0].season == 1 else "seasonal naive"


def has_several_steps(run: Run) -> bool:
    return len({point.step for point in run.horizons}) > 1


def against_naive(run: Run, value: Number) -> list[str]:
    """A line for the answer, given the model's `value` by the first metric."""
    if not run.naive or value is None or (naive := run.naive[0]).value is None:
        return []
    subject = f"the {naive_name(run)} forecast" + (f" (a season of {naive.season})" if (naive.season or 0) > 1 else "")
    lead = (value - naive.value) * (1 if run.greater_is_better else -1)
    if abs(lead) <= 1e-9 * abs(value):
        return [f"It is level with {subject}."]
    return [f"It {'beats' if lead > 0 else 'does not beat'} {subject}, whose {naive.metric} is {figure(naive.value)}."]
