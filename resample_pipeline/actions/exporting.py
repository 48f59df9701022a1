"""A stored run's model, as an MLflow model that needs neither the run nor its data."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.pipeline import Pipeline

from resample_pipeline.actions.fitting import fit_stored
from resample_pipeline.actions.recorded import NamedRun
from resample_pipeline.config.secrets import Secret
from resample_pipeline.data.predicting.new_rows import RowReader
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.models.knn import Search, TiedNeighbours
from resample_pipeline.output.folders.model_folder import ModelFolder
from resample_pipeline.portable.pickling import Pickled, pickled
from resample_pipeline.portable.saved import CODE, WITHIN, Saved
from resample_pipeline.tracking.lookup import existing_store
from resample_pipeline.tracking.models import log_model, save_model
from resample_pipeline.tracking.store import Store

ROW_ATTRIBUTES = {"_fit_X", "X_fit_", "X_train_", "support_vectors_", "component_indices_"}  # of scikit-learn
SECRET_VARIABLE, SHORTEST_SECRET = re.compile("TOKEN|SECRET|PASSWORD|_KEY$"), 12
HOLDS_CODE = (
    "The model holds your own code, or objects that only pickle can save, with any data that they keep. "
    "`predict` will need --trust."
)


@dataclass(frozen=True)
class Exported:
    source: str  # the run that was used, in words
    uri: str | None  # in MLflow, if it was logged


def export_stored(named: NamedRun, folder: Path, warn: Callable[[str], None], register: str | None) -> Exported:
    fitting = fit_stored(named, warn)
    model = fitting.model.with_latest_lags()
    contents = _contents(model)
    tracked = _tracked(fitting.results.run_id, named.uri, warn, is_needed=register is not None)
    saved = Saved(model, fitting.source.removeprefix(f"{fitting.results.folder}: "))  # a path stays on this machine
    with TemporaryDirectory() as parent:
        save_model(saved, contents.packages, draft := Path(parent, "model"))
        ModelFolder(folder).write(draft)
        for sentence in _rows_held(contents.objects):
            warn(sentence)
        if (draft / WITHIN / CODE).exists():
            warn(HOLDS_CODE)
        try:
            return Exported(saved.source, log_model(*tracked, draft, register) if tracked else None)
        except ResampleError as error:
            raise ResampleError(f"{error} The model is whole in {folder}.") from None


def _contents(model: FittedModel) -> Pickled:
    if causes := [cause for part in model.parts for cause in part.fits.unfit.values()]:
        raise ResampleError(f"export: the model cannot be fitted to all rows: {causes[0]}.")
    try:
        contents = pickled(model)
    except Exception as error:
        raise ResampleError(f"export: the estimator holds something that cannot be saved: {error}.") from None
    for pipeline in (value for value in contents.objects if isinstance(value, Pipeline)):
        pipeline.memory = None  # a folder on this machine, which only fitting uses
    if secrets := _secrets_in(contents):
        raise ResampleError(
            f"export: the estimator holds the value of {listed(sorted(secrets))}, which would go into the model. If "
            "that is no secret, write it in the config. Otherwise let the estimator read it when it is needed."
        )
    return contents


def _secrets_in(contents: Pickled) -> set[str]:
    """Those that the config read, and credentials that the user's code did."""
    credentials = {name: os.fsencode(os.environ[name]) for name in filter(SECRET_VARIABLE.search, os.environ)}
    held = {name for name, value in credentials.items() if len(value) >= SHORTEST_SECRET and value in contents.content}
    return held | {value.shown for value in contents.objects if isinstance(value, Secret)}


def _rows_held(objects: list[object]) -> list[str]:
    sentences = []
    if any(isinstance(value, Search | TiedNeighbours) for value in objects):
        sentences.append("The model holds the training rows, as KNN predicts from them.")
    estimators = (value for value in objects if hasattr(type(value), "get_params"))
    if names := {type(estimator).__name__ for estimator in estimators if ROW_ATTRIBUTES & vars(estimator).keys()}:
        sentences.append(f"The model holds training rows, which {listed(sorted(names))} needs.")
    if columns := {
        history.lag.column for value in objects if isinstance(value, RowReader) for history in value.histories.values()
    }:
        sentences.append(f"The model holds the training rows' latest values of {listed(sorted(columns))}, for lags.")
    return sentences


def _tracked(
    run_id: str | None, uri: str | None, warn: Callable[[str], None], *, is_needed: bool
) -> tuple[Store, str] | None:
    """The run in its store. A result's folder may have come without that."""
    cause = "this run was not tracked. Run it again with tracking.enabled=true"
    if run_id:
        try:
            if (store := existing_store(uri)).get(run_id):
                return store, run_id
            cause = f"run {run_id[:8]} is not in {store.location}. Name its store with --uri"
        except ResampleError:
            cause = f"the store of run {run_id[:8]} cannot be opened. Name it with --uri"
    if is_needed:
        raise ResampleError(f"--register: {cause}.")
    if run_id:
        warn(f"The model is not logged to MLflow, as {cause}.")
    return None
