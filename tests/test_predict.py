import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import resample_pipeline as rp

QUICK = ["tracking=off", "plots.show=[]", "interval.method=wald", "assessment.method=none", "resampling.k=3"]
NEW = pd.DataFrame({"x": [-1.0, 0.5, 3.0]}, index=[7, 8, 9])


def polynomial(degree):
    rows = pd.read_csv("rows.csv")
    return np.polyval(np.polyfit(rows["x"], rows["y"], degree), NEW["x"])


@pytest.fixture
def shops(folder):
    rng = np.random.default_rng(1)
    shop, x = np.tile(list("qcfabm"), 10), rng.normal(size=60).round(2)
    y = x + np.tile([3, -2, 0, 1, -4, 2], 10) + rng.normal(size=60)
    frame = pd.DataFrame({"shop": shop, "x": x, "y": y, "sold": np.where(x + rng.normal(size=60) > 0, "yes", "no")})
    frame.to_csv("shops.csv", index=False)
    return frame


def fit(*words):
    return rp.run(None, "data.path=shops.csv", *QUICK, *words, out="out")


@pytest.mark.parametrize("words", [[], ["assessment.method=test"], ["execution.fast=false"]])
def test_the_selected_point_is_fitted_to_all_rows(folder, words):
    degree = rp.run("small.yaml", "tracking=off", *words, out="out").runs[0].selected.params["degree"]
    predicted = rp.predict("out", NEW)
    assert list(predicted.index) == [7, 8, 9]
    assert_allclose(predicted["prediction"], polynomial(degree), rtol=1e-9)


def test_a_sweep_uses_its_best_job(project, cli):
    best = rp.run("small.yaml", "model=baseline,polynomial,linear").runs[1]
    NEW.to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", "last", "new.csv").out))
    assert_allclose(printed["prediction"], polynomial(best.selected.params["degree"]), rtol=1e-9)
    unpaired = rp.run("small.yaml", "resampling.k=3,4")
    assert unpaired.runs[0].run_id[:8] in cli("predict", "last", "new.csv").refusal


def test_classes_agree_with_statsmodels(shops):
    import statsmodels.formula.api as smf

    fit("data.target=sold", "data.features=[x,shop]")
    oracle = smf.logit("I(1 * (sold == 'yes')) ~ x + shop", shops).fit(disp=False).predict(shops[:4])
    predicted = rp.predict("out", shops[:4])
    assert list(predicted) == [*shops, "prediction", "p_no", "p_yes"]
    assert_allclose(predicted[["p_no", "p_yes"]].T, [1 - oracle, oracle], rtol=1e-6)
    assert list(predicted["prediction"]) == list(np.where(oracle > 0.5, "yes", "no"))


def test_a_mixed_model_knows_its_groups_by_name(shops):
    import statsmodels.formula.api as smf

    fit("data.target=y", "data.features=x", "data.group=shop", "model=mixed")
    oracle = smf.mixedlm("y ~ x", shops, groups="shop").fit(method="powell", ftol=1e-12)
    new = pd.DataFrame({"shop": ["m", "new", "c"], "x": 1.0})
    effects = [oracle.random_effects["m"].iloc[0], 0, oracle.random_effects["c"].iloc[0]]
    with pytest.warns(UserWarning, match=r"1 row\(s\) are in no shop"):
        assert_allclose(rp.predict("out", new)["prediction"], oracle.predict(new) + effects, rtol=1e-5)
    with pytest.warns(UserWarning, match=r"3 row\(s\) are in no shop"):
        assert_allclose(rp.predict("out", new[["x"]])["prediction"], oracle.predict(new), rtol=1e-5)


