"""A stored run's model, or an exported one, on new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from resample_pipeline.actions.fitting import fit_stored
from resample_pipeline.actions.recorded import NamedRun
from resample_pipeline.arrays import Floats
from resample_pipeline.config.compose import compose
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.words import Cells
from resample_pipeline.data.time_series.recursion import check_steps
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.fitted import FittedModel, open_table
from resample_pipeline.notes import Notes
from resample_pipeline.output.folders.safe_csv import write_csv
from resample_pipeline.paths import users_path
from resample_pipeline.portable.saved import is_exported, load_exported
from resample_pipeline.results import Result
from resample_pipeline.saving import escaped
from resample_pipeline.workers.host import borrowed

RENAMED = 'The input has its own {names}, which the output keeps with "input_" before the name.'


@dataclass(frozen=True)
class Predicted:
    frame: pd.DataFrame
    source: str  # the run that was used, in words


@borrowed
def predict_stored(
    named: NamedRun,
    new: pd.DataFrame | str | Path | None,
    warn: Callable[[str], None],
    *,
    steps: int | None = None,
    out: Path | None = None,
) -> Predicted:
    if steps is not None:
        check_steps(steps)
    elif new is None:
        raise ResampleError("predict: name a file of rows to predict or, to forecast, set --steps.")
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise ResampleError(f"--out: predictions are written as .csv or .parquet, and {out.name} is neither.")
    notes = Notes()  # said at the end, so that a refusal stands alone
    if not isinstance(named.name, Result) and is_exported(named.name):
        saved = load_exported(named.name, trust=named.trust)
        model, source, files = saved.model, f"{named.name}, exported from {saved.source}", []
        reading = _reading(model, named.overrides, named.trust)
    else:
        fitting = fit_stored(named, notes.say, steps)
        model, source, files, reading = fitting.model, fitting.source, fitting.files, fitting.reading
    table = None if new is None else open_table(new, reading)
    inputs = [*files, *([users_path(new)] if isinstance(new, str | Path) else [])]
    if out and out.exists() and any(map(out.samefile, inputs)):
        raise ResampleError(f"--out: {out} holds data that would be overwritten. Choose another file.")
    if table is None or steps:
        frame = model.forecast_table(steps or 0, table, notes)
    else:
        frame = _beside(new if isinstance(new, pd.DataFrame) else table.frame, model.predict_table(table, notes), notes)
    for sentence in [*(table.notes_on(table.columns) if table else []), *notes.sentences()]:
        warn(sentence)
    if out:
        _write(frame, out)
    return Predicted(frame, source)


def _reading(model: FittedModel, overrides: Sequence[str], trust: bool) -> ReadOptions:
    """How to read the new rows of an exported model."""
    if others := [text for text in overrides if not text.lstrip("+~").startswith("data.read.")]:
        raise ResampleError(f'predict: "{others[0]}" cannot change an exported model. Only data.read. can be set.')
    options = model.options
    if not overrides:
        return options
    config = escaped({"data": {"read": options.model_dump(mode="json")}})
    return compose(config, overrides, trust=trust)[0].config.data.read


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
            frame.astype({name: "string" for name in frame if _may_mix_types(frame[name])}).to_parquet(out)
    except OSError as error:
        raise ResampleError(f"--out: {out} cannot be written: {error.strerror or error}.") from None


def _may_mix_types(cells: Cells) -> bool:
    """Parquet holds one type in a column."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.categories.inferred_type.startswith("mixed")
    return cells.dtype == object
