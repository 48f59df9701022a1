"""Users' text stays text, wherever it goes."""

import csv
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd

import resample_pipeline as rp

NAMES = ["$a_{$", "[red]b[/red]", "<script>c</script>", "=cmd", "a/b", "a_b", "../up", "${x}"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


def test_column_names(project, cli, logged):
    pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9)), columns=[*NAMES, "y"]).to_csv("odd.csv", index=False)
    words = ["data.path=odd.csv", "data.target=y", "resampling=bootstrap", "resampling.draws=50"]
    done = cli("run", *words, "plots.show=coefficients", "--out", "out")
    page = Page("out/report.html")
    assert all(name in done.out and name in page.text for name in NAMES)
    assert "script" not in page.tags
    assert "'=cmd" in list(pd.read_csv("out/estimates.csv")["term"])
    (run,) = logged()
    logged_errors = sorted(value for key, value in run.data.metrics.items() if key.startswith("se/"))
    assert logged_errors == sorted(pd.read_csv("out/estimates.csv", engine="pyarrow")["se"])
    assert "<" not in run.data.tags["mlflow.note.content"]
    assert cli("reproduce", "last", "plots.show=[]").status == cli("predict", "last", "odd.csv").status == 0


def test_job_labels(project, cli, logged):
    labels = [*NAMES[:5], "../up", "\x1b[2Jwipe"]
    members = [{"name": "knn", "grid": {"k": [k, 20]}, "label": label} for k, label in enumerate(labels, 1)]
    config = {"data": {"path": "rows.csv", "target": "y"}, "interval": {"method": "wald"}, "sweep": {"model": members}}
    rp.run(config | {"name": "<b>a/b</b>", "plots": {"show": ["comparison"]}}, out="out")
    assert [run.info.run_name for run in logged()[1:]] == labels
    assert len(list(Path("out").glob("*/result.json"))) == len(labels)
    assert not {"script", "b"} & Page("out/report.html").tags
    for printed in (cli("compare", "last").out, cli("list", "runs").out):
        assert all(label in printed for label in labels[:-1])
        assert "\x1b" not in printed
    for path in Path("out").rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
