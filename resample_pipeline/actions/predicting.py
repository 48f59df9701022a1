"""A stored run's model on new rows. No model is stored: it is fitted again, to the data that the run recorded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from resample_pipeline.actions.objects import Objects, with_objects
from resample_pipeline.actions.recorded import saved_plans, with_settings
from resample_pipeline.analysis.ensemble import blend_of
from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.files import ReadOptions
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.models.fitted import open_table
from resample_pipeline.notes import Notes
from resample_pipeline.output.files import write_csv
from resample_pipeline.output.words import setting
from resample_pipeline.results import Params, Result
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.tracking.lookup import find_results
from resample_pipeline.workers.host import quiet_arithmetic

OVERRIDABLE = ("data.path=", "assessment.path=", "data.read.", "model.grid.")
RENAMED = 'The input has its own {names}, which the output keeps with "input_" before the name.'


@dataclass(frozen=True)
class Predicted:
    frame: pd.DataFrame
    source: str  # the run that was used, in words


def predict_stored(
    name: str | Path,
    new: pd.DataFrame | str | Path,
    overrides: Sequence[str],
    warn: Callable[[str], None],
    *,
    data: object = None,
    out: Path | None = None,
    uri: str | None = None,
    trust: bool = False,
    objects: Sequence[Objects] = (),
) -> Predicted:
    """`new` is a path or a frame. `data` is the run's own frame, if it was made from one."""
    if others := [text for text in overrides if not text.lstrip("+~").startswith(OVERRIDABLE)]:
        raise ResampleError(f'predict: "{others[0]}" would change the run. Only {listed(OVERRIDABLE)} can be set.')
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise ResampleError(f"--out: predictions are written as .csv or .parquet, and {out.name} is neither.")
    results, notes = find_results(name, uri), Notes()
    members = _members(results)
    jobs, reading = _recorded_jobs(results, list(members), overrides, data, trust, objects)
    table, problem = open_table(new, reading), jobs[0].problem
    inputs = (
        Path(new).expanduser() if isinstance(new, str | Path) else None,
        jobs[0].config.data.file,
        jobs[0].config.assessment.path,
    )
    if out and out.exists() and any(path and out.samefile(path) for path in inputs):
        raise ResampleError(f"--out: {out} holds data that would be overwritten. Choose another file.")
    parts = []
    for job, wanted in zip(jobs, members.values(), strict=True):
        assert job.procedure
        with quiet_arithmetic():
            candidates = [_candidate(job.procedure.candidates, params) for params in wanted]
            model = job.procedure.fit(job.problem, job.problem.all_rows, candidates, found := Notes())
            parts.append(model.predict_table(table, found))
        notes.counts |= found.counts  # members meet the same missing values
    predictions = _blended(results, problem.data, parts) if results.ensemble else parts[0][0]
    frame = _beside(new if isinstance(new, pd.DataFrame) else table.frame, model.as_columns(predictions), notes)
    if problem.data.target_name not in problem.table.columns:
        notes.say(f"The predictions are of {problem.data.target_name}, as the formula has it.")
    for sentence in [*table.notes, *notes.sentences()]:
        warn(sentence)
    if out:
        _write(frame, out)
    used = setting(results.runs[next(iter(members))]) + (", in an ensemble" if results.ensemble else "")
    return Predicted(frame, f"run {results.run_id[:8]}: {used}" if results.run_id else f"{name}: {used}")


def _members(results: Result) -> dict[int, list[Params | None]]:
    """The jobs to fit, by place, each with its candidates: those of the ensemble, or else the best one."""
    labels = [run.label for run in results.runs]
    if results.ensemble and len(labels) == 1:
        return {0: [weight.params for weight in results.ensemble]}
    if results.ensemble:
        return {labels.index(weight.member): [weight.params] for weight in results.ensemble}
    if len(labels) > 1 and not results.best:
        jobs = listed(f"{run.run_id[:8]} ({run.label})" if run.run_id else run.label for run in results.runs)
        raise ResampleError(f"predict: this sweep has no best job. Name one by its run id or its folder: {jobs}.")
    run = results.runs[place := labels.index(results.best.member) if len(labels) > 1 and results.best else 0]
    if run.error or not run.config["model"]:
        raise ResampleError(f"predict: this run {'failed' if run.error else 'has no target'}, so it has no model.")
    return {place: [run.selected.params if run.selected else None]}


def _recorded_jobs(
    results: Result, places: list[int], overrides: Sequence[str], data: object, trust: bool, objects: Sequence[Objects]
) -> tuple[list[Job], ReadOptions]:
    """Some of the stored jobs on their own data, and how to read the new rows, which `data.read` overrides are for."""
    assert results.folder
    plans = saved_plans(results.folder / "config.yaml", overrides, has_frame=data is not None, trust=trust)
    plans = with_objects(plans, objects, overrides)
    if len(plans) != len(results.runs):
        raise ResampleError("predict: these overrides change the number of jobs. Name one job of the sweep.")
    recorded = [ReadOptions.model_validate(run.config["data"]["read"]) for run in results.runs]
    # A metric may be the user's own code, and has no say in a prediction.
    plans = [replace(plan, config=plan.config.model_copy(update={"metrics": None})) for plan in plans]
    with plans[0].secrets.hiding():
        jobs = prepare(
            [with_settings(plans[place], "data", read=recorded[place]) for place in places], data, trust=trust
        )
    for place, job in zip(places, jobs, strict=True):
        if job.problem.table.sha256 != results.runs[place].data.sha256:
            raise ResampleError(
                f"predict: the content of {job.problem.table.name} is not what the run was made from. Give those "
                "data, with data.path=FILE or, for a run made from a frame, data=."
            )
    return jobs, plans[places[0]].config.data.read


def _candidate(candidates: list[Params], params: Params | None) -> int:
    if len(candidates) == 1 or params in candidates:
        return candidates.index(params) if params in candidates else 0
    key, value = next(iter(candidates[-1].items()))
    raise ResampleError(
        f"predict: the run selected no candidate of this grid. Name one, as in model.grid.{key}={value}."
    )


def _blended(results: Result, data: Dataset, parts: list[Floats]) -> Floats:
    if not data.classes:
        return blend_of(results)(np.concatenate(parts))
    positive = blend_of(results)(np.concatenate([part[..., data.positive] for part in parts]))
    return np.column_stack([positive if k == data.positive else 1 - positive for k in range(2)])


def _beside(frame: pd.DataFrame, columns: dict[str, Floats | pd.Categorical], notes: Notes) -> pd.DataFrame:
    for name in (name for name in columns if name in frame.columns):
        notes.add(RENAMED, name)
        other = f"input_{name}"
        while other in frame.columns:
            other = f"input_{other}"
        frame = frame.rename(columns={name: other})
    return frame.assign(**columns)


def _write(frame: pd.DataFrame, out: Path) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.suffix.lower() == ".csv":
            write_csv(frame, out)
        else:
            frame.astype({name: "string" for name in frame if frame[name].dtype == object}).to_parquet(out)
    except OSError as error:
        raise ResampleError(f"--out: {out} cannot be written: {error.strerror or error}.") from None
