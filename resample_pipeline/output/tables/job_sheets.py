"""A job's tables."""

from decimal import Decimal
from functools import partial

from resample_pipeline.errors import counted, listed
from resample_pipeline.output.paper.build import table_of
from resample_pipeline.output.tables import diagnostic_sheets
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import forecasts, trials, words
from resample_pipeline.output.text.answers import leads_with_effects
from resample_pipeline.output.text.words import candidate, figure, figures, interval_methods, level, size, span
from resample_pipeline.results import CurvePoint, ErrorStudy, Estimate, Fit, Json, Run, TermStudy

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
TWO_SIDED = "p is twice the share of arrangements in the smaller tail, counting the observed one."


def of_run(run: Run, most_candidates: int = MOST_ROWS) -> list[Sheet]:
    sheets = [curve(run, most_candidates)] if run.curve else []
    if forecasts.has_several_steps(run):
        sheets.append(by_step(run, most_candidates))
    sheets += diagnostic_sheets.of_run(run, most_candidates)
    if run.drawing:
        drawn = [regression_table([run]), estimates(run)] if len(run.fits) > 1 else [estimates(run)]
        sheets = drawn + sheets if leads_with_effects(run) else sheets + drawn
    shown = _thinned(len(run.study), most_candidates)
    rows = [row for k, row in enumerate(run.study) if k in shown or not run.curve]
    return [*sheets, study([(run, row) for row in rows])] if rows else sheets


def _thinned(count: int, most: int) -> set[int]:
    """Evenly spaced places, with the first and the last."""
    return {round(k * (count - 1) / max(most - 1, 1)) for k in range(most)}


def _shown(run: Run, points: list[CurvePoint], most: int, marked: set[int]) -> tuple[list[int], str]:
    """The places of a curve's rows, and which they are in words: a spread of a grid, or the best trials of a search."""
    if not trials.searched(run):
        shown = sorted(_thinned(len(points), most) | marked)
        return shown, f"{len(shown)} of {len(points)} candidates." if len(shown) < len(points) else ""
    best = sorted(trials.best_points(run), key=partial(trials.loss, run))
    places = marked | {points.index(point) for point in best[:most]}
    count = f"The {most} best of {len(best):,} trials" if most < len(best) else counted(len(best), "trial")
    others = [key for key in words.varying(run, best[0].params) if key not in trials.searched(run)]
    which = f"{count}, each at its best {listed(others)}." if others else f"{count}."
    return sorted(places, key=lambda k: trials.loss(run, points[k])), which


def _grid_value(value: Json) -> str:
    is_plain = isinstance(value, float) and 1e-9 < abs(value) < 1e12
    return f"{Decimal(f'{value:.4g}'):,f}" if is_plain else str(value)


def curve(run: Run, most_candidates: int) -> Sheet:
    assert run.selected
    metrics, like = [point.metric for point in run.selected_points], run.selected_points[0].value
    points, picks = run.curve[:: len(metrics)], run.selected.by_rule
    marks = [[word for rule, word in RULES.items() if point.params == picks[rule]] for point in points]
    shown, which = _shown(run, points, most_candidates, {k for k, mark in enumerate(marks) if mark})
    rows = [points[k] for k in shown]
    grid = {f"{key} ": [_grid_value(row.params[key]) for row in rows] for key in words.varying(run, rows[0].params)}
    others, digits = range(1, len(metrics)), 7 if run.splitting and run.splitting.is_exhaustive else 4
    columns = {
        metrics[0]: figures([row.value for row in rows], digits, like),
        "SE": figures([row.se for row in rows], 3, like),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high, like) for row in rows],
        **{metrics[j]: figures([run.curve[k * len(metrics) + j].value for k in shown]) for j in others},
        "threshold": [f"{row.decision_threshold:.4g}" if words.is_tuned(run) else "" for row in rows],
        "training": figures([row.train for row in rows], like=like),
        "truth": figures([row.truth for row in rows], like=like),
        "chosen": [words.share(row.chosen) for row in rows],
        "": [", ".join(marks[k]) if len(points) > 1 else "" for k in shown],
    }
    caption = f"{interval_methods(rows)} {which}"
    strong = [k for k, row in enumerate(rows) if row.params == run.selected.params and len(points) > 1]
    return Sheet("Held-out error", grid | columns, strong, caption.strip())


