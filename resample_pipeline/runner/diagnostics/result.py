"""Adds the diagnostics that a job asks for to its Run."""

from dataclasses import replace

from resample_pipeline.results import Run
from resample_pipeline.runner.cross_validation import CrossValidation
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.diagnostics.importance import importance
from resample_pipeline.runner.diagnostics.learning_curve import learning_curve
from resample_pipeline.runner.diagnostics.permutations import p_value
from resample_pipeline.runner.diagnostics.segments import segments
from resample_pipeline.runner.diagnostics.subject import Subject
from resample_pipeline.workers.pool import Pool


def with_diagnostics(run: Run, plan: Validation, measured: CrossValidation, selected: int, pool: Pool) -> Run:
    if not plan.diagnostics:
        return run
    asked, splits = plan.diagnostics.settings, plan.diagnostics.splits
    run = replace(run, segments=segments(plan, plan.diagnostics.segments, measured, selected))
    if asked.importance or asked.learning_curve:
        subject = Subject.of(plan, splits, measured, selected, run.assessment)
        run = replace(
            run,
            importance=importance(subject, pool) if asked.importance else [],
            learning_curve=learning_curve(subject, pool) if asked.learning_curve else [],
        )
    if (shuffles := plan.diagnostics.shuffles) and run.assessment:
        tested = replace(run.assessment, p_value=p_value(plan, splits, shuffles, asked.permutations, pool))
        run = replace(run, assessment=tested, assessments=[tested, *run.assessments[1:]])
    return run
