"""Reads a file into a frame of raw cells."""

from pathlib import Path

import pandas as pd

from resample_pipeline.errors import ResampleError
from resample_pipeline.settings import Settings


class ReadOptions(Settings):
    """What a file may leave ambiguous."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None


def read_file(path: Path, options: ReadOptions, key: str) -> pd.DataFrame:
    try:
        return pd.read_csv(path, sep=options.separator or ",", decimal=options.decimal or ".")
    except (OSError, ValueError) as error:
        raise ResampleError(f"{key}: cannot read {path}: {error}") from error
