"""What trust opens: OmegaConf's resolvers and a model's `_target_`. What the environment holds is never kept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import resample_pipeline as rp
from resample_pipeline.cli import status_of
from resample_pipeline.config.compose import compose
from resample_pipeline.saving import escaped

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
BASE = {"data": {"target": "y"}, "resampling": {"k": 3}, "tracking": {"enabled": False}, "execution": {"workers": 1}}
SECRET = "swordfish"
SERVICE = """
from sklearn.dummy import DummyRegressor


class Service(DummyRegressor):
    def __init__(self, token=None):
        super().__init__()
        self.token = token

    def fit(self, x, y):
        assert self.token[::-1] == "hsifdrows"
        return super().fit(x, y)
"""


@pytest.fixture(autouse=True)
def _secret(monkeypatch, tmp_path):
    monkeypatch.setenv("SECRET", SECRET)
    monkeypatch.syspath_prepend(tmp_path)


def curve(results):
    return results.to_dict()["runs"][0]["curve"]


def test_a_target_is_the_estimator_that_hydra_makes():
    steps = [["scale", {"_target_": "sklearn.preprocessing.StandardScaler"}], ["svr", {"_target_": "sklearn.svm.SVR"}]]
    simple = rp.run(BASE | {"model": {"_target_": "sklearn.svm.SVR", "C": 2}}, "model.C=5", data=FRAME, trust=True)
    nested = rp.run(BASE | {"model": {"_target_": "sklearn.pipeline.Pipeline", "steps": steps}}, data=FRAME, trust=True)
    assert curve(simple) == curve(rp.run(BASE | {"model": SVR(C=5)}, data=FRAME))
    assert curve(nested) == curve(rp.run(BASE | {"model": make_pipeline(StandardScaler(), SVR())}, data=FRAME))
    assert curve(rp.run(simple.config, data=FRAME, trust=True)) == curve(simple)
    with pytest.raises(rp.ResampleError, match="--trust"):
        rp.run(simple.config, data=FRAME)


def test_a_target_and_a_name_replace_each_other():
    assert compose({"model": {"_target_": "a.B", "c": 1}}, ["model=knn"]) == compose({"model": "knn"})
    assert compose({"model": "knn"}, ["model._target_=a.B"]) == compose({"model": {"_target_": "a.B"}})


def test_resolvers_give_omegaconfs_values(monkeypatch):
    monkeypatch.setenv("FOLDS", "4")
    config = {
        "resampling": {"k": "${oc.env:FOLDS}", "repeats": "${oc.select:.absent,${.k}}"},
        "seeds": "${oc.decode:${oc.env:SEEDS,'[1, 2]'}}",
        "tracking": {"uri": "https://me:${oc.env:SECRET}@localhost"},
    }
    resolved = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    assert dict(compose(config, trust=True)[0].config) == dict(compose(resolved)[0].config)


@pytest.mark.parametrize(
    "model",
    [
        "{_target_: service.Service, token: '${oc.env:SECRET}'}",
        "{name: sklearn, estimator: 'service:Service', params: {token: '${oc.env:SECRET}'}}",
    ],
)
def test_no_secret_is_shown_or_kept(tmp_path, capsys, model):
    Path("service.py").write_text(SERVICE)
    Path(SECRET).mkdir()
    FRAME.to_csv(f"{SECRET}/rows.csv", index=False)
    Path("a.yaml").write_text(
        "name: a ${oc.env:SECRET}\ndata: {path: '${oc.env:SECRET}/rows.csv', target: y}\nexecution: {workers: 1}\n"
        f"tracking: {{run_name: '${{name}}', tags: {{a: '${{oc.select:name}}'}}}}\nmodel: {model}"
    )
    assert status_of(["show", "a.yaml", "--trust"]) == 0
    assert status_of(["run", "a.yaml", "resampling.k=2,3", "--trust", "--out", "out"]) == 0
    assert SECRET not in "".join(capsys.readouterr())
    kept = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"mlflow.db", "config.yaml", "result.json", "report.html"} <= {path.name for path in kept}
    assert [path for path in kept if SECRET.encode() in path.read_bytes()] == []
    assert curve(rp.run("out/config.yaml", "tracking=off", trust=True)) == curve(
        rp.run("a.yaml", "resampling.k=2", "tracking=off", trust=True)
    )


@pytest.mark.parametrize(
    "change",
    [
        {"data": {"target": "${oc.env:SECRET}"}},
        {"select": "x" * 95 + "${oc.env:SECRET}"},
        {"model": "${oc.env:SECRET}"},
        {"name": "${${oc.env:SECRET}}"},
        {"defaults": [{"model": "${oc.env:SECRET}"}]},
        {"model": {"_target_": "sklearn.svm.SVR", "kernel": "${oc.env:SECRET}"}},
    ],
)
@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("wrap", [dict, OmegaConf.create])
def test_no_secret_is_in_a_refusal(change, trust, wrap):
    with pytest.raises(rp.ResampleError, match=None if trust else "--trust") as refusal:
        rp.run(wrap(BASE | change), data=FRAME, trust=trust)
    assert SECRET[:4] not in str(refusal.value)


def test_a_job_is_not_reused_once_its_hidden_setting_has_changed(monkeypatch):
    model = {"name": "sklearn", "estimator": "sklearn.svm.SVR", "params": {"kernel": "${oc.env:KERNEL}"}}
    for kernel in ("linear", "poly"):
        monkeypatch.setenv("KERNEL", kernel)
        found = rp.run(BASE | {"model": model, "tracking": {}}, data=FRAME, trust=True)
        assert curve(found) == curve(rp.run(BASE | {"model": SVR(kernel=kernel)}, data=FRAME))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["\\", "${", "}", "$", "a", "oc.env:SECRET", "'", " "]), min_size=1).map("".join))
def test_escaped_text_comes_back_as_it_was(text):
    assert compose({"name": escaped(text[:200])})[0].config.name == text[:200]


def test_a_run_that_read_the_environment_is_reproduced_and_predicts_with_trust():
    Path(SECRET).mkdir()
    FRAME.to_csv(f"{SECRET}/rows.csv", index=False)
    results = rp.run(BASE, "data.path=${oc.env:SECRET}/rows.csv", trust=True)
    assert rp.reproduce(results, trust=True).agrees
    line = np.polyval(np.polyfit(FRAME.x, FRAME.y, 1), FRAME.x)
    assert rp.predict(results, FRAME, trust=True).prediction.to_numpy() == pytest.approx(line)
    with pytest.raises(rp.ResampleError, match="--trust"):
        rp.reproduce(results)


def test_no_secret_is_in_a_failed_jobs_error():
    Path("refusing.py").write_text(SERVICE.replace('== "hsifdrows"', '== "", "no access for " + self.token'))
    model = {"_target_": "refusing.Service", "token": "${oc.env:SECRET}"}
    results = rp.run(BASE | {"model": model}, "resampling.k=2,3", data=FRAME, trust=True)
    assert all("no access for ${oc.env:SECRET}" in run.error for run in results.runs)
