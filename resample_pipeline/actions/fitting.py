"""A stored run's model. It is fitted again, to the data that the run recorded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from resample_pipeline.actions.recorded import NamedRun, with_settings
from resample_pipeline.analysis.ebma import Ensemble
from resample_pipeline.analysis.ensemble import blend_of
from resample_pipeline.config.schema import EnsembleSettings
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.notes import Notes
from resample_pipeline.output.text.words import setting
from resample_pipeline.results import Params, Result
from resample_pipeline.runner.final import Contribution, final_model
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare

OVERRIDABLE = ("data.path=", "assessment.path=", "data.read.", "model.grid.")


@dataclass(frozen=True)
class Fitting:
    model: FittedModel
    results: Result
    source: str  # the run that was used, in words
    reading: ReadOptions  # for new rows, which `data.read` overrides are for
    files: list[Path]  # that hold the run's data


def fit_stored(named: NamedRun, warn: Callable[[str], None], steps: int | None = 0) -> Fitting:
    """`steps` is as in `final_model`."""
    if others := [text for text in named.overrides if not text.lstrip("+~").startswith(OVERRIDABLE)]:
        raise ResampleError(f'"{others[0]}" would change the run. Only {listed(OVERRIDABLE)} can be set.')
    results, notes = named.results(), Notes()
    members = _members(results)
    jobs, reading = _recorded_jobs(named, results, list(members))
    problem = jobs[0].problem
    contributions = [
        Contribution(job, results.runs[place], [_candidate(list(job.candidates.values()), params) for params in wanted])
        for job, (place, wanted) in zip(jobs, members.items(), strict=True)
    ]
    blend = Ensemble(blend_of(results, problem.data), problem.data.positive) if results.uses_ensemble else None
    model = final_model(contributions, blend, steps, notes)
    if problem.data.target_name not in problem.table.columns:
        notes.say(f"The predictions are of {problem.data.target_name}, as the formula has it.")
    for sentence in notes.sentences():
        warn(sentence)
    used = setting(contributions[0].run) + (", in an ensemble" if results.uses_ensemble else "")
    source = f"run {results.run_id[:8]}: {used}" if results.run_id else f"{results.folder or 'a result'}: {used}"
    return Fitting(model, results, source, reading, jobs[0].config.files)


def _members(results: Result) -> dict[int, list[Params | None]]:
    """The jobs to fit, by place, each with its candidates: those of the ensemble, or else the best one."""
    labels = [run.label for run in results.runs]
    if results.uses_ensemble and len(labels) == 1:
        return {0: [weight.params for weight in results.ensemble]}
    if results.uses_ensemble:
        return {labels.index(weight.member): [weight.params] for weight in results.ensemble}
    if len(labels) > 1 and not results.best:
        jobs = listed(f"{run.run_id[:8]} ({run.label})" if run.run_id else run.label for run in results.runs)
        raise ResampleError(f"This sweep has no best job. Name one by its run id or its folder: {jobs}.")
    place = labels.index(results.best.member) if len(labels) > 1 and results.best else 0
    run = results.runs[place]
    if run.error or not run.config["model"]:
        raise ResampleError(f"This run {'failed' if run.error else 'has no target'}, so it has no model.")
    return {place: [run.selected.params if run.selected else None]}


def _recorded_jobs(named: NamedRun, results: Result, places: list[int]) -> tuple[list[Job], ReadOptions]:
    """Some of the stored jobs on their own data, and how to read the new rows, which `data.read` overrides are for."""
    plans = named.plans(results)
    if len(plans) != len(results.runs):
        raise ResampleError("These overrides change the number of jobs. Name one job of the sweep.")
    recorded = [ReadOptions.model_validate(run.config["data"]["read"]) for run in results.runs]
    # A metric may be the user's own code, and has no say in a prediction. An ensemble's weights are already known.
    unneeded = {"metrics": None, "ensemble": EnsembleSettings()}
    plans = [replace(plan, config=plan.config.model_copy(update=unneeded)) for plan in plans]
    as_read = [with_settings(plans[place], "data", read=recorded[place]) for place in places]
    with plans[0].secrets.hiding():
        jobs = prepare(as_read, named.frame, trust=named.trust)
    for place, job in zip(places, jobs, strict=True):
        if job.problem.table.sha256 != results.runs[place].data.sha256:
            raise ResampleError(
                f"The content of {job.problem.table.name} is not what the run was made from. Give those "
                "data, with data.path=FILE or, for a run made from a frame, data=."
            )
    return jobs, plans[places[0]].config.data.read


def _candidate(candidates: list[Params], params: Params | None) -> int:
    """The selected one, but for the hyperparameters whose selected value an override has ruled out."""
    kept = {key: value for key, value in (params or {}).items() if any(one.get(key) == value for one in candidates)}
    matches = [one for one in candidates if all(one.get(key) == value for key, value in kept.items())]
    if matches and all(one == matches[0] for one in matches):
        return candidates.index(matches[0])
    first, *_, last = matches or candidates
    key = next(key for key in last if last[key] != first[key])
    raise ResampleError(f"The run selected no candidate of this grid. Name one, as in model.grid.{key}={last[key]}.")
