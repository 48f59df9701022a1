"""One HTML page that holds a whole result, and needs no other file or any network."""

from base64 import b64encode
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, Template

from resample_pipeline.output import answers, sheets, sweep_sheets, words
from resample_pipeline.results import Json, Result

MOST_JOBS_IN_FULL = 24
PICTURES = {
    "curve": "Held-out error",
    "decomposition": "What the true error is made of",
    "comparison": "Each member against the best",
    "classes": "Right and wrong, by class",
    "forecast": "Forecasts beside what happened",
    "boundary": "Decision boundaries",
    "draws": "The draws of each quantity",
    "coefficients": "Coefficients",
    "fit": "The fit over the data",
    "fan": "The fits to single draws",
    "splits": "The splits",
}
# For a reader who has not met these columns. A report explains those that its tables have.
COLUMNS = {
    "SE": "The standard error: how far the figure would typically move on another sample of the same size.",
    "classical SE": "The standard error by the model's own formula, which holds only if its assumptions do.",
    "training": "The error on the rows that the model was fitted to. It flatters flexible models.",
    "truth": "The true value, which is known because the data are simulated.",
    "chosen": "The share of resampled selections that pick this row. Where several share the wins, the data do not "
    "settle the choice.",
    "over seeds": "The least and the greatest of the seeds' held-out errors: the luck of the splits.",
    "difference": "The difference from the best member, on the same held-out rows.",
    "bias": "The mean of the draws less the estimate.",
}


@cache
def _template() -> Template:
    text = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(text)


def render(results: Result, folder: Path, config: str, provenance: Json, caveat: str) -> str:
    """The pictures are those already in `folder`. `caveat` is as in `answers.of_result`."""
    paths = {title: folder / f"{name}.png" for name, title in PICTURES.items()}
    jobs = [(run, sheets.of_run(run)) for run in results.runs] if len(results.runs) <= MOST_JOBS_IN_FULL else []
    overview = sweep_sheets.of_sweep(results)
    every = [*overview, *(sheet for _, tables in jobs for sheet in tables)]
    shown = {name for sheet in every for name in sheet.columns}
    return _template().render(
        results=results,
        jobs=jobs,
        overview=overview,
        answer=answers.of_result(results, caveat),
        job_answer=partial(answers.of_job, is_final=not results.best),
        columns={name: meaning for name, meaning in COLUMNS.items() if name in shown},
        pictures={title: b64encode(path.read_bytes()).decode() for title, path in paths.items() if path.exists()},
        words=words,
        config=config,
        provenance=provenance,
    )
