"""A target of 0 and 1 is classes or numbers. Some families take it as the rest of their config or sweep does."""

from dataclasses import replace

from resample_pipeline.metrics import METRICS
from resample_pipeline.runner.planning.requests import Request


def with_numbers_kept(requests: dict[int, Request], *, trust: bool) -> dict[int, Request]:
    """With the task settled for each family that `keeps_numbers`, beside a metric or a model for numbers."""
    settled = dict(requests)
    for place, request in requests.items():
        config, roles = request.plan.config, request.roles
        if not (config.model and config.model.keeps_numbers) or config.data.task:
            continue
        metrics = [METRICS[name] for name in config.metrics or [] if isinstance(name, str) and name in METRICS]
        siblings = [other for other in requests.values() if other.roles.target == roles.target]
        if any(metric.task == "regression" for metric in metrics) or any(_fits_numbers(s, trust) for s in siblings):
            settings = roles.settings.model_copy(update={"task": "regression"})
            settled[place] = replace(request, roles=replace(roles, settings=settings))
    return settled


def _fits_numbers(request: Request, trust: bool) -> bool:
    family = request.plan.config.model
    if not family:
        return False
    return family.fits_logs or family.with_user_code(trust=trust).needed_task() == "regression"
