"""Reading a result's folder back. It holds JSON, YAML, CSV and Parquet, and nothing that runs."""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.files import LONG_TABLES, job_folder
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
        results = _adapter().validate_python(stored)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ResampleError(f"{folder} holds no result: its result.json is missing or damaged.") from None
    count = len(results.runs)
    runs = [
        _with_tables(run, folder / job_folder(k, run.label, count) if count > 1 else folder)
        for k, run in enumerate(results.runs)
    ]
    return replace(results, runs=runs, folder=folder)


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
