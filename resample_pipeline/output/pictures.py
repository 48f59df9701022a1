"""Which pictures a result has, and why it lacks the others. Nothing here draws or fits."""

from collections.abc import Callable
from dataclasses import dataclass

from resample_pipeline.analysis.at_points import lists_of
from resample_pipeline.output.paper.labels import compares_specifications, has_coefficients
from resample_pipeline.output.tables import job_sheets
from resample_pipeline.output.text import forecasts, trials, words
from resample_pipeline.results import ErrorStudy, Result, Run

MOST_CLASSES, MOST_TABLE_CELLS = 20, 600
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255")


@dataclass(frozen=True)
class Kind:
    title: str
    needs: str  # `applies` in words
    applies: Callable[[Run, Result], object]  # true for each job that the picture can show
    is_usual: Callable[[Result], bool] = lambda _: True  # whether `auto` draws it


def grid_key(run: Run) -> str:
    """The grid key with the most values, or nothing if none has two."""
    grid = run.config["model"]["grid"]
    key = max(grid, key=lambda key: len(grid[key]), default="")
    return key if key and len(grid[key]) > 1 else ""


def _is_studied(run: Run) -> bool:
    return bool(run.study) and isinstance(run.study[0], ErrorStudy)


def _is_studied_along_one_key(run: Run) -> bool:
    return _is_studied(run) and len(run.study) == len(run.config["model"]["grid"].get(grid_key(run), ()))


def _has_coefficients(run: Run) -> bool:
    return bool(run.drawing and words.slopes(run))


def _fits_are_comparable(results: Result) -> bool:
    """Of several formulas, a picture of the few that have one feature would stand for nothing."""
    return not compares_specifications(results) or all("fit" in run.tables for run in results.runs)


def _has_one_answer(results: Result) -> bool:
    return len(results.runs) == 1 or bool(results.best)


def _has_small_table(run: Run) -> bool:
    if not has_coefficients(run):
        return False
    sheet = job_sheets.regression_table([run])
    return len(sheet.rows) * len(sheet.columns) <= MOST_TABLE_CELLS


ERROR, DRAWS = "a held-out error, as from resampling=kfold", "draws, as from uncertainty=bootstrap"
STUDY, ONE_FEATURE = "a study of a held-out error (data.simulate and study.datasets)", "a model of one numeric feature"
KINDS = {
    "curve": Kind(
        "Held-out error",
        ERROR,
        lambda run, _: run.curve,
        lambda results: len(results.runs) > 1 or not trials.searched(results.runs[0]),
    ),
    "search": Kind(
        "Error against each hyperparameter", "model.space", lambda run, _: run.curve and trials.searched(run)
    ),
    "decomposition": Kind(
        "What the true error is made of",
        f"{STUDY}, over a grid of one key",
        lambda run, _: _is_studied_along_one_key(run),
    ),
    "study": Kind(
        "How far the estimated error lands from the true one",
        STUDY,
        lambda run, _: _is_studied(run) and "datasets" in run.tables,
    ),
    "boundary": Kind(
        "Decision boundaries",
        "two classes and two numeric features",
        lambda run, _: "boundary" in run.tables,
        lambda results: not compares_specifications(results),
    ),
    "comparison": Kind(
        "Each member against the best",
        "a sweep whose jobs have held-out errors on the same rows and splits",
        lambda run, results: run.curve and any(row.difference is not None for row in results.comparison),
    ),
    "classes": Kind(
        "Right and wrong, by class",
        f"a target of 2 to {MOST_CLASSES} classes, and {ERROR}",
        lambda run, _: "confusion" in run.tables and len(run.data.classes) <= MOST_CLASSES,
        _has_one_answer,
    ),
    "roc": Kind(
        "What each threshold gives",
        f"probabilities of two classes, and {ERROR}",
        lambda run, _: "thresholds" in run.tables,
        _has_one_answer,
    ),
    "importance": Kind("What matters", "diagnostics.importance", lambda run, _: run.importance),
    "segments": Kind("Where it fails", "diagnostics.segments", lambda run, _: run.segments),
    "learning_curve": Kind(
        "Whether more rows would help", "diagnostics.learning_curve", lambda run, _: run.learning_curve
    ),
    "forecast": Kind(
        "Forecasts beside what happened",
        "data.time, resampling=time_series, and a target of numbers or of two classes",
        lambda run, _: "forecast" in run.tables,
    ),
    "horizons": Kind(
        "Error by step",
        "resampling=time_series, with a horizon of 2 or more",
        lambda run, _: forecasts.has_several_steps(run),
    ),
    "table": Kind(
        "Regression table",
        f"a single job, whose model has coefficients that fill at most {MOST_TABLE_CELLS} cells",
        lambda run, results: len(results.runs) == 1 and _has_small_table(run),
        lambda results: len(results.runs[0].fits) > 1,
    ),
    "predictions": Kind(
        "Predictions along each curve",
        "a list of values in an at point",
        lambda run, _: run.drawing and any(map(lists_of, run.config["at"].values())),
    ),
    "effects": Kind(
        "Average marginal effects", "effects=true", lambda run, _: run.drawing and words.slopes(run, "effect")
    ),
    "draws": Kind(
        "The draws of each quantity", DRAWS, lambda run, _: "draws" in run.tables and words.lead_estimates(run)
    ),
    "coefficients": Kind(
        "Coefficients", f"a model with coefficients, and {DRAWS}", lambda run, _: _has_coefficients(run)
    ),
    "fit": Kind("The fit over the data", ONE_FEATURE, lambda run, _: "fit" in run.tables, _fits_are_comparable),
    "fan": Kind(
        "The fits to single draws",
        f"{ONE_FEATURE}, and {DRAWS}",
        lambda run, _: "fit" in run.tables and any(row.se is not None for row in run.estimates),
        lambda results: len(results.runs) == 1 and len(results.runs[0].fits) <= 1,
    ),
    "splits": Kind("The splits", ERROR, lambda run, _: "splits" in run.tables, lambda _: False),
}


def runs_for(results: Result, name: str) -> list[Run]:
    return [run for run in results.runs if KINDS[name].applies(run, results)]


def asked(results: Result) -> list[str]:
    """The pictures that `plots.show` names."""
    return [name for name in results.runs[0].config["plots"]["show"] if name in KINDS]


def wanted(results: Result) -> list[str]:
    """Those asked for and, with `auto`, the usual ones, where the result has something to show."""
    is_auto = "auto" in results.runs[0].config["plots"]["show"]
    usual = [name for name, kind in KINDS.items() if is_auto and kind.is_usual(results)]
    return [name for name in dict.fromkeys(asked(results) + usual) if runs_for(results, name)]


def reason(name: str) -> str:
    return f"The {name} picture is not drawn, as it needs {KINDS[name].needs}."


def undrawn(results: Result) -> list[str]:
    """The reason for each picture that was asked for in vain."""
    return [reason(name) for name in asked(results) if not runs_for(results, name)]
