"""A saved view for MLflow's UI: the columns and charts that suit an experiment's runs."""

import json
import re
from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow.entities import Run

KEY = "resample"
TAG = f"mlflow.sharedViewState.{KEY}"
COLUMN_PIXELS = 150
MOST_ERRORS, MOST_TERMS, MOST_CHARTS = 2, 4, 4


def pages(experiment_id: str) -> dict[str, str]:
    """Addresses within the UI. Without `workflowType`, a new browser opens a view that hides runs."""
    runs = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"
    return {"Runs": runs, "Curves": f"{runs}&compareRunsMode=CHART"}


def view_of(runs: list["Run"]) -> str:
    keys = dict.fromkeys(key for run in runs for key in run.data.metrics)
    errors, terms = _names(keys, "selected/")[:MOST_ERRORS], _names(keys, "se/")
    terms = sorted(terms, key="Intercept".__eq__)[:MOST_TERMS]
    metrics = [f"{stem}/{name}" for name in errors for stem in ("best", "selected", "selected_se", "assessed")]
    metrics += [f"{stem}/{name}" for name in terms for stem in (["se"] if errors else ["estimate", "se"])]
    columns = ["params.`selected`", *(f"metrics.`{key}`" for key in metrics if key in keys)]
    axes = [(_names(run.data.metrics, "curve/"), _names(run.data.metrics, "grid/")) for run in runs]
    curves = dict.fromkeys(pair for metrics, grids in axes for pair in product(metrics, grids))
    charts = [_chart(metric, grid, runs) for metric, grid in list(curves)[:MOST_CHARTS]]
    view = {
        # Sorted by date, jobs are folded under their sweeps and left off the charts. This is a tie for all runs,
        # so the latest still come first.
        "orderByKey": "params.`name`",
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys(columns, COLUMN_PIXELS),
        "runsHiddenMode": "FIRST_20_RUNS",
        "compareRunCharts": charts,
        "compareRunSections": [{"uuid": KEY, "name": "Held-out error", "display": True, "columns": 1}],
        "isAccordionReordered": True,
    }
    return json.dumps(view, separators=(",", ":"))


def _names(keys: Iterable[str], stem: str) -> list[str]:
    return [key.removeprefix(stem) for key in keys if key.startswith(stem)]


def _chart(metric: str, grid: str, runs: list["Run"]) -> dict[str, object]:
    listed = " ".join(run.data.params.get(f"model.grid.{grid}", "") for run in runs)  # a long one is cut short
    values = [float(word) for word in re.findall(r"(-?[\d.]+(?:e[+-]\d+)?)[,\]]", listed)] or [1]
    is_wide = min(values) > 0 and max(values) / min(values) > 100
    return {
        "uuid": f"{metric}/{grid}",
        "type": "LINE",
        "metricSectionId": KEY,
        "displayName": f"{metric} by {grid}",
        "metricKey": f"curve/{metric}",
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": f"grid/{grid}",
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "log" if is_wide else "linear",
        "scaleType": "linear",
        "lineSmoothness": 0,
        "range": {},
    }
