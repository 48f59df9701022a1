import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import FOLDS, column, predictions, refits, run, table

FRAME = table(90).assign(y=lambda f: f.y + f.site.str[1].astype(int) / 2)


def reml(rows):
    return smf.mixedlm("y ~ x + z", rows, groups=rows.site).fit(method="bfgs", gtol=1e-7)


def test_coefficients_are_statsmodels_reml():
    result, fit = run(FRAME, "mixed", {"name": "pseudo_bayes", "draws": 20}, group="site"), reml(FRAME)
    assert_allclose(column(result.estimates, "estimate"), fit.fe_params, rtol=1e-4)
    assert result.fits[0].sigma == pytest.approx(np.sqrt(fit.scale), rel=1e-4)
    between = fit.cov_re.iloc[0, 0]
    expected = [np.sqrt(between), between / (between + fit.scale)]
    assert [result.fits[0].group_sd, result.fits[0].icc] == pytest.approx(expected, rel=1e-3)
    same_site = FRAME.site.to_numpy()[:, None] == FRAME.site.to_numpy()
    covariance, x = fit.scale * np.eye(90) + fit.cov_re.iloc[0, 0] * same_site, fit.model.exog
    generalised = np.linalg.inv(x.T @ np.linalg.solve(covariance, x))
    assert_allclose(column(result.estimates, "se_model"), np.sqrt(np.diag(generalised)), rtol=1e-4)


@pytest.mark.parametrize("known", [True, False])
def test_a_known_group_gets_its_effect_and_a_new_one_none(known):
    frame = FRAME if known else FRAME.assign(fold=FRAME.site.str[1].astype(int) % 2)

    def fitted(training, held):
        fit = reml(training)
        return fit.predict(held) + [fit.random_effects[site].item() if known else 0 for site in held.site]

    result = run(frame, "mixed", FOLDS | {"unit": "row" if known else "auto"}, group="site")
    assert_allclose(predictions(result).squeeze(), refits(frame, fitted), atol=1e-3)


def test_with_no_variance_between_groups_it_is_least_squares():
    frame = FRAME.copy()
    frame[["x", "z", "y"]] -= frame.groupby("site")[["x", "z", "y"]].transform("mean")
    mixed, linear = (run(frame, model, "loocv", group="site") for model in ("mixed", "linear"))
    assert_allclose(predictions(mixed), predictions(linear), atol=1e-9)


@pytest.mark.parametrize(("spread", "warns"), [(0, False), (1, True)])
def test_slopes_that_vary_by_group_bring_a_warning_about_the_models_own_errors(spread, warns):
    rng, group = np.random.default_rng(0), np.arange(400) // 20
    x = rng.normal(size=400)
    y = rng.normal(size=20)[group] + (1 + spread * rng.normal(size=20)[group]) * x + rng.normal(size=400)
    frame, keys = pd.DataFrame({"x": x, "y": y, "g": group}), {"features": ["x"], "group": "g"}
    result = run(frame, "mixed", {"name": "pseudo_bayes", "covariance": "model"}, **keys)
    assert any("disagree on x" in warning for warning in result.warnings) == warns
    slopes = [np.polyfit(rows.x, rows.y, 1)[0] for _, rows in frame.groupby("g")]
    by_default = run(frame, "mixed", "pseudo_bayes", **keys).estimates[1].se
    assert by_default == pytest.approx(np.std(slopes, ddof=1) / np.sqrt(20), rel=0.3)
