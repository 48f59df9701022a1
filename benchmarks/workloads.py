"""The headline workloads, each beside the fastest peer found for it.

uv run python benchmarks/workloads.py [WORD ...]     only those whose name holds a WORD
"""

import sys
from importlib.resources import files

import numpy as np
import pandas as pd
from arch.bootstrap import CircularBlockBootstrap, IIDBootstrap, StationaryBootstrap
from mapie.regression import CrossConformalRegressor
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, LeaveOneOut, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from statsmodels.api import OLS
from timing import Workload, best_time, disagreement, peak_megabytes, peer_time

AUTO = pd.read_csv(files("resample_pipeline.data") / "builtin" / "auto.csv")
DEGREES = list(range(1, 11))
POLYNOMIAL = {"name": "polynomial", "grid": {"degree": DEGREES}}
# The peers give no interval of their own and no assessment.
CURVE = {"interval": {"method": "wald"}, "assessment": {"method": "none"}}
GIVEN_FOLDS = {"name": "predefined", "column": "fold"}


def table(rows, columns, folds=None, curved=False):
    rng = np.random.default_rng(rows + columns)
    x = rng.normal(size=(rows, columns))
    y = (
        x @ (rng.normal(size=columns) * (np.arange(columns) < 20))
        + rng.normal(size=rows)
        + 2 * curved * np.sin(x[:, 0])
    )
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return (frame.assign(fold=np.arange(rows) % folds) if folds else frame), x, y


def curve(model, scheme, **data):
    return CURVE | {"data": {"target": "y", **data}, "model": model, "resampling": scheme}


def bootstrap(draws, scheme=None, **config):
    return {
        "resampling": {"name": "bootstrap", "draws": draws, **(scheme or {})},
        "interval": {"method": "percentile"},
    } | config


def standard_errors(results):
    return results.estimates["se"]


def least(results):
    return results.curve["value"].min()


def searched(estimator, grid, splits, x, y):
    search = GridSearchCV(estimator, grid, scoring="neg_mean_squared_error", cv=splits, n_jobs=-1)
    return -search.fit(x, y).cv_results_["mean_test_score"]


def legendre(x):
    return np.polynomial.legendre.legvander(2 * (x - x.min()) / np.ptp(x) - 1, 10)


def auto_loocv():
    def peer():
        pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression(tol=0))
        x, y = AUTO[["horsepower"]].to_numpy(float), AUTO["mpg"].to_numpy()
        return searched(pipeline, {"polynomialfeatures__degree": DEGREES}, LeaveOneOut(), x, y)

    config = curve(POLYNOMIAL, "loocv", target="mpg", features=["horsepower"])
    return Workload("LOOCV, degree 1 to 10, Auto", "GridSearchCV", 1000, AUTO, config, peer)


def large_loocv():
    frame, x, y = table(200_000, 1, curved=True)

    def peer():
        columns = legendre(x[:, 0])
        return [np.mean(OLS(y, columns[:, : d + 1]).fit().get_influence().resid_press ** 2) for d in DEGREES]

    return Workload(
        "LOOCV, degree 1 to 10, n = 200,000", "statsmodels PRESS", 10, frame, curve(POLYNOMIAL, "loocv"), peer
    )


def auto_repeated():
    def peer():
        columns, y, rng = legendre(AUTO["horsepower"].to_numpy(float)), AUTO["mpg"].to_numpy(), np.random.default_rng(0)
        totals = np.zeros(10)
        for _ in range(100):
            folds = rng.permutation(len(y)) % 10
            for fold in range(10):
                out = folds == fold
                train, target, test, observed = columns[~out], y[~out], columns[out], y[out]
                for d in DEGREES:
                    errors = test[:, : d + 1] @ np.linalg.lstsq(train[:, : d + 1], target)[0] - observed
                    totals[d - 1] += errors @ errors
        return totals / 100 / len(y)

    config = curve(POLYNOMIAL, {"name": "kfold", "repeats": 100}, target="mpg", features=["horsepower"])
    return Workload("10-fold × 100, degree 1 to 10, Auto", "an lstsq loop", 10, AUTO, config, peer, tolerance=0.03)


