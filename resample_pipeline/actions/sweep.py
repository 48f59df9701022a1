"""A sweep from start to finish: reuse or compute each job, compare them, and keep the results."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from resample_pipeline.analysis.comparison import compare
from resample_pipeline.analysis.ensemble import with_ensemble
from resample_pipeline.errors import ResampleError
from resample_pipeline.results import Result, Run
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.run import failed_run, run_job
from resample_pipeline.runner.waiting import Notice
from resample_pipeline.tracking import last
from resample_pipeline.workers.cluster import Cluster, ClusterPool, connect
from resample_pipeline.workers.host import borrowed, quiet_arithmetic
from resample_pipeline.workers.pool import Pool, Progress, cores

if TYPE_CHECKING:
    from resample_pipeline.actions.reproducing import Original
    from resample_pipeline.output.folders.out_folder import OutFolder
    from resample_pipeline.tracking.tracker import Tracker


def _say_aside(sentence: str) -> None:
    """It is no warning, as those that a job gives are kept in its result."""
    from resample_pipeline.output import terminal

    terminal.say(sentence, aside=True)


@dataclass
class Sweep(ExitStack):
    """Use it in a `with` block: `compute`, show the results, then `keep` them."""

    jobs: list[Job]
    warn: Callable[[str], None]
    out: Path | None = None
    force: bool = False
    original: "Original | None" = None  # what it reproduces
    runs: list[Run] = field(default_factory=list)
    resumed: int = 0  # how many jobs carried on from an earlier attempt
    is_saved: bool = True
    tracker: "Tracker | None" = None  # none with tracking off
    clusters: dict[str | None, Cluster] = field(default_factory=dict)  # by address

    def __post_init__(self) -> None:
        super().__init__()

    def compute(self, progress: Progress | None = None) -> Result:
        self._open()
        try:
            for place in range(len(self.jobs)):
                self._keep_jobs(at_once=False)
                self.runs.append((self.tracker and self.tracker.reused(place)) or self._computed(place, progress))
        except KeyboardInterrupt:
            self._keep_jobs(at_once=True)
            raise
        return self._results()

    def _open(self) -> None:
        """The folder, the cluster and the store are each tried before any work."""
        self.enter_context(borrowed)
        if self.out:
            self._folder(self.out).check([(job.label, job.saved_config()) for job in self.jobs])
        if len({(job.config.tracking.enabled, job.config.tracking.uri) for job in self.jobs}) > 1:
            raise ResampleError("tracking: the jobs of one sweep go to one store. Run the sweep once for each.")
        for execution in (job.config.execution for job in self.jobs):
            if execution.engine == "dask" and (address := execution.address) not in self.clusters:
                self.clusters[address] = self.enter_context(connect(address, execution.workers, self.warn))
        if not self.clusters and self.jobs[0].config.execution.address:
            raise ResampleError("execution.address: this names a Dask scheduler. Set execution.engine=dask too.")
        if self.jobs[0].config.tracking.enabled:
            from resample_pipeline.tracking.tracker import Tracker

            tracker = Tracker(self.jobs, self.warn, force=self.force, lends_files=bool(self.out))
            self.tracker = self.enter_context(closing(tracker))

    def _folder(self, out: Path) -> "OutFolder":
        from resample_pipeline.output.folders.out_folder import OutFolder

        return OutFolder(out, [path for job in self.jobs for path in job.config.files])

    def _results(self) -> Result:
        with quiet_arithmetic():
            return with_ensemble(Result(list(self.runs), None, *compare(self.runs)))

    def _computed(self, place: int, progress: Progress | None) -> Run:
        """One failed job does not stop a sweep. A single job that is refused leaves no run."""
        job, count = self.jobs[place], len(self.jobs)
        execution, journal = job.config.execution, self.tracker.begin(place) if self.tracker else None

        def advance(stage: str, done: float) -> None:
            if progress:
                progress(f"job {place + 1} of {count}, {job.label}: {stage}" if count > 1 else stage, done)

        try:
            with Notice(job, _say_aside) as notice:
                if execution.engine == "dask":
                    return run_job(job, ClusterPool(self.clusters[execution.address], advance, journal, notice))
                workers = job.footprint.most_workers(execution.workers or cores())
                return run_job(job, Pool(workers, advance, journal, notice))
        except Exception as error:
            if count == 1 and isinstance(error, ResampleError):
                raise
            return failed_run(job, error)
        finally:
            if journal:
                journal.save()
                self.resumed += bool(journal.replayed)

    def _keep_jobs(self, *, at_once: bool, whole: Result | None = None) -> None:
        if self.tracker:
            with self._saving():
                self.tracker.keep_jobs(self.runs, at_once=at_once, whole=whole)

    def keep(self, results: Result) -> Result:
        """Logs and writes what is not yet kept, and returns the results with their run ids."""
        last.forget(self.jobs[0].config.tracking.uri, self.out, is_tracked=bool(self.tracker))
        if self.tracker and self.original:
            self.tracker.verdict = self.original.tags(results)
        self._keep_jobs(at_once=True, whole=results)
        results = results.with_runs(self.runs)
        if self.tracker and self.is_saved:
            with self._saving():
                results = self.tracker.keep_whole(results)
        if self.out:
            with self._saving():
                self._folder(self.out).write(results)
        # The outbox's folders go when the sweep ends.
        return replace(results, runs=[replace(run, folder=None) for run in results.runs], folder=None)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """A full disk must not cost the results that are in memory."""
        try:
            yield
        except OSError as error:
            if self.is_saved:
                place = f" ({error.filename})" if error.filename else ""
                self.warn(f"The results could not all be saved: {error.strerror or error}{place}.")
            self.is_saved = False
