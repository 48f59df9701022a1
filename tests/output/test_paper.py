"""The table for a paper, read back from its files."""

import re
import shutil
import subprocess
import unicodedata
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import config, run, table

import resample_pipeline as rp
from resample_pipeline.output.folders.provenance import read_provenance
from resample_pipeline.output.paper import latex, markup
from resample_pipeline.output.paper.build import table_of
from resample_pipeline.output.paper.table import Cell, Heading, Panel, Row, Table, decimal

FORMULAS = ["y ~ x", "y ~ x + z + kind"]
CLUSTERED = {"name": "pseudo_bayes", "covariance": "cr1", "draws": 20_000}
NAMES = ["x_1 & co", "50% #1 {a}", "$a^2$ ~b", r"C:\new", "[in] a|b", "*c* _d_ `e`", "<b>f</b> &amp;", "[g](h)", "a--b"]
needs_latex = pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX")


class Cells(HTMLParser):
    """The rows of a page's table, and the tags that it uses."""

    def __init__(self, page):
        super().__init__()
        self.rows, self.tags, self.is_in_cell = [], set(), False
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.is_in_cell = True

    def handle_endtag(self, tag):
        self.is_in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        if self.is_in_cell:
            self.rows[-1][-1] += text


def from_markdown(text):
    return Cells(MarkdownIt().enable(["table", "strikethrough"]).render(text))


def named(*names, columns=1):
    rows = [Row(name, [Cell("-1.000", "*")] * columns) for name in names]
    panels = [Panel("", rows), Panel("", [Row("tiny", [Cell(decimal(2e-20), "*")] * columns)])]
    return Table(names[0], [Heading(f"({k + 1})", names[0]) for k in range(columns)], panels, names[0])


def printed(text, folder, preamble=""):
    """The words of the PDF, and TeX's log."""
    page = rf"\documentclass{{article}}{preamble}\begin{{document}}{text}\end{{document}}"
    (folder / "paper.tex").write_text(page, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=folder, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-600:]
    words = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, encoding="utf-8")
    return unicodedata.normalize("NFC", words), done.stdout.decode(errors="replace")


def sweep_over_formulas(resampling=CLUSTERED, formulas=FORMULAS, **sections):
    given = config(None, resampling, formula=formulas[0], **{"plots": {"show": []}} | sections)
    return given | {"sweep": {"data.formula": formulas}}


def test_each_file_has_statsmodels_numbers(tmp_path):
    frame = table(200)
    rp.run(sweep_over_formulas(group="site", interval={"method": "auto"}), data=frame, out=tmp_path)
    page, markdown, tex = ((tmp_path / f"table.{end}").read_text(encoding="utf-8") for end in ("html", "md", "tex"))
    rows = Cells(page).rows
    assert from_markdown(markdown).rows == rows[:-1]
    names = [row[0] for row in rows]
    assert [name for name in names[:-1] if name] == [
        *["x", "z", "kind[T.b]", "kind[T.c]", "Intercept"],
        *["N", "Groups (site)", "R²", "Residual SE"],
    ]
    for place, formula in enumerate(FORMULAS, 1):
        fit = smf.ols(formula, frame).fit(cov_type="cluster", cov_kwds={"groups": frame.site}, use_t=True)
        cells = [row[place] for row in rows[:-1]]
        for term, estimate in fit.params.items():
            above, below = cells[names.index(term) : names.index(term) + 2]
            assert above == f"{estimate:.3f}" + "*" * sum(fit.pvalues[term] < limit for limit in (0.05, 0.01, 0.001))
            assert float(below.strip("()")) == pytest.approx(fit.bse[term], rel=0.02, abs=5e-4)
            assert f"${estimate:.3f}" in tex
            assert below in tex
        assert [cells[0], *cells[-4:-1]] == [f"({place})", "200", "8", f"{fit.rsquared:.3f}"]
    assert rows[names.index("z")][1] == ""
    assert all("cr1 covariance), 20,000 draws, clustered by site" in text for text in (page, markdown, tex))


