"""A user's file or data frame, with its columns typed on demand."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.files import ReadOptions, read_file
from resample_pipeline.errors import ResampleError, suggest


class Table:
    def __init__(self, frame: pd.DataFrame, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.columns = [str(column).strip() for column in frame.columns]
        self.frame = frame.set_axis(self.columns, axis=1)
        self.saved_index = [column for column in self.columns if column == "Unnamed: 0"]

    @classmethod
    def from_file(cls, path: Path, options: ReadOptions, key: str = "data.path") -> "Table":
        return cls(read_file(path, options, key), path.name, options)

    @classmethod
    def from_frame(cls, frame: Any, options: ReadOptions) -> "Table":
        return cls(frame, "the data frame", options)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(pd.util.hash_pandas_object(self.frame, index=False).to_numpy().data).hexdigest()

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str, key: str) -> str:
        for column in [name, *self.columns]:
            if column in self.columns and column.casefold() == name.casefold():
                return column
        raise ResampleError(f'{key}: no column "{name}" in {self.name}. {suggest(name, self.columns)}')

    def values(self, name: str, *, levels: bool = False) -> Floats | pd.Categorical:
        if levels or self.is_text(name):
            return pd.Categorical(self.frame[name]).rename_categories(str)
        return self.frame[name].to_numpy(np.float64)

    def is_text(self, name: str) -> bool:
        return self.frame[name].dtype.kind not in "iuf"

    def times(self, name: str) -> Floats:
        cells = self.frame[name]
        return (pd.to_datetime(cells).rank() if self.is_text(name) else cells).to_numpy(np.float64)
