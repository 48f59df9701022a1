"""Short labels for jobs whose table shows what sets them apart."""

import re
from dataclasses import replace

from resample_pipeline.results import Result, Run

MOST_MODELS = 12  # side by side on a screen
SPECIFICATION = ("formula", "features", "target", "absorb", "where")
SEEN_IN_THE_ROWS = re.compile(r"\b(formula|features|exclude|absorb)=")


def has_coefficients(run: Run) -> bool:
    return bool(run.fits) and any(row.kind == "coefficient" for row in run.estimates)


def suits_a_paper(results: Result) -> bool:
    """Whether estimates are the point. In a contest of predictions, some models have none."""
    runs = [run for run in results.runs if not run.error]
    return any(run.drawing for run in runs) or all(map(has_coefficients, runs))


def compares_specifications(results: Result) -> bool:
    """Whether this is a sweep over formulas, or the like, that one table can show whole."""
    runs = [run for run in results.runs if not run.error]
    specifications = {repr([run.config["data"].get(key) for key in SPECIFICATION]) for run in runs}
    return len(specifications) > 1 and len(runs) <= MOST_MODELS and all(map(has_coefficients, runs))


def as_shown(results: Result) -> Result:
    """Where the table is shown, all that is said beside it uses its labels."""
    return numbered(results) if compares_specifications(results) else results


def numbered(results: Result) -> Result:
    """Each job is labelled by its number, as its folder is, and by what its terms do not tell."""
    labels = {run.label: f"({place}) {_variant(run)}".strip() for place, run in enumerate(results.runs, 1)}
    return replace(
        results,
        runs=[replace(run, label=labels[run.label]) for run in results.runs],
        comparison=[replace(row, member=labels.get(row.member, row.member)) for row in results.comparison],
        ensemble=[replace(row, member=labels.get(row.member, row.member)) for row in results.ensemble],
        best=results.best and replace(results.best, member=labels.get(results.best.member, results.best.member)),
    )


def _variant(run: Run) -> str:
    label = run.label if run.varied else ""  # or it is the model and the scheme, which the table's note has
    for key, words in run.varied.items():
        setting = f"{key.rpartition('.')[2]}={words}"
        if SEEN_IN_THE_ROWS.search(setting):
            label = label.replace(setting if setting in label else words, "")
    return " ".join(label.split())
