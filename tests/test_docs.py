"""The manual's commands, configs and programs run as they are written."""

import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages' examples are whole. The reference pages show fragments, and name files that the reader has.
RUNNABLE = ["first-steps", "models", "methods", "architecture"]


def blocks(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return [
        body for tag, body in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE) if tag == language
    ]


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(files("resample_pipeline.data") / "builtin" / "auto.csv", "cars.csv")
    months = pd.period_range("2019-01", periods=60, freq="M")
    units = 100 + 10 * np.sin(months.month * np.pi / 6) + np.random.default_rng(0).normal(size=60)
    pd.DataFrame({"month": months, "units": units}).to_csv("sales.csv", index=False)


def test_the_first_steps_run_in_order():
    lines = [line for block in blocks("first-steps", "") for line in block.splitlines()]
    statuses = [cli.commands.main(shlex.split(line)[1:], standalone_mode=False) or 0 for line in lines]
    assert statuses == [0] * 6
    assert Path("predictions.csv").exists()
    assert Path("backtest/forecast.png").exists()


@pytest.mark.parametrize("text", [block for page in RUNNABLE for block in blocks(page, "yaml")], ids=len)
def test_a_config_runs(text):
    Path("example.yaml").write_text(text, encoding="utf-8")
    (run,) = rp.run("example.yaml", "tracking=off").runs
    assert run.curve or run.estimates


@pytest.mark.parametrize("text", [block for page in RUNNABLE for block in blocks(page, "python")], ids=len)
def test_a_program_runs(text):
    names = {"__name__": "example"}
    exec(text, names)
    assert {"results", "config", "Huber"} & names.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_gallery_shows_every_experiment():
    shown = re.findall(r"run experiment=(\w+)", (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8"))
    assert sorted(shown) == sorted(path.stem for path in (ROOT / "experiments").glob("*.yaml"))
