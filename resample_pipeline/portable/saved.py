"""A fitted model's files. Opening them runs none of their code, unless they hold the user's own and are trusted."""

import json
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from zipfile import ZIP_DEFLATED

import numpy as np

from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.paths import users_path
from resample_pipeline.portable.pickling import pickled
from resample_pipeline.portable.tree import Builder, Flattener
from resample_pipeline.portable.trusted import is_estimator_part

FORMAT = 2  # raise it when an earlier version would misread a new model
WITHIN = Path("data", "model")  # an MLflow model's folder
TREE, ARRAYS, ESTIMATORS, CODE = "model.json", "arrays.npz", "estimators.skops", "estimators.pkl"


@dataclass(frozen=True)
class Saved:
    model: FittedModel
    source: str  # the run that it came from, in words

    def write(self, folder: Path) -> None:
        flatten = Flattener()
        content = {"format": FORMAT, "source": self.source, "model": flatten(self.model)}
        folder.mkdir(parents=True)
        np.savez_compressed(folder / ARRAYS, allow_pickle=False, **flatten.arrays)
        if flatten.estimators:
            plain = _without_code(flatten.estimators)
            content["estimators"] = name = ESTIMATORS if plain else CODE
            (folder / name).write_bytes(plain or pickled(flatten.estimators).content)
        (folder / TREE).write_text(json.dumps(content), encoding="utf-8")


def is_exported(name: str | Path) -> bool:
    return (users_path(name) / "MLmodel").is_file()


def load_exported(name: str | Path, *, trust: bool) -> Saved:
    if not ((folder := users_path(name) / WITHIN) / TREE).is_file():
        raise ResampleError(f"{name} holds no model that `resample-pipeline export` wrote.")
    return read_saved(folder, trust=trust)


def read_saved(folder: Path, *, trust: bool) -> Saved:
    subject = f"The model in {folder.parent.parent}"
    try:
        content = json.loads((folder / TREE).read_text(encoding="utf-8"))
        if content["format"] > FORMAT:
            raise ResampleError(
                f"{subject} has format {content['format']}, and this version reads up to {FORMAT}. "
                "Upgrade resample-pipeline."
            )
        if content.get("estimators") == CODE and not trust:
            raise ResampleError(
                f"{subject} holds its author's own code, which loading it would run. If you trust it, add --trust "
                "(trust=True in Python)."
            )
        estimators = _estimators(folder, content.get("estimators"), subject)
        with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
            model = Builder(arrays, estimators)(content["model"])
        if not isinstance(model, FittedModel):
            raise ValueError(f"{TREE} describes something else")
        return Saved(model, str(content["source"]))
    except ResampleError:
        raise
    except Exception as error:
        raise ResampleError(f"{subject} cannot be read: {_cause(error)}. Export it again.") from None


def _estimators(folder: Path, file: str | None, subject: str) -> list[object]:
    if not file:
        return []
    content = (folder / (CODE if file == CODE else ESTIMATORS)).read_bytes()
    try:
        return cast(list[object], pickle.loads(content)) if file == CODE else _from_skops(content)
    except Exception as error:
        raise ResampleError(
            f"{subject} has estimators that cannot be loaded: {_cause(error)}. They may need the versions that saved "
            "them, which its requirements.txt lists."
        ) from None


def _cause(error: Exception) -> str:
    return str(error)[:300].rstrip(".")


def _from_skops(content: bytes) -> list[object]:
    import skops.io  # which imports all of scikit-learn

    names = skops.io.get_untrusted_types(data=content)
    if others := [name for name in names if not is_estimator_part(name)]:
        raise ValueError(f"{listed(others)} is no part of an estimator")
    return cast(list[object], skops.io.loads(content, trusted=names))


def _without_code(estimators: list[object]) -> bytes | None:
    """None if they could not be loaded again without trust."""
    import skops.io

    with suppress(Exception):  # skops fails in many ways on objects that it does not know
        _from_skops(content := skops.io.dumps(estimators, compression=ZIP_DEFLATED, compresslevel=1))
        return cast(bytes, content)
    return None
