"""Levels that a config names."""

from collections.abc import Iterable

import pandas as pd

from resample_pipeline.errors import ResampleError, suggest


def find_level(name: str, levels: Iterable[str], key: str, what: str = "level") -> str:
    """The level that is spelled so, or else the only one that differs in case."""
    levels = list(levels)
    matches = [name] if name in levels else [level for level in levels if level.casefold() == name.casefold()]
    if len(matches) != 1:
        raise ResampleError(f'{key}: no {what} "{name}". {suggest(name, levels)}')
    return matches[0]


def with_reference(column: pd.Categorical, name: str, key: str) -> pd.Categorical:
    """With that level first, which makes it the one that the others are compared with."""
    reference = find_level(name, column.categories, key)
    return column.reorder_categories([reference, *column.categories.drop(reference)])
