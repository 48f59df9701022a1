"""What differs on Windows, as far as another system can imitate it."""

import os
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import click
import pytest

import resample_pipeline as rp
from resample_pipeline.cli import status_of
from resample_pipeline.tracking.embedded import local_folder


def test_arguments_are_not_expanded(folder, monkeypatch, capsys):
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setenv("name", "a variable")
    monkeypatch.setattr(sys, "argv", ["", "show", "small.yaml", "name=a", "tracking.run_name=${name}", "~interval"])
    assert status_of() == 0
    assert "run_name: a\n" in capsys.readouterr().out


def test_a_path_may_start_at_home(folder, cli, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder.parent))
    assert cli("run", "small.yaml", "tracking=off", "--out=~/results").status == 0
    assert (folder.parent / "results" / "result.json").exists()
    assert cli("reproduce", "~/results").status == 0
    assert "is not a run" in cli("predict", "~nobody-of-this-name", "rows.csv").refusal


def test_an_override_may_keep_its_single_quotes(folder, cli):
    (job,) = cli("show", "small.yaml", "'model.grid.degree=range(1,3)'", "--json").json["jobs"]
    assert job["config"]["model"]["grid"] == {"degree": [1, 2]}


def test_a_path_in_double_quotes_is_explained(folder, cli):
    Path("windows.yaml").write_text(r'data: {path: "C:\Users\me\rows.csv", target: y}')
    assert "single quotes" in cli("run", "windows.yaml").refusal


def test_a_config_that_is_printed_to_a_file_is_utf_8(folder, launch, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed, _ = launch("show", "small.yaml", "name=año 年").communicate()
    assert "name: año 年\n" in printed


@pytest.mark.parametrize(
    ("command", "held"), [(["run", "small.yaml", "tracking=off"], "curve.csv"), (["export", "first"], "MLmodel")]
)
def test_a_file_that_is_open_elsewhere_leaves_its_folder_whole(folder, cli, monkeypatch, command, held):
    def refusing(act):
        def unless_held(path, *arguments, **options):
            if path.resolve() == (folder / "out" / held).resolve():
                raise PermissionError(13, "The file is being used by another process", str(path))
            return act(path, *arguments, **options)

        return unless_held

    rp.run("small.yaml", "tracking=off", out="first")
    assert cli(*command, "--out=out").status == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    done = cli(*command, "--out=out")
    assert (done.status, f"{held} cannot be replaced" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


def test_a_shared_folder_keeps_its_server():
    found = local_folder("file://server/share/my%20project/mlruns")
    assert PureWindowsPath(str(found)) == PureWindowsPath(r"\\server\share\my project\mlruns")
