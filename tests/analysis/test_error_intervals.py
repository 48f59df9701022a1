"""The standard error of a curve's value, and the intervals round it."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint
from support import FOLDS, column, job, predictions, run, table

from resample_pipeline.schemes.base import Purpose

FRAME = table(96).assign(code=lambda f: f.site.str[1].astype(int))


def losses(result, frame=FRAME):
    held_out = predictions(result).squeeze()
    return (held_out - frame.y[held_out.index]) ** 2


def se_of_mean(values, weights=1.0, **options):
    return sm.WLS(np.asarray(values), np.ones(len(values)), weights=weights).fit(**options).bse[0]


def test_rows_give_the_standard_error_of_a_mean_and_a_normal_interval():
    result = run(FRAME, interval={"method": "wald", "level": 0.9})
    (point,), own = result.curve, losses(result)
    assert point.se == pytest.approx(stats.sem(own))
    assert_allclose([point.ci_low, point.ci_high], stats.norm.interval(0.9, own.mean(), stats.sem(own)))


def test_weights_give_statsmodels_robust_error():
    result = run(FRAME, weights="w")
    assert result.curve[0].se == pytest.approx(se_of_mean(losses(result), FRAME.w, cov_type="HC1"))


@pytest.mark.parametrize("weights", [None, "w"])
def test_groups_give_statsmodels_clustered_error_and_a_t_interval(weights):
    result = run(FRAME, "linear", "loocv", group="site", weights=weights)
    (point,), shares = result.curve, FRAME.w if weights else 1.0
    se = se_of_mean(losses(result), shares, cov_type="cluster", cov_kwds={"groups": FRAME.code})
    assert point.se == pytest.approx(se)
    assert point.ci_high == pytest.approx(stats.t.interval(0.95, 7, point.value, se)[1])


@pytest.mark.parametrize(("times", "lags"), [(96, 3), (12, 2)])
def test_time_gives_statsmodels_newey_west_error(times, lags):
    frame = FRAME.assign(day=np.random.default_rng(0).permutation(96) % times)
    result = run(frame, "linear", {"name": "kfold", "k": 4}, time="day")
    options = {"time": frame.day.to_numpy(), "maxlags": lags, "use_correction": False}
    assert result.curve[0].se == pytest.approx(se_of_mean(losses(result), cov_type="hac-groupsum", cov_kwds=options))


def test_groups_and_time_give_the_larger_error():
    result = run(FRAME, "linear", "loocv", group="site", time="day")
    options = {"time": FRAME.day.to_numpy(), "maxlags": 2, "use_correction": False}
    by_time = se_of_mean(losses(result), cov_type="hac-groupsum", cov_kwds=options)
    by_group = se_of_mean(losses(result), cov_type="cluster", cov_kwds={"groups": FRAME.code})
    assert result.curve[0].se == pytest.approx(max(by_time, by_group))


def test_the_error_of_auc_is_delongs():
    result = run(table(400), "logistic", {"name": "holdout", "fraction": 0.5}, target="label", metrics=["auc"])
    scores = predictions(result).squeeze()
    is_yes = table(400).label[scores.index] == "yes"
    wins = scores[is_yes].to_numpy()[:, None] > scores[~is_yes].to_numpy()
    delong = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    assert result.curve[0].se == pytest.approx(delong, rel=0.005)


@pytest.mark.parametrize(
    ("name", "function", "target"),
    [
        ("rmse", metrics.root_mean_squared_error, "y"),
        ("r2", metrics.r2_score, "y"),
        ("balanced_error", lambda y, p: np.mean(p[y] < 0.5) / 2 + np.mean(p[~y] > 0.5) / 2, "high"),
    ],
)
def test_influence_values_agree_with_the_jackknife(name, function, target):
    frame = table(240).assign(high=lambda f: f.y > 2)
    result = run(frame, "linear" if target == "y" else "logistic", target=target, metrics=[name])
    observed, predicted = frame[target].to_numpy(), predictions(result).squeeze().to_numpy()
    left_out = [function(np.delete(observed, k), np.delete(predicted, k)) for k in range(240)]
    assert result.curve[0].se == pytest.approx(np.std(left_out) * np.sqrt(239), rel=0.03)


@pytest.mark.parametrize("gap", [0, 100])
def test_an_error_rate_takes_wilsons_interval(gap):
    (point,) = run(FRAME.assign(x=FRAME.x + gap * (FRAME.label == "yes")), "lda", target="label").curve
    expected = proportion_confint(round(96 * point.value), 96, method="wilson")
    assert_allclose([point.ci_low, point.ci_high], expected, atol=1e-12)


def test_repeats_and_seeds_are_averaged_and_are_not_more_data():
    resampling = {"name": "kfold", "k": 4}
    each = [run(FRAME, "linear", resampling, seeds=[seed]).curve[0] for seed in range(3)]
    together = run(FRAME, "linear", resampling, seeds=[0, 1, 2])
    assert_allclose(column(together.replicates, "value"), column(each, "value"))
    assert together.curve[0].value == pytest.approx(column(each, "value").mean())
    assert together.curve[0].se == pytest.approx(column(each, "se").mean())


def test_corrected_t_is_nadeau_and_bengios():
    result = run(
        FRAME, "linear", {"name": "holdout", "fraction": 0.25, "repeats": 15}, interval={"method": "corrected_t"}
    )
    (point,), values = result.curve, result.tables["folds"]().value
    expected = stats.t.interval(0.95, 14, values.mean(), stats.sem(values) * np.sqrt(1 + 15 * 24 / 72))
    assert_allclose([point.ci_low, point.ci_high], expected)


def test_seeds_that_change_no_split_do_not_narrow_corrected_t():
    frame = FRAME.assign(fold=FRAME.index % 6)
    one, three = (
        run(frame, "linear", FOLDS, seeds=own, interval={"method": "corrected_t"}) for own in ([0], [0, 1, 2])
    )
    assert three.curve[0].ci_high == pytest.approx(one.curve[0].ci_high)


def double_loop(frame, repeats):
    """For each outer fold of (repeats, folds, rows): the inner error, the outer error, and the outer error's SE."""
    x, y = sm.add_constant(frame[["x", "z"]].to_numpy()), frame.y.to_numpy()

    def errors(held, *others):
        training = np.ones(len(y), dtype=bool)
        training[np.concatenate([held, *others])] = False
        return (x[held] @ np.linalg.lstsq(x[training], y[training])[0] - y[held]) ** 2

    records = []
    for folds in repeats:
        for i, fold in enumerate(folds):
            inner, outer = np.mean([errors(other, fold) for other in np.delete(folds, i, axis=0)]), errors(fold)
            records.append([inner, outer.mean(), outer.std(ddof=1) / np.sqrt(len(fold))])
    return np.transpose(records)


