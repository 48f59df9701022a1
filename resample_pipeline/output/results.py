"""The result that users get: the plain value, able to show itself."""

from typing import TYPE_CHECKING, Self

from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.output import pictures
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(Result):
    """What `run` and `compare` give. It shows itself in a notebook, and `print` gives its answer in words.

    runs: a `Run` for each job.
    curve, estimates: DataFrames of all the jobs' held-out errors and estimates. `frame` gives the other tables.
    comparison, best: of a sweep, a `Member` for each job, and the `Best` of them.
    ensemble: the members' weights, if an ensemble was asked for.
    run_id: in MLflow, or None with tracking off.

    >>> results = rp.run(None, "experiment=auto_polynomial")
    >>> results.plot("curve").savefig("curve.png")
    """

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**vars(result))

    def plot(self, name: str | None = None) -> "Figure":
        """The picture with one of the names that `plots.show` takes, or else the first that applies."""
        from resample_pipeline.output import plots

        if name is not None and name not in plots.PLOTS:
            raise ResampleError(f'plot: there is no picture "{name}". {suggest(name, plots.PLOTS)}')
        if figure := plots.draw(self, name) if name else plots.leading(self):
            return figure
        others = [other for other in plots.PLOTS if other != name and pictures.runs_for(self, other)]
        needs = f", which needs {pictures.KINDS[name].needs}" if name else ""
        raise ResampleError(f"plot: these results have nothing for {name or 'a picture'}{needs}. {suggest('', others)}")

    def __repr__(self) -> str:
        return "\nWarning: ".join([f"<Results: {' '.join(answers.of_result(self))}>", *words.warnings(self)])

    def __str__(self) -> str:
        settings = [words.setting(self.runs[0])] if len(self.runs) == 1 else []
        return "\nWarning: ".join(["\n".join([*answers.of_result(self), *settings]), *words.warnings(self)])

    def _repr_html_(self) -> str:
        from resample_pipeline.output.notebook import as_html

        return as_html(self)
