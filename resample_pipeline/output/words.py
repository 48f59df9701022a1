"""Numbers and answers in words, the same in the terminal and in the report."""

import math
from collections.abc import Iterable

from resample_pipeline.errors import counted, listed
from resample_pipeline.models.grids import label
from resample_pipeline.results import Assessment, Best, CurvePoint, Estimate, Member, Number, Result, Run

ASSESSMENTS = {
    "nested": "with the selection repeated inside each training set",
    "bbc": "corrected for the selection by bootstrap",
    "test": "on the test set",
}
INTERVALS = {
    "wald": "the Wald formula",
    "corrected_t": "Nadeau and Bengio's corrected t",
    "nested": "nested cross-validation",
    "t": "Student's t on the effective degrees of freedom",
    "expanded": "the expanded percentiles of the draws",
    "percentile": "the percentiles of the draws",
    "basic": "the basic method, which reflects the percentiles of the draws",
    "normal": "the normal approximation",
    "bca": "the bias-corrected and accelerated (BCa) bootstrap",
    "studentized": "the studentized bootstrap",
    "symmetric": "the symmetric studentized bootstrap",
}
MOST_NAMED_FEATURES = 6


def figure(value: Number, digits: int = 4) -> str:
    return "–" if value is None else figures([value], digits)[0]


