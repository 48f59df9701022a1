"""What a reader who has only the report must know beside the answer: the question, the data and the method."""

from collections.abc import Callable, Iterable

from resample_pipeline.errors import counted, listed
from resample_pipeline.metrics import MEANINGS
from resample_pipeline.output.text import answers, trials, words
from resample_pipeline.results import Result, Run

MOST_FEATURES, MOST_VALUES = 20, 12
OF_SIMULATIONS = "The data are simulated, so the result describes the method and nothing in the world."
OF_ERRORS = "An error is measured on rows that the fit did not see. It holds for new data that arise as these did."
OF_COEFFICIENTS = "A coefficient is an association, and need not be a cause."
OF_INTERVALS = "Intervals allow for chance in the sample, and not for a bias in how it was collected."


def question(results: Result) -> str:
    """What is predicted or estimated, from what, and on how many rows, over all the jobs."""
    runs = results.runs
    targets = _either(run.data.target for run in runs)
    named = words.feature_names(features_of(runs))
    if len({tuple(features_of([run])) for run in runs}) > 1:
        named = f"subsets of {named}"
    if formulas := {run.config["data"]["formula"] for run in runs} - {None}:
        terms = min(formulas).partition("~")[2].strip()
        named = f"the terms of {len(formulas)} formulas" if len(formulas) > 1 else terms
    named = named or "no feature"
    if any(run.curve for run in runs) or (targets and not any(run.drawing for run in runs)):
        asked = f"How well can {targets} be predicted from {named}"
    elif all(map(words.is_test, runs)):
        asked = f"Could chance alone give {_either(words.lead_estimates(run)[0].term for run in runs)} its value"
    elif statistics := _either(name for run in runs for name in run.config["statistics"]):
        asked = f"How precisely can {statistics} be estimated"
    else:
        asked = f"How does {targets or 'the target'} go with {named}, and how sure is that"
    fewest, most = min(run.data.rows for run in runs), max(run.data.rows for run in runs)
    rows = (f"{fewest:,} to " if fewest < most else "") + counted(most, "row")
    return f"{asked}, on {rows} of {_either(map(_source, runs))}?"


def facts(results: Result) -> dict[str, str]:
    """Each fact's values over the jobs. One that no job has is left out."""
    runs, best = results.runs, answers.winner(results)

    def each(describe: Callable[[Run], str | None]) -> str:
        return _either(map(describe, runs), "; ")

    metrics = dict.fromkeys(point.metric for run in runs for point in run.selected_points)
    features = features_of(runs)
    found = {
        "Data": each(words.sample),
        "Simulated as": each(_simulation),
        "Target": each(_target),
        "Features": listed(features, MOST_FEATURES),
        "Best job's features": listed(features_of([best])) if best and features_of([best]) != features else "",
        "Formula": each(lambda run: run.config["data"]["formula"]),
        "Groups": each(lambda run: run.config["data"]["group"]),
        "Time": each(lambda run: run.config["data"]["time"]),
        "Statistics": each(
            lambda run: "; ".join(f"{name} = {text}" for name, text in run.config["statistics"].items())
        ),
        "Models": each(_model),
        "Resampling": each(lambda run: run.scheme if run.curve else ""),
        "Error on": each(lambda run: run.question),
        "Standard errors": each(lambda run: "" if words.is_test(run) else run.drawing),
        "Test": each(lambda run: run.drawing if words.is_test(run) else ""),
        "Study": each(_study),
        "Measures": " ".join(f"{metric} is {MEANINGS[metric]}." for metric in metrics if metric in MEANINGS),
    }
    return {name: fact for name, fact in found.items() if fact}


def limits(results: Result) -> list[str]:
    """What holds of any such result, warnings or none."""
    runs = results.runs
    sentences = {
        OF_SIMULATIONS: any(run.config["data"]["simulate"] for run in runs),
        OF_ERRORS: any(run.curve for run in runs),
        OF_COEFFICIENTS: any(map(words.slopes, runs)),
        OF_INTERVALS: True,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _either(values: Iterable[object], joint: str = " or ") -> str:
    distinct = [str(value) for value in dict.fromkeys(values) if value]
    rest = [f"{len(distinct) - MOST_VALUES:,} more"] if len(distinct) > MOST_VALUES else []
    return joint.join(distinct[:MOST_VALUES] + rest)


def features_of(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.config["data"]["features"] or ()))


def _source(run: Run) -> str:
    return "simulated data" if run.config["data"]["simulate"] else words.source(run)


def _simulation(run: Run) -> str:
    simulation = run.config["data"]["simulate"] or {}
    return ", ".join(f"{key} {simulation[key]}" for key in ("mean", "probability") if simulation.get(key))


def _study(run: Run) -> str:
    return (
        f"repeated on {run.config['study']['datasets']:,} simulated data sets, against the truth" if run.study else ""
    )


def _target(run: Run) -> str | None:
    data = run.data
    positive = f"; chances are of {data.positive}" if len(data.classes) == 2 else ""
    return f"{data.target} (classes {listed(data.classes)}{positive})" if data.classes else data.target


def _model(run: Run) -> str:
    tuned = [key for key, values in run.tried.items() if len(values) > 1]
    search = f", in {counted(len(trials.best_points(run)), 'trial')}" if run.curve and trials.searched(run) else ""
    return words.model_name(run) + (f" (over {listed(tuned)}{search})" if tuned else "")
