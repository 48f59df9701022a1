"""How large a config may be. The limits are far above real use, and stop mistakes before they fill the memory."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePath

import numpy as np

from resample_pipeline.config.keys import RawConfig
from resample_pipeline.errors import ResampleError

MOST_BYTES = 2_000_000
MOST_VALUES = 250_000
MOST_DEPTH = 20
MOST_FILES = 100
MOST_JOBS = 2_000
MOST_TYPED = 10_000  # characters in one override


@dataclass
class Budget:
    """Counts a config's values as they are met, so that none is built past the limits."""

    source: str
    values: int = 0
    characters: int = 0

    def spend(self, value: object, depth: int) -> None:
        self.values += 1
        self.characters += len(value) if isinstance(value, str) else 0
        if self.values > MOST_VALUES or self.characters > MOST_BYTES or depth > MOST_DEPTH:
            raise self.refusal()

    def skim(self, text: bytes) -> None:
        """Parsing a huge file takes seconds, and its punctuation alone shows when it is far too large."""
        if sum(map(text.count, b"\n,:[{")) > MOST_VALUES:
            raise self.refusal()
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in re.findall(rb"[][{}]", text))
        if any(depth > 5 * MOST_DEPTH for depth in depths):  # with room for brackets in text
            raise self.refusal()

    def refusal(self) -> ResampleError:
        return ResampleError(
            f"{self.source}: this is past the limit of {MOST_VALUES:,} values and {MOST_BYTES:,} characters, nested "
            f"{MOST_DEPTH} deep. An alias or ${{...}} counts each time that it is used."
        )


def checked_copy(config: Mapping[str, object], source: str) -> RawConfig:
    """Plain dicts and lists with text for keys, within the limits."""
    budget = Budget(source)

    def copy(value: object, depth: int) -> object:
        budget.spend(value, depth)
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, Mapping):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, str | PurePath | datetime.date):
            return str(value)
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            return value.tolist()
        if isinstance(value, Sequence) or (isinstance(value, Iterable) and hasattr(value, "tolist")):
            return [copy(item, depth + 1) for item in value]
        return value

    return {str(key): copy(value, 1) for key, value in config.items()}


def check_files(count: int) -> None:
    if count > MOST_FILES:
        raise ResampleError(f"defaults: a file includes itself, or these are past the limit of {MOST_FILES} files.")


def check_jobs(count: int) -> None:
    if count > MOST_JOBS:
        raise ResampleError(
            f"sweep: {count:,} jobs or more is past the limit of {MOST_JOBS:,}. Sweep fewer values, or put a model's "
            "settings in model.grid."
        )
