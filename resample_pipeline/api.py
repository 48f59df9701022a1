"""The Python interface. A refusal raises ResampleError, and warnings go through `warnings`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from resample_pipeline.actions.recorded import NamedRun
from resample_pipeline.actions.sweep import Sweep
from resample_pipeline.config.compose import Plan, Source, compose
from resample_pipeline.data.reading.table import Frame
from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.notes import warn_caller
from resample_pipeline.output.results import Results
from resample_pipeline.paths import users_path
from resample_pipeline.results import Result
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.workers.host import borrowed

if TYPE_CHECKING:
    from resample_pipeline.actions.reproducing import Original, Reproduction


@borrowed
def run(
    config: Source = None,
    *overrides: str,
    data: Frame | None = None,
    out: str | Path | None = None,
    force: bool = False,
    trust: bool = False,
    config_dir: str | Path | None = None,
) -> Results:
    """Runs a config, logs it to MLflow, and returns its `Results`.

    config: a YAML file's path, a mapping, Hydra's `cfg`, or None for the overrides alone.
    overrides: as on the command line. A comma list makes a sweep.
    data: a pandas or Polars DataFrame, in place of data.path.
    out, config_dir: a folder for the result's files, and one that holds your own groups and experiments.
    force, trust: compute jobs that could be reused, and let the config name your own code and read the environment.

    >>> rp.run({"data": {"target": "mpg"}}, "model=linear,ridge", data=cars).best
    """
    return _finish(compose(config, overrides, _path(config_dir), trust=trust), data, out, trust=trust, force=force)


@borrowed
def reproduce(
    run: Result | str | Path,
    *overrides: str,
    data: Frame | None = None,
    out: str | Path | None = None,
    trust: bool = False,
    uri: str | None = None,
) -> "Reproduction":
    """Computes a run afresh, and returns a `Reproduction`, which says whether its data and numbers are the same.

    `run` is a result, a run id or its start, "last", an `out` folder, or a saved config. `uri` names the
    store that has it. `data` is the DataFrame that the run was made from, if it was. The rest is as in `run`.

    >>> rp.reproduce("last").verdict
    """
    from resample_pipeline.actions.reproducing import Original

    original = Original.find(NamedRun(run, overrides, uri, trust, data))
    return original.judge(_finish(original.plans, data, out, trust=trust, force=True, original=original))


def compare(*runs: Result | str | Path, uri: str | None = None) -> Results:
    """Pairs stored runs on their held-out rows, and returns `Results` with a `comparison` and a `best`.

    Each run is a result, a run id or its start, "last" or an `out` folder. `uri` names the store that has them.

    >>> rp.compare("out/ridge", "out/forest").comparison
    """
    from resample_pipeline.actions.comparing import compare_stored

    return Results.of(compare_stored(runs, uri))


def predict(
    run: Result | str | Path,
    new: Frame | str | Path | None = None,
    *overrides: str,
    steps: int | None = None,
    data: Frame | None = None,
    out: str | Path | None = None,
    trust: bool = False,
    uri: str | None = None,
) -> pd.DataFrame:
    """The columns of `new`, a file or a DataFrame, with `prediction` and its interval, or each `p_CLASS`.

    The run's selected model is fitted again to all its rows. If they have moved, say where with "data.path=FILE".
    If the run was made from a DataFrame, pass that as `data`. `out` is a .csv or .parquet file to write.
    `run` may also be the folder of an exported model, which needs no data. The rest is as in `reproduce`.

    With `steps`, it gives that many next times of every series. `new` may then hold newer history, and the future
    values of other features.

    >>> rp.predict("last", "new_cars.csv")["prediction"]
    >>> rp.predict("last", steps=12)
    """
    from resample_pipeline.actions.predicting import predict_stored

    named = NamedRun(run, overrides, uri, trust, data)
    return predict_stored(named, new, warn_caller, steps=steps, out=_path(out)).frame


@borrowed
def fit(
    run: Result | str | Path,
    *overrides: str,
    data: Frame | None = None,
    trust: bool = False,
    uri: str | None = None,
) -> FittedModel:
    """The run's selected model or ensemble, fitted to all its rows. The arguments are as in `predict`.

    >>> model = rp.fit("last")
    >>> model.predict("new_cars.csv"), model.estimator
    """
    from resample_pipeline.actions.fitting import fit_stored

    return fit_stored(NamedRun(run, overrides, uri, trust, data), warn_caller).model.with_latest_lags()


@borrowed
def export(
    run: Result | str | Path,
    out: str | Path,
    *overrides: str,
    data: Frame | None = None,
    register: str | None = None,
    trust: bool = False,
    uri: str | None = None,
) -> str | None:
    """Saves the model that `fit` gives in the folder `out`, as an MLflow model. The rest is as in `predict`.

    If the run was tracked, the model is logged to it and its URI is returned. `register` names it in the registry.

    >>> rp.export("last", "model", register="cars")
    """
    from resample_pipeline.actions.exporting import export_stored

    return export_stored(NamedRun(run, overrides, uri, trust, data), users_path(out), warn_caller, register).uri


def load(folder: str | Path, *, trust: bool = False) -> FittedModel:
    """The model that `export` saved. One that holds its author's own code needs `trust`.

    >>> rp.load("model").estimator
    """
    from resample_pipeline.portable.saved import load_exported

    return load_exported(folder, trust=trust).model


def _finish(
    plans: list[Plan],
    data: object,
    out: str | Path | None,
    *,
    trust: bool,
    force: bool,
    original: "Original | None" = None,
) -> Results:
    with plans[0].secrets.hiding():
        jobs = prepare(plans, data, trust=trust)
        with Sweep(jobs, warn_caller, _path(out), force, original) as sweep:
            results = sweep.keep(sweep.compute())
    runs = [replace(run, objects=job.objects()) for run, job in zip(results.runs, jobs, strict=True)]
    return Results.of(replace(results, runs=runs))


def _path(given: str | Path | None) -> Path | None:
    return users_path(given) if given else None
