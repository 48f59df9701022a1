"""From plans to jobs. Whatever can be refused is refused here, before any work."""

from collections.abc import Hashable
from dataclasses import replace

from resample_pipeline.config.compose import Plan
from resample_pipeline.data.preparing.missing import automatic_treatment, complete_rows
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Refits
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.checks import check_ensemble
from resample_pipeline.runner.planning.lacking import refuse_if_all_lack
from resample_pipeline.runner.planning.plan import plan_job
from resample_pipeline.runner.planning.problems import Problems
from resample_pipeline.runner.planning.requests import Request
from resample_pipeline.runner.planning.sources import Sources
from resample_pipeline.runner.planning.tasks import with_numbers_kept


def prepare(plans: list[Plan], frame: object = None, *, trust: bool = False) -> list[Job]:
    """`frame` stands in for the data that the plans name."""
    sources = Sources(frame)
    siblings: dict[Hashable, dict[int, Request]] = {}
    for place, plan in enumerate(plans):
        request = Request.of(plan, sources, trust=trust)
        siblings.setdefault(_sibling_key(request), {})[place] = request
    jobs = {}
    for requests in map(_with_treatment, siblings.values()):
        complete = complete_rows([(request.table, request.roles) for request in requests.values()])
        families = filter(None, (request.plan.config.model for request in requests.values()))
        problems = Problems(complete, has_slow_fits=any(family.refits is Refits.PLAINLY for family in families))
        for place, request in with_numbers_kept(requests, trust=trust).items():
            try:
                jobs[place] = plan_job(request, problems, is_frame=frame is not None, trust=trust)
            except MemoryError:
                raise ResampleError(
                    "data: the design does not fit in memory. Use data.exclude or data.sample."
                ) from None
            if len(plans) > 1:
                jobs[place].release()
    in_order = [jobs[place] for place in range(len(plans))]
    refuse_if_all_lack(in_order)
    check_ensemble(in_order)
    return in_order


def _sibling_key(request: Request) -> Hashable:
    """Equal for the jobs that drop the same rows, so that they can be compared: as a rule, all those on one table."""
    config, table = request.plan.config, request.table
    for_inference = config.data.missing == "auto" and config.has_draws  # which `auto` treats apart from errors
    # A saved job lists the columns that cost it rows. It must lose no more to jobs that were not its siblings then.
    is_settled = request.plan.is_saved and config.data.sha256 == table.sha256
    columns = frozenset(request.roles.complete_columns()) if is_settled else None
    return table.sha256 if request.test_from else id(table), request.roles.subset, for_inference, columns


def _with_treatment(requests: dict[int, Request]) -> dict[int, Request]:
    """With `data.missing: auto` settled, alike for all that have it."""
    undecided = [request for request in requests.values() if request.roles.settings.missing == "auto"]
    uses = [(request.table, request.roles) for request in undecided]
    chosen = automatic_treatment(uses, for_inference=undecided[0].plan.config.has_draws) if uses else "drop"

    def treated(request: Request) -> Request:
        asked = request.roles.settings.missing
        return replace(request, roles=request.roles.treating_missing(chosen if asked == "auto" else asked))

    return {place: treated(request) for place, request in requests.items()}