def figures(values: list[Number], digits: int = 4) -> list[str]:
    """Numbers with one count of decimals, which gives a typical one `digits` significant digits."""
    sizes = sorted(abs(value) for value in values if value)
    power = math.floor(math.log10(sizes[len(sizes) // 2])) if sizes else 0
    form = f",.{max(digits - 1 - power, 0)}f" if -5 < power < 9 else f".{digits - 1}e"
    return ["–" if value is None else format(value + 0.0, form if abs(value) < 1e12 else ".3e") for value in values]


def span(low: Number, high: Number) -> str:
    if low is None or high is None:
        return "–"
    # Enough digits to tell the two ends apart.
    extra = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return " to ".join(figures([low, high], min(3 + max(round(extra), 1), 12)))


def p_value(value: Number) -> str:
    if value is None:
        return "–"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def level(run: Run) -> str:
    return f"{100 * run.config['interval']['level']:g}%"


def interval_methods(rows: Iterable[CurvePoint | Estimate]) -> str:
    methods = dict.fromkeys(INTERVALS[row.interval] for row in rows if row.interval)
    return f"Intervals by {' or by '.join(methods)}." if methods else ""


def model_name(run: Run) -> str:
    model = run.config["model"] or {}
    return str(model.get("estimator", model.get("name", ""))).partition("(")[0].rpartition(".")[2]


def setting(run: Run) -> str:
    """The data, what is predicted from what, and the scheme."""
    data, summary = run.config["data"], run.data
    facts = [
        counted(summary.rows, "row") + (f" in {counted(summary.groups, 'group')}" if summary.groups else ""),
        f"{summary.dropped:,} dropped" if summary.dropped else "",
        f"{counted(summary.filled, 'value')} filled" if summary.filled else "",
        f"weighted by {data['weights']}" if data["weights"] else "",
    ]
    rows = ", ".join(filter(None, facts))
    features = data["features"] or []
    named = listed(features) if len(features) <= MOST_NAMED_FEATURES else counted(len(features), "feature")
    formula = data["formula"] or (summary.target and f"{summary.target} from {named or 'no feature'}")
    is_meant = summary.positive and (len(summary.classes) == 2 or run.config["at"])
    positive = f"positive class {summary.positive}" if is_meant else ""
    return " · ".join(filter(None, [f"{summary.name} ({rows})", formula, positive, model_name(run), run.scheme]))


def _with_interval(run: Run, value: Number, row: Assessment | Best | CurvePoint | Estimate) -> str:
    interval = f" ({level(run)} interval {span(row.ci_low, row.ci_high)})" if row.ci_low is not None else ""
    return figure(value) + interval


def answer(run: Run) -> str:
    if run.error:
        return f"The job failed: {run.error}"
    if not run.selected:
        return _estimate_answer(run)
    point, assessment = run.selected_points[0], run.assessment
    is_grid = len(run.curve) > len(run.selected_points)
    rule = " as the simplest within one SE of the best" if run.selected.rule == "one_se" else ""
    chosen = f"Selected {label(run.selected.params)}{rule}. " if is_grid else ""
    if not assessment:
        flattered = ", which the selection flatters" if is_grid else ""
        return f"{chosen}The held-out {point.metric} is {_with_interval(run, point.value, point)}{flattered}."
    how = f", {ASSESSMENTS[assessment.method]}" if assessment.method in ASSESSMENTS else ""
    return f"{chosen}The {assessment.metric} to report is {_with_interval(run, assessment.value, assessment)}{how}."


def lead_estimates(run: Run) -> list[Estimate]:
    """The last candidate's quantities, those that the user named first and the intercept last."""
    rows = [row for row in run.estimates if row.params == run.estimates[-1].params and row.se is not None]
    return sorted(rows, key=lambda row: (row.kind != "statistic", row.kind != "prediction", row.term == "Intercept"))


def _estimate_answer(run: Run) -> str:
    if not (rows := lead_estimates(run)):
        return "No quantity has a standard error; the warnings say why."
    row = rows[0]
    subject = {"coefficient": "The coefficient of ", "prediction": "The prediction at ", "statistic": ""}[row.kind]
    where = f" ({label(row.params)})" if run.estimates[0].params != row.params else ""
    value = _with_interval(run, row.estimate, row)
    return f"{subject}{row.term}{where} is {value}, with standard error {figure(row.se)}."


def sweep_answer(results: Result) -> str:
    failed = sum(run.status == "failed" for run in results.runs)
    failures = f" {failed:,} of {counted(len(results.runs), 'job')} failed." if failed else ""
    return _comparison_answer(results) + failures


def _comparison_answer(results: Result) -> str:
    if results.ensemble:
        return _ensemble_answer(results)
    if best := results.best:
        run = next((run for run in results.runs if run.label == best.member), results.runs[0])
        close = [row.member for row in results.comparison if row.member != best.member and _may_tie(row)]
        rivals = f"These data cannot tell it from {listed(close)}." if close else "It is clearly ahead of the rest."
        value = _with_interval(run, best.value, best)
        return f"Best: {best.member}. Allowing for that choice, its {run.curve[0].metric} is {value}. {rivals}"
    if members := results.comparison:
        errors = listed(f"{row.member} {figure(row.value)}" for row in members)
        unpaired = "The jobs differ in their data or splits, so none is paired."
        if len({run.data.dropped for run in results.runs}) > 1:
            unpaired += " They dropped different incomplete rows; in one sweep, jobs on one table drop the same."
        return f"The errors to report: {errors}. {unpaired}"
    if leads := [(run, rows[0]) for run in results.runs if run.drawing and (rows := lead_estimates(run))]:
        term = leads[0][1].term
        same = [(run.label, row) for run, row in leads if row.term == term]
        values = (f"{job} {figure(row.estimate)} (SE {figure(row.se, 3)})" for job, row in same)
        return f"The estimates of {term}: {listed(values)}."
    return f"{counted(len(results.runs), 'job')}."


def _ensemble_answer(results: Result) -> str:
    blend, metric = results.comparison[-1], next(run.curve[0].metric for run in results.runs if run.curve)
    leader = next((row for row in results.comparison if row.difference == 0), blend)
    heavy = sorted((row for row in results.ensemble if row.weight >= 0.005), key=lambda row: -row.weight)
    verdict = "These data cannot tell the two apart." if _may_tie(blend) else "The difference is clear."
    return (
        f"The ensemble's {metric} is {figure(blend.value)}, against {figure(leader.value)} for its best member, "
        f"{leader.member}. {verdict} Weights: {listed(f'{row.member} {row.weight:.0%}' for row in heavy)}."
    )


def _may_tie(row: Member) -> bool:
    return row.difference is not None and (row.ci_low is None or row.ci_high is None or row.ci_low <= 0 <= row.ci_high)


def headline(results: Result) -> str:
    return answer(results.runs[0]) if len(results.runs) == 1 and not results.ensemble else sweep_answer(results)


def warnings(results: Result) -> list[str]:
    """Each warning once, with the jobs that gave it unless all did."""
    jobs: dict[str, list[str]] = {}
    for run in results.runs:
        for sentence in run.warnings:
            jobs.setdefault(sentence, []).append(run.label)
    count = len(results.runs)
    return [text if len(labels) == count else f"{listed(labels)}: {text}" for text, labels in jobs.items()]
