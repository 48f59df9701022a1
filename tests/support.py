"""Seeded tables, and short ways to run a config and read its result."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline import registry
from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare

QUIET = {"tracking": {"enabled": False}, "execution": {"workers": 1}}
FOLDS = {"name": "predefined", "column": "fold"}
ROLES = ("group", "time", "weights", "features", "formula", "missing", "task", "positive", "target")

# Each family with a small grid, and the column of `table` that it predicts.
FAMILIES = {
    "baseline": ("y", {"name": "baseline"}),
    "linear": ("y", {"name": "linear"}),
    "polynomial": ("y", {"name": "polynomial", "grid": {"degree": [0, 1, 3]}}),
    "spline": ("y", {"name": "spline", "grid": {"df": [1, 3]}}),
    "poisson": ("count", {"name": "poisson"}),
    "ridge": ("y", {"name": "ridge", "grid": {"alpha": [0.01, 10]}}),
    "lasso": ("y", {"name": "lasso", "grid": {"alpha": [0.02, 0.3]}}),
    "elastic_net": ("y", {"name": "elastic_net", "grid": {"alpha": [0.02, 0.3]}}),
    "knn": ("y", {"name": "knn", "grid": {"k": [1, 4]}}),
    "tree": ("y", {"name": "tree", "grid": {"leaves": [2, 5]}}),
    "forest": ("y", {"name": "forest", "grid": {"trees": [1, 2]}}),
    "boosting": ("y", {"name": "boosting", "grid": {"trees": [1, 2]}, "params": {"min_samples_leaf": 4}}),
    "lightgbm": ("y", {"name": "lightgbm", "grid": {"trees": [1, 2]}, "params": {"min_child_samples": 4}}),
    "mixed": ("y", {"name": "mixed"}),
    "sklearn": (
        "y",
        {"name": "sklearn", "estimator": "sklearn.svm.SVR", "steps": ["sklearn.preprocessing.StandardScaler"]},
    ),
    "baseline-classes": ("label", {"name": "baseline"}),
    "logistic": ("label", {"name": "logistic", "grid": {"degree": [0, 1]}}),
    "ridge-classes": ("label", {"name": "ridge", "grid": {"alpha": [0.01, 1]}}),
    "lasso-classes": ("label", {"name": "lasso", "grid": {"alpha": [0.01, 0.1]}}),
    "lda": ("label", {"name": "lda"}),
    "qda": ("label", {"name": "qda"}),
    "knn-classes": ("label", {"name": "knn", "grid": {"k": [1, 4]}}),
    "tree-classes": ("label", {"name": "tree", "grid": {"leaves": [2, 5]}}),
    "forest-classes": ("label", {"name": "forest", "grid": {"trees": [1, 2]}}),
    "boosting-classes": ("label", {"name": "boosting", "grid": {"trees": [1, 2]}, "params": {"min_samples_leaf": 4}}),
}
# Each split scheme, and the roles that it needs.
SPLITS = {
    "holdout": ({"name": "holdout", "repeats": 2}, {}),
    "loocv": ({"name": "loocv"}, {}),
    "kfold": ({"name": "kfold", "k": 3}, {}),
    "group_kfold": ({"name": "group_kfold", "k": 3}, {"group": "site"}),
    "time_series": ({"name": "time_series", "initial": 7, "horizon": 2, "gap": 1}, {"time": "day"}),
    "predefined": (FOLDS, {}),
    "out_of_bag": ({"name": "out_of_bag", "draws": 3}, {}),
}


def table(rows=48, seed=0):
    """Features x, z and kind; targets y, count, label and trio; and a column for each role. Rows are in no order."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    site, day = rng.permutation(rows) % 8, rng.permutation(rows) % 12
    return pd.DataFrame(
        {
            "x": x,
            "z": 10 + 3 * z,
            "kind": np.array(list("abc"))[rng.permutation(rows) % 3],
            "y": 1 + x - z / 2 + x**2 / 3 + rng.normal(size=8)[site] + rng.normal(size=rows),
            "count": rng.poisson(np.exp(1 + x / 3)),
            "label": np.array(["no", "yes"])[(x + 2 * rng.normal(size=rows)).argsort().argsort() * 2 // rows],
            "trio": np.array(list("pqr"))[(x + 3 * rng.normal(size=rows)).argsort().argsort() * 3 // rows],
            "site": [f"s{code}" for code in site],
            "day": day,
            "w": rng.uniform(0.3, 3, rows),
            "fold": np.arange(rows) % 4,
        }
    )


def built_in(name):
    return pd.read_csv(Path(rp.__file__).parent / "data" / "builtin" / f"{name}.csv")


def config(model="linear", resampling=FOLDS, *, fast=True, workers=1, **sections):
    """Keys of the data section may be given bare. The target is y, and the features are x and z."""
    roles = {key: sections.pop(key) for key in ROLES if key in sections}
    roles = roles if "formula" in roles else {"target": "y", "features": ["x", "z"]} | roles
    name = resampling if isinstance(resampling, str) else resampling["name"]
    draws = name in ("bootstrap", "pseudo_bayes")
    quick = {"interval": {"method": "percentile" if draws else "wald"}, "assessment": {"method": "none"}}
    given = {"data": {key: value for key, value in roles.items() if value}, "resampling": resampling}
    execution = {"execution": {"workers": workers, "fast": fast}}
    return QUIET | quick | given | execution | ({"model": model} if model else {}) | sections


def run(frame, *arguments, **sections):
    """One job's Run."""
    return rp.run(config(*arguments, **sections), data=frame).runs[0]


def run_family(frame, family, resampling=FOLDS, **sections):
    """As `run`, for a key of FAMILIES. Under a scheme of rows, `mixed` predicts known groups."""
    target, model = FAMILIES[family]
    if family == "mixed" and "group" not in sections:
        sections["group"] = "site"
        resampling = resampling if "time" in sections else resampling | {"unit": "row"}
    return run(frame, model, resampling, **{"target": target} | sections)


def column(rows, name):
    """One field of a curve or of estimates, with NaN for null."""
    return np.array([getattr(row, name) for row in rows], dtype=float)


def by_term(result):
    return {row.term: row for row in result.estimates}


def predictions(result, name="predictions"):
    """(held-out rows, candidates and classes), indexed by each row's place in the frame."""
    held_out = result.tables[name]()
    return held_out.set_index(held_out["row"] - 1).filter(regex="^(prediction|p_)")


def warned(result, *words):
    return any(all(word.lower() in sentence.lower() for word in words) for sentence in result.warnings)


def refits(frame, predict):
    """Held-out predictions over the frame's folds, in row order, from `predict(training, held_out)`."""
    folds = [frame.fold == fold for fold in frame.fold.unique()]
    stacked = np.concatenate([np.asarray(predict(frame[~held], frame[held])) for held in folds])
    return stacked[np.concatenate([np.flatnonzero(held) for held in folds]).argsort()]


def job(frame, resampling, **sections):
    return prepare(compose(config("baseline", resampling, **sections), (), None), frame)[0]


def splits(frame, resampling, seed=0, **sections):
    """Every split as a pair of frames: training rows, and held-out rows."""
    made = job(frame, resampling, **sections)
    return [
        (frame.iloc[chunk.training(k)], frame.iloc[chunk.held_out[k]])
        for chunk in made.config.resampling.splits(made.problem.data, seed)
        for k in range(len(chunk))
    ]


def drawn_rows(frame, resampling, **roles):
    """The places of the rows in each bootstrap draw, as a Python statistic meets them."""
    seen = []

    def record(rows):
        seen.append(rows["place"].to_numpy(dtype=int))
        return 0.0

    run(frame.assign(place=np.arange(len(frame))), "baseline", resampling, statistics={"seen": record}, **roles)
    return seen[-resampling["draws"] :]


@contextmanager
def installed(source, entry_points, folder):
    """The module at `source` as version 1.2.3 of a package, installed from a wheel for this process and its children.

    `entry_points` gives each group's names, each with its attribute of the module.
    """
    package, target = source.stem, folder / "site"
    sections = [
        f"[resample_pipeline.{group}]\n" + "".join(f"{name} = {package}:{value}\n" for name, value in entries.items())
        for group, entries in entry_points.items()
    ]
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2.3\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
        "entry_points.txt": "\n".join(sections),
    }
    with ZipFile(path := folder / f"{package}-1.2.3-py3-none-any.whl", "w") as wheel:
        wheel.write(source, source.name)
        for name, text in metadata.items():
            wheel.writestr(f"{package}-1.2.3.dist-info/{name}", text)
    options = ["--offline", "--no-cache", "--no-deps", "--python", sys.executable, "--target", target]
    subprocess.run(["uv", "pip", "install", *options, path], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(target)
        patch.setenv("PYTHONPATH", str(target))
        registry._entry_points.cache_clear()
        yield
    registry._entry_points.cache_clear()
    sys.modules.pop(package, None)