@pytest.mark.parametrize("resampling", ["pseudo_bayes", "kfold"])
def test_a_sweep_over_formulas_shows_the_table_with_short_labels(folder, cli, resampling):
    table(100).to_csv("rows.csv", index=False)
    formulas = "sweep.data.formula=['label ~ x + z', 'label ~ x + z + kind']"
    done = cli("run", "data.path=rows.csv", formulas, f"resampling={resampling}", "tracking=off", "--out", "out")
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert re.search(r"term +\(1\) +\(2\) *\n", done.out)
    assert "label = yes" in done.out
    assert done.out.startswith(("The estimates of x: (1) ", "Best: ("))
    assert "formula=" not in done.out + report.partition("<h2>Reproduce")[0]
    assert ["term", "(1)", "(2)"] in Cells(report).rows
    assert "the terms of 2 formulas" in report
    assert not Path("out/boundary.png").exists()


def test_the_note_says_where_columns_differ(tmp_path):
    models = {"sweep": {"job": [{"data": {"formula": "y ~ x"}}, {"data": {"formula": "label ~ x", "weights": "w"}}]}}
    rp.run(config(None, "pseudo_bayes", formula="y ~ x", plots={"show": []}) | models, data=table(), out=tmp_path)
    note = (tmp_path / "table.md").read_text(encoding="utf-8").splitlines()[-1]
    assert note.startswith(
        "Outcome: y in (1); label = yes in (2). Model: linear in (1); logistic in (2). Weights: w in"
    )


def test_classical_errors_are_shown_only_where_they_hold():
    frame = table()
    plain, grouped = (
        table_of([run(frame, "linear", "loocv", features=["x"], group=group)]) for group in (None, "site")
    )
    assert plain.panels[0].rows[1].cells == [Cell(f"({smf.ols('y ~ x', frame).fit().bse['x']:.3f})")]
    assert "parentheses: classical" in plain.note
    assert [(row.name, row.cells[0].stars) for row in grouped.panels[0].rows] == [("x", ""), ("Intercept", "")]
    assert "Standard errors: none" in grouped.note


def shown(*arguments, **sections):
    """The one column's texts by panel and name, with those under each, and the note."""
    found, panels = table_of([run(table(200), *arguments, interval={"method": "auto"}, **sections)]), {}
    for panel in found.panels:
        name = ""
        for row in panel.rows:
            name = row.name or name
            panels.setdefault(panel.title, {}).setdefault(name, []).append(str(row.cells[0]))
    return panels, found.note


def test_ratios_and_effects_have_panels_and_a_curve_has_none():
    at = {"low": {"x": -1}, "curve": {"x": [0, 1]}}
    panels, _ = shown("logistic", "pseudo_bayes", formula="label ~ x", effects=True, at=at)
    fit = smf.logit("label ~ x", table(200).assign(label=lambda frame: 1 * (frame.label == "yes"))).fit(disp=0)
    low, high = np.exp(fit.conf_int().loc["x"])
    assert panels["Odds ratios"] == {"x": [f"{np.exp(fit.params['x']):.3f}***", f"[{low:.3f}, {high:.3f}]"]}
    assert panels["Average marginal effects"]["x"][0] == f"{fit.get_margeff().margeff[0]:.3f}***"
    assert {name: cells[0] for name, cells in panels["Predictions"].items()} == {
        "low": f"{fit.predict(pd.DataFrame([at['low']]))[0]:.3f}"
    }
    assert panels[""] == {"N": ["200"], "Log likelihood": [f"{fit.llf:.3f}"]}


def test_the_log_likelihood_of_a_rate_and_of_three_classes():
    frame = table(200)
    rate = run(frame, "poisson", "pseudo_bayes", formula="count ~ x + offset(log(w))")
    trio = run(frame, "logistic", "pseudo_bayes", formula="trio ~ x")
    coded = frame.assign(trio=pd.factorize(frame.trio)[0])
    want = smf.poisson("count ~ x", frame, exposure=frame.w), smf.mnlogit("trio ~ x", coded)
    assert [job.fits[0].log_likelihood for job in (rate, trio)] == pytest.approx(
        [model.fit(disp=0).llf for model in want]
    )


