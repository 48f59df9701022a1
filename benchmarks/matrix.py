"""Every family under every scheme, with default intervals and assessment, beside the obvious script.

    uv run python benchmarks/matrix.py [WORD ...] [--rows N ...] [--most SECONDS] [--no-command]

The script is GridSearchCV on the same grid and as many splits, on all cores, or for the bootstrap a joblib loop of
refits. Where it is slow it runs only its first splits, and its time is scaled up (marked ~). A cell is skipped (–)
where one split shows that our own job would pass --most seconds. Each cell has the ratio through rp.run, and then
through the command, where both sides start a new process and read a CSV.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from commands import COMMAND, timed
from joblib import Parallel, delayed
from sklearn import discriminant_analysis, ensemble, linear_model, model_selection, neighbors, preprocessing, tree
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from timing import QUIET, best_time

import resample_pipeline as rp
from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare

SCALE, LINE = preprocessing.StandardScaler(), linear_model.LinearRegression()
# Each family's target, the script's steps, and its name for the grid key.
FAMILIES = {
    "linear": ("y", [LINE], None),
    "polynomial": ("y", [SCALE, preprocessing.PolynomialFeatures(), LINE], "1__degree"),
    "spline": ("y", [preprocessing.SplineTransformer(knots="quantile"), LINE], "0__n_knots"),
    "ridge": ("y", [SCALE, linear_model.Ridge()], "1__alpha"),
    "lasso": ("y", [SCALE, linear_model.Lasso()], "1__alpha"),
    "logistic": ("label", [linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")], None),
    "poisson": ("count", [linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky")], None),
    "lda": ("label", [discriminant_analysis.LinearDiscriminantAnalysis()], None),
    "qda": ("label", [discriminant_analysis.QuadraticDiscriminantAnalysis()], None),
    "knn": ("y", [SCALE, neighbors.KNeighborsRegressor()], "1__n_neighbors"),
    "tree": ("y", [tree.DecisionTreeRegressor()], "0__max_leaf_nodes"),
    "forest": ("y", [ensemble.RandomForestRegressor()], "0__n_estimators"),
    "boosting": ("y", [ensemble.HistGradientBoostingRegressor(early_stopping=False)], "0__max_iter"),
}
CURVED, DRAWS = ("polynomial", "spline"), 2000
FOLDER = tempfile.TemporaryDirectory()


def redrawn(rows, draws):
    for picks in (np.random.default_rng(k).integers(rows, size=rows) for k in range(draws)):
        yield picks, np.flatnonzero(np.bincount(picks, minlength=rows) == 0)


# Each scheme's config, the script's splits, and their number.
SCHEMES = {
    "kfold": ({}, lambda d: model_selection.KFold(10, shuffle=True).split(d), lambda n: 10),
    "holdout": (
        {"resampling": "holdout"},
        lambda d: model_selection.ShuffleSplit(1, test_size=0.3).split(d),
        lambda n: 1,
    ),
    "loocv": ({"resampling": "loocv"}, lambda d: model_selection.LeaveOneOut().split(d), lambda n: n),
    "groups": ({"group": "group"}, lambda d: model_selection.GroupKFold(10).split(d, groups=d["group"]), lambda n: 10),
    "time": (
        {"time": "time"},
        lambda d: model_selection.TimeSeriesSplit(5, test_size=len(d) // 10).split(d),
        lambda n: 5,
    ),
    "rolling": (
        {"time": "time"},
        lambda d: model_selection.TimeSeriesSplit(100, test_size=len(d) // 200, max_train_size=len(d) // 4).split(d),
        lambda n: 100,
    ),
    "out_of_bag": ({"resampling": "out_of_bag"}, lambda d: redrawn(len(d), 200), lambda n: 200),
    "bootstrap": ({"resampling": "bootstrap"}, lambda d: redrawn(len(d), DRAWS), lambda n: DRAWS),
}
# Awkward data, each under kfold with the families that it bears on.
VARIANTS = {
    "wide": ("ridge", "lasso"),
    "many levels": ("linear", "ridge", "logistic"),
    "ties": ("knn",),
    "weights": ("linear", "ridge", "logistic"),
    "ten classes": ("logistic", "lda"),
    "formula": ("linear",),
    "gaps": ("linear", "ridge", "logistic"),
}


@cache
def table(rows, variant):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 3 * rows if variant == "wide" else 6))
    x = x.round() if variant == "ties" else x
    signal = x[:, 0] + np.sin(2 * x[:, 1])
    y = signal + rng.normal(size=rows)
    label = pd.qcut(y, 10 if variant == "ten classes" else 2, labels=False).astype(str)
    frame = pd.DataFrame(np.where(rng.random(x.shape) < 0.05 * (variant == "gaps"), np.nan, x)).add_prefix("x")
    if variant == "many levels":
        frame["x_kind"] = [f"k{code}" for code in rng.zipf(1.5, rows).clip(max=min(rows // 10, 100))]
    roles = {"group": np.arange(rows) // 5, "time": np.arange(rows), "weight": rng.uniform(0.5, 2, rows)}
    return pd.concat(
        [frame, pd.DataFrame({"y": y, "label": label, "count": rng.poisson(np.exp(signal / 2)), **roles})], axis=1
    )


def config_of(family, scheme, variant, frame):
    roles = dict(SCHEMES[scheme][0])
    config = {"model": family, "resampling": roles.pop("resampling", None)}
    features = ["x1"] if family in CURVED else [name for name in frame if name.startswith("x")]
    data = {"target": FAMILIES[family][0], "features": features, **roles}
    data |= {"weights": {"weights": "weight"}, "gaps": {"missing": "impute"}}.get(variant, {})
    if scheme == "rolling":
        config["resampling"] = {"name": "time_series", "horizon": len(frame) // 200, "window": len(frame) // 4}
    if scheme == "bootstrap":
        config["at"] = {"centre": dict.fromkeys(features, 0)}
    return config | {"data": {"formula": "y ~ x0 * x1 + ns(x2, 4)"} if variant == "formula" else data}, features


def script(family, scheme, variant, frame, features, grid, splits):
    target, steps, key = FAMILIES[family]
    steps = [(str(k), clone(step)) for k, step in enumerate(steps)]
    encoders = {
        "gaps": SimpleImputer(),
        "many levels": make_column_transformer(
            (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector("kind")),
            remainder="passthrough",
        ),
        "formula": make_column_transformer(
            (preprocessing.PolynomialFeatures(interaction_only=True), ["x0", "x1"]),
            (preprocessing.SplineTransformer(), ["x2"]),
        ),
    }
    pipeline = Pipeline([("encode", encoders[variant]), *steps] if variant in encoders else steps)
    grid = {key: [value + (family == "spline") for value in next(iter(grid.values()))]} if key else {}
    x, y = (
        frame[features] if variant in ("many levels", "formula") else frame[features].to_numpy(),
        frame[target].to_numpy(),
    )
    chosen = list(islice(SCHEMES[scheme][1](frame), splits))
    if scheme == "bootstrap":

        def refit(rows, point):
            return clone(pipeline).set_params(**point).fit(x[rows], y[rows]).predict(x[:1])

        return Parallel(-1)(
            delayed(refit)(rows, point) for rows, _ in chosen for point in model_selection.ParameterGrid(grid)
        )
    scoring = "accuracy" if target == "label" else "neg_mean_squared_error"
    weights = {f"{steps[-1][0]}__sample_weight": frame["weight"].to_numpy()} if variant == "weights" else {}
    search = model_selection.GridSearchCV(
        pipeline, grid, cv=chosen, scoring=scoring, n_jobs=-1, refit=splits == SCHEMES[scheme][2](len(x))
    )
    return search.fit(x, y, **weights)


def script_time(work, total):
    """Doubles the splits until they are all, or take long enough to scale up."""
    splits = min(total, 2)
    while (seconds := best_time(lambda: work(splits), budget=0.2)[0]) < 0.8 and splits < total:  # noqa: B023
        splits = min(total, max(2 * splits, int(splits / seconds)))
    return seconds * total / splits, splits < total


@cache
def saved(rows, variant):
    """The table as a CSV, and what a script pays on top of its work: imports, reading, and starting workers."""
    table(rows, variant).to_csv(path := Path(FOLDER.name, f"{rows} {variant}.csv"), index=False)
    prelude = (
        "import sys, pandas, sklearn.linear_model as m, sklearn.model_selection as s; pandas.read_csv(sys.argv[1]); "
        "s.cross_val_score(m.Ridge(), [[0], [1], [2], [3]], [0, 1, 2, 3], cv=2, n_jobs=-1)"
    )
    return path, timed(["-c", prelude, path], times=2)[0]


def is_too_long(job, splits, most):
    """Judged by one refit, for the families whose splits share no work. A forest's is scaled up from fewer rows."""
    model, name, rows = job.inference.model, job.procedure.family.name, len(data := job.problem.data)
    if name not in ("knn", "tree", "forest", "boosting") or (model.leave_one_out and model.shortcuts[0]):
        return False
    held_out = len(next(job.validation.scheme.splits(data, 0)).held_out[0]) if job.validation else 1
    used, start = min(rows, 2000) if name == "forest" else rows, time.perf_counter()
    model = job.procedure.model(data.take(slice(used)))
    model.refit(model.whole, model.paths[0], model.features.take(slice(held_out)), {})
    return (time.perf_counter() - start) * rows / used * (splits + 1) / 2 > most


