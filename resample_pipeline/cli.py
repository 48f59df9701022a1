"""The command line. Each command imports what it needs, so that `--help` and `list` answer at once."""

import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from resample_pipeline import process
from resample_pipeline.errors import ResampleError, printable
from resample_pipeline.paths import users_path

OBJECTS_BETWEEN_COLLECTIONS = 100_000


class UsersPath(click.Path):
    """Windows' shells leave the ~ of the home folder to the program, and others do in --out=~/results."""

    def convert(self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None) -> Path:
        return Path(str(super().convert(users_path(value), param, ctx)))


PATH, FOLDER = UsersPath(), UsersPath(exists=True, file_okay=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else.")
trust = click.option("--trust", is_flag=True, help="Let the config name your own code, and read the environment.")
out = click.option("--out", type=PATH, metavar="DIR", help="Write the result's files here.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Print every job's tables, and more of a long grid.")
uri = click.option("--uri", help="The MLflow store, if it is not MLFLOW_TRACKING_URI or ./mlflow.db.")
overrides = click.argument("overrides", nargs=-1, metavar="[OVERRIDE]...")


def config_arguments(command: Callable[..., int]) -> Callable[..., int]:
    for option in (
        click.argument("words", nargs=-1, metavar="[FILE.yaml] [OVERRIDE]..."),
        click.option("-m", "--multirun", is_flag=True, hidden=True, expose_value=False),
        click.option("--resolve", is_flag=True, hidden=True, expose_value=False),
        click.option("--config-dir", "-cd", type=FOLDER, help="A folder of your own groups and experiments."),
        click.option("--config-path", "-cp", type=FOLDER, help="The folder of the config and its groups."),
        click.option("--config-name", "-cn", metavar="NAME", help="The config, by its name in that folder or conf/."),
        click.option("--cfg", "-c", type=click.Choice(["job"]), help="Print the config, as show does. Runs nothing."),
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
@verbose
def run(cfg: str | None, out: Path | None, force: bool, as_json: bool, verbose: bool, **given: Any) -> int:
    """Run a config, and log it to MLflow.

    An override is key=value, and a comma list makes a sweep.

    \b
      resample-pipeline run data=auto model=knn 'model.grid.k=range(1,60)' resampling.k=5
      resample-pipeline run data=auto model=polynomial,spline resampling=holdout,loocv
      resample-pipeline run study.yaml 'seeds=[1,2,3]'
    """
    from resample_pipeline.commands import Arguments, run, show

    return show(Arguments(**given), as_json) if cfg else run(Arguments(**given), as_json, out, force, verbose)


@commands.command()
@config_arguments
def show(cfg: str | None, as_json: bool, **given: Any) -> int:
    """Print the resolved config and its jobs. Runs nothing."""
    from resample_pipeline.commands import Arguments, show

    return show(Arguments(**given), as_json)


@commands.command("list")
@click.argument("group", required=False)
@click.option("--config-dir", "-cd", type=FOLDER, hidden=True)
@as_json
@uri
def list_(group: str | None, config_dir: Path | None, as_json: bool, uri: str | None) -> None:
    """List data sets, models, schemes, metrics, experiments or runs."""
    from resample_pipeline.listing import listing

    found, text = listing(group, config_dir, uri)
    click.echo(json.dumps(found) if as_json else text)


@commands.command()
@click.argument("data", type=PATH)
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@overrides
@click.option("--out", type=PATH, default="experiment.yaml", metavar="FILE", show_default=True)
def init(data: Path, target: str, overrides: tuple[str, ...], out: Path) -> None:
    """Write a short commented config for a data file."""
    from resample_pipeline.actions.starter import write_starter

    for line in write_starter(data, target, overrides, out):
        click.echo(line)


@commands.command()
@click.option("--port", type=click.IntRange(1, 65535), help="By default 5000, or another if that is taken.")
@uri
def ui(port: int | None, uri: str | None) -> None:
    """Open the MLflow UI on this folder's runs."""
    from resample_pipeline.tracking.ui import serve

    def announce(links: dict[str, str]) -> None:
        click.echo("\n".join(f"{printable(name) + ':':7} {link}" for name, link in links.items()))

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server stops too
    serve(port, uri, announce)


@commands.command()
@click.argument("run")
@overrides
@as_json
@trust
@out
@uri
@verbose
def reproduce(**given: Any) -> int:
    """Compute a run afresh, and say whether the numbers agree.

    RUN is a run id or its start, `last`, an --out folder, or a saved config. The exit status is 1 if the data or
    the numbers have changed.
    """
    from resample_pipeline.commands import reproduce

    return reproduce(**given)


@commands.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@as_json
@out
@uri
@verbose
def compare(**given: Any) -> int:
    """Compare stored runs: their errors, paired on the held-out rows, and their estimates.

    A RUN is a run id or its start, `last`, or an --out folder. A sweep stands for its jobs.
    """
    from resample_pipeline.commands import compare

    return compare(**given)


@commands.command()
@click.argument("run")
@click.argument("data", required=False)
@overrides
@click.option("--steps", type=int, metavar="N", help="Forecast the next N times of every series.")
@as_json
@trust
@click.option("--out", type=PATH, metavar="FILE", help="A .csv or .parquet file to write.")
@uri
def predict(**given: Any) -> int:
    """Apply a run's selected model to the rows of a file, or forecast.

    RUN is a run id or its start, `last`, or an --out folder. The model is fitted again to all the run's rows;
    if those have moved, say where with data.path=FILE. RUN may also be the folder of an exported model.

    With --steps, DATA is needed only for newer history, or for the future values of other features.
    """
    from resample_pipeline.commands import predict

    return predict(**given)


@commands.command()
@click.argument("run")
@overrides
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The model's folder.")
@click.option("--register", metavar="NAME", help="Add it to MLflow's model registry under this name.")
@trust
@uri
def export(**given: Any) -> int:
    """Save a run's selected model as an MLflow model.

    RUN is as for `predict`. The model needs neither the run nor its data. If the run was tracked, the model is
    also logged to it.
    """
    from resample_pipeline.commands import export

    return export(**given)


def status_of(arguments: list[str] | None = None) -> int:
    try:
        # On Windows, click would take ~key for a home folder, ${key} for a variable and x*z for files.
        return commands.main(arguments, "resample-pipeline", standalone_mode=False, windows_expand_args=False) or 0
    except ResampleError as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        return error.status
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption):
            click.echo("A setting takes no dashes. Write key=value, as in data.target=COLUMN.", err=True)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return process.INTERRUPTED


def main() -> None:
    process.reserve_standard_output()
    process.end_soon_after_ctrl_c()
    # The libraries' imports make a million objects, which the collector would otherwise walk again and again.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    status = status_of()
    process.has_answered.set()
    gc.freeze()
    sys.exit(status)