def test_a_permutation_test_has_its_p_value_in_place_of_an_error():
    panels, note = shown("linear", {"name": "permutation", "column": "x", "draws": 199}, formula="y ~ x + z")
    assert (panels[""]["x"][1:], panels[""]["z"][1:]) == (["[p = 0.010]"], [])  # twice 1 in 200
    assert "p-values in brackets: permutation of x, 199 draws." in note


def test_a_model_with_nothing_to_show_has_no_table(tmp_path):
    rp.run(config("knn", plots={"show": []}), data=table(), out=tmp_path)
    assert not list(tmp_path.glob("table.*"))


def test_a_result_of_the_first_release_gets_a_table(tmp_path, cli):
    stored = shutil.copytree(Path(__file__).parents[1] / "released" / "result", tmp_path / "stored")
    assert "Choose another folder" in cli("compare", stored, "--out", stored).err
    assert cli("compare", stored, "--out", tmp_path / "out").status == 0
    assert read_provenance(tmp_path / "out") == read_provenance(stored)
    rows = Cells((tmp_path / "out" / "table.html").read_text(encoding="utf-8")).rows
    estimates = pd.read_csv(stored / "1-linear" / "estimates.csv", index_col="term")
    assert rows[0] == ["", "(1)linear", "(2)polynomial degree=2"]
    assert [row[1] for row in rows[1:3]] == [f"{estimates.estimate['x']:.3f}", f"({estimates.se['x']:.3f})"]


@given(st.floats(allow_nan=False, allow_infinity=False, max_value=1e300, min_value=-1e300))
def test_a_number_keeps_three_decimals_and_two_digits(value):
    assert float(decimal(value)) == pytest.approx(value, rel=0.05, abs=0)
    assert "e" in decimal(value) or (len(decimal(value).partition(".")[2]) == 3) == (not 0 < abs(value) < 0.01)


@given(st.sampled_from(NAMES) | st.text("a1 \\`*_{}[]()<>#+-.!|&;$~^:/'\"", min_size=1).map(str.strip).filter(bool))
def test_a_name_stays_text_in_html_and_markdown(name):
    for cells in (Cells(markup.as_html(named(name))), from_markdown(markup.as_markdown(named(name)))):
        assert cells.rows[1] == [name, "-1.000*"]
        assert not cells.tags & {"a", "b", "code", "em", "img", "s", "strong"}


@needs_latex
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_a_name_stays_text_in_latex(tmp_path, preamble):
    native = [letter for letter in map(chr, range(32, 0x2100)) if latex.NATIVE.match(letter)]
    others = ["β ≤ 2", "año", "ząb 年", "a\nb", "".join([*native, *latex.ESCAPES])]
    words, _ = printed(latex.as_latex(named(others[-1][-20:] + "年", *NAMES, *others)), tmp_path, preamble)
    # In TeX's own fonts an underscore is a rule, and ~ and ^ are accents.
    squeezed = re.sub(r"[\s_]", "", words).translate(str.maketrans("˜ˆ‘", "~^`"))
    for name in [*NAMES, "β ≤ 2", "año", "zab [U+5E74]"]:
        assert re.sub(r"[\s_]", "", name) in squeezed


@needs_latex
def test_a_large_table_continues_and_fits_its_pages(tmp_path):
    names = [f"a rather long name for a term, number {k:02}" for k in range(70)]
    words, log = printed(latex.as_latex(named(*names, columns=9)), tmp_path)
    assert words.count("1.000") == 70 * 9
    assert "Overfull" not in log
    assert "too large" not in log


def test_a_contest_of_predictions_has_no_table(tmp_path):
    rp.run(config(None, plots={"show": []}, sweep={"model": ["linear", "knn"]}), data=table(), out=tmp_path)
    assert not list(tmp_path.glob("table.*"))
