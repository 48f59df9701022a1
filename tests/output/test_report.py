"""The report tells a reader who has nothing else the question, the data, the answer and the caveats."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import resample_pipeline as rp
from resample_pipeline.output import report
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import background, words

QUICK = ["data=auto", "tracking=off", "interval.method=wald", "assessment.method=none", "plots.show=[]"]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
A4_TEXT_WIDTH = 680  # 180 mm, in pixels


def test_a_large_sweep_has_its_question_on_top_and_its_winner_in_full(project):
    sizes = ",".join(f"[{k}]" for k in range(1, 26))
    results = rp.run(*QUICK, "model=knn", f"model.grid.k={sizes}", "resampling.k=2", out="out")
    top, _, rest = Path("out/report.html").read_text(encoding="utf-8").partition("<table>")
    assert "How well can mpg be predicted from horsepower, on 392 rows of auto?" in top
    assert "mean squared error" in top
    assert "Caveats" in top
    assert f"<h2>{results.best.member}</h2>" in rest


@pytest.mark.parametrize(
    ("overrides", "question"),
    [
        (["data.features=[weight],[year]"], "How well can mpg be predicted from subsets of weight, year, on 392 rows"),
        (["data.sample=100,200"], "How well can mpg be predicted from horsepower, on 100 to 200 rows"),
        (["resampling=pseudo_bayes"], "How does mpg go with horsepower, and how sure is that, on 392 rows"),
    ],
)
def test_the_question_covers_every_job(overrides, question):
    assert background.question(rp.run("data=auto", "tracking=off", *overrides)) == f"{question} of auto?"


def test_a_model_of_logs_says_so():
    runs = rp.run(*QUICK, "model=linear", "model.transform=none,log,log1p").runs
    assert list(map(words.model_name, runs)) == ["linear", *["linear on the log scale"] * 2]


def test_a_wide_table_is_split_with_its_names_repeated():
    numbers = {f"c{k}": ["1,234,567.890"] for k in range(20)}
    parts = report.parts(Sheet("Wide", {"term": ["x"], **numbers}))
    assert len(parts) > 1
    assert {next(iter(part.columns)) for part in parts} == {"term"}
    assert [name for part in parts for name in list(part.columns)[1:]] == list(numbers)


@pytest.mark.skipif(not BROWSER, reason="no Chromium is on PATH")
def test_nothing_passes_the_edge_of_a_page_or_a_phone(project):
    rp.run("experiment=auto_table", "tracking=off", "model.grid.degree=[1,2,3,4,5,6,7,8,9,10]", out="out")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=BROWSER) as browser:
        page = browser.new_page(viewport={"width": 375, "height": 800})
        page.goto(Path("out/report.html").resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        edges = page.eval_on_selector_all("table, img", "all => all.map(part => part.getBoundingClientRect().right)")
        assert max(edges) <= A4_TEXT_WIDTH
