"""Applies the value labels of Stata and SPSS files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from resample_pipeline.data.reading.words import Cells, label

Code: TypeAlias = float | str
Labels: TypeAlias = Mapping[Code, str]


def apply_labels(frame: pd.DataFrame, value_labels: Mapping[str, Labels], marks: Sequence[str]) -> dict[str, list[str]]:
    """Makes levels of each column whose values all have labels, and gives the far codes of the others.

    `marks` are codes or labels that mean missing.
    """
    far = {}
    for name, given in value_labels.items():
        labels = {code: text.strip() for code, text in given.items() if text.strip()}
        seen = frame[name].dropna().unique()
        missing = [code for code in seen if spelled(code) in marks or labels.get(code) in marks or code == ""]
        cells = frame[name].mask(frame[name].isin(missing))
        codes = sorted(set(seen) - set(missing))
        # One label alone, as "None" for a count's 0, makes no levels even where no other value occurs.
        is_full = len(labels) > 1 and all(code in labels for code in codes)
        if codes and (is_full or isinstance(codes[0], str)):
            frame[name] = as_levels(cells, {code: labels.get(code, code) for code in codes})
        else:
            frame[name] = cells = cells.infer_objects()
            far[name] = [f'{label(code)} "{labels[code]}"' for code in far_codes(cells, labels)]
    return far


def as_levels(cells: Cells, labels: Labels) -> "pd.Categorical[str]":
    """In the order of `labels`. Codes that share a label stay apart."""
    uses = Counter(labels.values())
    levels = [text if uses[text] == 1 else f"{text} ({spelled(code)})" for code, text in labels.items()]
    return pd.Categorical.from_codes(pd.Index(list(labels)).get_indexer(pd.Index(cells)), pd.Index(levels))


def far_codes(cells: Cells, labels: Labels) -> list[float]:
    """Labelled values that do not adjoin the unlabelled ones, such as 99 for "Refused" on a scale to 10."""
    if cells.dtype.kind not in "iuf":
        return []
    is_labelled = cells.isin(labels)
    plain = cells[~is_labelled]
    scale = {plain.min(), plain.max()}
    outside = sorted(set(cells[is_labelled & ~cells.between(plain.min(), plain.max())]))
    for code in [*outside, *reversed(outside)]:
        if scale & {code - 1, code + 1}:
            scale.add(code)
    return [code for code in outside if code not in scale and code != 0]


def spelled(code: object) -> str:
    return label(code) if isinstance(code, float) else str(code)
