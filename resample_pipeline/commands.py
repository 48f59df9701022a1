"""What the commands that compute do, once their arguments are read. Each returns its exit status."""

import io
import json
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from resample_pipeline.actions.recorded import NamedRun
from resample_pipeline.actions.sweep import Sweep
from resample_pipeline.config.catalogue import SUFFIXES, Catalogue
from resample_pipeline.config.compose import Plan, compose
from resample_pipeline.errors import ResampleError, counted, printable, suggest
from resample_pipeline.output import terminal
from resample_pipeline.paths import users_path
from resample_pipeline.results import Result, plain
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare

if TYPE_CHECKING:
    from resample_pipeline.actions.reproducing import Original

DONE, FAILED = 0, 1


@dataclass(frozen=True)
class Arguments:
    """What the command line says of a config."""

    words: Sequence[str]
    config_name: str | None
    config_path: Path | None
    config_dir: Path | None
    trust: bool

    def plans(self) -> list[Plan]:
        def is_file(word: str) -> bool:
            return word.lower().endswith(SUFFIXES) and ("=" not in word or Path(word).is_file())

        file = next(filter(is_file, self.words), None)
        if file and self.config_name:
            raise ResampleError(f"--config-name: {file} is a config too. Keep one.")
        source = Path(file) if file else self._named()
        overrides = [word for word in self.words if word != file]
        return compose(source, overrides, self.config_dir or self.config_path, trust=self.trust)

    def _named(self) -> Path | None:
        if not (self.config_name or self.config_path):
            return None
        given = tuple(filter(None, [self.config_path, self.config_dir]))
        catalogue = Catalogue((), given if self.config_path else (*given, Path(), Path("configs")))
        if not (found := catalogue.find(name := self.config_name or "config")):
            hint = suggest(name, catalogue.entries(""))
            raise ResampleError(f'--config-name: there is no "{name}". {hint} --config-path names its folder.')
        return found


def run(arguments: Arguments, as_json: bool, out: Path | None, force: bool, verbose: bool) -> int:
    jobs = _jobs(arguments.plans(), arguments.trust)
    results, status = _finish(jobs, out, force=force, quiet=as_json, verbose=verbose)
    if as_json:
        _print_json(results.to_dict())
    return status


def show(arguments: Arguments, as_json: bool) -> int:
    from resample_pipeline.config.documents import to_yaml
    from resample_pipeline.saving import saved_tree

    jobs = _jobs(arguments.plans(), arguments.trust)
    if as_json:
        _print_json({"jobs": [{"label": job.label, "config": job.saved_config()} for job in jobs]})
        return DONE
    tree = saved_tree([job.saved_config() for job in jobs], [job.varied for job in jobs])
    labels = "".join(f"#   {printable(job.label)}\n" for job in jobs)
    text = f"# {counted(len(jobs), 'job')}:\n{labels}{to_yaml(tree)}"
    click.echo(text if sys.stdout.isatty() else text.encode(), nl=False)  # a config is UTF-8, whatever the locale
    return DONE


def reproduce(
    run: str, overrides: Sequence[str], as_json: bool, trust: bool, out: Path | None, uri: str | None, verbose: bool
) -> int:
    from resample_pipeline.actions.reproducing import Original

    original = Original.find(NamedRun(run, overrides, uri, trust))
    jobs = _jobs(original.plans, trust)
    results, status = _finish(jobs, out, force=True, quiet=as_json, verbose=verbose, original=original)
    found = original.judge(results)
    if as_json:
        _print_json(found.to_dict())
    else:
        terminal.say("")
        terminal.say(found.verdict, "bold green" if found.agrees else "bold red")
        for change in found.changes:
            terminal.say(change)
    return status if found.agrees else FAILED


def compare(runs: Sequence[str], as_json: bool, out: Path | None, uri: str | None, verbose: bool) -> int:
    from resample_pipeline.actions.comparing import compare_stored, write_comparison

    results = compare_stored(runs, uri)
    if as_json:
        _print_json(results.to_dict())
    else:
        terminal.show(results, verbose=verbose)
    terminal.show_warnings(results)
    if out:
        write_comparison(results, out)
        terminal.show_places(results, out)
    return DONE


def predict(
    run: str,
    data: str | None,
    overrides: Sequence[str],
    steps: int | None,
    as_json: bool,
    trust: bool,
    out: Path | None,
    uri: str | None,
) -> int:
    from resample_pipeline.actions.predicting import predict_stored
    from resample_pipeline.output.folders.safe_csv import write_csv

    if data and "=" in data and not users_path(data).exists():  # there is no file, and this is an override
        overrides, data = [data, *overrides], None
    with _prints_aside():
        predicted = predict_stored(NamedRun(run, overrides, uri, trust), data, terminal.warn, steps=steps, out=out)
    frame = predicted.frame
    terminal.say(f"Predicted by {predicted.source}", aside=True)
    if as_json:
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        click.echo(json.dumps(plain(rows), default=str))
    elif out:
        terminal.say(f"Wrote {counted(len(frame), 'row')} to {out}.", aside=True)
    else:
        write_csv(frame.map(_shown) if sys.stdout.isatty() else frame, text := io.BytesIO(), exact=True)
        click.echo(text.getvalue(), nl=False)
    return DONE


def export(run: str, overrides: Sequence[str], out: Path, register: str | None, trust: bool, uri: str | None) -> int:
    from resample_pipeline.actions.exporting import export_stored

    with _prints_aside():
        exported = export_stored(NamedRun(run, overrides, uri, trust), out, terminal.warn, register)
    terminal.say(f"Exported {exported.source}")
    terminal.say(f"Wrote the model to {out}.")
    if exported.uri:
        terminal.say(f"In MLflow it is {exported.uri}")
    return DONE


def _shown(cell: object) -> object:
    return printable(cell) if isinstance(cell, str) else cell


def _jobs(plans: list[Plan], trust: bool) -> list[Job]:
    with _prints_aside(), plans[0].secrets.hiding():
        return prepare(plans, trust=trust)


def _finish(
    jobs: list[Job], out: Path | None, *, force: bool, quiet: bool, verbose: bool, original: "Original | None" = None
) -> tuple[Result, int]:
    """The results are shown before they are kept, as that takes seconds."""
    with jobs[0].plan.secrets.hiding(), Sweep(jobs, terminal.warn, out, force, original) as sweep:
        with _prints_aside(), terminal.progress_bar() as progress:
            results = sweep.compute(progress)
        if not quiet:
            terminal.show(results, verbose=verbose)
        terminal.show_warnings(results)
        with _prints_aside():  # some pictures fit the model again
            results = sweep.keep(results)
    terminal.show_reuse(results, sweep.resumed)
    if not quiet and sweep.is_saved:
        terminal.show_places(results, out)
        if not original and sweep.tracker and results.run_id:
            terminal.show_next_steps(results, sweep.tracker.location.option)
    return results, DONE if sweep.is_saved and not any(run.error for run in results.runs) else FAILED


def _prints_aside() -> AbstractContextManager[object]:
    """Standard output is for results, so what an estimator or the user's own code prints goes to standard error."""
    return redirect_stdout(sys.stderr)


def _print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))
