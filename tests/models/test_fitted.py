"""A fitted model can be pickled, and holds no training rows that it does not need."""

import pickle

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from support import FAMILIES, config, table

from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare

DESIGNS = {
    "columns": {"features": ["x", "z", "kind"]},
    "filled": {"features": ["x", "z", "kind"], "missing": "impute"},
    "formula": {"formula": "{} ~ scale(x) + ns(z, 2) + kind", "target": None},
    "time": {"time": "day"},
}


def fitted(frame, family, design="columns", model=None, **keys):
    target, usual = FAMILIES[family]
    keys |= {"target": target, "group": "site"} | DESIGNS[design]
    if design == "formula":
        keys["formula"] = keys["formula"].format(target)
    if design == "filled":
        frame = frame.assign(x=frame.x.mask(frame.index % 7 == 0))
    (job,) = prepare(compose(config(model or usual, {"name": "holdout"}, **keys), (), None), frame)
    return job.procedure.fit(job.problem, job.problem.all_rows, [len(job.candidates) - 1])


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("family", FAMILIES)
def test_it_predicts_the_same_after_pickling(family, design, fast):
    model, new = fitted(table(120), family, design, fast=fast), table(30, seed=1)[["site", "kind", "z", "x"]]
    predictions = model.predict(new)
    assert predictions.filter(regex="^prediction$|^p_").notna().all(axis=None)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(new), predictions, check_exact=True)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("family", [name for name in FAMILIES if not name.startswith("knn")])
def test_its_pickle_does_not_grow_with_the_rows(family, design, fast):
    """Trees are held to one size, and an SVR, whose support vectors are rows, gives way to a ridge."""
    model = {
        "forest": {"name": "forest", "params": {"trees": 2, "max_leaf_nodes": 4}},
        "boosting": {"name": "boosting", "params": {"trees": 2, "max_leaf_nodes": 4, "max_bins": 16}},
        "sklearn": {"name": "sklearn", "estimator": "sklearn.linear_model.Ridge"},
    }.get(FAMILIES[family][1]["name"])
    few, many = (len(pickle.dumps(fitted(table(rows), family, design, model, fast=fast))) for rows in (300, 1500))
    assert many - few < 100


def test_lags_survive_pickling():
    frame = table(60).assign(day=np.arange(60))
    keys = {"formula": "y ~ lag(y, 1) + x", "time": "day"}
    (job,) = prepare(compose(config("linear", {"name": "holdout"}, **keys), (), None), frame[:50])
    model = pickle.loads(pickle.dumps(job.procedure.fit(job.problem, job.problem.all_rows, [0])))
    design = np.column_stack([np.ones(60), frame.y.shift(), frame.x])
    expected = design[50:] @ np.linalg.lstsq(design[1:50], frame.y[1:50])[0]
    np.testing.assert_allclose(model.predict(frame[50:]).prediction, expected)
