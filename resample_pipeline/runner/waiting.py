"""What a user is told of a long job: about how long it will take, and what would shorten it."""

import time
from collections.abc import Callable, Iterator
from threading import Timer
from typing import Self

from resample_pipeline.errors import counted
from resample_pipeline.models.regression.absorbed import MANY_LEVELS
from resample_pipeline.runner.job import Job
from resample_pipeline.workers.pool import cores

LONG_SECONDS, LEAST_SECONDS_LEFT = 60, 20
SILENT_SECONDS = 30  # after which a job with no estimate yet says so
NO_ESTIMATE = f"too few fits have finished in {SILENT_SECONDS} seconds to tell, but it may take minutes"
MOST_REMEDIES, FEW_FOLDS, MANY_ROWS = 3, 5, 20_000
UNITS = ((2 * 86_400, 86_400, "day"), (5400, 3600, "hour"), (55, 60, "minute"))  # from so many seconds, and of so many


class Notice:
    """Speaks once for each stage that takes the job past a minute. No result depends on it.

    An estimate needs finished tasks. In a `with` block it also speaks if those are long in coming.
    """

    def __init__(self, job: Job, say: Callable[[str], None]) -> None:
        self.job, self.say = job, say
        self._start, self._told = time.monotonic(), set[str]()
        self._silence = Timer(SILENT_SECONDS, self._tell, ("", NO_ESTIMATE))
        self._silence.daemon = True

    def __enter__(self) -> Self:
        self._silence.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._silence.cancel()

    def __call__(self, stage: str, seconds_left: float) -> None:
        self._silence.cancel()
        is_long = time.monotonic() - self._start + seconds_left > LONG_SECONDS
        if is_long and seconds_left > LEAST_SECONDS_LEFT and stage not in self._told:
            self._told.add(stage)
            self._tell(stage, f"{stage} will take about {_duration(seconds_left)} more")

    def _tell(self, stage: str, outlook: str) -> None:
        remedies = " or ".join(list(_remedies(self.job, stage))[:MOST_REMEDIES])
        self.say(self.job.plan.secrets.hidden(f"{self.job.label}: {outlook}. To shorten it, try {remedies}."))


def _duration(seconds: float) -> str:
    for least, size, unit in UNITS:
        if seconds >= least:
            return counted(round(seconds / size), unit)
    return f"{round(seconds, -1):.0f} seconds"


def _remedies(job: Job, stage: str) -> Iterator[str]:
    """Those that save most and cost least come first."""
    config, rows = job.config, len(job.problem.data)
    if not config.execution.fast:
        yield "execution.fast=true"
    if config.execution.engine == "local" and (config.execution.workers or cores()) < cores():
        yield f"execution.workers={cores()}"
    drawing = "resampling" if config.drawing is config.resampling else "uncertainty"
    match stage:
        case "assessing":
            yield "assessment.method=bbc"
        case "intervals":
            yield "interval.method=auto"
        case "studying":
            yield f"fewer study.datasets than {config.study.datasets:,}"
        case "drawing" | "shuffling":
            yield f"fewer {drawing}.draws"
        case "importance" | "learning curve" | "permuting":
            yield "fewer diagnostics"
    if stage != "drawing":
        yield from _fewer_fits(job)
    if len(config.seeds) > 1:
        yield "fewer seeds"
    if rows > MANY_ROWS:
        yield f"data.sample={MANY_ROWS // 2}"
    yield "more machines, with execution.engine=dask"


def _fewer_fits(job: Job) -> Iterator[str]:
    if not job.validation:
        return
    scheme, model = job.validation.scheme, job.validation.model
    keys, levels = dict(scheme), model.encoder.levels
    dummies = {name: len(levels[name]) for name in levels if name not in model.data.design.absorbed}
    if max(dummies.values(), default=0) > MANY_LEVELS and not model.encoder.raw:
        name = max(dummies, key=dummies.__getitem__)
        yield f'leaving out "{name}" ({dummies[name]:,} levels)'
    if scheme.is_exhaustive:
        yield "resampling=kfold"
    if model.family.trials:
        yield f"fewer model.trials than {model.family.trials:,}"
    elif len(model.paths) > 1:
        yield "a shorter model.grid"
    yield from (f"fewer resampling.{key}" for key in ("repeats", "draws") if (keys.get(key) or 1) > 1)
    if (keys.get("k") or 0) > FEW_FOLDS:
        yield f"resampling.k={FEW_FOLDS}"
    if "step" in keys:
        yield "a longer resampling.step"