def test_the_nested_interval_is_that_of_a_plain_double_loop():
    frame, k = table(40), 4
    made = job(frame, {"name": "kfold", "k": k, "repeats": 30})
    (chunk,) = made.config.resampling.splits(made.problem.data, 0, Purpose.INTERVAL)
    folds = chunk.held_out.flat.reshape(30, k, -1)
    inner, outer, _ = double_loop(frame, folds)
    result = run(frame, "linear", {"name": "kfold", "k": k}, interval={"method": "nested"})
    (point,), held_out = result.curve, result.tables["predictions"]()
    fixed = np.square(held_out.observed - held_out.prediction).to_numpy()
    luck = (fixed[folds].mean(axis=2).ravel() - fixed.mean()) * k / (k - 1)
    se = np.sqrt(
        np.clip(point.se**2 + 3 / 4 * (np.var(inner - outer) - np.mean(luck**2)), point.se**2, k * point.se**2)
    )
    centre = inner.mean() - 1.5 * (inner - outer).mean()
    assert_allclose(np.log([point.ci_low, point.ci_high]), stats.norm.interval(0.95, np.log(centre), se / centre))


def test_the_nested_se_is_that_of_bates_form_with_many_repeats():
    frame, rng = table(40), np.random.default_rng(0)
    inner, outer, noise = double_loop(frame, [rng.permutation(40).reshape(4, -1) for _ in range(1500)])
    keys = {"interval": {"method": "nested"}}
    ends = np.array(
        [
            [p.ci_low, p.ci_high]
            for seed in range(20)
            for p in run(frame, "linear", {"name": "kfold", "k": 4}, seeds=[seed], **keys).curve
        ]
    )
    ours = np.sqrt(ends.prod(axis=1)) * np.log(ends[:, 1] / ends[:, 0]) / 2 / stats.norm.ppf(0.975)
    assert ours.mean() == pytest.approx(np.sqrt(3 / 4 * (np.var(inner - outer) - np.mean(noise**2))), rel=0.05)


@pytest.mark.parametrize("method", ["auto", "wald", "corrected_t", "nested"])
def test_intervals_stay_within_their_metrics_range(method):
    frame, names = (
        table(30).assign(label=lambda f: f.x + f.w / 2 > 1),
        ["error_rate", "auc", "brier", "balanced_error"],
    )
    curve = run(
        frame, "logistic", {"name": "kfold", "k": 5}, target="label", metrics=names, interval={"method": method}
    ).curve
    assert all(0 <= point.ci_low <= point.ci_high <= 1 for point in curve)


def test_corrected_t_for_rmse_is_that_for_mse_by_the_delta_method():
    """With one row to a split, the splits' own RMSEs are absolute errors, and their mean is the MAE."""
    scheme, keys = (
        {"name": "time_series", "horizon": 1},
        {"metrics": ["mse", "rmse"], "interval": {"method": "corrected_t"}},
    )
    mse, rmse = run(FRAME.assign(t=FRAME.index), "linear", scheme, time="t", **keys).curve
    reach = (mse.ci_high - mse.value) / (2 * rmse.value)
    assert_allclose([rmse.ci_low, rmse.ci_high], [rmse.value - reach, rmse.value + reach])


def test_the_nested_interval_of_a_stable_auc_is_about_as_wide_as_delongs():
    keys = {"metrics": ["auc"], "interval": {"method": "nested"}, "target": "label", "features": ["x", "z"]}
    (point,) = run(table(200), "logistic", {"name": "kfold"}, **keys).curve
    assert 0.95 < (point.ci_high - point.ci_low) / (2 * 1.96 * point.se) < 1.4
