"""`data.missing: auto`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import config, predictions, refits, run, table

import resample_pipeline as rp

XZ = ["x", "z"]
DRAWS = {"name": "bootstrap", "draws": 20}


def lacking(**counts):
    frame = table(200)
    return frame.assign(**{name: frame[name].mask(frame.index < count) for name, count in counts.items()})


def held_out(frame, *steps):
    model = make_pipeline(*steps, LinearRegression())
    return refits(frame, lambda training, held: model.fit(training[XZ], training.y).predict(held[XZ]))


def test_a_few_incomplete_rows_are_dropped():
    data = run(lacking(x=10)).data
    assert (data.rows, data.dropped, data.filled) == (190, 10, 0)


def test_more_are_filled_and_marked_from_the_training_rows():
    frame = lacking(x=60)
    results = rp.run(config(), data=frame)
    assert (results.runs[0].data.rows, results.runs[0].data.filled) == (200, 60)
    assert_allclose(predictions(results.runs[0]).squeeze(), held_out(frame, SimpleImputer(add_indicator=True)))
    whole = make_pipeline(SimpleImputer(add_indicator=True), LinearRegression()).fit(frame[XZ], frame.y)
    with pytest.warns(UserWarning, match="filled"):
        assert_allclose(rp.predict(results, frame, data=frame).prediction, whole.predict(frame[XZ]))
    assert "rows, 60 missing values)" in str(results)
    assert "Warning: Filled 60 missing values" in str(results)


def test_a_missing_target_counts_toward_no_limit():
    assert run(lacking(y=120, x=124)).data.rows == 76
    assert run(lacking(y=120, x=150), resampling=DRAWS).data.rows == 50


@pytest.mark.parametrize("scheme", [{"resampling": DRAWS}, {"uncertainty": DRAWS}])
def test_standard_errors_drop_up_to_half_and_then_blame_the_columns(scheme):
    assert run(lacking(x=100), **scheme).data.rows == 100
    with pytest.raises(rp.ResampleError, match=r"in z \(101\), x \(3\)"):
        run(lacking(x=3, z=101), **scheme)
    assert run(lacking(z=101), missing="drop", **scheme).data.rows == 99


def test_the_jobs_of_a_sweep_keep_the_same_rows_and_each_does_alone():
    frame = lacking(x=6).assign(z=lambda frame: frame.z.mask(frame.index > 193))
    results = rp.run(config(features=None, sweep={"data.features": [["x"], ["z"]]}), data=frame)
    assert [job.data.rows for job in results.runs] == [200, 200]
    assert rp.run(results.runs[0].config, data=frame).runs[0].curve == results.runs[0].curve


def test_a_bootstrap_beside_it_costs_a_curve_no_rows():
    sweep = {"resampling": ["kfold", DRAWS]}
    results = rp.run(config(resampling="kfold", interval={}, sweep=sweep), data=lacking(x=60))
    assert [job.data.rows for job in results.runs] == [200, 140]


@pytest.mark.parametrize("imputer", [None, SimpleImputer(strategy="median")])
def test_a_pipeline_gets_missing_values_only_if_it_can_take_them(imputer):
    frame = lacking(x=60)
    model = make_pipeline(make_column_transformer((imputer or StandardScaler(), XZ)), LinearRegression())
    expected = held_out(frame, imputer or SimpleImputer())
    assert_allclose(np.ravel(predictions(run(frame, model))), expected)


@pytest.mark.parametrize(("encoding", "start"), [("native", "Left 60 missing"), ("dummies", "Filled 60 missing")])
def test_the_warning_says_what_trees_do_with_missing_values(encoding, start):
    result = run(lacking(x=60), {"name": "tree", "grid": {"leaves": [3]}, "encoding": encoding})
    assert [sentence.startswith(start) for sentence in result.warnings if "x (60)" in sentence] == [True]
