"""An exported model predicts as the fitted one does, with nothing else to hand."""

import json
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import FAMILIES, FOLDS, config, table

import resample_pipeline as rp
from resample_pipeline.portable.saved import Saved, read_saved

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore::UserWarning")]
FEATURES = ["x", "z", "kind"]
OWN_CODE = """
import numpy as np
import export_sizes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def squares(x):
    return np.power(x, export_sizes.power())

pipeline = make_pipeline(FunctionTransformer(squares), LinearRegression())
"""


@pytest.fixture(autouse=True)
def _path_restored(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def check_round_trip(frame, new, *arguments, **sections):
    model = rp.fit(rp.run(config(*arguments, **sections), data=frame), data=frame)
    Saved(model, "").write(Path("saved"))
    loaded = read_saved(Path("saved"), trust=False).model
    assert_frame_equal(loaded.predict(new), model.predict(new), check_exact=True)
    assert type(loaded.estimator) is type(model.estimator)


def export(frame, *arguments, **sections):
    results = rp.run(config(*arguments, **sections), data=frame)
    rp.export(results, "model", data=frame)
    return rp.fit(results, data=frame)


def contents():
    return b"".join(path.read_bytes() for path in Path("model").rglob("*") if path.is_file())


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_loads_without_trust(family):
    target, model = FAMILIES[family]
    groups = {"group": "site", "resampling": FOLDS | {"unit": "row"}} if family == "mixed" else {}
    check_round_trip(table(), table(seed=1), model, target=target, features=FEATURES, **groups)


@pytest.mark.parametrize(
    "estimator",
    [
        "xgboost.XGBClassifier",
        "lightgbm.LGBMClassifier",
        "catboost.CatBoostClassifier",
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.gaussian_process.GaussianProcessClassifier",
        "sklearn.neural_network.MLPClassifier",
        "sklearn.ensemble.GradientBoostingClassifier",
        "sklearn.calibration.CalibratedClassifierCV",
    ],
)
def test_the_libraries_estimators_load_without_trust(estimator):
    steps = ["sklearn.preprocessing.SplineTransformer", "sklearn.feature_selection.SelectKBest"]
    params = {"iterations": 5} if "catboost" in estimator else {}
    model = {"name": "sklearn", "estimator": estimator, "steps": steps, "params": params}
    check_round_trip(table(), table(seed=1), model, target="label")


def test_a_pipeline_of_raw_columns_loads_without_trust():
    numbers = make_column_selector(dtype_include=np.number)
    search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="neg_log_loss", cv=2)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), (SimpleImputer(), numbers))
    model = {"name": "sklearn", "estimator": make_pipeline(encoder, search)}
    check_round_trip(table(), table(seed=1), model, target="trio", features=FEATURES)


@pytest.mark.parametrize("target", ["y", "label"])
def test_an_ensemble_loads_without_trust(target):
    sections = {"sweep": {"model": ["knn", "tree"]}, "ensemble": {"method": "ebma"}}
    check_round_trip(table(), table(seed=1), None, target=target, **sections)


def test_a_formula_and_a_transform_load_without_trust():
    formula = "w ~ ns(x, 3) + poly(z, 2) + scale(y):kind + I(day - mean(day))"
    check_round_trip(table(), table(seed=1), {"name": "linear", "transform": "log"}, formula=formula)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
def test_lags_keep_only_their_latest_values(zone):
    days = pd.date_range("2024-01-01", periods=25, tz=zone)
    frame = table().assign(day=days[:-1].repeat(2), site=["a", "b"] * 24)
    with pytest.warns(UserWarning, match="latest values of y"):
        model = export(frame, "linear", {"name": "time_series"}, formula="y ~ lag(y, 2)", time="day", group="site")
    new = pd.DataFrame({"day": days[-1], "site": ["b", "a"]})
    assert_frame_equal(mlflow.pyfunc.load_model("model").predict(new), model.predict(new))
    assert model.predict(new).prediction.notna().all()
    assert values_held(frame.y) == set(frame.y[-4:])


def values_held(column):
    with np.load("model/data/model/arrays.npz") as arrays:
        return {value for array in arrays.values() for value in array.flat} & {*column}


