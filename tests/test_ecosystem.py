"""Working with scikit-learn, notebooks and editors."""

from importlib.resources import files

import jsonschema
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import resample_pipeline as rp
from resample_pipeline.config.documents import read_yaml
from resample_pipeline.config.editor_schema import editor_schema
from resample_pipeline.cv import CV

RNG = np.random.default_rng(5)
FRAME = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["x", "y"]).assign(
    kind=RNG.choice(["a", "b", "c"], 60), site=np.arange(60) % 12, day=RNG.permutation(60) // 2
)
PLAIN = {"tracking": {"enabled": False}, "interval": "wald", "assessment": "none"}


def run(frame=FRAME, data=None, **config):
    return rp.run(PLAIN | {"data": {"target": "y", "features": ["x"], **(data or {})}} | config, data=frame)


def folds_of(results):
    return list(results.runs[0].tables["folds"]()["value"])


def sklearns(cv, estimator=None, features=FRAME[["x"]], groups=None):
    scoring = "neg_mean_squared_error"
    return list(
        -selection.cross_val_score(
            estimator or LinearRegression(), features, FRAME["y"], cv=cv, groups=groups, scoring=scoring
        )
    )


@pytest.mark.parametrize(
    ("name", "keys", "role"),
    [
        ("kfold", {"k": 4, "repeats": 2}, None),
        ("kfold", {"k": 4}, "group"),
        ("holdout", {"repeats": 3}, "group"),
        ("loocv", {}, None),
        ("time_series", {"gap": 1}, "time"),
        ("out_of_bag", {"draws": 5}, None),
    ],
)
def test_a_scheme_gives_scikit_learn_the_splits_that_it_gives_us(name, keys, role):
    ours = run(
        data={role: {"group": "site", "time": "day"}[role]} if role else {}, resampling={"name": name, **keys}, seeds=3
    )
    cv, groups = (
        CV(name, seed=3, time=FRAME["day"] if role == "time" else None, **keys),
        FRAME["site"] if role == "group" else None,
    )
    assert sklearns(cv, groups=groups) == pytest.approx(folds_of(ours))
    assert cv.get_n_splits(FRAME, FRAME["y"], groups) == len(folds_of(ours))


def test_a_scheme_serves_a_grid_search_and_stratifies_classes():
    search = selection.GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=CV(k=3)).fit(FRAME[["x"]], FRAME["y"])
    assert search.n_splits_ == 3
    labels = np.repeat(["rare", "common"], [6, 54])
    assert [(labels[test] == "rare").sum() for _, test in CV(k=3).split(FRAME, labels)] == [2, 2, 2]


@pytest.mark.parametrize(
    ("splitter", "repeats"),
    [
        (selection.KFold(4), 1),
        (selection.RepeatedKFold(n_splits=3, n_repeats=4, random_state=0), 4),
        (selection.ShuffleSplit(5, test_size=0.4, random_state=0), 5),
        (selection.TimeSeriesSplit(3), 1),
    ],
)
def test_scikit_learns_splitters_work_here_and_their_repeats_are_known(splitter, repeats):
    results = run(resampling=splitter)
    assert folds_of(results) == pytest.approx(sklearns(splitter))
    assert len(results.runs[0].replicates) == repeats


def test_a_splitter_is_seeded_and_may_not_cut_groups():
    first, again, other = (folds_of(run(resampling=selection.KFold(3, shuffle=True), seeds=seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert len(folds_of(run(data={"group": "site"}, resampling=selection.GroupKFold(3)))) == 3
    with pytest.raises(rp.ResampleError, match="both sides"), pytest.warns(UserWarning, match="groups"):
        run(data={"group": "site"}, resampling=selection.KFold(3))


def test_a_pipeline_that_picks_columns_by_name_gets_them_raw():
    frame = FRAME.assign(x=FRAME["x"].mask(FRAME.index % 7 == 0))
    columns = make_column_transformer((SimpleImputer(strategy="median"), ["x"]), (OneHotEncoder(), ["kind"]))
    pipeline, splitter = make_pipeline(columns, Ridge()), selection.KFold(4)
    at, draws = {"one": {"x": 1, "kind": "b"}}, {"name": "bootstrap", "draws": 5}
    data = {"features": ["x", "kind"], "missing": "impute"}
    results = run(frame, data, model=pipeline, resampling=splitter, at=at, uncertainty=draws)
    assert folds_of(results) == pytest.approx(sklearns(splitter, pipeline, frame[["x", "kind"]]))
    expected = pipeline.fit(frame[["x", "kind"]], frame["y"]).predict(pd.DataFrame([at["one"]]))
    assert list(results.estimates["estimate"]) == pytest.approx(expected)


def test_results_show_as_tables_and_a_picture_with_names_as_text():
    results = run(FRAME.rename(columns={"x": "<b>$x$"}), {"features": ["<b>$x$"]}, model="polynomial")
    page = results._repr_html_()
    assert all(part in page for part in ("<table>", "data:image/png", "&lt;b&gt;$x$"))
    assert "<b>" not in page
    assert "Selected degree" in repr(results)
    assert isinstance(results.plot(), Figure)
    assert results.plot("fit").axes[0].get_xlabel() == "<b>$x$"
    with pytest.raises(rp.ResampleError, match="nothing for draws"):
        results.plot("draws")


def test_the_editor_schema_takes_real_configs_and_catches_slips():
    validator = jsonschema.Draft202012Validator(editor_schema())
    validator.check_schema(validator.schema)
    for path in files("resample_pipeline.experiments").iterdir():
        if path.name.endswith(".yaml"):
            validator.validate(read_yaml(path).content)
    validator.validate(run(model="knn").config)
    slips = [
        {"resampling": {"name": "kfold", "repeets": 2}},
        {"select": "best"},
        {"data": {"taget": "y"}},
        {"modle": "knn"},
    ]
    assert not any(map(validator.is_valid, slips))


def test_a_result_in_memory_predicts_compares_and_reproduces():
    line, curve = run(model="linear"), run(model="spline")
    expected = LinearRegression().fit(FRAME[["x"]], FRAME["y"]).predict(FRAME[["x"]])
    assert list(rp.predict(line, FRAME, data=FRAME)["prediction"]) == pytest.approx(expected)
    assert rp.compare(line, curve).best
    assert rp.reproduce(line, data=FRAME).agrees
    assert curve.plot()._repr_png_().startswith(b"\x89PNG")
