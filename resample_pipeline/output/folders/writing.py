"""Writing a result's folder: first its record, and then the views that are made from that."""

import json
import re
import shutil
from pathlib import Path
from threading import Lock

import pandas as pd

from resample_pipeline.config.documents import to_yaml
from resample_pipeline.output.folders.provenance import provenance, read_provenance
from resample_pipeline.output.folders.safe_csv import write_csv
from resample_pipeline.output.paper import labels, latex, markup
from resample_pipeline.output.paper.build import table_of
from resample_pipeline.output.pictures import wanted
from resample_pipeline.output.text import answers
from resample_pipeline.paths import write_whole
from resample_pipeline.results import DIAGNOSTICS, Result, plain

RUN_TABLES = ("curve", "replicates", "fits", "estimates", "study", *DIAGNOSTICS)
SWEEP_TABLES = ("comparison", "ensemble")
# Where each long table goes. Those under details/ serve only comparisons and pictures.
LONG_TABLES = {
    **{name: f"{name}.csv" for name in ("folds", "datasets", "confusion", "calibration", "thresholds", "forecast")},
    **{name: f"{name}.parquet" for name in ("predictions", "test_predictions", "draws")},
    **{name: f"details/{name}.parquet" for name in ("losses", "splits", "scatter", "fit", "boundary")},
}
PAPER_TABLES = {"table.tex": latex.as_latex, "table.html": markup.as_html, "table.md": markup.as_markdown}
PICTURE_TABLES = ("splits", "scatter", "fit", "boundary")
MOST_JOBS_WITH_PICTURES = 6

_drawing = Lock()  # matplotlib's style is a setting of the whole process


def write_record(results: Result, folder: Path, *, pictures: bool) -> None:
    """What only the run itself can give. `results` is one job or a sweep."""
    folder.mkdir(parents=True, exist_ok=True)
    facts = provenance(run.config for run in results.runs)
    (folder / "provenance.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")
    for name, table in results.runs[0].tables.items() if len(results.runs) == 1 else ():
        if pictures or name not in PICTURE_TABLES:
            (path := folder / LONG_TABLES[name]).parent.mkdir(exist_ok=True)
            write = write_csv if path.suffix == ".csv" else pd.DataFrame.to_parquet
            write(table(), path)


def write_views(results: Result, folder: Path, *, pictures: bool, caveat: str) -> None:
    """What can be made from the record. Pictures that the folder already has are not drawn again."""
    from resample_pipeline.output.report import render

    config = to_yaml(results.config)
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    for name in RUN_TABLES:
        if any(getattr(run, name) for run in results.runs):
            write_csv(results.frame(name), folder / f"{name}.csv")
    for name in SWEEP_TABLES:
        if rows := getattr(results, name):
            write_csv(pd.DataFrame(plain(rows)), folder / f"{name}.csv")
    if labels.suits_a_paper(results) and (table := table_of(labels.numbered(results).runs)):
        for name, written in PAPER_TABLES.items():
            (folder / name).write_text(written(table), encoding="utf-8")
    if pictures and not all((folder / f"{name}.png").exists() for name in wanted(results)):
        from resample_pipeline.output.plots import save_pictures

        with _drawing:
            save_pictures(results, folder)
    write_whole(folder / "report.html", render(results, folder, config, read_provenance(folder), caveat))
    write_json(results, folder)


def write_json(results: Result, folder: Path) -> None:
    """A folder holds a result once it has result.json."""
    write_whole(folder / "result.json", json.dumps(results.to_dict(), ensure_ascii=False))


def job_folder(place: int, label: str, count: int) -> str:
    name = re.sub(r"[^\w.=-]+", "_", label).strip("_.")[:50]
    return f"{place + 1:0{len(str(count))}}-{name}"


def write_out(results: Result, folder: Path) -> None:
    """Into an empty folder. Files that tracking has already made are copied, and not drawn again."""

    def write(part: Result, source: Path | None, target: Path, *, pictures: bool, caveat: str = "") -> None:
        if source:
            shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("result.json"))
        else:
            write_record(part, target, pictures=pictures)
        write_views(part, target, pictures=pictures, caveat=caveat)

    count = len(results.runs)
    caveat = (
        f"This is one job of a sweep, whose answer follows. {answers.of_result(results)[0]}" if results.best else ""
    )
    for place, run in enumerate(results.runs if count > 1 else ()):
        target = folder / job_folder(place, run.label, count)
        write(Result([run], run.run_id), run.folder, target, pictures=count <= MOST_JOBS_WITH_PICTURES, caveat=caveat)
    write(results, results.folder, folder, pictures=True)