def by_step(run: Run, most_rows: int) -> Sheet:
    """The first metric has its interval, and the naive forecast beside it."""
    every = sorted({point.step for point in run.horizons})
    steps = [every[k] for k in sorted(_thinned(len(every), most_rows))]
    points = {(point.metric, point.step): point for point in run.horizons}
    lead, *others = dict.fromkeys(point.metric for point in run.horizons)
    rows, like = [points[lead, step] for step in steps], run.selected_points[0].value
    columns = {
        "step": [f"{step:,}" for step in steps],
        lead: figures([row.value for row in rows], like=like),
        "SE": figures([row.se for row in rows], 3, like),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high, like) for row in rows],
        forecasts.naive_name(run): figures([row.naive for row in rows], like=like),
        **{metric: figures([points[metric, step].value for step in steps]) for metric in others},
    }
    captions = [
        f"Of {name}." if (name := candidate(run, run.selected_points[0].params)) else "",
        f"{len(steps)} of {len(every):,} steps." if len(steps) < len(every) else "",
    ]
    return Sheet("Error by step", columns, caption=" ".join(filter(None, captions)))


def estimate_columns(rows: list[Estimate], level: str) -> dict[str, list[str]]:
    return {
        "estimate": [figure(row.estimate, 6) for row in rows],
        "SE": [figure(row.se, like=size(row)) for row in rows],
        "classical SE": [figure(row.se_model, like=size(row)) for row in rows],
        f"{level} interval": [span(row.ci_low, row.ci_high, size(row)) for row in rows],
    }


def estimates(run: Run) -> Sheet:
    """Of a grid, the `at` points and statistics, as the regression table has the coefficients."""
    is_grid = any(row.params != run.estimates[0].params for row in run.estimates)
    last = run.estimates[-1].params
    rows = [row for row in run.estimates if row.kind not in ("coefficient", "ratio") or row.params == last]
    counts = {row.draws for row in rows} - {None}
    columns = {
        "candidate": [candidate(run, row.params) if is_grid else "" for row in rows],
        "term": [row.term for row in rows],
        **estimate_columns(rows, level(run)),
        "p": [words.p_value(row.p_value) if row.kind != "prediction" else "" for row in rows],
        "bias": [figure(row.bias, 2, size(row)) for row in rows],
        "truth": [figure(row.truth, like=size(row)) for row in rows],
        "draws": [f"{row.draws:,}" if row.draws is not None and len(counts) > 1 else "" for row in rows],
    }
    caption = [TWO_SIDED if words.is_test(run) else _estimates_caption(rows), *map(_variance_components, run.fits[-1:])]
    return Sheet(f"Estimates, by {run.drawing}", columns, caption=" ".join(filter(None, caption)))


def _variance_components(fit: Fit) -> str:
    if fit.group_sd is None:
        return ""
    between, within = figure(fit.group_sd), figure(fit.sigma)
    return f"The groups' intercepts have SD {between}, and the residuals {within}: an ICC of {figure(fit.icc, 3)}."


def _estimates_caption(rows: list[Estimate]) -> str:
    if not (caption := interval_methods(rows)):
        return ""
    if noise := max((row.se_error / row.se for row in rows if row.se and row.se_error is not None), default=0):
        most = max(row.draws or 0 for row in rows)
        caption += f" Monte Carlo error of each SE: up to {noise:.1%}, from {most:,} draws."
    tested = [row for row in rows if row.null and row.p_value is not None]
    nulls = dict.fromkeys(f"{'each exp' if row.kind == 'ratio' else row.term} against {row.null:g}" for row in tested)
    return f"{caption} p tests {listed(nulls)}." if nulls else caption


def regression_table(runs: list[Run]) -> Sheet:
    """The table for a paper. Some job must have coefficients."""
    table = table_of(runs)
    assert table
    lines: list[list[str]] = []
    breaks = []
    for panel in table.panels:
        breaks.append(len(lines))
        lines += [[panel.title, *[""] * len(table.headings)]] if panel.title else []
        lines += [[row.name, *map(str, row.cells)] for row in panel.rows]
    names = ["term", *map(str, table.headings)]
    columns = dict(zip(names, map(list, zip(*lines, strict=True)), strict=True))
    return Sheet("Regression table", columns, caption=table.note, breaks=breaks, is_centred=True)


def study(pairs: list[tuple[Run, ErrorStudy | TermStudy]]) -> Sheet:
    first, rows = pairs[0][0], [vars(row) for _, row in pairs]
    columns = {
        "job": [run.label if pairs[-1][0] is not first else "" for run, _ in pairs],
        "candidate": [candidate(run, row.params) for run, row in pairs],
        "term": [row.get("term", "") for row in rows],
    }
    for name in (name for name in rows[0] if name not in ("params", "term")):
        values, like = [row[name] for row in rows], rows[0].get("true_error")
        cells = [words.share(value, decimals=1) for value in values] if name == "coverage" else figures(values, 3, like)
        columns[STUDY_HEADINGS.get(name, name)] = cells
    count = listed(dict.fromkeys(f"{run.config['study']['datasets']:,}" for run, _ in pairs))
    caption = f"Over {count} simulated data sets. Coverage and width are those of the {level(first)} interval."
    return Sheet("Study", columns, caption=caption)
