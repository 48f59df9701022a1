"""The model to hand on: what a run selected, fitted to all rows, with intervals from its held-out errors."""

from dataclasses import dataclass, replace

import numpy as np

from resample_pipeline.analysis.ebma import Ensemble
from resample_pipeline.analysis.prediction_intervals import prediction_intervals
from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.data.dataset import take
from resample_pipeline.data.encoder import Encoder
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.models.grids import label
from resample_pipeline.models.noise import PredictionIntervals
from resample_pipeline.notes import Notes
from resample_pipeline.results import Run, column_name
from resample_pipeline.runner.bands import bands_of
from resample_pipeline.runner.cross_validation import cross_validate
from resample_pipeline.runner.job import Job
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.workers.host import quiet_arithmetic
from resample_pipeline.workers.pool import Pool

TOO_FEW = "The held-out errors are too few for {level:.0%} prediction intervals, which are left empty."


@dataclass(frozen=True)
class Contribution:
    """A job's share of the model."""

    job: Job
    run: Run
    candidates: list[int]

    @property
    def threshold(self) -> float | None:
        """Each candidate has its own tuned threshold, and an override may name another than the selected one."""
        assert self.job.procedure
        if self.job.config.decision.threshold != "tune":
            return self.job.procedure.decision.threshold
        params = self.job.candidates[self.candidates[0]]
        for point in self.run.curve:
            if point.params == params:
                return point.decision_threshold
        raise ResampleError(f"model.grid: the run did not try {label(params)}, so it tuned no threshold for it.")

    def fit(self, notes: Notes) -> FittedModel:
        """To all rows or, as each backtest was, to those of the latest window."""
        assert self.job.procedure
        data, scheme = self.job.problem.all_rows, self.job.config.resampling
        if (window := scheme.margins().window) and data.times is not None:
            data = data.take(np.flatnonzero(data.times > data.times.max() - window))
        return self.job.procedure.fit(self.job.problem, data, self.candidates, notes)

    def held_out(self) -> tuple[Ints, Floats]:
        """Rows, and their predictions (candidates, rows). A run that held none out is cross-validated now."""
        job, problem = self.job, self.job.problem
        names = [column_name(job.candidates[candidate], "prediction") for candidate in self.candidates]
        if "predictions" in self.run.tables and set(names) <= set(table := self.run.tables["predictions"]()):
            return problem.data.positions.searchsorted(table["row"] - 1), table[names].to_numpy().T
        assert job.procedure
        folds = KFold(k=min(10, problem.dependence.count), unit=job.config.resampling.unit)
        model, metrics = job.procedure.model(problem.data), [job.procedure.metric]
        first = cross_validate(model, folds, job.config.seeds[:1], metrics, Pool(), with_training_error=False).first
        return first.rows, first.predictions[self.candidates]


@quiet_arithmetic()
def final_model(
    contributions: list[Contribution], blend: Ensemble | None, steps: int | None, notes: Notes
) -> FittedModel:
    """Its forecasts have intervals to `steps` ahead at least. None says that it will only be given rows."""
    models = [contribution.fit(notes) for contribution in contributions]
    parts = tuple(part for one in models for part in one.parts)
    model = replace(models[0], parts=parts, blend=blend, threshold=contributions[0].threshold)
    if model.classes or any(part.fits.unfit for part in model.parts):
        return model
    feeds_back = any(part.reader.continuation and part.reader.continuation.recursion for part in parts)
    members = [(contribution.job, contribution.candidates) for contribution in contributions]
    only_forecasts = feeds_back or bool(steps)
    bands = bands_of(members, blend, steps or 0) if feeds_back or steps is not None else None
    encoder = parts[0].encoder.with_every_level()  # under the noise's penalty, a reference level's name would matter
    intervals = None if only_forecasts else _intervals(model, encoder, contributions)
    if not (bands if only_forecasts else intervals):
        notes.say(TOO_FEW.format(level=contributions[0].job.config.interval.level))
    return replace(model, intervals=intervals, bands=bands, noise_encoder=encoder)


def _intervals(model: FittedModel, encoder: Encoder, contributions: list[Contribution]) -> PredictionIntervals | None:
    held_out, job = [contribution.held_out() for contribution in contributions], contributions[0].job
    predicted = model.blend([values for _, values in held_out]) if model.blend else held_out[0][1][0]
    is_predicted, data = np.isfinite(predicted), job.problem.data
    rows, predicted = held_out[0][0][is_predicted], predicted[is_predicted]
    return prediction_intervals(
        np.asarray(data.target[rows], float),
        predicted,
        encoder(data.feature_columns(rows), len(rows)),
        weights_or_ones(take(data.weights, rows), len(rows)),
        job.problem.dependence.of_rows(rows),
        job.config.interval.level,
        stream(job.config.seeds[0], Purpose.INTERVAL),
        job.procedure.family.log_shift if job.procedure and not model.blend else None,
    )
