"""An exported model as MLflow knows it: its folder, its place on a run, and its version in the registry."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.portable.needs import carry_package, input_columns, requirements
from resample_pipeline.portable.saved import FORMAT, WITHIN, Saved
from resample_pipeline.tracking.store import Store, silent_loggers
from resample_pipeline.workers.host import environment

with environment({"MLFLOW_DISABLE_TELEMETRY": "true"}):  # read at import
    import mlflow.pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.exceptions import MlflowException
    from mlflow.models import Model, ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    from resample_pipeline.tracking import model_loader

LOADER = "resample_pipeline_model"
# Or MLflow would copy the user's pyproject.toml and uv.lock, with any private index, from the current folder.
SAVING = {"MLFLOW_UV_AUTO_DETECT": "false", "MLFLOW_LOG_UV_FILES": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}


def save_model(saved: Saved, packages: Iterable[str], folder: Path) -> None:
    """`packages` are those that its estimators come from."""
    with TemporaryDirectory() as name, environment(SAVING), silent_loggers():
        saved.write(data := Path(name, WITHIN.name))
        carry_package(carried := Path(name, model_loader.CARRIED))
        loader = shutil.copyfile(model_loader.__file__, Path(name, f"{LOADER}.py"))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=LOADER,
            data_path=str(data),
            code_paths=[str(loader), str(carried)],
            mlflow_model=Model(signature=_signature(saved.model)),  # as `signature`, it asks for an example row
            pip_requirements=requirements(packages),
            metadata={"resample_pipeline_format": FORMAT, "source": saved.source},
        )


def _signature(model: FittedModel) -> ModelSignature:
    """Inputs are of any type, as the model reads cells itself. MLflow would refuse whole numbers for a double."""
    any_type = AnyType()  # type: ignore[no-untyped-call]
    inputs = [ColSpec(any_type, name, required) for name, required in input_columns(model).items()]
    if model.classes:
        probabilities = [ColSpec("double", f"p_{name}") for name in model.classes if model.gives_probabilities]
        outputs = [ColSpec("string", "prediction"), *probabilities]
    else:
        outputs = [ColSpec("double", name) for name in ("prediction", "prediction_low", "prediction_high")]
    return ModelSignature(Schema([*inputs]) if inputs else None, Schema([*outputs]))


def log_model(store: Store, run_id: str, folder: Path, register: str | None) -> str:
    """Its URI: that of its version, if it is registered."""
    client = store.client
    with store.calling():
        logged = client.create_logged_model(client.get_run(run_id).info.experiment_id, "model", run_id)
        client.log_model_artifacts(logged.model_id, str(folder))
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        client.finalize_logged_model(logged.model_id, "READY")
        if register is None:
            return logged.model_uri
        try:
            client.create_registered_model(register)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        # A models:/ address would be looked up in MLflow's global store, which may be another than this.
        version = client.create_model_version(register, logged.artifact_location, run_id, model_id=logged.model_id)
        return f"models:/{register}/{version.version}"
