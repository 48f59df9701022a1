"""The tables that set a sweep's jobs side by side."""

from resample_pipeline.errors import listed
from resample_pipeline.output.paper import labels
from resample_pipeline.output.tables.job_sheets import MOST_ROWS, estimate_columns, regression_table, study
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import answers, words
from resample_pipeline.output.text.words import figures, level, span
from resample_pipeline.results import ErrorStudy, Member, Result, Run, TermStudy


def of_sweep(results: Result) -> list[Sheet]:
    """Of results with `labels.as_shown`."""
    sheets = [comparison(results)] if results.comparison else []
    if labels.compares_specifications(results):
        sheets.append(regression_table(results.runs))
    elif len(drawn := [run for run in results.runs if run.drawing]) > 1:
        sheets.append(side_by_side(drawn))
    studied = [(run, row) for run in results.runs for row in run.study if len(results.runs) > 1]
    studied = [(run, row) for run, row in studied if not run.selected or row.params == run.selected.params]
    kinds = ([(run, row) for run, row in studied if isinstance(row, kind)] for kind in (ErrorStudy, TermStudy))
    return sheets + [study(pairs[:MOST_ROWS]) for pairs in kinds if pairs]


def detailed(results: Result) -> list[Run]:
    """The jobs whose own tables a short account has: the best, and one that is alone of its kind."""
    scored = [run for run in results.runs if run.selected]
    drawn = [run for run in results.runs if run.drawing and not run.selected]
    best = answers.winner(results)
    return ([best] if best else []) + [kind[0] for kind in (scored, drawn) if len(kind) == 1]


def comparison(results: Result) -> Sheet:
    runs, rows = {run.label: run for run in results.runs if run.selected}, results.comparison
    if len(rows) > MOST_ROWS:
        rows = sorted(rows, key=lambda row: (row.difference is None, abs(row.difference or 0)))[:MOST_ROWS]
    jobs = [runs.get(row.member) for row in rows]  # an ensemble and its candidates are no jobs
    first, like = next(iter(runs.values())), rows[0].value
    better = {row.metric: row.greater_is_better for run in runs.values() for row in answers.assessments(run)}
    weights = {row.member: row.weight for row in results.ensemble}
    columns = {
        "member": [row.member for row in rows],
        "selected": [words.candidate(job, job.selected_points[0].params) if job else "" for job in jobs],
    }
    for metric in better:
        columns[metric], ends = _scores(rows, jobs, metric, is_first=metric == first.curve[0].metric)
        columns[f"{level(first)} interval of {metric}"] = [] if results.best else ends
    columns |= {
        "truth": figures([job.selected_points[0].truth if job else None for job in jobs], like=like),
        "over seeds": [words.seed_range(job) if job else "" for job in jobs],
        "difference": figures([row.difference for row in rows], 3, like),
        f"its {level(first)} interval": [_difference_interval(row, like) for row in rows],
        "chosen": [words.share(row.chosen) for row in rows],
        "weight": [f"{weights[row.member]:.3f}" if row.member in weights else "–" for row in rows],
    }
    strong = [k for k, row in enumerate(rows) if results.best and row.member == results.best.member]
    ways = {metric: words.direction(metric, is_greater) for metric, is_greater in better.items()}
    by_way = {way: listed(metric for metric in ways if ways[metric] == way) for way in ways.values()}
    caption = " ".join(f"{way.capitalize()} is better for {metrics}." for way, metrics in by_way.items())
    if results.best:
        caption += " Each value is for its job taken alone. Intervals are paired, and widened for the number of pairs."
    if results.best and len({run.pairing for run in runs.values()}) > 1:
        caption += " Differences and shares are within each set of paired jobs."
    if len(rows) < len(results.comparison):
        caption += f" {len(rows)} of {len(results.comparison):,} members."
    return Sheet("Comparison", columns, strong, caption)


def _scores(rows: list[Member], jobs: list[Run | None], metric: str, *, is_first: bool) -> tuple[list[str], list[str]]:
    """Each member's value of one metric, and its interval."""
    found = [{row.metric: row for row in answers.assessments(job)}.get(metric) if job else None for job in jobs]
    members = zip(found, jobs, rows, strict=True)
    values = [score.value if score else row.value if is_first and not job else None for score, job, row in members]
    like = next(filter(None, values), None)
    return figures(values, like=like), [span(score.ci_low, score.ci_high, like) if score else "–" for score in found]


def _difference_interval(row: Member, like: float | None) -> str:
    return span(row.ci_low, row.ci_high, like) if row.ci_low != row.ci_high else "–"


def side_by_side(runs: list[Run]) -> Sheet:
    """Each job's standard errors, term by term."""
    pairs = [(run, row) for run in runs for row in words.lead_estimates(run)[: max(1, MOST_ROWS // len(runs))]]
    terms = list(dict.fromkeys(row.term for _, row in pairs))
    pairs.sort(key=lambda pair: terms.index(pair[1].term))
    names = {"term": [row.term for _, row in pairs], "job": [run.label for run, _ in pairs]}
    columns = estimate_columns([row for _, row in pairs], level(runs[0]))
    tests = [words.p_value(row.p_value if row.se is None else None) for _, row in pairs]
    return Sheet("Estimates side by side", names | columns | {"classical SE": [], "p": tests})
