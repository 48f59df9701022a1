"""One figure a metric is the one to report, in every output."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config, run, table

import resample_pipeline as rp
from resample_pipeline.errors import listed
from resample_pipeline.output.tables import job_sheets, sweep_sheets
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.terminal import show_sheet
from resample_pipeline.output.text.words import figure, span, warnings

SWEEP = ("small.yaml", "model=linear,knn,polynomial", "assessment.method=bbc", "metrics=[mse,r2]")
ALONE = ("small.yaml", "model=polynomial", *SWEEP[2:])


def to_report(text):
    return {(metric, float(value)) for metric, value in re.findall(r"(\w+) to report is (-?[\d.]+)", text)}


def rounded(assessments):
    return {(row.metric, float(f"{row.value:.4g}")) for row in assessments}


def page(folder):
    return html.unescape(Path(folder, "report.html").read_text(encoding="utf-8"))


def test_only_the_sweeps_figures_are_the_ones_to_report(project, cli, logged):
    results = rp.run(*SWEEP, out="out")
    wanted = rounded(results.best.assessments)
    assert {metric for metric, _ in wanted} == {"mse", "r2"}
    parent, *jobs = logged()
    terminal = [cli(*words).out for words in (["run", *SWEEP], ["run", *SWEEP, "-v"], ["compare", "out", "--verbose"])]
    description = html.unescape(parent.data.tags["mlflow.note.content"])
    for text in (str(results), results._repr_html_(), page("out"), description, *terminal):
        assert to_report(text) == wanted
        assert re.search(r"mse to report is [^)]*; lower is better.*r2 to report is [^)]*; higher is", text, re.DOTALL)
    for text in (cli("list", "runs").out, *map(page, Path("out").glob("*/"))):
        assert to_report(text) == rounded(results.best.assessments[:1])
    for job, computed in zip(jobs, results.runs, strict=True):
        assert "to report" not in job.data.tags["mlflow.note.content"]
        assert not [key for key in job.data.metrics if key.startswith("best")]
        assert job.data.metrics["assessed_high/r2"] == computed.assessments[1].ci_high
    for row in results.best.assessments:
        keys = ("best", "assessed", "best_low", "best_high")
        values = [parent.data.metrics[f"{key}/{row.metric}"] for key in keys]
        assert values == [row.value, row.value, row.ci_low, row.ci_high]


def test_a_reused_job_is_worded_for_the_command_at_hand(project):
    rp.run(*SWEEP)
    alone = rp.run(*ALONE, out="alone")
    assert alone.runs[0].status == "reused"
    assert to_report(str(alone)) == to_report(page("alone")) == rounded(alone.runs[0].assessments)

    rp.run(*ALONE, "seeds=5")
    sweep = rp.run(*SWEEP, "seeds=5", out="sweep")
    assert sweep.runs[2].status == "reused"
    assert "Taken alone" in page("sweep/3-polynomial")
    assert to_report(page("sweep/3-polynomial")) == rounded(sweep.best.assessments[:1])


def test_with_no_best_each_job_keeps_its_figure(folder):
    results = rp.run(*ALONE, "resampling.k=3,4", "tracking=off", out="out")
    assert results.best is None
    for job, path in zip(results.runs, sorted(Path("out").glob("*/")), strict=True):
        assert to_report(page(path)) == rounded(job.assessments)
    assert {"95% interval of mse", "95% interval of r2"} <= sweep_sheets.comparison(results).columns.keys()


def test_a_job_on_other_splits_is_no_rival(folder):
    headline = str(rp.run("small.yaml", "model=baseline,polynomial", "resampling.k=3,4", "tracking=off"))
    assert "clearly ahead of the rest; it is not paired with baseline k=4, polynomial k=4." in headline


def test_a_run_with_one_stored_assessment_says_which_way_is_better(folder):
    results = rp.run(*SWEEP[:3], "metrics=[r2]", "tracking=off")
    runs = [replace(r, assessments=[], assessment=replace(r.assessment, greater_is_better=False)) for r in results.runs]
    older = replace(results, runs=runs, best=replace(results.best, assessments=[]))
    assert str(older) == str(results)
    assert "higher is better" in str(older)


def test_the_terminal_leads_with_the_answer_and_has_the_winners_table(folder, cli):
    words = ["run", "small.yaml", "tracking=off", "model=linear,knn", "model.grid.k=range(1,29)"]
    short, full = cli(*words).out, cli(*words, "--verbose").out
    assert short.startswith("Best: knn. ")
    assert (short.count("training"), full.count("training")) == (1, 2)
    assert ("of 28 candidates" in short, "of 28 candidates" in full) == (True, False)
    assert len(short.splitlines()) < 30


@pytest.mark.parametrize("models", ["linear,knn,polynomial", "baseline,linear"])
def test_the_picture_rings_the_best_and_no_other(folder, models):
    results = rp.run("small.yaml", f"model={models}", "tracking=off")
    winner = next(job for job in results.runs if job.label == results.best.member)
    lines = [line for axes in results.plot("curve").axes for line in axes.lines]
    (ring,) = (line for line in lines if line.get_markerfacecolor() == "none")
    place = ring.get_xdata() if models == "baseline,linear" else ring.get_ydata()  # jobs with no grid are rows
    assert (ring.get_label(), *place) == (f"best: {winner.label}", winner.selected_points[0].value)


def test_a_hyperparameter_with_one_value_is_no_column():
    models = {"sweep": {"model": ["logistic", "baseline"]}}
    results = rp.run(config(None, target="label", features=["x"], **models), data=table())
    legends = [text.get_text() for legend in results.plot("fit").legends for text in legend.texts]
    tables = [*sweep_sheets.of_sweep(results), *job_sheets.of_run(results.runs[0])]
    assert "degree" not in f"{results} {tables} {legends}"
    assert "knn k=3 ·" in str(rp.run(config({"name": "knn", "grid": {"k": 3}}), data=table()))


def test_several_seeds_show_their_spread():
    scheme = {"name": "kfold", "k": 3, "repeats": 2}
    singly = [run(table(), "linear", scheme, seeds=[seed]).curve[0].value for seed in (1, 2, 3)]
    text = str(rp.run(config("linear", scheme, seeds=[1, 2, 3]), data=table()))
    ends = re.search(r"Over 3 seeds, the held-out mse runs from ([\d.]+) to ([\d.]+)\.", text).groups()
    assert np.array(ends, dtype=float) == pytest.approx([min(singly), max(singly)], rel=1e-3)
    assert "seeds" not in str(rp.run(config("linear", {"name": "loocv"}, seeds=[1, 2]), data=table()))


@given(st.floats(1e-7, 1e11), st.floats(0.01, 0.9))
def test_an_error_its_se_and_its_interval_read_alike(value, share):
    ends = span(value * (1 - share), value * (1 + share), value).split(" to ")
    cells = [figure(value), figure(value * share, 3, value), *ends]
    assert len({"e" in cell for cell in cells}) == 1
    assert float(cells[0].replace(",", "")) == pytest.approx(value, rel=1e-3)


def test_names_that_hold_commas_stay_apart():
    assert listed(["No, never", "Yes, often"]) == "No, never; Yes, often"
    assert listed(["a (1,200)", "b", "c, d"], most=2) == "a (1,200), b and 1 more"


def test_a_sweep_says_that_a_test_file_gave_its_figure_and_some_of_its_rows(folder, cli):
    pd.read_csv("rows.csv").eval("x = x + 0.01").head(20).to_csv("later.csv", index=False)
    words = ("model=linear,knn", "assessment={method:test,path:later.csv}", "tracking=off")
    assert cli("run", "small.yaml", *words, "--out", "out").status == 0
    assert "lower is better), on the test set. " in page("out")
    assert "on 80 rows of rows.csv and later.csv?" in page("out")
    assert "rows.csv and later.csv (80 rows)" in page("out")


def test_a_failed_job_does_not_make_a_shared_warning_name_the_others(folder):
    results = rp.run("small.yaml", "model=linear,knn", "tracking=off")
    done = [replace(one, warnings=["Rows were dropped."]) for one in results.runs]
    failed = replace(done[0], label="qda", warnings=[], error="too few rows")
    assert warnings(replace(results, runs=[*done, failed])) == ["Rows were dropped."]


def test_the_terminal_folds_a_long_name(capsys):
    show_sheet(Sheet("Importance", {"feature": ["word " * 30], "SE": ["0.125"]}))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) < 80
    assert (printed.count("word"), printed.count("0.125")) == (30, 1)