def cell(family, scheme, variant, rows, options):
    frame, total = table(rows, variant), SCHEMES[scheme][2](rows)
    config, features = config_of(family, scheme, variant, frame)
    (job,) = prepare(compose(QUIET | config), frame)
    if is_too_long(job, total, options.most):
        return "–"
    Parallel(-1)(delayed(clone)(LINE) for _ in range(100))  # the peer does not pay for starting its workers
    theirs, scaled = script_time(
        lambda splits: script(family, scheme, variant, frame, features, job.procedure.family.grid, splits), total
    )
    ours = best_time(lambda: rp.run(QUIET | config, data=frame), budget=3, most=5)[0]  # nor do we, where it shows
    print(f"{family} {scheme} {variant} {rows}: script {theirs:.3g} s, ours {ours:.3g} s", file=sys.stderr)
    ratios = [theirs / ours]
    if options.command:
        (path, start_up), file = saved(rows, variant), Path(FOLDER.name, "job.yaml")
        file.write_text(json.dumps(QUIET | config | {"data": config["data"] | {"path": str(path)}}))
        ratios.append((theirs + start_up) / timed([*COMMAND, "run", file])[0])
    return "~" * scaled + " / ".join(f"{x:.1f}" if x < 9.95 else f"{float(f'{x:.2g}'):,.0f}" for x in ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="only cells whose family, scheme or variant is every WORD")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 20_000, 200_000])
    parser.add_argument("--most", type=float, default=20)
    parser.add_argument("--command", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    def ratio(family, scheme, variant, rows):
        is_wanted = set(options.words) <= {family, scheme, variant} and (variant != "wide" or rows <= 1000)
        return cell(family, scheme, variant, rows, options) if is_wanted else ""

    for rows in options.rows:
        print(f"\n| {rows:,} rows | {' | '.join(SCHEMES)} |\n|---|{'--:|' * len(SCHEMES)}")
        for family in FAMILIES:
            print(f"| {family} | {' | '.join(ratio(family, scheme, '', rows) for scheme in SCHEMES)} |", flush=True)
    print(f"\n| kfold with | {' | '.join(f'{rows:,} rows' for rows in options.rows)} |")
    print(f"|---|{'--:|' * len(options.rows)}")
    for variant, families in VARIANTS.items():
        for family in families:
            cells = " | ".join(ratio(family, "kfold", variant, rows) for rows in options.rows)
            print(f"| {variant}: {family} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
