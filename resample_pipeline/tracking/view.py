"""A saved view for MLflow's UI: the columns and charts that suit an experiment's runs."""

import base64
import json
import re
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice, product, zip_longest
from typing import TYPE_CHECKING

from resample_pipeline.errors import ResampleError
from resample_pipeline.tracking.keys import VERDICT, WARNINGS

if TYPE_CHECKING:
    from mlflow.entities import Run

    from resample_pipeline.tracking.store import Store

KEY = "resample"
TAG = f"mlflow.sharedViewState.{KEY}"
COLUMN_PIXELS = 170
MOST_RUNS, MOST_TERMS = 200, 4


def pages(experiment_id: str) -> dict[str, str]:
    """Addresses within the UI. Without `workflowType`, a new browser opens a view that hides runs."""
    runs = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"
    return {"Runs": runs, "Curves": f"{runs}&compareRunsMode=CHART"}


def save(store: "Store", experiment_id: str) -> None:
    """The UI lists it under Views. A user who may not edit the experiment goes without."""
    with suppress(ResampleError):
        if runs := list(islice(store.runs(experiments=[experiment_id]), MOST_RUNS)):
            store.tag_experiment(experiment_id, TAG, _packed(view_of(runs)))


def _packed(view: dict[str, object]) -> str:
    """As the UI saves a view of its own, compressed to fit in a tag."""
    state = base64.b64encode(zlib.compress(json.dumps(view).encode())).decode()
    return json.dumps({"name": "Answers and curves", "createdAt": int(1000 * time.time()), "state": f"deflate;{state}"})


def view_of(runs: list["Run"]) -> dict[str, object]:
    """`runs` are the latest first, and so are their columns and charts."""
    columns = _columns(runs)
    return {
        # Sorted by date, jobs are folded under their sweeps and left off the charts. This is a tie for all runs,
        # so the latest still come first.
        "orderByKey": "params.`name`",
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys(columns, COLUMN_PIXELS),
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": _charts(runs),
        "compareRunSections": [{"uuid": KEY, "name": "Held-out error", "display": True, "columns": 1}],
        "isAccordionReordered": True,
    }


def _columns(runs: list["Run"]) -> list[str]:
    """The figures to report and their intervals, then what qualifies them."""
    errors = _leading(_names(run, "selected") for run in runs)
    terms = _leading(_terms(run) for run in runs)[:MOST_TERMS]
    answers = [key for figure in _figures(runs) for key in _with_interval(figure)]
    for term in terms:
        answers += [*_with_interval(f"estimate/{term}"), f"se/{term}"]
    details = [f"{stem}/{name}" for name in errors for stem in ("best", "selected", "selected_se")]
    wanted = [
        *(("metrics", key) for key in answers),
        ("params", "selected"),
        ("tags", WARNINGS),
        ("tags", VERDICT),
        *(("metrics", key) for key in details if key not in answers),
    ]
    return [f"{kind}.`{key}`" for kind, key in wanted if any(key in getattr(run.data, kind) for run in runs)]


def _figures(runs: list["Run"]) -> list[str]:
    """The keys of the errors to report. A job that was not assessed has only its selected candidate's."""

    def figure(run: "Run", name: str) -> str:
        return f"assessed/{name}" if name in _names(run, "assessed") else f"selected/{name}"

    return _leading([figure(run, name) for name in _names(run, "selected")] for run in runs)


def _with_interval(key: str) -> list[str]:
    return [key, key.replace("/", "_low/"), key.replace("/", "_high/")]


def _terms(run: "Run") -> list[str]:
    """The `at` points, and whatever else has a standard error."""
    points = [key.removeprefix("at.").rpartition(".")[0] for key in run.data.params if key.startswith("at.")]
    terms = [term for term in _names(run, "estimate") if term in points or f"se/{term}" in run.data.metrics]
    return sorted(terms, key=lambda term: (term not in points, term == "Intercept"))


def _leading(lists: Iterable[list[str]]) -> list[str]:
    """Every list's first name, then every second one, and so on."""
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*lists)))))


def _names(run: "Run", stem: str) -> list[str]:
    return [key.removeprefix(f"{stem}/") for key in run.data.metrics if key.startswith(f"{stem}/")]


def _charts(runs: list["Run"]) -> list[dict[str, object]]:
    """A curve for each metric and each key that varies. Then bars, on which a job with no grid shows too."""
    errors, charts = _leading(_names(run, "curve") for run in runs), []
    for metric, stem in product(errors, ("grid", "grid_place")):
        scored = [run for run in runs if f"curve/{metric}" in run.data.metrics]
        for key in _leading(_names(run, stem) for run in scored):
            grids = {run.data.params.get(f"model.grid.{key}") for run in scored if key in _names(run, stem)}
            if len(grids) > 1 or not re.fullmatch(r"\[[^,]*\]", next(iter(grids)) or ""):
                charts.append(_curve(metric, stem, key, " ".join(filter(None, grids))))
    return charts + [_bars(key) for key in _figures(runs)]


def _curve(metric: str, stem: str, key: str, grids: str) -> dict[str, object]:
    """`grids` has the key's values, as params show them. A long list is cut short."""
    values = [float(word) for word in re.findall(r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)[,\]]", grids)] or [1]
    is_wide = stem == "grid" and min(values) > 0 and max(values) / min(values) > 100
    return {
        "uuid": f"{metric}/{stem}/{key}",
        "type": "LINE",
        "metricSectionId": KEY,
        "metricKey": f"curve/{metric}",
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": f"{stem}/{key}",
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "log" if is_wide else "linear",
        "scaleType": "linear",
        "lineSmoothness": 0,
        "displayPoints": True,
        "range": {},
    }


def _bars(key: str) -> dict[str, object]:
    return {"uuid": key, "type": "BAR", "metricSectionId": KEY, "metricKey": key}
