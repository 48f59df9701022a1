"""A Hydra user's project composes as it does in Hydra, whose own `compose` is the oracle."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import resample_pipeline as rp
from resample_pipeline.cli import status_of
from resample_pipeline.config.compose import compose
from resample_pipeline.config.overrides import parse_override

PROJECT = {
    "train": """# @package _global_
defaults:
  - _self_
  - data: cars
  - model: near
  - resampling: kfold
  - resampling@uncertainty: null
  - paths: default
  - hydra: default
  - optional tuned: ${data}_${model}
  - optional local: default
  - experiment: null
  - debug: null
name: ${task}_${data.target}
task: train
seeds: [1]
resampling: {repeats: 2}
tracking: {enabled: false}
""",
    "late": """defaults: [{data: cars}, {model: near}, {resampling: kfold}, _self_, {override hydra/job_logging: none}]
resampling: {k: 4}
hydra: {run: {dir: "out/${now:%H}"}}
""",
    "data/cars": "name: auto\ntarget: mpg\nfeatures: [weight]\ncomplete: ['${..target}', '${..features[0]}']",
    "data/file": "path: ${paths.data_dir}/cars.csv\ntarget: mpg",
    "paths/default": "root: /projects\ndata_dir: ${.root}/data\nout: ${hydra:runtime.output_dir}",
    "hydra/default": "callbacks: {made: {_target_: os.mkdir, path: made}}",
    "model/near": "name: knn\ngrid: {k: [3, 9]}",
    "model/unscaled": "defaults: [near]\nparams: {scale: false}",
    "model/linear/shrunk": "name: ridge\ngrid: {alpha: [1, 10]}",
    "model/sparse": "defaults: [linear/shrunk@_here_]\nname: lasso",
    "model/kernel": "defaults: [{grid: coarse}, _self_]\nname: sklearn\nestimator: sklearn.svm.SVR\ngrid: {tol: [1]}",
    "model/grid/coarse": "C: [1, 10]",
    "model/grid/fine": "C: [1, 2, 4]\nepsilon: [0.1, 0.2]",
    "model/whole": "# @package _global_\nmodel: {name: tree}\nselect: one_se",
    "resampling/kfold": "name: kfold",
    "resampling/five": "name: kfold\nk: 5",
    "resampling/grouped": "name: group_kfold",
    "resampling/draws": "name: bootstrap\ndraws: 50",
    "tuned/cars_unscaled": "# @package model.grid\nk: [7]",
    "experiment/eight": "# @package _global_\ndefaults:\n  - override /model: kernel\nseeds: [7]\nresampling: {k: 8}",
    "experiment/more/nine": "# @package _global_\ndefaults: [/experiment/eight, _self_]\nresampling: {k: 9}",
    "experiment/fine": "# @package _global_\ndefaults: [{override /model: kernel}, {override /model/grid: fine}]",
    "debug/quick": "# @package _global_\ndefaults:\n  - override /resampling: five\ndata: {sample: 50}",
    "interval/wide": "level: 0.99",
}


def write(files, folder="configs"):
    for name, text in files.items():
        (path := Path(folder, f"{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture(autouse=True)
def _project(_in_an_empty_folder):
    write(PROJECT)


def by_hydra(name, overrides):
    with hydra.initialize_config_dir(str(Path("configs").resolve()), version_base="1.3"):
        config = hydra.compose(name, overrides)
    OmegaConf.update(config, "paths.out", None, force_add=True)
    resolved = OmegaConf.to_container(config, resolve=True)
    return compose({key: value for key, value in resolved.items() if key not in ("paths", "task")})[0].config


def ours(name, overrides):
    return [plan.config for plan in compose(f"configs/{name}.yaml", overrides)]


@pytest.mark.parametrize(
    "typed",
    [
        "train",
        "train model=unscaled",
        "train model=linear/shrunk",
        "train model=sparse",
        "train model=whole",
        "train model=kernel model/grid=fine",
        "train data=file",
        "train data=file paths.root=/elsewhere task=test",
        "train resampling=grouped",
        "train resampling@uncertainty=draws",
        "train experiment=eight resampling.k=3",
        "train experiment=eight model=near",
        "train experiment=more/nine",
        "train experiment=fine",
        "train experiment=eight debug=quick",
        "train +interval=wide",
        "train ~paths",
        "train ~resampling@uncertainty",
        "late resampling=five",
        "late +debug=quick",
    ],
)
def test_a_project_composes_as_in_hydra(typed):
    name, *overrides = typed.split()
    assert ours(name, overrides) == [by_hydra(name, overrides)]
    assert not Path("made").exists()


CHOICES = {
    "data": ["cars", "file"],
    "model": ["near", "unscaled", "sparse", "kernel", "whole"],
    "resampling": ["five", "grouped"],
    "experiment": ["eight", "more/nine"],
    "debug": ["quick"],
    "seeds": ["[3]"],
}


@settings(derandomize=True, deadline=None, database=None, max_examples=20, suppress_health_check=list(HealthCheck))
@given(st.fixed_dictionaries({}, optional={key: st.sampled_from(names) for key, names in CHOICES.items()}))
def test_any_choices_compose_as_in_hydra(choices):
    overrides = [f"{key}={name}" for key, name in choices.items()]
    assert ours("train", overrides) == [by_hydra("train", overrides)]


def test_a_sweep_over_slots_has_hydras_jobs_in_the_order_typed():
    plans = compose("configs/train.yaml", ["resampling.repeats=3,4", "model=near,unscaled", "debug=quick,null"])
    members = list(product(["3", "4"], ["near", "unscaled"], ["quick", "None"]))
    assert [tuple(plan.varied.values()) for plan in plans] == members
    for plan, (repeats, model, debug) in zip(plans, members, strict=True):
        overrides = [f"resampling.repeats={repeats}", f"model={model}", *["debug=quick"] * (debug == "quick")]
        assert plan.config == by_hydra("train", overrides)


def test_a_choice_that_lacks_a_later_files_keys_replaces_the_section():
    assert [config.resampling.name for config in ours("late", ["resampling=loocv,five"])] == ["loocv", "kfold"]


def test_without_a_slot_an_experiment_comes_before_the_file():
    [config] = ours("late", ["experiment=eight"])
    assert (config.model.name, config.resampling.k, config.seeds) == ("knn", 4, [7])


def test_a_group_file_has_its_own_defaults_without_a_project():
    [plan] = compose(None, ["model=kernel", "model/grid=fine"], Path("configs"))
    assert plan.config.model == by_hydra("train", ["model=kernel", "model/grid=fine"]).model


@pytest.mark.parametrize(
    ("text", "typed", "message"),
    [
        ("defaults: [{optional local: default}, {optional debug: null}]", "debug=quik", 'Did you mean "quick"'),
        ("defaults: [{model: neer}]", "", 'Did you mean "near"'),
        ("defaults: [trian]", "", 'Did you mean "train"'),
        ("defaults: [{model: '???'}]", "", "must specify 'model'"),
        ("defaults: [{model: near, data: cars}]", "", "Too many keys"),
        ("defaults: [train]\nmodle: {name: knn}", "", 'Did you mean "model"'),
        ("defaults: [train]\ntarget: mpg", "", 'no key "target"'),
        ("defaults: [train]", "paths.rot=/a", 'no key "paths.rot"'),
        ("defaults: [train]", "model/gird=fine", "no key"),
        ("defaults: [train]", "hydra.run.dir=a", "--out DIR"),
    ],
)
def test_refusals(text, typed, message):
    write({"a": text})
    with pytest.raises(rp.ResampleError, match=message):
        ours("a", typed.split())


@pytest.mark.parametrize(
    "words",
    [
        "-cn late",
        "--config-name=late.yaml --config-path configs",
        "-cp configs -cn late --resolve",
        "-cd configs -cn late",
    ],
)
def test_hydras_flags(capsys, words):
    assert status_of(["show", "configs/late.yaml", "seeds=3"]) == 0
    shown = capsys.readouterr().out
    assert status_of(["run", *words.split(), "seeds=3", "--cfg", "job"]) == 0
    assert capsys.readouterr().out == shown
    assert [path.name for path in Path().iterdir()] == ["configs"]


APP = """
import json

