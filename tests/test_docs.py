"""The manual's commands, configs and programs run as they are written, and print what it shows."""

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
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUNNABLE = [
    page
    for page in PAGES
    if page.stem in ("first-steps", "models", "methods", "architecture", "decide", "forecast", "effects")
]


@pytest.fixture(autouse=True)
def _files_that_the_pages_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(files("resample_pipeline.data") / "builtin" / "auto.csv", "cars.csv")
    rng, months = np.random.default_rng(0), pd.period_range("2019-01", periods=60, freq="M")
    units = 100 + 10 * np.sin(months.month * np.pi / 6) + rng.normal(size=60)
    pd.DataFrame({"month": months, "units": units}).to_csv("sales.csv", index=False)
    loans = pd.DataFrame({"income": rng.normal(size=300), "job": rng.choice(["fixed", "freelance"], 300)})
    loans["status"] = np.where(loans.income + rng.normal(size=300) < -1, "bad", "good")
    loans.to_csv("loans.csv", index=False)


def is_within(shown, printed):
    """Spacing, line breaks and rules aside. An ellipsis stands for anything."""
    parts = (re.escape(re.sub(r"[\s─]", "", part)) for part in shown.split("…"))
    return re.search(".*?".join(parts), re.sub(r"[\s─]", "", printed))


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_a_page_runs_in_order(page, capsys):
    """A YAML block that starts with `# NAME.yaml` is that file, and any other is a whole config."""
    printed, names = "", {"__name__": "example"}
    for language, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", body)):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(body, encoding="utf-8")
        elif language == "yaml":
            Path("example.yaml").write_text(body, encoding="utf-8")
            assert all(run.curve or run.estimates for run in rp.run("example.yaml", "tracking=off").runs)
        elif language == "python":
            exec(body, names)
        elif language == "sh":
            for program, *words in (shlex.split(line, comments=True) for line in body.splitlines()):
                assert program == "resample-pipeline"
                assert not cli.commands.main(words, standalone_mode=False), words
        elif language == "text":
            assert is_within(body, printed), printed
        printed += "".join(capsys.readouterr())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_shows_every_experiment():
    shown = {name for page in PAGES for name in re.findall(r"run experiment=(\w+)", page.read_text(encoding="utf-8"))}
    assert shown == {path.stem for path in (ROOT / "experiments").glob("*.yaml")}