def small_bootstrap():
    def line(x, y, axis):
        centred = x - x.mean(axis, keepdims=True)
        slope = np.vecdot(centred, y) / np.vecdot(centred, centred)
        return np.stack([y.mean(axis) - slope * x.mean(axis), slope])

    def peer():
        data = AUTO["year"].to_numpy(float), AUTO["mpg"].to_numpy()
        return stats.bootstrap(data, line, paired=True, n_resamples=10_000, method="percentile", rng=0).standard_error

    config = bootstrap(10_000, data={"target": "mpg", "features": ["year"]})
    return Workload(
        "Least-squares bootstrap, Auto, B = 10,000",
        "scipy.stats.bootstrap",
        3,
        AUTO,
        config,
        peer,
        standard_errors,
        0.04,
    )


def large_bootstrap():
    frame, x, y = table(20_000, 20)

    def peer():
        draws = IIDBootstrap(np.column_stack([np.ones(len(x)), x]), y, seed=0)
        return draws.apply(lambda x, y: np.linalg.solve(x.T @ x, x.T @ y), 2000).std(axis=0)

    name, config = "Least-squares bootstrap, n = 20,000, p = 20, B = 2,000", bootstrap(2000, data={"target": "y"})
    return Workload(name, "arch, normal equations", 5, frame, config, peer, standard_errors, 0.09)


def logistic_bootstrap():
    frame, x, y = table(10_000, 10)
    y = 1 * (y / 3 > np.random.default_rng(0).logistic(size=len(y)))

    def slopes(x, y):
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y)
        return np.append(fit.intercept_, fit.coef_)

    def peer():
        return IIDBootstrap(x, y, seed=0).apply(slopes, 1000).std(axis=0)

    name, config = "Logistic bootstrap, n = 10,000, p = 10, B = 1,000", bootstrap(1000, data={"target": "y"})
    return Workload(name, "arch, newton-cholesky", 20, frame.assign(y=y), config, peer, standard_errors, 0.12)


def knn():
    (frame, x, y), ks = table(10_000, 8, 10), list(range(1, 101))

    def peer():
        pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
        return searched(pipeline, {"kneighborsregressor__n_neighbors": ks}, PredefinedSplit(frame["fold"]), x, y)

    config = curve({"name": "knn", "grid": {"k": ks}}, GIVEN_FOLDS)
    return Workload("KNN, K = 1 to 100, 10-fold, n = 10,000, p = 8", "GridSearchCV", 85, frame, config, peer)


def ridge():
    (frame, x, y), alphas = table(50_000, 200, 10), np.logspace(-2, 4, 100).tolist()

    def peer():
        return RidgeCV(alphas, store_cv_results=True).fit(StandardScaler().fit_transform(x), y).cv_results_.mean(axis=0)

    config = curve({"name": "ridge", "grid": {"alpha": alphas}}, GIVEN_FOLDS)
    return Workload(
        "Ridge, 100 alphas, 10-fold, n = 50,000, p = 200",
        "RidgeCV, leave-one-out",
        35,
        frame,
        config,
        peer,
        tolerance=0.1,
    )


def lasso():
    (frame, x, y), alphas = table(50_000, 200, 10), np.logspace(0.3, -2.7, 100).tolist()

    def peer():
        fit = LassoCV(alphas=alphas, cv=PredefinedSplit(frame["fold"]), n_jobs=-1)
        return fit.fit(StandardScaler().fit_transform(x), y).mse_path_.mean(axis=1)

    config = curve({"name": "lasso", "grid": {"alpha": alphas}}, GIVEN_FOLDS)
    return Workload("Lasso, the same", "LassoCV", 4, frame, config, peer, tolerance=0.002)


def boosting():
    (frame, x, y), sizes = table(5000, 10, 5, curved=True), list(range(10, 201, 10))

    def peer():
        estimator = HistGradientBoostingRegressor(early_stopping=False)
        return searched(estimator, {"max_iter": sizes}, PredefinedSplit(frame["fold"]), x, y)

    config = curve({"name": "boosting", "grid": {"trees": sizes}}, GIVEN_FOLDS)
    return Workload("Boosting, 10 to 200 trees, 5-fold, n = 5,000", "GridSearchCV", 10, frame, config, peer)


def any_estimator():
    (frame, x, y), grid = table(2000, 8, 10, curved=True), {"C": [0.1, 0.3, 1, 3, 10, 30]}
    config = curve({"name": "sklearn", "estimator": "sklearn.svm.SVR", "grid": grid}, GIVEN_FOLDS)

    def peer():
        return searched(SVR(), grid, PredefinedSplit(frame["fold"]), x, y)

    return Workload("SVR, 6 values of C, 10-fold, n = 2,000", "GridSearchCV", 0.9, frame, config, peer)


