"""Average marginal effects: how the prediction moves with each feature, through all the terms that hold it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.design import Columns, Design, Values
from resample_pipeline.data.expressions import JUMPS, Variable, walk
from resample_pipeline.models.draws.averages import Average, encoded
from resample_pipeline.models.model import Model

NUDGE = 1e-5  # of a value, for a derivative
SMALLEST_VALUE = 1e-3  # in SDs: nearer to 0, a value is nudged as if it were this


@dataclass(frozen=True)
class Effects:
    terms: list[str] = field(default_factory=list)  # one for each of the averages' quantities
    averages: list[Average] = field(default_factory=list)
    stepped: list[str] = field(default_factory=list)  # the features along which the prediction jumps


def effects_of(model: Model, candidates: list[int]) -> Effects:
    """A level's effect, or a 0/1 feature's, is the change from the reference. Any other number's is the slope."""
    data, labels, averages = model.data, tuple(_classes(model)), []
    rows = dict(data.feature_columns(slice(None)))
    numbers = {name: column for name in data.design.features if isinstance(column := rows[name], np.ndarray)}
    graded = {name: _filled(x) for name, x in numbers.items() if not np.isin(x[~np.isnan(x)], (0, 1)).all()}
    is_smooth = model.family.has_likelihood or model.family.is_linear
    is_flat = bool(graded) and not is_smooth and _is_flat(model, candidates, rows, graded)
    stepped = [name for name in graded if is_flat or _jumps(data.design, name)]
    for name in data.design.features:
        if name in graded:
            low, high = _across_one_sd(graded[name]) if name in stepped else _nudged(graded[name])
            scenario, baseline = rows | {name: high}, rows | {name: low}
            averages.append(Average((scenario,), labels, baseline, high - low, is_slope=name not in stepped))
            continue
        reference, *others = (rows | {name: level} for level in _at_each_level(model, name))
        averages += [Average(tuple(others), labels, reference)] if others else []
    return Effects(effect_terms(model), averages, stepped)


def effect_terms(model: Model) -> list[str]:
    """Named as the coefficients of a model without interactions are."""
    design, terms = model.data.design, []
    for name in design.features:
        text = next((factor.text for factor in design.factors if factor.root == Variable(name)), name)
        levels = model.encoder.levels.get(name)
        terms += [name] if levels is None else [f"{text}[T.{level}]" for level in levels[1:]]
    return [prefix + term for term in terms for prefix in _classes(model).values()]


def _classes(model: Model) -> dict[int, str]:
    """Those whose probabilities have effects, each with what its terms start with."""
    classes = model.data.classes
    return {k: f"{name}: " for k, name in enumerate(classes)} if len(classes) > 2 else {model.data.positive: ""}


def _filled(x: Floats) -> Floats:
    return np.where(np.isnan(x), np.nanmean(x), x) if np.isnan(x.sum()) else x


def _at_each_level(model: Model, name: str) -> list[Values]:
    """The column with one level in every row, for each. The reference is first."""
    column, rows = model.data.columns[name], len(model.data)
    if not isinstance(column, pd.Categorical):
        return [np.broadcast_to(value, rows) for value in (0.0, 1.0)]
    return [
        pd.Categorical([level], dtype=column.dtype)[np.zeros(rows, np.intp)] for level in model.encoder.levels[name]
    ]


def _nudged(x: Floats) -> tuple[Floats, Floats]:
    """In proportion to each value, so that a logarithm keeps its digits near 0."""
    spread = x.std() or 1.0
    step = np.maximum(NUDGE * np.abs(x).clip(SMALLEST_VALUE * spread, spread), 1e3 * np.spacing(np.abs(x)))
    return x - step, x + step


def _across_one_sd(x: Floats) -> tuple[Floats, Floats]:
    """Half an SD each way, and no further than the data go."""
    half = x.std() / 2
    return ((x - half).clip(x.min()), (x + half).clip(max=x.max())) if half else _nudged(x)


def _jumps(design: Design, name: str) -> bool:
    """Whether a term, such as I(x > 2), jumps with this column."""
    calls = (call for factor in design.factors for call in factor.calls(*JUMPS))
    return any(Variable(name) in walk(call) for call in calls)


def _is_flat(model: Model, candidates: list[int], rows: Columns, numbers: dict[str, Floats]) -> bool:
    """Whether a nudge leaves most predictions as they are, as a tree's. A derivative then misses every step."""
    sides = zip(*map(_nudged, numbers.values()), strict=True)
    fits = model.fit(model.whole, candidates)
    low, high = (fits(encoded(model.encoder, {**rows, **dict(zip(numbers, side, strict=True))})) for side in sides)
    unmoved = np.isclose(low, high, rtol=1e-14, atol=0).reshape(*low.shape[:2], -1).all(axis=2)
    return bool((unmoved.mean(axis=1) > 0.5).any())
