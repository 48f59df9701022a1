import subprocess
import sys
from pathlib import Path

import pytest

import resample_pipeline as rp

HEAVY = "print(*sorted({'numpy', 'pandas', 'hydra', 'omegaconf', 'mlflow', 'matplotlib', 'dask'} & set(sys.modules)))"


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_help_and_list_import_nothing_slow(folder):
    script = f"import sys; from resample_pipeline.cli import status_of as s; s(['--help']); s(['list']); {HEAVY}"
    printed = python(script)
    assert all(word in printed for word in ("reproduce", "compare", "predict", "auto_polynomial", "kfold"))
    assert printed.splitlines()[-1] == ""


def test_a_mapping_with_tracking_off_imports_neither_hydra_nor_mlflow_and_writes_nothing(folder):
    before = set(folder.iterdir())
    config = {"data": {"path": "rows.csv", "target": "y"}, "tracking": {"enabled": False}}
    printed = python(f"import sys, resample_pipeline as rp; assert rp.run({config}).runs[0].curve; {HEAVY}")
    assert printed.split() == ["numpy", "pandas"]
    assert set(folder.iterdir()) == before


def test_the_package_exports_what_it_lists(folder):
    assert all(getattr(rp, name).__name__ == name for name in rp.__all__)
    assert isinstance(rp.run("small.yaml", "tracking=off"), rp.Results)


def test_results_go_to_standard_output_and_hints_to_standard_error(project, cli, logged):
    done = cli("run", "small.yaml")
    assert done.status == 0
    assert "Selected degree=2" in done.out
    assert "resample-pipeline" not in done.out
    assert f"resample-pipeline reproduce {logged()[0].info.run_id[:8]}" in done.err


def test_json_is_what_python_gives(folder, cli):
    assert cli("run", "small.yaml", "tracking=off", "--json").json == rp.run("small.yaml", "tracking=off").to_dict()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "small.yaml", "data.target=w"], 'no column "w"'),
        (["run", "small.yaml", "resampling.k=5,500"], "500"),
        (["run", "small.yaml", "--out", "rows.csv"], "not a folder"),
        pytest.param(
            ["run", "small.yaml", "tracking.uri=runs"], "tracking.uri", marks=pytest.mark.needs("mlflow>=3.19")
        ),
        (["run", "small.yaml", "execution.address=localhost"], "execution.engine=dask"),
        (["list", "modles"], "Did you mean"),
        (["ui"], "no runs yet"),
        (["reproduce", "last"], "no runs yet"),
        (["reproduce", "nowhere"], "is not a run"),
        (["compare", ".", "."], "holds no result"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(folder, cli, arguments, cause):
    before = set(folder.iterdir())
    assert cause in cli(*arguments).refusal
    assert set(folder.iterdir()) == before


def test_show_prints_a_config_that_runs_the_same_jobs(folder, cli, numbers):
    words = ["small.yaml", "resampling.k=3,4", "tracking=off"]
    Path("shown.yaml").write_text(cli("show", *words).out)
    assert numbers(rp.run("shown.yaml")) == numbers(rp.run(*words))


def test_list_runs_puts_jobs_under_their_sweep(project, cli):
    assert cli("list", "runs").out == "There are no runs yet.\n"
    result = cli("run", "small.yaml", "resampling.k=3,4", "--json").json
    lines = cli("list", "runs").out.splitlines()
    assert [line[:8] for line in lines] == [own["run_id"][:8] for own in (result, *result["runs"])]
    assert "k=3" in lines[1]
    assert "Selected degree=" in lines[1]


def test_hints_name_a_store_that_is_not_the_usual_one(project, cli):
    Path("mlflow.db").rename("other.db")
    uri = f"sqlite:///{(project / 'other.db').as_posix()}"
    assert f'ui --uri "{uri}"' in cli("run", "small.yaml", "tracking.uri=sqlite:///other.db").err
    assert cli("reproduce", "last", "--uri", uri).status == 0
    assert len(cli("list", "runs", "--json", "--uri", uri).json["runs"]) == 2
    assert not Path("mlflow.db").exists()