def test_gaps_are_left_empty_or_filled_as_in_the_run(shops, cli):
    Path("new.csv").write_text("id,x\na,1\nb,\n")
    fit("data.target=y", "data.features=x")
    done = cli("predict", "out", "new.csv", "--json")
    assert [row["prediction"] is None for row in done.json] == [False, True]
    assert "Rows that lack x get no prediction" in done.err
    Path("empty.csv").write_text("id,x\na,\nb,\n")
    assert [row["prediction"] for row in cli("predict", "out", "empty.csv", "--json").json] == [None, None]
    fit("data.target=y", "data.features=x", "data.missing=impute")
    done = cli("predict", "out", "new.csv", "--json")
    assert done.json[1]["prediction"] == pytest.approx(shops["y"].mean())
    assert "were filled" in done.err


def test_a_new_level_takes_the_average_effect(shops):
    fit("data.target=y", "data.features=shop")
    with pytest.warns(UserWarning, match="levels that the training rows lack"):
        predicted = rp.predict("out", pd.DataFrame({"shop": ["f", "zz"]}))
    assert_allclose(predicted["prediction"], [shops["y"][shops["shop"] == "f"].mean(), shops["y"].mean()])


def test_a_formula_keeps_its_scale_and_skips_undefined_rows(shops):
    rp.run({"data": {"path": "shops.csv", "formula": "log(y + 10) ~ log(x + 5)"}}, *QUICK, out="out")
    with pytest.warns(UserWarning, match="not a finite number|predictions are of log") as caught:
        predicted = rp.predict("out", pd.DataFrame({"x": [0, -6]}))["prediction"]
    line = np.polyfit(np.log(shops["x"] + 5), np.log(shops["y"] + 10), 1)
    assert_allclose(predicted, [np.polyval(line, np.log(5)), np.nan])
    assert len(caught) == 2


def test_the_output_keeps_the_inputs_cells_and_is_safe_for_spreadsheets(folder, cli):
    rp.run("small.yaml", "tracking=off", out="out")
    Path("new.csv").write_text("=cmd,code,prediction,x\n=1+1,007,old,-1.5\n@a,010,old,2\n")
    assert cli("predict", "out", "new.csv", "--out", "p/new.csv").status == 0
    written = pd.read_csv("p/new.csv", dtype=str)
    assert list(written) == [
        "'=cmd",
        "code",
        "input_prediction",
        "x",
        "prediction",
        "prediction_low",
        "prediction_high",
    ]
    assert list(written.iloc[0, :4]) == ["'=1+1", "007", "old", "-1.5"]
    assert cli("predict", "out", "new.csv", "--out", "new.parquet").status == 0
    assert_allclose(pd.read_parquet("new.parquet")["prediction"], written["prediction"].astype(float))


def test_the_recorded_data_are_verified_wherever_they_are(folder, cli):
    rp.run("small.yaml", "tracking=off", out="out")
    expected = polynomial(2)
    NEW.to_csv("new.csv", index=False)
    Path("rows.csv").rename("kept.csv")
    assert "data.path=FILE" in cli("predict", "out", "new.csv").refusal
    assert_allclose(rp.predict("out", "new.csv", "data.path=kept.csv")["prediction"], expected)
    pd.read_csv("kept.csv")[1:].to_csv("rows.csv", index=False)
    assert "is not what the run was made from" in cli("predict", "out", "new.csv").refusal


def test_a_run_of_a_frame(folder):
    frame = pd.read_csv("rows.csv")
    rp.run("small.yaml", "tracking=off", data=frame, out="out")
    assert_allclose(rp.predict("out", NEW, data=frame)["prediction"], polynomial(2))
    with pytest.raises(rp.ResampleError, match="pass that frame"):
        rp.predict("out", NEW)


def test_a_bootstrap_over_a_grid_needs_a_point(folder):
    rp.run("small.yaml", "resampling=bootstrap", "resampling.draws=50", "~interval", "tracking=off", out="out")
    with pytest.raises(rp.ResampleError, match=r"model\.grid\.degree=3"):
        rp.predict("out", NEW)
    assert_allclose(rp.predict("out", NEW, "model.grid.degree=3")["prediction"], polynomial(3))


