"""The command line. Each command imports what it needs, so that `--help` and `list` answer at once."""

import io
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resample_pipeline.errors import ResampleError, counted

if TYPE_CHECKING:
    from resample_pipeline.results import Results
    from resample_pipeline.runner.job import Job

FAILED, INTERRUPTED = 1, 130

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else.")
trust = click.option("--trust", is_flag=True, help="Let the config name your own code, as module:name.")
out = click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Write the result's files here.")


def config_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.argument("words", nargs=-1, metavar="[FILE.yaml] [OVERRIDE]..."),
        click.option("-m", "--multirun", is_flag=True, hidden=True, expose_value=False),
        click.option(
            "--config-dir",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="A folder of your own groups and experiments.",
        ),
        as_json,
        trust,
    ):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="resample-pipeline")
def commands() -> None:
    """Cross-validation and bootstrap experiments from a YAML file, tracked in MLflow.

    \b
    Start with:
      resample-pipeline run experiment=auto_polynomial
      resample-pipeline run data.path=sales.csv data.target=units model=linear,ridge,forest
    """


@commands.command()
@config_arguments
@out
@click.option("--force", is_flag=True, help="Compute jobs afresh, even if they are stored.")
def run(
    words: tuple[str, ...], config_dir: Path | None, as_json: bool, trust: bool, out: Path | None, force: bool
) -> int:
    """Run a config, and log it to MLflow.

    An override is key=value, and a comma list makes a sweep.

    \b
      resample-pipeline run data=auto model=knn 'model.grid.k=range(1,60)' resampling.k=5
      resample-pipeline run data=auto model=polynomial,spline resampling=holdout,loocv
      resample-pipeline run study.yaml 'seeds=[1,2,3]'
    """
    results = _run(_jobs(words, config_dir, trust), out, force=force, quiet=as_json)
    if as_json:
        _print_json(results.to_dict())
    return FAILED if any(own.status == "failed" for own in results.runs) else 0


@commands.command()
@config_arguments
def show(words: tuple[str, ...], config_dir: Path | None, as_json: bool, trust: bool) -> None:
    """Print the resolved config and its jobs. Runs nothing."""
    from resample_pipeline.config.documents import to_yaml
    from resample_pipeline.config.saving import saved_tree

    jobs = _jobs(words, config_dir, trust)
    configs, varied = [job.saved_config() for job in jobs], [job.varied for job in jobs]
    if as_json:
        _print_json(
            {"jobs": [{"label": job.label, "config": config} for job, config in zip(jobs, configs, strict=True)]}
        )
        return
    labels = "".join(f"#   {' '.join(job.label.split())}\n" for job in jobs)
    click.echo(f"# {counted(len(jobs), 'job')}:\n{labels}{to_yaml(saved_tree(configs, varied))}", nl=False)


@commands.command("list")
@click.argument("group", required=False)
@click.option("--config-dir", type=click.Path(exists=True, file_okay=False, path_type=Path), hidden=True)
@as_json
def list_(group: str | None, config_dir: Path | None, as_json: bool) -> None:
    """List data sets, models, schemes, metrics, experiments or runs."""
    from resample_pipeline.listing import listing

    found, text = listing(group, config_dir)
    if as_json:
        _print_json(found)
    else:
        click.echo(text)


@commands.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.argument("overrides", nargs=-1, metavar="[OVERRIDE]...")
@click.option("--out", type=click.Path(path_type=Path), default="experiment.yaml", metavar="FILE", show_default=True)
def init(data: Path, target: str, overrides: tuple[str, ...], out: Path) -> None:
    """Write a short commented config for a data file."""
    from resample_pipeline.starter import write_starter

    for line in write_starter(data, target, overrides, out):
        click.echo(line)


@commands.command()
@click.option("--port", type=click.IntRange(1, 65535), help="By default 5000, or another if that is taken.")
def ui(port: int | None) -> None:
    """Open the MLflow UI on this folder's runs."""
    from resample_pipeline.tracking.ui import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server stops too
    serve(port, lambda link: click.echo(f"The runs are at {link}"))


def _jobs(words: tuple[str, ...], config_dir: Path | None, trust: bool) -> "list[Job]":
    from resample_pipeline.config.compose import compose
    from resample_pipeline.runner.prepare import prepare

    file = next(
        (
            word
            for word in words
            if word.lower().endswith((".yaml", ".yml")) and ("=" not in word or Path(word).is_file())
        ),
        None,
    )
    return prepare(compose(file and Path(file), [word for word in words if word != file], config_dir), trust=trust)


def _run(jobs: "list[Job]", out: Path | None, *, force: bool, quiet: bool) -> "Results":
    from resample_pipeline.output import terminal
    from resample_pipeline.sweep import Sweep

    with Sweep(jobs, terminal.warn, out, force) as sweep:
        with terminal.progress_bar() as progress:
            results = sweep.compute(progress)
        if not quiet:
            terminal.show(results)
        terminal.show_warnings(results)
        results = sweep.keep(results)
    terminal.show_next_steps(results, out, quiet=quiet)
    return results


def _print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a narrow encoding must not lose a result
    try:
        status = commands.main(prog_name="resample-pipeline", standalone_mode=False)
    except ResampleError as error:
        click.echo("Error: " + "".join(letter if letter.isprintable() else " " for letter in str(error)), err=True)
        status = error.status
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        status = INTERRUPTED
    sys.exit(status or 0)
