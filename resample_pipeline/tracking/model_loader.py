"""How MLflow loads an exported model. Each model has a copy of this file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

if TYPE_CHECKING:
    from resample_pipeline.models.fitted import FittedModel

CARRIED = "carried"  # the folder beside this file that holds the package


class Served:
    def __init__(self, model: "FittedModel") -> None:
        self.model = model

    def get_raw_model(self) -> "FittedModel":
        return self.model

    def predict(self, new: pd.DataFrame) -> pd.DataFrame:
        from resample_pipeline.errors import ResampleError

        try:
            predicted = self.model.predict(new)
        except ResampleError as error:
            raise MlflowException(str(error), error_code=INVALID_PARAMETER_VALUE) from None
        if not self.model.classes:
            return predicted
        labels = predicted["prediction"].astype(object)
        return predicted.assign(prediction=labels.where(labels.notna(), None))


def _load_pyfunc(path: str) -> Served:
    """The carried package comes last, so that it never hides one that is installed."""
    sys.path.append(str(Path(__file__).with_name(CARRIED)))
    from resample_pipeline.portable.saved import read_saved

    return Served(read_saved(Path(path), trust=True).model)  # MLflow is running the folder's code already
