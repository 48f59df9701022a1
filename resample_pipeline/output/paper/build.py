"""Sets a result's models side by side."""

from collections import defaultdict
from collections.abc import Iterable

from resample_pipeline.errors import listed
from resample_pipeline.output.paper.columns import COEFFICIENTS, FIT, PANELS, STATISTICS, Column, Entry
from resample_pipeline.output.paper.table import STARS, Cell, Heading, Panel, Row, Table
from resample_pipeline.output.text import words
from resample_pipeline.results import Run


def table_of(runs: list[Run]) -> Table | None:
    """A column for each candidate of one job, or for each of several that `labels.numbered` has labelled."""
    columns = _candidates(runs[0]) if len(runs) == 1 else [_job(run) for run in runs if run.estimates]
    columns = [column for column in columns if any(column.entries.values())]
    if not columns:
        return None
    panels = [Panel(title, rows) for title in PANELS if (rows := _estimate_rows(columns, title))]
    has_stars = any(cell.stars for panel in panels for row in panel.rows for cell in row.cells)
    if len(panels) == 1 and panels[0].title in (COEFFICIENTS, STATISTICS):
        panels = [Panel("", panels[0].rows)]
    summary = [
        *_fixed_effects(columns),
        *_rows(map(Column.sizes, columns)),
        *sorted(_rows(map(Column.fit, columns)), key=lambda row: list(FIT.values()).index(row.name)),
        *_rows(map(Column.held_out, columns)),
    ]
    outcomes = listed(dict.fromkeys(column.run.data.target for column in columns if column.run.data.target))
    legend = ", ".join(f"{marks}p<{limit}" for limit, marks in reversed(STARS))
    return Table(
        title=f"Models of {outcomes}" if outcomes else "Estimates",
        headings=[column.heading for column in columns],
        panels=[*panels, Panel("", summary)],
        note=" ".join(_method(columns) + [f"{legend}."] * has_stars),
    )


def _candidates(run: Run) -> list[Column]:
    candidates = {repr(row.params): row.params for row in run.estimates}.values()
    return [
        Column(run, params, Heading(f"({place})", words.candidate(run, params)))
        for place, params in enumerate(candidates, 1)
    ]


def _job(run: Run) -> Column:
    """Its selected candidate, or else its last."""
    params = run.estimates[-1].params
    number, _, variant = run.label.partition(" ")
    return Column(run, params, Heading(number, f"{variant} {words.candidate(run, params)}".strip()))


def _estimate_rows(columns: list[Column], panel: str) -> list[Row]:
    """In the order in which the models bring them in, with the intercept last."""
    names = dict.fromkeys(name for column in columns for name in column.entries[panel])
    rows = []
    for name in sorted(names, key=lambda name: name.endswith("Intercept")):
        estimates, *below = zip(*(column.entries[panel].get(name, Entry()) for column in columns), strict=True)
        rows.append(Row(name, list(estimates)))
        rows += [Row("", list(cells)) for cells in below if any(cell.text for cell in cells)]
    return rows


def _fixed_effects(columns: list[Column]) -> list[Row]:
    return [
        Row(f"{name} fixed effects", [Cell("Yes" if name in column.run.data.absorbed else "No") for column in columns])
        for name in dict.fromkeys(name for column in columns for name in column.run.data.absorbed)
    ]


def _rows(pairs: Iterable[Iterable[tuple[str, str]]]) -> list[Row]:
    """From each column's names and values."""
    columns = list(map(dict, pairs))
    names = dict.fromkeys(name for column in columns for name in column)
    return [Row(name, [Cell(column.get(name, "")) for column in columns]) for name in names]


def _method(columns: list[Column]) -> list[str]:
    """A sentence for each fact, which names the columns where they differ."""
    facts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        for name, fact in column.method().items():
            facts[name][fact or ""].append(column.heading.number)

    def said(fact: str, numbers: list[str]) -> str:
        return fact if len(numbers) == len(columns) else f"{fact} in {listed(numbers)}"

    parts = {name: [said(fact, numbers) for fact, numbers in values.items() if fact] for name, values in facts.items()}
    return [f"{name}: {'; '.join(clauses)}." for name, clauses in parts.items() if clauses]
