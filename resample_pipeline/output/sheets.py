"""A result's tables as cells of text, for the terminal and the report to lay out."""

from dataclasses import dataclass, field
from math import ceil

from resample_pipeline.errors import listed
from resample_pipeline.models.grids import label
from resample_pipeline.output.words import figure, figures, interval_methods, lead_estimates, level, p_value, span
from resample_pipeline.results import Estimate, Result, Run, plain

STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
STUDY_HEADINGS = {
    "true_error": "true error",
    "bias2": "bias²",
    "train": "training",
    "estimate_mean": "estimate",
    "estimate_sd": "its SD",
    "true_se": "true SE",
    "se_mean": "mean SE",
}
RULES = {"min": "best", "one_se": "one SE"}
MOST_ROWS = 30


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: dict[str, list[str]]
    text: tuple[str, ...] = ()  # the columns that are not numbers
    strong: list[int] = field(default_factory=list)  # rows to stress
    caption: str = ""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def of_run(run: Run) -> list[Sheet]:
    sheets = [curve(run)] if run.curve else []
    if run.drawing:
        sheets += [regression_table(run), estimates(run)] if len(run.fits) > 1 else [estimates(run)]
    return [*sheets, study(run)] if run.study else sheets


def of_sweep(results: Result) -> list[Sheet]:
    sheets = [comparison(results)] if results.comparison else []
    drawn = [run for run in results.runs if run.drawing]
    return [*sheets, side_by_side(drawn)] if len(drawn) > 1 else sheets


def _used(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    return {name: cells for name, cells in columns.items() if any(cell not in ("–", "") for cell in cells)}


def _share(value: float | None, decimals: int = 0) -> str:
    return "–" if value is None else f"{value:.{decimals}%}"


def curve(run: Run) -> Sheet:
    assert run.selected
    metrics = [point.metric for point in run.selected_points]
    points, picks = run.curve[:: len(metrics)], run.selected.by_rule
    marks = [[word for rule, word in RULES.items() if point.params == picks[rule]] for point in points]
    step = ceil(len(points) / MOST_ROWS)
    shown = [k for k in range(len(points)) if marks[k] or k % step == 0 or k == len(points) - 1]
    rows = [points[k] for k in shown]
    grid = {f"{key} ": [label({key: row.params[key]}).partition("=")[2] for row in rows] for key in rows[0].params}
    others = range(1, len(metrics))
    columns = {
        metrics[0]: figures([row.value for row in rows], 7 if run.splitting and run.splitting.is_exhaustive else 4),
        "SE": figures([row.se for row in rows], 3),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high) for row in rows],
        **{metrics[j]: figures([run.curve[k * len(metrics) + j].value for k in shown]) for j in others},
        "training": figures([row.train for row in rows]),
        "truth": figures([row.truth for row in rows]),
        "chosen": [_share(row.chosen) for row in rows],
        "": [", ".join(marks[k]) if len(points) > 1 else "" for k in shown],
    }
    caption = interval_methods(rows)
    if len(rows) < len(points):
        caption += f" {len(rows)} of {len(points)} candidates."
    strong = [k for k, row in enumerate(rows) if row.params == run.selected.params and len(points) > 1]
    return Sheet("Held-out error", grid | _used(columns), ("",), strong, caption.strip())


def estimates(run: Run) -> Sheet:
    """Of a grid, the `at` points and statistics, as the regression table has the coefficients."""
    is_grid = any(row.params != run.estimates[0].params for row in run.estimates)
    last = run.estimates[-1].params
    rows = [row for row in run.estimates if row.kind != "coefficient" or row.params == last]
    most = max(row.draws or 0 for row in rows)
    columns = {
        "candidate": [label(row.params) if is_grid else "" for row in rows],
        "term": [row.term for row in rows],
        "estimate": [figure(row.estimate, 6) for row in rows],
        "SE": [figure(row.se) for row in rows],
        "classical SE": [figure(row.se_model) for row in rows],
        f"{level(run)} interval": [span(row.ci_low, row.ci_high) for row in rows],
        "p": [p_value(row.p_value) for row in rows],
        "bias": [figure(row.bias, 2) for row in rows],
        "truth": [figure(row.truth) for row in rows],
        "draws": [f"{row.draws or 0:,}" if any(other.draws != most for other in rows) else "" for row in rows],
    }
    methods = interval_methods(rows)
    noise = max((row.se_error / row.se for row in rows if row.se and row.se_error is not None), default=0)
    caption = f"{methods} Monte Carlo error of each SE: up to {noise:.1%}, from {most:,} draws."
    if nulls := dict.fromkeys(f"{row.term} against {row.null:g}" for row in rows if row.null and row.p_value):
        caption += f" p tests {listed(nulls)}."
    title = f"Estimates, by {run.drawing}"
    return Sheet(title, _used(columns), ("candidate", "term"), caption=caption if methods else "")


