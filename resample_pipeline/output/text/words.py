"""Numbers and names in words, the same in the terminal and in the report."""

import math
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from resample_pipeline.errors import counted, listed
from resample_pipeline.metrics import METRICS
from resample_pipeline.models.grids import label
from resample_pipeline.results import KINDS, CurvePoint, Estimate, Kind, Number, Params, Result, Run

INTERVALS = {
    "adaptive": "the jackknife, on the log scale",
    "wald": "the Wald formula",
    "corrected_t": "Nadeau and Bengio's corrected t",
    "nested": "nested cross-validation",
    "t": "Student's t on the effective degrees of freedom",
    "expanded": "the expanded percentiles of the draws",
    "percentile": "the percentiles of the draws",
    "basic": "the basic method, which reflects the percentiles of the draws",
    "normal": "the normal approximation",
    "bca": "the bias-corrected and accelerated (BCa) bootstrap",
    "studentized": "the studentized bootstrap",
    "symmetric": "the symmetric studentized bootstrap",
    "wild": "inverting the wild bootstrap test, with the null imposed",
}
MOST_NAMED_FEATURES = 6


def figure(value: Number, digits: int = 4, like: Number = None) -> str:
    return figures([value], digits, like)[0]


def figures(values: list[Number], digits: int = 4, like: Number = None, *, typical: Number = None) -> list[str]:
    """Numbers with one count of decimals, which gives a `typical` one, by default their median, so many `digits`.

    They have exponents if `like` would, so that an error, its SE and its interval read alike.
    """
    sizes = sorted(abs(value) for value in values if value) or [1]
    middle = abs(typical or sizes[len(sizes) // 2])
    is_plain = 1e-4 <= abs(like or middle) < 1e8 and middle > 1e-9
    form = f",.{max(digits - 1 - math.floor(math.log10(middle)), 0)}f" if is_plain else f".{digits - 1}e"
    return ["–" if value is None else format(value + 0.0, form if abs(value) < 1e12 else ".3e") for value in values]


def span(low: Number, high: Number, like: Number = None) -> str:
    if low is None or high is None:
        return "–"
    # Enough digits to tell the two ends apart.
    extra = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return " to ".join(figures([low, high], min(3 + max(round(extra), 1), 12), like))


def seed_range(run: Run) -> str:
    """The least and greatest of the seeds' held-out errors for the selected candidate, unless seeds change nothing."""
    point, by_seed = run.selected_points[0], dict[int, list[float]]()
    for row in run.replicates:
        if (row.params, row.metric) == (point.params, point.metric) and row.value is not None:
            by_seed.setdefault(row.seed, []).append(row.value)
    means = [fmean(values) for values in by_seed.values()] or [0]
    ends: list[Number] = [min(means), max(means)]
    return "" if math.isclose(min(means), max(means)) else " to ".join(figures(ends, like=point.value))


def ideal(metric: str) -> float | None:
    return METRICS[metric].ideal if metric in METRICS else None


def shortfall(run: Run, value: Number) -> float:
    """Puts values of the run's first metric in order, from the best to none."""
    if value is None:
        return math.inf
    if (best := ideal(run.curve[0].metric)) is not None:
        return abs(value - best)
    return -value if run.greater_is_better else value


def direction(metric: str, greater_is_better: bool | None) -> str:
    if (best := ideal(metric)) is not None:
        return f"closer to {best:g}"
    return "higher" if greater_is_better else "lower"


def measure(run: Run) -> str:
    """The metric that selects, and which way is better."""
    metric = run.curve[0].metric
    return f"{metric} ({direction(metric, run.greater_is_better)} is better)"


def is_tuned(run: Run) -> bool:
    """Whether its threshold is."""
    return bool(run.config.get("decision", {}).get("threshold") == "tune")


def varying(run: Run, params: Params) -> Params:
    """The hyperparameters that tell a candidate from the job's others."""
    return {key: value for key, value in params.items() if len(run.tried[key]) > 1}


def candidate(run: Run, params: Params) -> str:
    return label(varying(run, params))


def size(row: Estimate) -> float:
    """What an estimate's other figures are written like."""
    return max(abs(row.estimate or 0), row.se or 0)


def share(value: Number, decimals: int = 0) -> str:
    return "–" if value is None else f"{value:.{decimals}%}"


def p_value(value: Number) -> str:
    if value is None:
        return "–"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def level(run: Run) -> str:
    return f"{100 * run.config['interval']['level']:g}%"


def interval_methods(rows: Iterable[CurvePoint | Estimate]) -> str:
    methods = dict.fromkeys(INTERVALS[row.interval] for row in rows if row.interval)
    return f"Intervals by {' or by '.join(methods)}." if methods else ""


def model_name(run: Run) -> str:
    """With the hyperparameters that are fixed. Degree 1 is the plain model."""
    model = run.config["model"] or {}
    name = str(model.get("estimator", model.get("name", ""))).partition("(")[0].rpartition(".")[2]
    grid = model.get("grid", {}).items()
    fixed = {key: values[0] for key, values in grid if len(values) == 1 and (key, values) != ("degree", [1])}
    scale = "on the log scale" if model.get("transform", "none") != "none" else ""
    return " ".join(filter(None, [name, label(fixed), scale]))


def source(run: Run) -> str:
    """The data's name. The rows of a test file count among theirs."""
    test_file = run.config["assessment"]["path"]
    return f"{run.data.name} and {Path(test_file).name}" if test_file else run.data.name


def sample(run: Run) -> str:
    """The data's name, and its rows."""
    summary, weights = run.data, run.config["data"]["weights"]
    facts = [
        counted(summary.rows, "row") + (f" in {counted(summary.groups, 'group')}" if summary.groups else ""),
        f"{summary.dropped:,} dropped" if summary.dropped else "",
        counted(summary.filled, "missing value") if summary.filled else "",
        f"weighted by {weights}" if weights else "",
    ]
    return f"{source(run)} ({', '.join(filter(None, facts))})"


def feature_names(features: list[str]) -> str:
    return listed(features) if len(features) <= MOST_NAMED_FEATURES else counted(len(features), "feature")


def setting(run: Run) -> str:
    """The data, what is predicted from what, and the scheme."""
    data, summary = run.config["data"], run.data
    named = " and ".join(filter(None, ["its past" if summary.is_lagged else "", feature_names(data["features"] or [])]))
    formula = data["formula"] or (summary.target and f"{summary.target} from {named or 'no feature'}")
    is_meant = summary.positive and (
        data["positive"] or run.config["at"] or (run.config.get("effects") and len(summary.classes) == 2)
    )
    positive = f"positive class {summary.positive}" if is_meant else ""
    return " · ".join(filter(None, [sample(run), formula, positive, model_name(run), run.scheme]))


def scope(run: Run) -> str:
    return f"{setting(run)}. Error on {run.question}." if run.question else setting(run)


def lead_estimates(run: Run) -> list[Estimate]:
    """The last candidate's quantities that have an SE or a test."""
    rows = [row for row in run.estimates if row.params == run.estimates[-1].params]
    return by_interest(row for row in rows if row.se is not None or row.p_value is not None)


def by_interest(rows: Iterable[Estimate]) -> list[Estimate]:
    """What the user named comes first, and the intercept last."""
    return sorted(rows, key=lambda row: (KINDS.index(row.kind), row.term == "Intercept"))


def is_test(run: Run) -> bool:
    """Whether its draws are of a null hypothesis."""
    return any(row.observed is not None for row in run.estimates)


def slopes(run: Run, kind: Kind = "coefficient") -> list[Estimate]:
    """Those with an SE."""
    rows = (row for row in lead_estimates(run) if row.kind == kind and row.se is not None)
    return [row for row in rows if not row.term.endswith("Intercept")]


def warnings(results: Result) -> list[str]:
    """Each warning once, with the jobs that gave it unless all did, those aside that failed before any."""
    jobs: dict[str, list[str]] = {}
    for run in results.runs:
        for sentence in run.warnings:
            jobs.setdefault(sentence, []).append(run.label)
    count = sum(bool(run.warnings or not run.error) for run in results.runs)
    return [text if len(labels) == count else f"{listed(labels)}: {text}" for text, labels in jobs.items()]
