import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from resample_pipeline.config.compose import compose
from resample_pipeline.errors import ResampleError

FILE = """
data: {path: cars.csv, target: mpg, features: [weight]}
model: {name: polynomial, grid: {degree: [1, 2]}}
resampling: {name: kfold, k: 4}
"""


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def one(source, *overrides, **options):
    [plan] = compose(source, overrides, **options)
    return plan.config


def test_later_wins():
    write("experiments/base.yaml", "name: experiment\nseeds: [1]\nselect: one_se")
    config = one(write("a.yml", "name: file\nseeds: [2]"), "name=typed", "experiment=base")
    assert (config.name, config.seeds, config.select, config.interval.level) == ("typed", [2], "one_se", 0.95)


def test_a_typed_experiment_stands_in_place_of_the_files():
    write("experiments/a.yaml", "seeds: 1\nselect: one_se")
    write("experiments/b.yaml", "seeds: 2")
    file = write("f.yaml", "experiment: a")
    assert [one(file, *typed).seeds for typed in ([], ["experiment=b"], ["~experiment"])] == [[1], [2], [0]]
    assert one(file, "experiment=b").select == "min"


@pytest.mark.parametrize("choice", ["model=knn", "model.name=knn", "+model=knn", "model={name:knn}"])
def test_another_choice_replaces_the_section_and_dotted_keys_apply_in_any_order(choice):
    file = write("a.yaml", FILE)
    assert one(file, choice).model.grid == {}
    assert one(file, choice, "model.grid.k=3").model == one(file, "model.grid.k=3", choice).model
    assert one(file, "model.grid.k=3", choice).model.grid == {"k": [3]}


def test_the_same_choice_keeps_the_section():
    assert one(write("a.yaml", FILE), "resampling=kfold").resampling.k == 4


def test_settings_of_the_default_scheme_stay_where_they_fit():
    assert one({"resampling": {"k": 5}}, "resampling=loocv").resampling.name == "loocv"
    assert one({"resampling": {"k": 5}}, "resampling=group_kfold").resampling.k == 5


def test_data_sources_replace_each_other(tmp_path):
    file = write("study/a.yaml", FILE)
    assert one(file).data.path == tmp_path / "study" / "cars.csv"
    assert (one(file, "data=auto").data.path, one(file, "data=auto").data.features) == (None, ["horsepower"])
    other = one(file, "data.path=b.csv").data
    assert (other.path, other.target) == (tmp_path / "b.csv", "mpg")
    for typed in (["data=auto", "data.path=b.csv"], ["data.path=b.csv", "data=auto"]):
        assert one(None, *typed).data == one({"data": {"name": "auto", "target": "year"}}, "data.path=b.csv").data
        assert one(None, *typed).data.name is None


def test_a_later_way_to_say_a_thing_removes_the_earlier():
    file = write("a.yaml", FILE)
    assert one(file, "data.formula=mpg ~ year").data.target is None
    assert one(file, "model.params.degree=3").model.grid == {}


def test_tilde_and_null_restore_the_default():
    file = write("a.yaml", FILE)
    assert one(file, "~resampling.k").resampling.k == one(file, "resampling.k=null").resampling.k == 10
    assert one(file, "~model").model is None
    assert one(write("b.yaml", "data:\n  exclude:\nseeds:\nat:\n")) == one({})


def test_the_default_scheme_follows_the_data():
    assert one({"data": {"time": "day"}}).resampling.name == "time_series"
    assert one({"data": {"time": "day"}}, "resampling.unit=row").resampling.name == "kfold"
    assert one({"statistics": {"m": "mean(x)"}}).resampling.name == "bootstrap"


def test_interpolation():
    config = one({"data": "auto", "name": "${data.target} in ${resampling.k}", "seeds": "${resampling.k}"})
    assert (config.name, config.seeds) == ("mpg in 10", [10])
    assert one({"name": "cars"}, "data.path=${name}.csv").data.path == Path("cars.csv").absolute()
    assert one({"name": r"\${price}"}).name == "${price}"


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("seeds=1,2", [1, 2]),
        ("seeds=[1,2]", [1, 2]),
        ("seeds=3", [3]),
        ("seeds=range(3)", [0, 1, 2]),
        ("seeds=range(start=1,stop=6,step=2)", [1, 3, 5]),
        ("metrics=mse,mae", ["mse", "mae"]),
        ("data.features=Größe (cm),price [$],007", ["Größe (cm)", "price [$]", "007"]),
        ("data.features=['a, b', it's, no]", ["a, b", "it's", "no"]),
        ("data.features=[]", []),
        ("data.target=1.10", "1.10"),
        ("data.target='a,b'", "a,b"),
        ("data.formula=y ~ poly(x, 2) + I(x^2) + `a,b`", "y ~ poly(x, 2) + I(x^2) + `a,b`"),
        ("data.read.separator= ", " "),
        ("data.read.decimal=,", ","),
        ('statistics.a.b=cor(x, y) / coef("x")', {"a.b": 'cor(x, y) / coef("x")'}),
        ("at.low.Sepal.Length=mean(x)", {"low": {"Sepal.Length": "mean(x)"}}),
    ],
)
def test_values_as_typed(typed, value):
    found = one(None, typed)
    for part in typed.partition("=")[0].split("."):
        found = found if isinstance(found, dict) else getattr(found, part)
    assert found == value


