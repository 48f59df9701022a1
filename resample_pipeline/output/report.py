"""One HTML page that holds a whole result, and needs no other file or any network."""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, Template

from resample_pipeline.output import sheets, words
from resample_pipeline.results import Results

MOST_JOBS_IN_FULL = 24
PICTURES = {
    "curve": "Held-out error over the grid",
    "decomposition": "What the true error is made of",
    "comparison": "Each member against the best",
    "boundary": "Decision boundaries",
    "draws": "The draws of each quantity",
    "coefficients": "Coefficients",
    "fit": "The fit over the data",
    "fan": "The fits to single draws",
    "splits": "The splits",
}


@cache
def _template() -> Template:
    text = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(text)


def render(results: Results, folder: Path, config: str, provenance: dict[str, Any]) -> str:
    """The pictures are those already in `folder`."""
    paths = {title: folder / f"{name}.png" for name, title in PICTURES.items()}
    return _template().render(
        results=results,
        runs=results.runs if len(results.runs) <= MOST_JOBS_IN_FULL else [],
        pictures={title: b64encode(path.read_bytes()).decode() for title, path in paths.items() if path.exists()},
        words=words,
        sheets=sheets,
        config=config,
        provenance=provenance,
    )