def prediction_intervals():
    frame, x, y = table(10_000, 20)
    config = {"data": {"target": "y"}, "model": {"name": "ridge", "params": {"alpha": 1}}}

    def peer():
        fitted = CrossConformalRegressor(Ridge(), confidence_level=0.95, cv=10).fit_conformalize(x[:5000], y[:5000])
        return np.diff(fitted.predict_interval(x[5000:])[1][..., 0]).mean()

    def width(predicted):
        return (predicted["prediction_high"] - predicted["prediction_low"]).mean()

    name, new = "Ridge 10-fold, n = 5,000, and intervals for 5,000 new rows", frame[5000:]
    return Workload(name, "MAPIE's CV+", 20, frame[:5000], config, peer, width, 0.05, new)


def _correlation(x, y, axis=-1):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))


def column_statistics():
    """The peer is whichever of SciPy and arch is faster, so each is a row of its own."""
    for rows, draws in ((500, 20_000), (20_000, 2000)):
        frame, x, y = table(rows, 1)
        for text, function, data in (
            ("mean(y)", np.mean, [y]),
            ("median(y)", np.median, [y]),
            ("cor(x0, y)", _correlation, [x[:, 0], y]),
        ):
            peers = {
                "SciPy": lambda f=function, d=data, b=draws: (
                    stats.bootstrap(
                        d, f, paired=True, n_resamples=b, batch=2**17 // len(d[0]), method="percentile", rng=0
                    ).standard_error
                ),
                "arch": lambda f=function, d=data, b=draws: IIDBootstrap(*d, seed=0).apply(f, b).std(),
            }
            config = bootstrap(draws, statistics={"value": text})
            for name, peer in peers.items():
                yield Workload(
                    f"Statistic {text}, n = {rows:,}, B = {draws:,}",
                    name,
                    2,
                    frame,
                    config,
                    peer,
                    standard_errors,
                    0.09,
                )


def dependent_draws():
    frame, _, y = table(20_000, 1)
    frame = frame.assign(time=np.arange(len(y)), group=np.arange(len(y)) // 20)
    mean = {"value": "mean(y)"}
    for kind, peer in (("block", CircularBlockBootstrap), ("stationary", StationaryBootstrap)):
        config = bootstrap(2000, {"kind": kind, "length": 30}, data={"time": "time"}, statistics=mean)
        name = f"Statistic mean(y), {kind} bootstrap, n = 20,000, B = 2,000"
        yield Workload(
            name,
            "arch",
            2,
            frame,
            config,
            lambda p=peer: p(30, y, seed=0).apply(np.mean, 2000).std(),
            standard_errors,
            0.09,
        )
    config = bootstrap(2000, data={"group": "group"}, statistics=mean)

    def by_group():
        return IIDBootstrap(y.reshape(-1, 20), seed=0).apply(np.mean, 2000).std()

    yield Workload(
        "Statistic mean(y), 1,000 groups of 20, B = 2,000", "arch", 2, frame, config, by_group, standard_errors, 0.09
    )


def workloads():
    singles = (auto_loocv, large_loocv, auto_repeated, small_bootstrap, large_bootstrap, logistic_bootstrap)
    for make in (*singles, knn, ridge, lasso, boosting, any_estimator, prediction_intervals):
        yield make()
    yield from column_statistics()
    yield from dependent_draws()


def main(words, workloads=workloads):
    print("| Workload | Peer | Peer, s | Ours, s | Ratio | Goal | Peak MB | Answers differ by |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    agree = True
    for workload in workloads():
        if words and not any(word.lower() in workload.name.lower() for word in words):
            continue
        workload.ours()
        theirs, expected = peer_time(workload.peer)
        ours, results = best_time(workload.ours, budget=max(3.0, min(2 * theirs, 10)))
        gap = disagreement(workload.answer(results), expected)
        agree &= gap <= workload.tolerance
        print(
            f"| {workload.name} | {workload.peer_name} | {theirs:.3g} | {ours:.3g} | "
            f"{theirs / ours:,.{2 if theirs < 2 * ours else 1}f} | {workload.goal:,} "
            f"| {peak_megabytes(workload.ours):.0f} | {gap:.0e}{'' if gap <= workload.tolerance else ' (too much)'} |",
            flush=True,
        )
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
