"""A result's answer, as lines of which the first is the headline. Only one figure a metric is the one "to report"."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from resample_pipeline.errors import counted, listed
from resample_pipeline.output.text import forecasts
from resample_pipeline.output.text.words import (
    candidate,
    direction,
    figure,
    is_tuned,
    lead_estimates,
    level,
    seed_range,
    size,
    span,
)
from resample_pipeline.results import Assessment, Estimate, Member, Result, Run

ASSESSMENTS = {
    "nested": ", with the selection repeated inside each training set",
    "bbc": ", corrected for the selection by bootstrap",
    "test": ", on the test set",
}
SUBJECTS = {
    "coefficient": "The coefficient of {}",
    "effect": "The average effect of {}",
    "prediction": "The prediction at {}",
    "ratio": "{}",
    "statistic": "{}",
}
# A job is logged before its sweep has an answer, and may later be reused alone.
IN_A_SWEEP = "If its sweep names a best job, quote the sweep's figure, which allows for that choice."


def winner(results: Result) -> Run | None:
    return next((run for run in results.runs if results.best and run.label == results.best.member), None)


def assessments(run: Run) -> list[Assessment]:
    """By every metric. A run that was not assessed has the held-out value of its first."""
    if run.assessments or not run.selected:
        return run.assessments
    row = run.selected_points[0]
    return [Assessment("none", row.metric, row.value, row.ci_low, row.ci_high, bool(run.greater_is_better))]


def best_assessments(results: Result) -> list[Assessment]:
    if not (best := results.best) or not (run := winner(results)):
        return []
    return best.assessments or [
        replace(assessments(run)[0], value=best.value, ci_low=best.ci_low, ci_high=best.ci_high)
    ]


def of_result(results: Result, caveat: str = "") -> list[str]:
    """`caveat` is for one job of a sweep, and says where the figure to report is."""
    is_final = not caveat and not results.uses_ensemble
    first, *rest = _of_sweep(results) if len(results.runs) > 1 else of_job(results.runs[0], is_final=is_final)
    if failed := sum(run.status == "failed" for run in results.runs if len(results.runs) > 1):
        first += f" {failed:,} of {counted(len(results.runs), 'job')} failed."
    if results.uses_ensemble:
        first, rest = _of_ensemble(results), [first, *rest]
    elif results.ensemble:
        rest.append(_of_ensemble(results))
    return [first, *rest, caveat] if caveat and results.runs[0].selected else [first, *rest]


def of_job(run: Run, *, is_final: bool) -> list[str]:
    if run.error or not run.selected:
        return [f"The job failed: {run.error}" if run.error else _of_estimates(run)]
    if run.assessment:
        subject = "The {} to report" if is_final else "Taken alone, its {}"
        how = ASSESSMENTS.get(run.assessment.method, "")
        if run.assessment.method == "bbc" and len(run.candidates) == 1:
            how = ", with each row decided at a threshold tuned on other rows"
    else:
        subject, how = "The held-out {}", ", which the selection flatters" if _selection(run) else ""
    first, *rest = (f"{subject.format(row.metric)} is {_with_interval(run, row)}" for row in assessments(run))
    errors = [f"{_selection(run)}{first}{how}.", *(f"{line}." for line in rest), *_remarks(run)]
    return _effects(run) + errors if leads_with_effects(run) else errors + _effects(run)


def leads_with_effects(run: Run) -> bool:
    """Where they are asked for and nothing is selected, the held-out error is the lesser answer."""
    return bool(run.config.get("effects")) and not _selection(run)


def _effects(run: Run) -> list[str]:
    return [_of_estimates(run)] if run.config.get("effects") else []


def _selection(run: Run) -> str:
    if not run.selected:
        return ""
    name = candidate(run, run.selected.params)
    rule = " as the simplest within one SE of the best" if name and run.selected.rule == "one_se" else ""
    parts = list(filter(None, [name + rule, f"a threshold of {run.selected.threshold:.4g}" if is_tuned(run) else ""]))
    return f"Selected {', with '.join(parts)}. " if parts else ""


def _remarks(run: Run) -> list[str]:
    naive = forecasts.against_naive(run, assessments(run)[0].value)
    return [*naive, *_decision(run), *_permutation_test(run), *_over_seeds(run)]


def _permutation_test(run: Run) -> list[str]:
    if not run.assessment or (p := run.assessment.p_value) is None:
        return []
    verdict = "beats" if p <= 1 - run.config["interval"]["level"] else "does not clearly beat"
    return [f"Its held-out {run.assessment.metric} {verdict} that on shuffled targets (p = {p:#.2g})."]


def _decision(run: Run) -> list[str]:
    if not run.selected or run.selected.threshold is None:
        return []
    why = ", as the costs imply" if run.config["decision"]["threshold"] is None else ""
    return [f"A row is predicted as {run.data.positive} from a probability of {run.selected.threshold:.4g}{why}."]


def _with_interval(run: Run, row: Assessment) -> str:
    interval = f"{level(run)} interval {span(row.ci_low, row.ci_high, row.value)}; " if row.ci_low is not None else ""
    return f"{figure(row.value)} ({interval}{direction(row.metric, row.greater_is_better)} is better)"


def _over_seeds(run: Run) -> list[str]:
    seeds, ends = counted(len(run.config["seeds"]), "seed"), seed_range(run)
    return [f"Over {seeds}, the held-out {run.curve[0].metric} runs from {ends}."] if ends else []


def _of_estimates(run: Run) -> str:
    if not (rows := lead_estimates(run)):
        return "No quantity has a standard error; the warnings say why."
    row = rows[0]
    subject = SUBJECTS[row.kind].format(row.term.removeprefix("effect(")[:-1] if row.kind == "effect" else row.term)
    where = f" ({candidate(run, row.params)})" if run.estimates[0].params != row.params else ""
    interval = f" ({level(run)} interval {span(row.ci_low, row.ci_high, size(row))})" if row.ci_low is not None else ""
    doubt = _p(row) if row.se is None else f"standard error {figure(row.se, like=size(row))}"
    return f"{subject}{where} is {figure(row.estimate)}{interval}, with {doubt}."


def _p(row: Estimate) -> str:
    return f"p = {row.p_value:.2g}"


def _of_sweep(results: Result) -> list[str]:
    if run := winner(results):
        role = "of that member" if results.uses_ensemble else "to report"
        where = ASSESSMENTS["test"] if run.assessment and run.assessment.method == "test" else ""
        first, *rest = (f"{row.metric} {role} is {_with_interval(run, row)}" for row in best_assessments(results))
        best = f"Best{' member' if results.ensemble else ''}: {run.label}. {_selection(run)}"
        headline = f"{best}Allowing for that choice, the {first}{where}. {_rivals(results, run)}"
        return [headline, *(f"The {line}." for line in rest), *_remarks(run), *_effects(run)]
    first, *rest = [*_each_job(results), *_each_estimate(results)] or [f"{counted(len(results.runs), 'job')}."]
    if results.comparison:
        first += " The jobs differ in their data, splits or metric, so none is paired."
        if len({run.data.dropped for run in results.runs}) > 1:
            first += " They dropped different incomplete rows; in one sweep, jobs on one table drop the same."
    return [first, *rest]


def _each_job(results: Result) -> Iterator[str]:
    scores = [(run, row) for run in results.runs for row in assessments(run)]
    for metric, lead in {row.metric: row for _, row in scores}.items():
        values = (f"{run.label} {figure(row.value, like=lead.value)}" for run, row in scores if row.metric == metric)
        way = direction(metric, lead.greater_is_better)
        yield f"The {metric} to report for each job ({way} is better): {listed(values)}."


def _each_estimate(results: Result) -> Iterator[str]:
    """Of the first term that the most jobs have."""
    leads = [(run.label, row) for run in results.runs if run.drawing for row in lead_estimates(run)]
    named = [row.term for _, row in leads if row.term != "Intercept"]
    for term, _ in Counter(named or [row.term for _, row in leads]).most_common(1):
        same = [(job, row) for job, row in leads if row.term == term]
        doubts = (_p(row) if row.se is None else f"SE {figure(row.se, 3, size(row))}" for _, row in same)
        values = (f"{job} {figure(row.estimate)} ({doubt})" for (job, row), doubt in zip(same, doubts, strict=True))
        yield f"The estimates of {term}: {listed(values)}."


def _rivals(results: Result, best: Run) -> str:
    paired = {run.label for run in results.runs if run.pairing == best.pairing and run is not best}
    close = [row.member for row in results.comparison if row.member in paired and _may_tie(row)]
    verdict = f"These data cannot tell it from {listed(close)}" if close else "It is clearly ahead of the rest"
    unpaired = [run.label for run in results.runs if run.selected and run.pairing != best.pairing]
    return f"{verdict}; it is not paired with {listed(unpaired)}." if unpaired else f"{verdict}."


def _of_ensemble(results: Result) -> str:
    blend, metric = results.comparison[-1], next(run.curve[0].metric for run in results.runs if run.curve)
    if blend.value is None:
        return f"The ensemble has no {metric} on the held-out rows, so predict and export use its best member."
    heavy = sorted((row for row in results.ensemble if row.weight >= 0.005), key=lambda row: -row.weight)
    verdict = "These data cannot tell the two apart." if _may_tie(blend) else "The difference is clear."
    gap = figure(abs(blend.difference or 0), 3, blend.value) + (" below" if (blend.difference or 0) < 0 else " above")
    weights = listed(f"{row.member} {row.weight:.0%}" for row in heavy)
    subject = f"The ensemble's {metric} to report" if results.uses_ensemble else f"The ensemble's {metric}"
    if not results.uses_ensemble:
        verdict = "It is clearly worse, so predict and export use that member."
    return f"{subject} is {figure(blend.value)}, {gap} its best member's. {verdict} Weights: {weights}."


def _may_tie(row: Member) -> bool:
    return row.difference is not None and (row.ci_low is None or row.ci_high is None or row.ci_low <= 0 <= row.ci_high)
