"""What `list` shows."""

from datetime import datetime
from pathlib import Path
from typing import Any

from resample_pipeline.config.catalogue import Catalogue, summary
from resample_pipeline.errors import ResampleError, suggest

METRICS = {
    "mse": "Mean squared error; the default for numbers",
    "rmse": "Its square root",
    "mae": "Mean absolute error",
    "r2": "1 − MSE / variance of the held-out targets",
    "poisson_deviance": "Mean Poisson deviance, for counts",
    "error_rate": "Share of rows misclassified; the default for classes",
    "balanced_error": "Mean of the classes' error rates",
    "log_loss": "Mean of −log(probability of the true class)",
    "brier": "Mean squared error of the probabilities",
    "auc": "Share of pairs from two classes that are ranked rightly",
}
GROUPS = ("experiment", "data", "model", "resampling", "metrics", "tracking", "execution")
ALIASES = {
    "experiments": "experiment",
    "datasets": "data",
    "models": "model",
    "schemes": "resampling",
    "scheme": "resampling",
    "metric": "metrics",
}
MOST_RUNS = 50


def listing(group: str | None, config_dir: Path | None, uri: str | None = None) -> tuple[Any, str]:
    """As data, and as text."""
    if group in ("runs", "run"):
        return _runs(uri)
    if group and ALIASES.get(group, group) not in GROUPS:
        raise ResampleError(f'list: there is no group "{group}". {suggest(group, [*GROUPS, *ALIASES, "runs"])}')
    catalogue = Catalogue.around(Path(), config_dir)
    found = {
        own: METRICS if own == "metrics" else {name: summary(path) for name, path in catalogue.entries(own).items()}
        for own in ([ALIASES.get(group, group)] if group else GROUPS)
    }
    width = max(len(name) for entries in found.values() for name in entries)
    blocks = [
        f"{own}=\n" + "\n".join(f"  {name:{width}}  {text}" for name, text in entries.items())
        for own, entries in found.items()
    ]
    return found, "\n\n".join(blocks)


def _runs(uri: str | None) -> tuple[Any, str]:
    from resample_pipeline.tracking.location import Location
    from resample_pipeline.tracking.lookup import latest_runs

    database = Location.of(uri).database
    runs = latest_runs(MOST_RUNS, uri) if not database or database.exists() else []
    starts = {run["run_id"]: run["started"] for run in runs}
    runs.sort(key=lambda run: (-starts.get(run["parent"], run["started"]), run["started"]))
    width = max((len(run["name"]) + 2 * bool(run["parent"]) for run in runs), default=0)
    lines = [
        f"{run['run_id'][:8]}  {datetime.fromtimestamp(run['started'] / 1000):%Y-%m-%d %H:%M}  {run['status']:8}  "
        f"{run['experiment']}  {'  ' * bool(run['parent']) + run['name']:{width}}  {run['answer']}"
        for run in runs
    ]
    return {"runs": runs}, "\n".join(
        "".join(filter(str.isprintable, line)) for line in lines
    ) or "There are no runs yet."
