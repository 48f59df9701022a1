"""A picture can be read: its panels, colours and dots are told apart, and its axes hold what matters."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st

import resample_pipeline as rp
from resample_pipeline.output import pictures, plots
from resample_pipeline.output.plots import fonts, intervals
from resample_pipeline.output.plots.style import colour

QUICK = ["data=auto", "tracking=off", "interval.method=wald", "assessment.method=none", "resampling.k=3"]
RARE = "\U00030edd"  # a Chinese character that hardly any font has


def ticks(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_every_kind_can_be_drawn():
    assert list(pictures.KINDS) == list(plots.PLOTS)


def test_panels_and_models_are_told_apart():
    results = rp.run(*QUICK, "model=linear,ridge,knn")
    figure = results.plot("curve")
    assert [axes.get_title("left") for axes in figure.axes] == ["linear", "ridge", "knn"]
    in_curve = {axes.get_title("left"): axes.lines[0].get_color() for axes in figure.axes}
    in_fit = {line.get_label().split()[0]: line.get_color() for line in results.plot("fit").axes[0].lines[1:]}
    assert in_curve == in_fit
    assert len(set(in_curve.values())) == 3


def test_an_axis_holds_only_the_paths_that_are_drawn():
    results = rp.run(
        *QUICK, "data.features=weight", "model=linear,forest", "model.grid={node_size:[2,90],trees:[3,5,9]}"
    )
    axes = results.plot("curve").axes
    drawn = np.concatenate([line.get_ydata() for panel in axes for line in panel.lines])
    assert results.curve["train"].min() < axes[0].get_ylim()[0] < drawn.min()


def test_colours_never_repeat():
    assert len({colour(k) for k in range(100)}) == 100


def test_a_large_sweep_names_every_dot():
    results = rp.run(*QUICK, "model=knn", "model.grid.k=" + ",".join(f"[{k}]" for k in range(1, 26)))
    (axes,) = results.plot("curve").axes
    dots = [line for line in axes.lines if line.get_marker() == "o" and len(line.get_xdata())]
    shown = {ticks(axes)[dot.get_ydata()[0]]: dot.get_xdata()[0] for dot in dots}
    assert shown == {run.label: run.curve[0].value for run in results.runs}


@pytest.mark.parametrize(("model", "limits"), [("linear", "get_xlim"), ("knn", "get_ylim")])
def test_an_axis_does_not_follow_a_far_end(model, limits):
    results = rp.run(*QUICK, f"model={model}")
    (run,) = results.runs
    far = replace(results, runs=[replace(run, curve=[replace(point, ci_high=1e9) for point in run.curve])])
    low, high = getattr(far.plot("curve").axes[0], limits)()
    assert low < run.selected_points[0].value < high < 100


def test_a_wild_value_is_written_at_the_edge():
    values = np.array([1.0, 2.0, 5000.0])
    _, axes = intervals.rows(list("abc"), values, values * 0.9, values * 1.1, ["k"] * 3, np.zeros(0))
    assert 2.2 <= axes.get_xlim()[1] < 3
    assert [text.get_text() for text in axes.texts] == ["5,000"]


@given(st.lists(st.tuples(*[st.floats(1, 5)] * 2, st.floats(0, 1e12)), min_size=1, max_size=5))
def test_the_extent_is_bounded_whatever_the_upper_ends(rows):
    values, below, above = np.array(rows).T
    held = intervals.extent(values, values - below, values + above)
    assert set(values) <= set(held)
    assert held.max() <= 15.001


def test_the_splits_are_drawn_only_if_asked_for():
    assert "splits" not in pictures.wanted(rp.run(*QUICK, "plots.show=auto"))
    assert {"splits", "curve"} <= set(pictures.wanted(rp.run(*QUICK, "plots.show=[auto,splits]")))


def test_a_picture_is_drawn_or_the_reason_given(project, cli):
    done = cli("run", *QUICK, f"plots.show=[{','.join(pictures.KINDS)}]", "--out", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    drawn = {path.stem for path in Path("out").glob("*.png")}
    assert drawn == {"curve", "table", "fit", "splits"}
    assert page.count("<img") == len(drawn)
    for name in pictures.KINDS:
        reason = f"The {name} picture is not drawn, as it needs"
        assert (reason in done.err) == (reason in page) == (name not in drawn)


def test_a_job_of_a_large_sweep_gets_its_picture_when_it_is_reused_alone(project):
    rp.run("small.yaml", "plots.show=curve", "resampling.k=2,3,4,5,6,7,8")
    assert rp.run("small.yaml", "plots.show=curve", "resampling.k=2", out="out").runs[0].status == "reused"
    assert Path("out/curve.png").exists()


@pytest.fixture
def rare_name(project):
    fonts._fallbacks.cache_clear()
    pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=[RARE, "y"]).to_csv("t.csv", index=False)
    yield {"data": {"path": "t.csv", "target": "y"}, "tracking": {"enabled": False}, "plots": {"show": ["fit"]}}
    fonts._fallbacks.cache_clear()


def test_a_letter_is_taken_from_any_font_that_has_it(rare_name, monkeypatch):
    font = FontBuilder(1000, isTTF=True)
    glyphs = [".notdef", "rare"]
    font.setupGlyphOrder(glyphs)
    font.setupCharacterMap({ord(RARE): "rare"})
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Rare", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path := str(Path("rare.ttf").resolve()))
    monkeypatch.setattr(fonts, "findSystemFonts", lambda: [path])
    figure = rp.run(rare_name).plot("fit")
    assert "Rare" in figure.axes[0].xaxis.label.get_fontfamily()
    assert not fonts.has_boxes(figure)


def test_a_letter_that_no_font_has_is_left_to_the_browser(rare_name, monkeypatch):
    monkeypatch.setattr(fonts, "findSystemFonts", list)
    rp.run(rare_name, out="out")
    assert f">{RARE}</text>" in Path("out/fit.svg").read_text(encoding="utf-8")
    assert 'src="data:image/svg+xml' in Path("out/report.html").read_text(encoding="utf-8")


def test_of_many_coefficients_the_clearest_are_drawn():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 50))).add_prefix("x")
    frame = frame.assign(y=frame.x48 + frame.x49 + rng.normal(size=300), x49=1000 * frame.x49)
    results = rp.run(None, "data.target=y", "resampling=pseudo_bayes", "tracking=off", data=frame)
    shown = ticks(results.plot("coefficients").axes[0])
    assert (len(shown), shown[-2:]) == (30, ["x48", "x49"])


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    questions = [f"Under normal circumstances, how would you answer question {k}?" for k in range(2)]
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=questions)
    frame["y"] = rng.choice(["No, not rude at all", "Yes, somewhat rude"], 60)
    asked = {"metrics": ["average_precision"], "diagnostics": {"importance": True, "segments": questions[:1]}}
    return rp.run({"data": {"target": "y", "positive": "Yes, somewhat rude"}, **asked}, *QUICK[1:], data=frame)


@pytest.mark.parametrize("name", ["importance", "segments"])
def test_long_names_leave_room_for_the_axis_label(survey, name):
    figure = survey.plot(name)
    figure.draw_without_rendering()
    assert figure.axes[0].xaxis.label.get_window_extent().x1 < figure.bbox.x1


def test_a_slanted_class_ends_under_its_own_column(survey):
    figure = survey.plot("classes")
    figure.draw_without_rendering()
    axes = figure.axes[0]
    ends = [axes.transData.inverted().transform(label.get_window_extent().max)[0] for label in axes.get_xticklabels()]
    assert np.abs(np.subtract(ends, [0, 1])).max() < 0.15


def test_each_tick_of_millions_can_be_read_alone():
    frame = pd.DataFrame({"x": np.arange(30), "y": 1e4 * np.random.default_rng(0).normal(size=30)})
    figure = rp.run({"data": {"target": "y"}, "model": "knn"}, *QUICK[1:], data=frame).plot("curve")
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert dict(zip(axes.get_yticks(), ticks(axes), strict=True))[1e8] == "100M"


def test_a_search_keeps_its_jobs_colour():
    searched = {"name": "ridge", "space": {"alpha": "loguniform(1, 10)"}, "trials": 3}
    results = rp.run({"sweep": {"model": ["linear", searched]}}, *QUICK)
    assert results.plot("search").axes[0].lines[0].get_color() == colour(1)


def test_error_by_step_has_the_best_on_top_and_no_negative_axis():
    frame = pd.DataFrame({"t": range(60), "x": np.arange(60) % 7, "y": np.random.default_rng(0).normal(size=60) ** 3})
    data = {"target": "y", "time": "t", "features": ["x"]}
    results = rp.run({"data": data}, "model=linear,baseline", "resampling.horizon=10", "tracking=off", data=frame)
    for name in ("forecast", "horizons"):
        (axes,) = results.plot(name).axes
        jobs = [line.get_label() for line in axes.lines if line.get_label() in ("linear", "baseline")]
        assert jobs[-1] == results.best.member
    assert axes.get_ylim()[0] == 0
