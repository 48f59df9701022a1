"""A result as a notebook shows it."""

from base64 import b64encode
from html import escape
from typing import cast

from resample_pipeline.output import plots
from resample_pipeline.output.paper import labels
from resample_pipeline.output.plots.style import Picture
from resample_pipeline.output.tables import job_sheets, sweep_sheets
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import Result

STRONG = ' style="font-weight:600"'


def as_html(results: Result) -> str:
    """The answer, the tables, the leading picture and the warnings. It borrows the notebook's own styles."""
    figure, results = plots.leading(results), labels.as_shown(results)
    headline, *rest = map(escape, answers.of_result(results))
    parts = [
        "<br>".join([f"<p><strong>{headline}</strong>", *rest]) + "</p>",
        *map(_table, sweep_sheets.of_sweep(results)),
    ]
    for run in sweep_sheets.detailed(results):
        parts += [f"<p>{escape(words.scope(run))}</p>", *map(_table, job_sheets.of_run(run))]
    if figure:
        picture = b64encode(cast(Picture, figure)._repr_png_()).decode()
        parts.append(f'<img alt="The result as a picture" src="data:image/png;base64,{picture}">')
    parts += [f"<p>Warning: {escape(sentence)}</p>" for sentence in words.warnings(results)]
    # The classes keep a dollar sign in a name from starting a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(sheet: Sheet) -> str:
    def row(cells: tuple[str, ...], tag: str, style: str = "") -> str:
        return f"<tr{style}>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td", STRONG if k in sheet.strong else "") for k, cells in enumerate(sheet.rows))
    table = f"<table><thead>{row(tuple(sheet.columns), 'th')}</thead><tbody>{body}</tbody></table>"
    return f"{table}<p><small>{escape(sheet.caption)}</small></p>"