def test_read_options_are_the_new_files(folder):
    rp.run("small.yaml", "tracking=off", out="out")
    with pd.ExcelWriter("new.xlsx") as book:
        (NEW * 2).to_excel(book, sheet_name="other", index=False)
        NEW.to_excel(book, sheet_name="new", index=False)
    assert_allclose(rp.predict("out", "new.xlsx", "data.read.sheet=new")["prediction"], polynomial(2))


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("w,z\n1,2\n", [], 'no column "x" in new.csv'),
        ("x,z\nlow,1\nhigh,2\n", [], "holds text"),
        ("x,z\n1,2\n", ["model=knn"], "would change the run"),
        ("x,z\n1,2\n", ["--out", "new.csv"], "would be overwritten"),
        ("x,z\n1,2\n", ["--out", "rows.csv"], "would be overwritten"),
        ("x,z\n1,2\n", ["--out", "p.xlsx"], ".csv or .parquet"),
    ],
)
def test_refusals(folder, cli, text, more, cause):
    rp.run("small.yaml", "tracking=off", out="out")
    Path("new.csv").write_text(text)
    assert cause in cli("predict", "out", "new.csv", *more).refusal


@pytest.mark.parametrize("members", ["model.grid.degree=[1,2]", "model=linear,polynomial"])
def test_an_ensemble_blends_its_calibrated_members(project, members):
    results = rp.run("small.yaml", members, "ensemble.method=ebma")
    lines = [
        own.weight * (own.intercept + own.slope * polynomial(own.params.get("degree", 1))) for own in results.ensemble
    ]
    assert len(lines) == 2
    assert_allclose(rp.predict("last", NEW)["prediction"], sum(lines), rtol=1e-9)
    assert rp.reproduce("last").agrees


def test_an_ensemble_of_classifiers_gives_the_positive_class_its_blend(shops):
    words = ["data.target=sold", "data.features=x", "model=logistic,lda", "ensemble.method=ebma"]
    shares = []
    for positive in ("yes", "no"):
        fit(*words, f"data.positive={positive}")
        shares.append(rp.predict("out", pd.DataFrame({"x": [-2, 2]}))[["p_no", "p_yes"]].to_numpy())
    assert_allclose(*shares, rtol=1e-6)
    assert_allclose(shares[0].sum(axis=1), 1)
    assert list(shares[0].argmax(axis=1)) == [0, 1]


def test_simulated_data_are_drawn_again(folder):
    truth = {"n": 50, "features": {"x": "uniform(-2, 2)"}, "mean": "1 + 2 * x", "noise": 1e-9}
    rp.run({"data": {"simulate": truth}}, *QUICK, out="out")
    assert_allclose(rp.predict("out", NEW)["prediction"], 1 + 2 * NEW["x"], rtol=1e-7)
    assert rp.reproduce("out").agrees


def test_a_refusal_comes_without_the_fits_warnings(folder, cli):
    rp.run("small.yaml", "tracking=off", out="out")
    assert "no series" in cli("predict", "out", "--steps=3").refusal
    assert "~$rows.csv" in cli("predict", "out", "~$rows.csv").refusal


def test_parquet_takes_columns_that_mix_numbers_and_text(folder):
    rp.run("small.yaml", "tracking=off", out="out")
    mixed = [1, "a", None]
    rp.predict("out", NEW.assign(cells=mixed, levels=pd.Categorical(mixed)), out="new.parquet")
    written = pd.read_parquet("new.parquet").fillna({"cells": "", "levels": ""})
    assert list(written["cells"]) == list(written["levels"]) == ["1", "a", ""]


def test_warnings_point_at_the_callers_line(shops):
    fit("data.target=y", "data.features=shop")
    new = pd.DataFrame({"shop": ["zz"]})
    with pytest.warns(UserWarning, match="levels that the training rows lack") as caught:
        rp.predict("out", new), rp.fit("out").predict(new)
    assert [warning.filename for warning in caught] == [__file__] * 2
