"""One HTML page that holds a whole result, and needs no other file or any network."""

from base64 import b64encode
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, Template

from resample_pipeline.output import pictures
from resample_pipeline.output.paper import labels
from resample_pipeline.output.tables import job_sheets, sweep_sheets
from resample_pipeline.output.tables.sheet import TEXT_COLUMNS, Sheet
from resample_pipeline.output.text import answers, background, words
from resample_pipeline.results import Json, Result

MOST_JOBS_IN_FULL = 24
# In letters: what fits across A4, the space between columns, and the width at which a name wraps.
PAGE_WIDTH, GUTTER, NAME_WIDTH = 102, 2, 24
PIXEL = 0.6  # a picture's pixel, in the page's
# For a reader who has not met these columns. A report explains those that its tables have.
COLUMNS = {
    "SE": "The standard error: how far the figure would typically move on another sample of the same size.",
    "classical SE": "The standard error by the model's own formula, which holds only if its assumptions do.",
    "training": "The error on the rows that the model was fitted to. It flatters flexible models.",
    "truth": "The true value, which is known because the data are simulated.",
    "chosen": "The share of resampled selections that pick this row. Where several share the wins, the data do not "
    "settle the choice.",
    "over seeds": "The least and the greatest of the seeds' held-out errors: the luck of the splits.",
    "difference": "The difference from the best member, on the same held-out rows. If its interval holds 0, the two "
    "may be equally good.",
    "p": "The chance of an estimate this far from 0 (or from the value named below the table) if that were the truth.",
    "its SD": "How much the estimate varies from one simulated data set to the next.",
    "coverage": "The share of the simulated data sets whose interval holds the true value.",
    "bias": "The mean of the draws less the estimate.",
}


@dataclass(frozen=True)
class Image:
    source: str
    width: int


def _image(path: Path) -> Image:
    """An SVG is beside a PNG whose fonts lacked some letters."""
    png, svg = path.read_bytes(), path.with_suffix(".svg")
    kind, content = ("svg+xml", svg.read_bytes()) if svg.exists() else ("png", png)
    width = int.from_bytes(png[16:20])  # from the PNG's header
    return Image(f"data:image/{kind};base64,{b64encode(content).decode()}", round(PIXEL * width))


def parts(sheet: Sheet) -> list[Sheet]:
    """A table too wide for a page, as several that each repeat the columns that name its rows."""

    def width(name: str) -> int:
        longest = max(map(len, [*name.split(), *sheet.columns[name]]))
        return GUTTER + (min(longest, NAME_WIDTH) if name in TEXT_COLUMNS else longest)

    # A hyperparameter's column has a space after its name.
    names = [name for name in sheet.columns if (name and name in TEXT_COLUMNS) or name.endswith(" ")]
    blocks: list[list[str]] = [[]]
    for name in (name for name in sheet.columns if name not in names):
        if blocks[-1] and sum(map(width, [*names, *blocks[-1], name])) > PAGE_WIDTH:
            blocks.append([])
        blocks[-1].append(name)
    return [replace(sheet, columns={name: sheet.columns[name] for name in names + block}) for block in blocks]


@cache
def _template() -> Template:
    text = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(text)


def render(results: Result, folder: Path, config: str, provenance: Json, caveat: str) -> str:
    """The pictures are those already in `folder`. `caveat` is as in `answers.of_result`."""
    results = labels.as_shown(results)
    # A regression table that was not asked for as a picture is left to the page's own tables.
    names = [name for name in pictures.wanted(results) if name != "table" or name in pictures.asked(results)]
    paths = {pictures.KINDS[name].title: folder / f"{name}.png" for name in names}
    in_full = results.runs if len(results.runs) <= MOST_JOBS_IN_FULL else sweep_sheets.detailed(results)
    jobs = [(run, job_sheets.of_run(run)) for run in in_full]
    overview = sweep_sheets.of_sweep(results)
    every = [*overview, *(sheet for _, tables in jobs for sheet in tables)]
    shown = {name for sheet in every for name in sheet.columns}
    features = background.features_of(results.runs)
    return _template().render(
        results=results,
        question=background.question(results),
        facts=background.facts(results),
        limits=background.limits(results),
        unlisted=features if len(features) > background.MOST_FEATURES else [],
        jobs=jobs,
        parts=parts,
        overview=overview,
        answer=answers.of_result(results, caveat),
        job_answer=partial(answers.of_job, is_final=not results.best),
        columns={name: meaning for name, meaning in COLUMNS.items() if name in shown},
        pictures={title: _image(path) for title, path in paths.items() if path.exists()},
        undrawn=pictures.undrawn(results),
        words=words,
        config=config,
        provenance=provenance,
    )
