import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.config.compose import compose
from resample_pipeline.config.documents import to_yaml
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.saving import saved_tree

OFF = {"tracking": {"enabled": False}}


def labels(source, *overrides):
    return [" ".join(plan.varied.values()) for plan in compose(source, overrides)]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("model=linear,knn resampling=holdout,loocv", ["linear holdout", "linear loocv", "knn holdout", "knn loocv"]),
        ("resampling.k=range(2,5)", ["2", "3", "4"]),
        ("sweep.resampling.k=[2,3]", ["2", "3"]),
        ("sweep.seeds=1,2", ["1", "2"]),
        ("data.features=[a],[a,b]", ["[a]", "[a, b]"]),
        ("data.formula=y~x,y~poly(x,2)", ["y~x", "y~poly(x,2)"]),
        ("data.sample=null,50", ["default", "50"]),
        ("resampling.unit=auto,row", ["auto", "row"]),
        ("resampling=kfold,loocv resampling.k=2,3", ["kfold 2", "kfold 3", "loocv"]),
        ("resampling={name:kfold,k:2},{name:kfold,k:3},loocv", ["kfold(k=2)", "kfold(k=3)", "loocv"]),
        ("data.path=a/t.csv,b/t.csv,u.csv", ["t.csv #1", "t.csv #2", "u.csv"]),
        ("experiment=auto_polynomial resampling=loocv", [""]),
        ("experiment=auto_polynomial ~sweep", [""]),
        ("experiment=auto_polynomial model=linear,knn ~sweep.resampling", ["linear", "knn"]),
    ],
)
def test_jobs_and_their_labels(typed, expected):
    assert labels(None, *typed.split()) == expected


def test_a_setting_beside_a_sweep_goes_to_the_members_that_have_it():
    members = [{"name": "kfold", "k": 3, "label": "three"}, "group_kfold", "loocv"]
    tree = {"resampling": {"k": 5}, "sweep": {"resampling": members}}
    assert [dict(plan.config.resampling).get("k") for plan in compose(tree)] == [3, 5, None]
    assert [dict(plan.config.resampling).get("k") for plan in compose(tree, ["resampling.k=7"])] == [7, 7, None]
    assert labels(tree) == ["three", "group_kfold", "loocv"]
    plans = compose(None, ["model=knn,polynomial,linear", "model.grid.k=1,2", "model.grid.degree=3"])
    assert [plan.config.model.grid for plan in plans] == [{"k": [1, 2]}, {"degree": [3]}, {}]


@pytest.mark.parametrize(
    "tree",
    [
        {"resampling": {"k": 5}, "sweep": {"resampling": ["holdout", "loocv"]}},
        {"sweep": {"resampling": [{"name": "loocv", "k": 5}, "kfold"]}},
    ],
)
def test_a_setting_that_its_members_lack_is_refused(tree):
    with pytest.raises(rp.ResampleError, match='no key "k"'):
        compose(tree)


def test_a_member_with_no_name_merges_into_the_section():
    members = [{"features": ["weight"], "label": "weight"}, {"sample": 50}]
    plans = compose({"data": {"name": "auto", "target": "year"}, "sweep": {"data": members}})
    found = [(plan.varied["data"], plan.config.data.name, plan.config.data.target) for plan in plans]
    assert found == [("weight", "auto", "year"), ("sample=50", "auto", "year")]


@pytest.mark.parametrize(
    "typed",
    [
        "model=knn model.grid.k=1,2 at.a.horsepower=90 uncertainty=bootstrap uncertainty.draws=5",
        "model=linear,polynomial resampling=holdout,loocv,kfold,out_of_bag",
        "resampling=bootstrap,pseudo_bayes resampling.draws=20 statistics.a.b=coef('horsepower')",
        "data.time=year resampling=time_series,kfold",
    ],
)
def test_a_saved_config_gives_the_same_jobs_and_labels(tmp_path, typed):
    def saved(source, *overrides):
        jobs = prepare(compose(source, overrides))
        return [job.saved_config() for job in jobs], [job.varied for job in jobs]

    first = saved({"data": "auto"}, *typed.split())
    (file := tmp_path / "config.yaml").write_text(to_yaml(saved_tree(*first)), encoding="utf-8")
    assert saved(saved_tree(*first)) == saved(file) == first


def test_a_saved_config_keeps_odd_names(tmp_path):
    frame = pd.DataFrame({"${x}": [1, 2, 4, 3], "no": [2, 3, 5, 9], "007": [0, 1, 1, 0]})
    first = rp.run(OFF | {"data": {"target": "no"}, "resampling": "loocv"}, data=frame)
    (file := tmp_path / "config.yaml").write_text(to_yaml(first.config), encoding="utf-8")
    assert rp.run(first.config, data=frame).to_dict() == rp.run(file, data=frame).to_dict() == first.to_dict()


def test_an_override_of_a_saved_sweep_leaves_no_stale_label():
    saved = rp.run(OFF, "data=auto", "model=linear,baseline", "resampling=holdout,loocv").config
    assert labels(saved, "model=knn") == ["holdout", "loocv"]


def test_sweeps_over_simulated_data():
    simulate = {"n": 30, "features": {"x": "uniform(0, 1)"}, "mean": "x"}
    members = [{"label": "wide", "simulate": {"features": {"z": "normal(0, 1)"}, "ar": 0.5}}, {"label": "plain"}]
    plans = compose({"data": {"simulate": simulate}, "sweep": {"data": members}}, ["data.simulate.mean=sin(2 * x),0"])
    found = [
        (*plan.varied.values(), *plan.config.data.simulate.features, plan.config.resampling.name) for plan in plans
    ]
    assert found == [
        ("wide", "sin(2 * x)", "z", "time_series"),
        ("wide", "0", "z", "time_series"),
        ("plain", "sin(2 * x)", "x", "kfold"),
        ("plain", "0", "x", "kfold"),
    ]
    assert {plan.config.data.simulate.n for plan in plans} == {30}
    first = rp.run(OFF | {"data": {"simulate": simulate}}, "data.simulate.n=20,30")
    assert rp.run(first.config).to_dict() == first.to_dict()