@pytest.mark.parametrize(("family", "holds_rows"), [("forest", False), ("knn", True), ("sklearn", True)])
def test_export_says_when_a_model_holds_rows(family, holds_rows, recwarn):
    export(frame := table(), FAMILIES[family][1])
    assert any("training rows" in str(warning.message) for warning in recwarn) == holds_rows
    assert holds_rows or not values_held(frame.x)


def test_mlflow_takes_columns_as_people_send_them():
    frame = table().assign(flag=lambda rows: rows.w > 1, when=pd.date_range("2024-01-01", periods=48))
    frame.loc[::5, ["count", "kind"]] = None
    model = export(frame, "logistic", target="label", features=["day", "count", "kind", "flag", "when"])
    served, want = mlflow.pyfunc.load_model("model"), model.predict(frame)
    frame.to_csv("new.csv", index=False)
    records = json.loads(frame.to_json(orient="records", date_format="iso"))
    for new in (frame, frame.convert_dtypes(), frame.astype({"kind": "category"}), pd.read_csv("new.csv"), records):
        assert_frame_equal(served.predict(new), want.astype({"prediction": object}))
    assert served.predict(records[0]).p_yes[0] == pytest.approx(want.p_yes[0])  # with no count and no kind
    assert served.metadata.get_output_schema().input_names() == [*want]
    with pytest.raises(mlflow.MlflowException, match='column "day"'):
        served.predict(frame.assign(day="soon"))


def test_a_model_of_no_columns_predicts_the_mean():
    export(frame := table(), "baseline")
    assert list(mlflow.pyfunc.load_model("model").predict(frame[:2]).prediction) == pytest.approx([frame.y.mean()] * 2)


def test_the_estimator_can_be_reached():
    export(frame := table(), {"name": "sklearn", "estimator": "sklearn.linear_model.LinearRegression"})
    want = pytest.approx(LinearRegression().fit(frame[["x", "z"]], frame.y).coef_)
    assert rp.load("model").estimator[-1].coef_ == want
    assert mlflow.pyfunc.load_model("model").get_raw_model().estimator[-1].coef_ == want


def test_own_code_travels_with_the_model_and_needs_trust(cli, folder):
    Path("export_steps.py").write_text(OWN_CODE)
    Path("export_sizes.py").write_text("def power():\n    return 2\n")
    Path("uv.lock").write_text("a private index")
    Path("pyproject.toml").write_text("")
    cli(
        "run",
        "small.yaml",
        "model=sklearn",
        "model.estimator=export_steps:pipeline",
        "tracking=off",
        "--out=o",
        "--trust",
    )
    assert "--trust" in cli("export", "o", "--out=model").refusal
    assert "--trust" in cli("export", folder / "o", "--out=model", "--trust").err
    for name in ("export_steps", "export_sizes"):
        Path(f"{name}.py").unlink()
        del sys.modules[name]
    assert "--trust" in cli("predict", "model", "rows.csv").refusal
    rows = pd.read_csv("rows.csv")
    want = np.polyval(np.polyfit(rows.x**2, rows.y, 1), rows.x**2)
    assert list(rp.predict("model", rows, trust=True).prediction) == pytest.approx(want)
    assert not [text for text in (str(folder), sys.prefix, "a private index") if text.encode() in contents()]


def test_a_value_from_the_environment_stays_out(cli, monkeypatch):
    monkeypatch.setenv("KERNEL", "linear")
    model = ["model=sklearn", "model.estimator=sklearn.svm.SVR", "model.params.kernel=${oc.env:KERNEL}"]
    cli("run", "small.yaml", *model, "tracking=off", "--out=o", "--trust")
    assert "${oc.env:KERNEL}" in cli("export", "o", "--out=model", "--trust").refusal
    assert not Path("model").exists()


def test_a_credential_that_own_code_read_stays_out(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "not-a-real-token")
    pipeline = make_pipeline(FunctionTransformer(lambda x: x * len(token)), LinearRegression())
    with pytest.raises(rp.ResampleError, match="the value of SHOP_TOKEN,"):
        export(table(), {"name": "sklearn", "estimator": pipeline})


def test_a_pipelines_cache_stays_out(folder):
    pipeline = make_pipeline(SimpleImputer(), LinearRegression(), memory=str(folder / "cache"))
    export(table(), {"name": "sklearn", "estimator": pipeline})
    assert rp.load("model").estimator.memory is None