def regression_table(run: Run) -> Sheet:
    """A column for each candidate, with each coefficient above the run's own SE."""
    rows = [row for row in run.estimates if row.kind == "coefficient"]
    terms = list(dict.fromkeys(row.term for row in reversed(rows)))[::-1]
    is_classical = _is_classical(run)
    columns = {"term": [*(cell for term in terms for cell in (term, "")), "R²", "residual SE"]}
    for fit in run.fits:
        starred = {row.term: _starred(row, is_classical=is_classical) for row in rows if row.params == fit.params}
        cells = [cell for term in terms for cell in starred.get(term, ("", ""))]
        columns[label(fit.params) or "fit"] = [*cells, figure(fit.r2, 3), figure(fit.sigma, 3)]
    errors = "Classical SEs" if is_classical else f"SEs by {run.drawing}"
    caption = f"{errors} in brackets. * p<0.05, ** p<0.01, *** p<0.001."
    if not is_classical and not run.drawing:
        caption = "Classical SEs do not hold for these rows. For SEs, set uncertainty=bootstrap."
    return Sheet("Regression table", columns, ("term",), caption=caption)


def _is_classical(run: Run) -> bool:
    """Whether the run's SEs are the classical ones, or it has none and its rows are independent and equal."""
    data = run.config["data"]
    if run.drawing:
        asked = "model" in (run.config[section].get("covariance") for section in ("resampling", "uncertainty"))
        return asked and not data["weights"]
    return not (data["group"] or data["time"] or data["weights"] or run.data.copies)


def _starred(row: Estimate, *, is_classical: bool) -> tuple[str, str]:
    def short(value: float | None) -> str:
        if value is None:
            return "–"
        return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.2g}"

    se, p = (row.se_model, row.p_model) if is_classical else (row.se, row.p_value)
    stars = next((stars for limit, stars in STARS if p is not None and p < limit), "")
    return short(row.estimate) + stars, f"({short(se)})"


def study(run: Run) -> Sheet:
    step = ceil(len(run.study) / MOST_ROWS) if run.curve else 1
    rows = plain(run.study[::step])
    columns = {"candidate": [label(row.pop("params")) for row in rows], "term": [row.pop("term", "") for row in rows]}
    for name in rows[0]:
        values = [row[name] for row in rows]
        cells = [_share(value, decimals=1) for value in values] if name == "coverage" else figures(values, 3)
        columns[STUDY_HEADINGS.get(name, name)] = cells
    count = run.config["study"]["datasets"]
    caption = f"Over {count:,} simulated data sets. Coverage and width are those of the {level(run)} interval."
    return Sheet("Study", _used(columns), ("candidate", "term"), caption=caption)


def comparison(results: Result) -> Sheet:
    runs, rows = {run.label: run for run in results.runs if run.selected}, results.comparison
    if len(rows) > MOST_ROWS:
        rows = sorted(rows, key=lambda row: (row.difference is None, abs(row.difference or 0)))[:MOST_ROWS]
    weights = {row.member: row.weight for row in results.ensemble}
    metrics = list(dict.fromkeys(run.curve[0].metric for run in runs.values()))
    interval = f"its {level(runs[results.best.member] if results.best else results.runs[0])} interval"
    picks = [runs[row.member].selected if row.member in runs else None for row in rows]
    columns = {
        "member": [row.member for row in rows],
        "selected": [label(pick.params) if pick else "" for pick in picks],
        " or ".join(metrics): figures([row.value for row in rows]),
        "difference": figures([row.difference for row in rows], 3),
        interval: [span(row.ci_low, row.ci_high) if row.ci_low != row.ci_high else "–" for row in rows],
        "chosen": [_share(row.chosen) for row in rows],
        "weight": [f"{weights[row.member]:.3f}" if row.member in weights else "–" for row in rows],
    }
    strong = [k for k, row in enumerate(rows) if results.best and row.member == results.best.member]
    caption = "Intervals are paired, and widened for the number of pairs." if results.best else ""
    if len(rows) < len(results.comparison):
        caption += f" {len(rows)} of {len(results.comparison):,} members."
    return Sheet("Comparison", _used(columns), ("member", "selected"), strong, caption)


def side_by_side(runs: list[Run]) -> Sheet:
    """Each job's standard errors, term by term."""
    pairs = [(run, row) for run in runs for row in lead_estimates(run)[: max(1, MOST_ROWS // len(runs))]]
    terms = list(dict.fromkeys(row.term for _, row in pairs))
    pairs.sort(key=lambda pair: terms.index(pair[1].term))
    columns = {
        "term": [row.term for _, row in pairs],
        "job": [run.label for run, _ in pairs],
        "estimate": [figure(row.estimate, 6) for _, row in pairs],
        "SE": [figure(row.se) for _, row in pairs],
        f"{level(runs[0])} interval": [span(row.ci_low, row.ci_high) for _, row in pairs],
    }
    return Sheet("Estimates side by side", columns, ("term", "job"))
