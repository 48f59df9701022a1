"""Reading a result's folder back. It holds JSON, YAML, CSV and Parquet, and nothing that runs."""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.folders.writing import LONG_TABLES, job_folder
from resample_pipeline.results import FORMAT, Result, Run


@cache
def _adapter() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def read_results(folder: Path) -> Result:
    """The runs get their long tables where the folder has them."""
    try:
        stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise ResampleError(
                f"{folder} is in format {stored['format']}, from a later resample-pipeline. Upgrade to read it."
            )
        for part in (stored, stored["runs"][0], *stored["runs"][1:]):  # it has a run, and names no other files
            part.pop("folder", None)
            part.pop("objects", None)
        for run in stored["runs"]:
            _add_later_keys(run)
        results = _adapter().validate_python(stored)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ResampleError(f"{folder} holds no result: its result.json is missing or damaged.") from None
    count = len(results.runs)
    runs = [
        _with_tables(run, folder / job_folder(k, run.label, count) if count > 1 else folder)
        for k, run in enumerate(results.runs)
    ]
    return replace(results, runs=runs, folder=folder)


def _add_later_keys(run: dict[str, Any]) -> None:
    """A run that 0.1.0 stored lacks some facts, which follow from its config and the schemes that there were."""
    if not run["selected"] or run.get("splitting"):
        return
    data, scheme, metric = run["config"]["data"], run["config"]["resampling"], run["curve"][0]["metric"]
    name, keeps_units = scheme["name"], scheme["unit"] != "row"
    is_timed = keeps_units and data["time"] and (not data["group"] or name == "time_series")
    unit = "time" if is_timed else "group" if keeps_units and data["group"] else "row"
    seeds = 1 if name in ("holdout", "kfold", "group_kfold") and not is_timed else len(run["config"]["seeds"])
    run["splitting"] = {
        "unit": unit,
        "repeating_seeds": seeds,
        "is_exhaustive": name == "loocv",
        "with_replacement": name == "out_of_bag",
    }
    run["greater_is_better"] = run.get("greater_is_better", metric in ("r2", "auc") or metric.endswith("_score"))
    if run["assessment"]:
        run["assessment"]["greater_is_better"] = run["greater_is_better"]
        run["assessments"] = [run["assessment"]]


def _with_tables(run: Run, folder: Path) -> Run:
    paths = {name: path for name, file in LONG_TABLES.items() if (path := folder / file).exists()}
    return replace(
        run,
        folder=folder if folder.is_dir() else None,
        tables={name: cache(partial(_read, path)) for name, path in paths.items()},
    )


def _read(path: Path) -> pd.DataFrame:
    try:
        # Arrow's reader gives back every bit of a number.
        return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, engine="pyarrow")
    except (OSError, ValueError) as error:
        raise ResampleError(f"{path} cannot be read: {error}") from None