import hydra
from hydra.core.global_hydra import GlobalHydra

import resample_pipeline as rp


@hydra.main(config_path=".", config_name="app", version_base="1.3")
def main(cfg):
    host = GlobalHydra.instance().hydra
    [run] = rp.run(cfg).runs
    rp.run("configs/train.yaml")
    assert GlobalHydra.instance().hydra is host and hydra.compose("app").model.name == "linear"
    print(json.dumps([run.config["name"], run.config["model"]["name"], run.selected and run.selected.params]))


main()
"""


def test_a_users_hydra_app_runs_its_config_with_our_groups():
    config = "defaults: [{data: auto}, {model: linear}, {resampling: kfold}, {tracking: 'off'}, _self_]\n"
    write({"app": config + "name: ${model.name}\nhydra: {searchpath: ['pkg://resample_pipeline.conf']}"}, ".")
    Path("app.py").write_text(APP)
    printed = subprocess.check_output([sys.executable, "app.py", "-m", "model=linear,knn"], text=True)
    found = [json.loads(line) for line in printed.splitlines() if line.startswith('["')]
    knn = rp.run("data=auto", "model=knn", "tracking=off").runs[0].selected.params
    assert [found[0][:2], found[1]] == [["linear", "linear"], ["knn", "knn", knn]]


def test_part_of_a_hosts_config_may_refer_to_the_rest():
    host = OmegaConf.create({"data": {"folds": 3}, "study": {"resampling": {"k": "${data.folds}"}, "name": r"\${a}"}})
    [plan] = compose(host.study)
    assert (plan.config.resampling.k, plan.config.name) == (3, "${a}")


def test_threads_compose_apart_and_leave_global_hydra_alone():
    cases = [[f"model={model}", f"task={model}"] for model in CHOICES["model"]] * 8
    expected = [ours("train", overrides) for overrides in cases]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda overrides: ours("train", overrides), cases)) == expected
    assert not GlobalHydra.instance().is_initialized()


def test_threads_may_be_the_first_to_import_hydra():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from resample_pipeline.config.compose import compose
from resample_pipeline.config.overrides import parse_override

sys.setswitchinterval(1e-5)
list(ThreadPoolExecutor(3).map(compose, ["configs/train.yaml", "seeds=[3]", {"name": "${select}"}]))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("typed", ["knn", "a_b,c2", "5", "0,10", "007", "True", "nuLL", "NaN", "inf", "info", "1e3"])
def test_plain_values_are_read_as_hydra_reads_them(typed):
    found = OverridesParser.create().parse_override(f"key={typed}")
    wanted = found.value().list if found.is_sweep_override() else [found.value()]
    assert repr(parse_override(f"key={typed}").values) == repr(wanted)
