"""The tables of a job's diagnostics."""

from resample_pipeline.errors import listed
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import words
from resample_pipeline.output.text.words import figures, level, span
from resample_pipeline.results import Run, Segment


def of_run(run: Run, most_rows: int) -> list[Sheet]:
    columns = dict.fromkeys(row.column for row in run.segments)
    return [
        *([importance(run, most_rows)] if run.importance else []),
        *(segments(run, column, most_rows) for column in columns),
        *([learning_curve(run)] if run.learning_curve else []),
    ]


def importance(run: Run, most_rows: int) -> Sheet:
    rows, like = run.importance[:most_rows], run.importance[0].value
    columns = {
        "feature": [row.feature for row in rows],
        f"{rows[0].metric} worsens by": _alike([row.value for row in rows], like),
        "SE": _alike([row.se for row in rows], like),
        f"{level(run)} interval": [" to ".join(_alike([row.ci_low, row.ci_high], like)) for row in rows],
    }
    caption = "When one column is shuffled. Columns that stand in for each other share their importance."
    if len(rows) < len(run.importance):
        caption += f" {len(rows)} of {len(run.importance):,} columns."
    return Sheet("Importance", columns, caption=caption)


def _alike(values: list[float | None], like: float | None) -> list[str]:
    """With the decimals that `like` needs."""
    return figures(values, 3, typical=like)


def worst_first(run: Run, column: str) -> list[Segment]:
    """By the first metric. Those with no value come last."""
    rows = [row for row in run.segments if (row.column, row.metric) == (column, run.segments[0].metric)]
    return sorted(rows, key=lambda row: (row.value is None, -words.shortfall(run, row.value)))


def shown_segments(run: Run, column: str, most: int) -> list[Segment]:
    """In their levels' order or, if they are too many, the worst."""
    worst = worst_first(run, column)
    return worst[:most] if len(worst) > most else [row for row in run.segments if row in worst]


def segments(run: Run, column: str, most_rows: int) -> Sheet:
    rows, overall = shown_segments(run, column, most_rows), run.selected_points[0]
    values = {(row.level, row.metric): row.value for row in run.segments if row.column == column}
    columns = {
        "segment": [f"{column}: {row.level}" for row in rows],
        "rows": [f"{row.rows:,}" for row in rows],
        overall.metric: figures([row.value for row in rows], 3, overall.value),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high, overall.value) for row in rows],
    }
    for point in run.selected_points[1:]:
        columns[point.metric] = figures([values[row.level, point.metric] for row in rows], 3, point.value)
    worse = [row for row in worst_first(run, column) if _is_worse(run, row, overall.value)]
    caption = f"Over all rows, {overall.metric} is {words.figure(overall.value, 3)}. "
    caption += f"It is clearly worse for {listed(row.level for row in worse)}." if worse else "None is clearly worse."
    if len(rows) < (count := len(values) // len(run.selected_points)):
        caption += f" The worst {len(rows)} of {count:,} levels."
    return Sheet(f"Error by {column}", columns, [k for k, row in enumerate(rows) if row in worse], caption)


def _is_worse(run: Run, row: Segment, overall: float | None) -> bool:
    if row.ci_low is None or row.ci_high is None or overall is None or words.ideal(row.metric) is not None:
        return False
    return row.ci_high < overall if run.greater_is_better else row.ci_low > overall


def learning_curve(run: Run) -> Sheet:
    rows, like = run.learning_curve, run.learning_curve[-1].value
    columns = {
        "training rows": [f"{row.rows:,}" for row in rows],
        rows[0].metric: figures([row.value for row in rows], like=like),
        f"{level(run)} interval": [span(row.ci_low, row.ci_high, like) for row in rows],
        "training": figures([row.train for row in rows], like=like),
    }
    return Sheet("Learning curve", columns, caption=more_rows(run))


def more_rows(run: Run) -> str:
    """Whether they would help, going by the last doubling."""
    last = run.learning_curve[-1]
    half = min(run.learning_curve, key=lambda row: abs(row.rows - last.rows / 2))
    if half is last or half.excess_low is None or half.excess_high is None:
        return ""
    gain, low, high = _alike([half.excess, half.excess_low, half.excess_high], half.excess_high - half.excess_low)
    verdict = "more rows should help" if half.excess_low > 0 else "there is no clear sign that more rows would help"
    return f"From {half.rows:,} to {last.rows:,} rows, {last.metric} improved by {gain} ({low} to {high}): {verdict}."
