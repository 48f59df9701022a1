"""Importance, segments, learning curves and permutation tests, against theory and plain loops."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, sem
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import FAMILIES, SPLITS, column, config, predictions, run, run_family, table

import resample_pipeline as rp
from resample_pipeline.output.folders.reading import read_results

FRAME = table(120)
EVERY = {"importance": True, "segments": ["kind", "z"], "learning_curve": True}


def linear_rows(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.normal(size=rows), "z": rng.normal(size=rows), "kind": rng.choice(list("pqr"), rows)}
    )
    return frame.assign(y=2 * frame.x + 3 * (frame.kind == "p") + rng.normal(size=rows), fold=np.arange(rows) % 4)


def test_importance_is_twice_the_variance_that_a_column_explains():
    result = run(linear_rows(20_000), features=["z", "kind", "x"], diagnostics={"importance": True})
    assert [row.feature for row in result.importance] == ["x", "kind", "z"]
    assert_allclose(column(result.importance, "value"), [8, 4, 0], rtol=0.03, atol=0.002)
    # A row's influence is 8 x² + 4 x e, and a shuffle's own noise adds to that.
    assert np.sqrt(144 / 20_000) < result.importance[0].se < 1.4 * np.sqrt(144 / 20_000)


def test_a_trees_levels_have_an_importance_too():
    model = {"name": "boosting", "params": {"trees": 40}}
    result = run(linear_rows(2000), model, features=["z", "kind", "x"], diagnostics={"importance": True})
    assert_allclose(column(result.importance, "value"), [8, 4, 0], rtol=0.15, atol=0.05)


def test_the_luck_of_a_selection_is_no_importance():
    rng, model, alarms = np.random.default_rng(0), {"name": "knn", "grid": {"k": "range(1, 40, 2)"}}, []
    sections = {"metrics": ["mcc"], "decision": {"threshold": "tune"}, "assessment": {"method": "bbc"}}
    for _ in range(25):
        frame = pd.DataFrame(rng.normal(size=(150, 2)), columns=["x", "z"]).assign(y=rng.permutation(150) % 2)
        result = run(frame, model, "kfold", diagnostics={"importance": True}, **sections)
        alarms += [row.ci_low > 0 for row in result.importance]
    assert np.mean(alarms) <= 0.05


def test_a_column_in_several_terms_is_shuffled_in_all():
    frame = linear_rows(8000).assign(y=lambda rows: rows.x * rows.z + rows.x**2)
    result = run(frame, formula="y ~ x * z + I(x^2)", metrics=["rmse"], diagnostics={"importance": True})
    assert {row.feature: row.value for row in result.importance} == pytest.approx({"x": 6**0.5, "z": 2**0.5}, rel=0.05)


def test_a_column_that_is_constant_in_each_fold_still_counts():
    frame = linear_rows(600).assign(site=np.arange(600) % 6).assign(x=lambda rows: rows.site, y=lambda rows: rows.x)
    result = run(frame, resampling="loocv", group="site", diagnostics={"importance": True})
    assert result.importance[0].value == pytest.approx(2 * np.var(np.arange(6)), rel=0.05)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("family", ["linear", "polynomial", "ridge", "lasso", "poisson", "logistic", "tree-classes"])
def test_fast_paths_and_workers_change_no_diagnostic(family, weights):
    sections = {"features": ["x", "z", "kind"], "weights": weights, "assessment": {"method": "bbc"}}
    fast, plain = (
        run_family(FRAME, family, diagnostics=EVERY | {"permutations": 9}, **sections | way)
        for way in ({"workers": 2}, {"fast": False})
    )
    for name in ("importance", "segments", "learning_curve"):
        for field in ("value", "ci_low"):
            assert_allclose(column(getattr(fast, name), field), column(getattr(plain, name), field), 1e-5, 1e-7)
    assert fast.assessment.p_value == plain.assessment.p_value


@pytest.mark.parametrize("name", SPLITS)
def test_every_scheme_has_diagnostics_and_class_pictures(name):
    scheme, roles = SPLITS[name]
    decision = {"costs": {"false_negative": 2}}
    given = config("logistic", scheme, target="label", decision=decision, diagnostics=EVERY, **roles)
    results = rp.run(given, data=FRAME)
    result = results.runs[0]
    assert {row.feature for row in result.importance} == {"x", "z"}
    assert len(result.learning_curve) >= 4
    scored = sum(row.rows for row in result.segments if (row.column, row.metric) == ("kind", "cost"))
    assert result.tables["calibration"]().rows.sum() == pytest.approx(result.tables["confusion"]().rows.sum(), rel=0.5)
    assert scored >= result.tables["confusion"]().rows.sum() - 1e-9
    for picture in ("roc", "classes", "importance", "segments", "learning_curve"):
        assert results.plot(picture).axes


def test_segments_are_the_held_out_rows_of_each_level():
    frame = FRAME.assign(kind=FRAME.kind.mask(FRAME.index < 9))
    names = ["f1", "log_loss"]
    result = run(frame, "logistic", target="label", metrics=names, weights="w", diagnostics={"segments": ["kind", "z"]})
    frame = frame.assign(p=predictions(result).squeeze(), y=frame.label == "yes")
    parts = [*frame.groupby(frame.kind.fillna("missing")), *frame.groupby(pd.qcut(frame.z, 4), observed=True)]
    expected = [
        score(rows.y, said, sample_weight=rows.w)
        for _, rows in parts
        for score, said in ((metrics.f1_score, rows.p > 0.5), (metrics.log_loss, rows.p))
    ]
    assert_allclose(column(result.segments, "value"), expected)
    assert [row.level for row in result.segments[::2]][:4] == ["a", "b", "c", "(missing)"]
    assert result.segments[-1].level.endswith(f" to {frame.z.max():.4g}")


@pytest.mark.parametrize("roles", [{"group": "shop"}, {"formula": "y ~ x + C(shop)"}])
def test_numbered_levels_are_not_cut_at_their_quartiles(roles):
    frame = FRAME.assign(shop=FRAME.index % 15)
    result = run(frame, resampling={"name": "kfold", "k": 3}, diagnostics={"segments": ["shop"]}, **roles)
    assert [row.level for row in result.segments] == list(map(str, range(15)))


@pytest.mark.parametrize(("group", "sizes"), [(None, [2, 3]), ("site", [16, 24])])
def test_a_segment_of_two_units_has_no_interval(group, sizes):
    frame = table(64)
    units = pd.factorize(frame[group])[0] if group else frame.index
    frame["part"] = np.select([units < 2, units < 5], ["a", "b"], "c")
    two, three, _ = run(
        frame, resampling={"name": "kfold", "k": 4}, group=group, diagnostics={"segments": ["part"]}
    ).segments
    assert [two.rows, three.rows] == sizes
    assert (two.ci_low, two.ci_high) == (None, None)
    assert two.value > 0
    assert three.ci_low < three.value < three.ci_high


def test_the_learning_curve_of_least_squares_follows_theory():
    rng, curves = np.random.default_rng(0), []
    for _ in range(30):
        frame = pd.DataFrame(rng.normal(size=(300, 9)), columns=[*"abcdefgh", "y"])
        result = run(frame, resampling="kfold", features=list("abcdefgh"), diagnostics={"learning_curve": True})
        curves.append([column(result.learning_curve, name) for name in ("value", "train")])
        assert result.learning_curve[-1].value == pytest.approx(result.curve[0].value)
    n = column(result.learning_curve, "rows")
    misses = np.mean(curves, axis=0) - [(1 + 1 / n) * (n - 2) / (n - 10), 1 - 9 / n]
    assert (np.abs(misses) < 3 * sem(curves)).all()


def test_a_forecast_learns_from_its_latest_times():
    frame = pd.DataFrame({"day": range(100), "y": np.arange(100.0)})
    scheme = {"name": "time_series", "initial": 80, "horizon": 20}
    result = run(frame, "baseline", scheme, time="day", features=["day"], diagnostics={"learning_curve": True})
    expected = [
        np.mean((np.arange(80, 100) - np.arange(80 - row.rows, 80).mean()) ** 2) for row in result.learning_curve
    ]
    assert_allclose(column(result.learning_curve, "value"), expected)


def test_few_arrangements_give_an_exact_p_value():
    frame = pd.DataFrame({"x": [0.1, 0.5, 1.2, 0.9, 2.0, 2.4, 1.1, 3.0], "y": [0, 0, 0, 0, 7, 7, 7, 7.0]})
    frame["fold"] = np.arange(8) % 4

    def error(y):
        return np.mean(
            (cross_val_predict(LinearRegression(), frame[["x"]], y, cv=PredefinedSplit(frame.fold)) - y) ** 2
        )

    errors = np.array([error(7.0 * np.isin(range(8), ones)) for ones in combinations(range(8), 4)])
    result = run(frame, features=["x"], assessment={"method": "auto"}, diagnostics={"permutations": 999})
    assert result.assessment.p_value == pytest.approx(np.mean(errors <= error(frame.y) + 1e-9))


def test_the_test_holds_its_size_with_groups_and_a_grid():
    rng, site, rejected = np.random.default_rng(0), np.arange(80) % 16, 0
    for _ in range(100):
        frame = pd.DataFrame({"site": site, "x": rng.normal(size=16)[site], "y": rng.normal(size=16)[site]})
        sections = {"assessment": {"method": "bbc"}, "diagnostics": {"permutations": 19}, "features": ["x"]}
        rejected += run(frame, FAMILIES["polynomial"][1], "kfold", group="site", **sections).assessment.p_value <= 0.2
    assert binomtest(rejected, 100, 0.2).pvalue > 0.01


@pytest.mark.parametrize("role", ["weights", "offset"])
def test_a_target_is_shuffled_with_its_weight_or_offset(role):
    frame = table(5).assign(y=[0, 0, 1, 4, 9.0], fold=range(5))
    weights, offset = (frame.w, 0) if role == "weights" else (None, frame.w)

    def error(order):
        x, y = frame[["x"]].iloc[list(order)], frame.y - offset
        fitted = cross_val_predict(LinearRegression(), x, y, cv=5, params={"sample_weight": weights})
        return metrics.mean_squared_error(y, fitted, sample_weight=weights)

    errors = np.array([error(order) for order in permutations(range(5))])
    roles = {"formula": "y ~ x", "weights": "w"} if role == "weights" else {"formula": "y ~ x + offset(w)"}
    result = run(frame, assessment={"method": "auto"}, diagnostics={"permutations": 999}, **roles)
    assert result.assessment.p_value == pytest.approx(np.mean(errors <= errors[0] + 1e-9))


def test_diagnostics_are_stored_and_shown(tmp_path):
    FRAME.rename(columns={"kind": "=kind <b>"}).to_csv(tmp_path / "rows.csv", index=False)
    diagnostics = EVERY | {"segments": ["=kind <b>"], "permutations": 19}
    given = config("linear", "kfold", assessment={"method": "auto"}, diagnostics=diagnostics)
    given["data"]["path"] = str(tmp_path / "rows.csv")
    results = rp.run(given, out=tmp_path / "out")
    assert read_results(tmp_path / "out").runs[0].segments == results.runs[0].segments
    assert list(pd.read_csv(tmp_path / "out" / "importance.csv").feature) == ["x", "z"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Error by =kind &lt;b&gt;" in report
    assert "p = 0.050)" in report


def test_the_points_of_the_roc_curve_are_scikit_learns():
    result = run(FRAME, "logistic", target="label", weights="w")
    points, y, p = result.tables["thresholds"](), FRAME.label == "yes", predictions(result).squeeze()
    area = metrics.auc(1 - points.specificity, points.recall)
    assert area == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=FRAME.w))


def test_held_out_predictions_carry_ids_groups_and_times():
    frame = FRAME[["x", "label", "site", "day"]].assign(
        customer_id=np.arange(120) * 7, z=FRAME.z.mask(FRAME.index == 3)
    )
    given = config("logistic", "loocv", target="label", features=None, group="site", time="day")
    result = rp.run(given | {"decision": {"threshold": 0.3}}, data=frame).runs[0]
    held_out = result.tables["predictions"]()
    names = ["customer_id", "site", "day"]
    assert held_out[names].to_numpy().tolist() == frame[names].drop(3).to_numpy().tolist()
    assert list(held_out.predicted == "yes") == list(held_out["p_yes (degree=1)"] >= 0.3)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"diagnostics": {"segments": ["knd"]}}, 'diagnostics.segments: no column "knd"'),
        ({"diagnostics": {"permutations": 9}, "time": "day", "resampling": "kfold"}, "lose their order"),
        ({"diagnostics": {"importance": True}, "resampling": "bootstrap"}, "diagnostics: .* held-out rows"),
    ],
)
def test_refusals(sections, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(FRAME, **sections)


def test_shuffles_within_groups_cannot_test_the_groups_traits():
    frame = FRAME.assign(x=FRAME.groupby("site").y.transform("mean"))
    with pytest.raises(rp.ResampleError, match="within each site, where no feature varies"):
        run(frame, "linear", "loocv", features=["x"], group="site", assessment="auto", diagnostics={"permutations": 9})
