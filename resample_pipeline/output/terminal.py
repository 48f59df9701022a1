"""Results on standard output; warnings, progress and hints on standard error."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from resample_pipeline.errors import counted, printable
from resample_pipeline.output import pictures
from resample_pipeline.output.paper import labels
from resample_pipeline.output.tables import job_sheets, sweep_sheets
from resample_pipeline.output.tables.sheet import Sheet
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import Result

MOST_CANDIDATES = 12
WIDEST_COLUMN = 60  # a longer name, such as a survey's question, goes on in the next line
PATIENCE_SECONDS = 1.0


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has had enough, as `head` may, must not end the command before its results are kept."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _text(cell: str, style: str = "") -> Text:
    """Users' text stays text: no markup, and no escape codes."""
    return Text(printable(cell), style)


def say(sentence: str, style: str = "", *, aside: bool = False) -> None:
    console = _Console(stderr=aside)
    console.print(_text(sentence, style), soft_wrap=not console.is_terminal)


def warn(sentence: str) -> None:
    say(f"Warning: {sentence}", "yellow", aside=True)


def show_sheet(sheet: Sheet) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, header_style="bold", padding=(0, 0, 0, 1))
    for name in sheet.columns:
        table.add_column(_text(name.strip()), justify=sheet.alignment(name), max_width=WIDEST_COLUMN, overflow="fold")
    for k, row in enumerate(sheet.rows):
        table.add_row(
            *map(_text, row), style="bold green" if k in sheet.strong else None, end_section=k + 1 in sheet.breaks
        )
    say("")
    _Console(width=10_000).print(table)  # a number is never cut to fit the window
    if sheet.caption:
        say(sheet.caption, "dim")


def show(results: Result, *, verbose: bool) -> None:
    """The answer, a sweep's comparison and its winner's tables. `verbose` adds every job's, and thins grids less."""
    results = labels.as_shown(results)
    for k, line in enumerate(answers.of_result(results)):
        say(line, "" if k else "bold")
    for sheet in sweep_sheets.of_sweep(results):
        show_sheet(sheet)
    is_sweep = len(results.runs) > 1
    for run in results.runs if verbose else sweep_sheets.detailed(results):
        say("")
        say(f"{run.label}: {words.scope(run)}" if is_sweep else words.scope(run))
        if is_sweep and (verbose or not results.best):
            say(" ".join(answers.of_job(run, is_final=not results.best)))
        for sheet in job_sheets.of_run(run, job_sheets.MOST_ROWS if verbose else MOST_CANDIDATES):
            show_sheet(sheet)


def show_warnings(results: Result) -> None:
    for sentence in words.warnings(labels.as_shown(results)) + pictures.undrawn(results):
        warn(sentence)
    for run in results.runs:
        if run.error:
            say(f"Failed: {run.label}: {run.error}", "red", aside=True)


def show_reuse(results: Result, resumed: int) -> None:
    jobs = counted(len(results.runs), "job")
    if reused := sum(run.status == "reused" for run in results.runs):
        say(f"Reused {reused:,} of {jobs} from earlier runs. --force computes them afresh.", aside=True)
    if resumed:
        say(f"Resumed {resumed:,} of {jobs} from where an earlier run stopped. --force starts afresh.", aside=True)


def show_places(results: Result, out: Path | None) -> None:
    if out or results.run_id:
        say("", aside=True)
    if out:
        say(f"Files are in {out}; start with {out / 'report.html'}.", aside=True)
    if results.run_id:
        say(f"It is run {results.run_id} in MLflow.", aside=True)


def show_next_steps(results: Result, store_option: str) -> None:
    run = str(results.run_id)[:8]
    steps = {"ui": "curves, reports and comparisons", f"reproduce {run}": "run it afresh and check the numbers"}
    if results.best or (len(results.runs) == 1 and results.runs[0].selected):
        steps[f"predict {run} FILE"] = "apply the selected model to new rows"
        if results.runs[0].naive:
            steps[f"predict {run} --steps 12"] = "forecast every series"
    width = max(map(len, steps)) + len(store_option)
    for command, purpose in steps.items():
        say(f"  resample-pipeline {command + store_option:{width}}  {purpose}", "dim", aside=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Shows itself only on a terminal, and only once the work has proved long."""
    stages = TextColumn("{task.description}", markup=False)
    columns = stages, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, start = bar.add_task("", total=1), time.monotonic()

    def advance(stage: str, done: float) -> None:
        if bar.console.is_terminal and time.monotonic() - start > PATIENCE_SECONDS:
            if bar.tasks[0].description != (stage := printable(stage)):
                bar.reset(task, description=stage)
            bar.update(task, completed=done)
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