@pytest.mark.parametrize("name", ["año 2024 (final).csv", "[old] a=b.csv", r"C:\new\t.csv", "~$a.xlsx", "a, b.csv"])
def test_paths_as_typed(name):
    if "," in name:
        write(name, "")
    assert one(None, f"data.path={name}").data.path == Path(name).absolute()


def test_words_that_yaml_might_turn_into_other_values():
    text = "data: {target: no, positive: 007, features: [on, 1:30, 2024-01-01, 1_0, 2020]}\ntracking: off"
    config = one(write("a.yaml", text))
    assert (config.data.target, config.data.positive, config.tracking.enabled) == ("no", "007", False)
    assert config.data.features == ["on", "1:30", "2024-01-01", "1_0", "2020"]


@pytest.mark.parametrize("given", ["logspace(-1, 1, 3)", np.array([0.1, 1, 10]), (0.1, np.int64(1), 10)])
def test_grids(given):
    assert one({"model": {"name": "ridge", "grid": {"alpha": given}}}).model.grid == {"alpha": [0.1, 1, 10]}


def test_defaults_lists():
    write("base.yml", "seeds: 5\nselect: one_se")
    text = "defaults: [base, {override /model: knn}, data/auto]\nmodel: {grid: {k: 2}}\nseeds: 6"
    config = one(write("a.yaml", text))
    assert (config.model.grid, config.data.name, config.seeds, config.select) == ({"k": [2]}, "auto", [6], "one_se")
    assert one(write("b.yaml", "defaults: [_self_, base]\nseeds: 6")).seeds == [5]


def test_a_list_that_hydra_would_refuse_applies_entry_by_entry():
    write("shared/base.yaml", "defaults: [{model: polynomial}]\nmodel: {grid: {degree: 2}}\ndata: {path: a.csv}")
    config = one(write("a.yaml", "defaults: [shared/base, {model: knn}, {uncertainty: bootstrap}]"))
    assert (config.model.name, config.model.grid, config.uncertainty.name) == ("knn", {}, "bootstrap")
    assert config.data.path == Path("shared/a.csv").absolute()


@pytest.mark.parametrize(
    ("group_file", "file", "config_dir"),
    [
        ("conf/model/knn.yaml", "a.yaml", None),
        ("study/conf/model/knn.yml", "study/a.yaml", None),
        ("study/conf/model/knn.yaml", "study/conf/a.yaml", None),
        ("mine/model/knn.yaml", "a.yaml", Path("mine")),
        ("mine/conf/model/knn.yaml", "a.yaml", Path("mine")),
    ],
)
def test_the_users_groups_come_first(group_file, file, config_dir):
    write(group_file, "grid: {k: [7]}")
    file = write(file, "model: {name: knn, params: {scale: false}}")
    model = one(file, "model=knn", config_dir=config_dir).model
    assert (model.grid, model.params) == ({"k": [7]}, {})
    assert one(file, "model.grid.k=2", "model=knn", config_dir=config_dir).model.grid == {"k": [2]}


@pytest.mark.parametrize(
    ("text", "typed", "message"),
    [
        ("", "modle=knn", 'Did you mean "model"'),
        ("", "experimnt=a", 'Did you mean "experiment"'),
        ("", "model=kn", 'Did you mean "knn"'),
        ("", "tracking=of", 'Did you mean "off"'),
        ("", "+resampling.kk=3", 'kfold has no key "kk"'),
        ("", "~data.targt", 'Did you mean "target"'),
        ("", "hydra.run.dir=x", "--out DIR"),
        ("", "hydra/launcher=joblib", "execution.engine"),
        ("", "seeds=[1,2", "Close each bracket"),
        ("", "seeds=glob(*)", "names no values"),
        ("", "cars.csv", "data.path=FILE"),
        ("model: knn", "model.grid.k=range(5,1)", "empty"),
        ("model: {name: knn, grid: {k: []}}", "", "empty"),
        ("sweep: {model: []}", "", "empty"),
        ("sweep: [model]", "", "maps keys to lists"),
        ("seeds: 1\nseeds: 2", "", 'line 2: found duplicate key "seeds"'),
        ("data:\n\tpath: a", "", "line 2.*spaces"),
        ("- a", "", "keys and values"),
        ("hydra: {callbacks: {a: {_target_: os.getcwd}}}", "", "no effect"),
        ("defaults: [{modl: knn}]", "", 'Did you mean "model"'),
        ("defaults: [a]", "", "includes itself"),
        ("data: {name: auto, path: a.csv}", "", "Keep name for a built-in set"),
        ("name: ${data.targt}", "", "no value for data.targt"),
        ("name: ${name}", "", "back to itself"),
    ],
)
def test_refusals(text, typed, message):
    with pytest.raises(ResampleError, match=message):
        compose(write("a.yaml", text), typed.split())


def test_a_plain_mapping_imports_no_config_library():
    code = "import sys; from resample_pipeline.config.compose import compose; compose({'model': 'linear'})"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert not {"hydra", "omegaconf", "ruamel"} & set(loaded)


def test_several_columns_to_segment_by_are_one_list():
    assert one(None, "diagnostics.segments=Job,1.10").diagnostics.segments == ["Job", "1.10"]
