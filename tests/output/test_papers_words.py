"""What someone who writes a paper types and reads."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from support import QUIET, by_term, run, table

import resample_pipeline as rp
from resample_pipeline.output.tables import job_sheets
from resample_pipeline.output.text import answers


def test_an_odds_ratio_has_the_delta_methods_se():
    frame = table().assign(yes=lambda rows: 1 * (rows.label == "yes"))
    fit = smf.logit("yes ~ x + z", frame).fit(disp=0)
    row = by_term(run(frame, "logistic", "pseudo_bayes", target="yes", effects=True))["exp(x)"]
    assert row.se == pytest.approx(np.exp(fit.params["x"]) * fit.bse["x"], rel=1e-5)


@pytest.mark.parametrize("typed", ["range(0, 3)", "0,1,2"])
def test_several_values_of_a_point_are_one_curve_with_no_p_values_shown(typed):
    (result,) = rp.run(QUIET, "data.formula=y ~ x", "resampling=pseudo_bayes", f"at.c.x={typed}", data=table()).runs
    columns = job_sheets.estimates(result).columns
    assert columns["term"][2:] == ["c[x=0]", "c[x=1]", "c[x=2]"]
    assert [bool(p) for p in columns["p"]] == [True, True, False, False, False]


@pytest.mark.parametrize(("model", "lead"), [("linear", "The average effect of x"), ("polynomial", "Selected")])
def test_effects_lead_unless_something_is_selected(model, lead):
    results = rp.run(QUIET, "data.formula=y ~ x", f"model={model}", "effects=true", data=table())
    assert answers.of_result(results)[0].startswith(lead)


@pytest.mark.parametrize(
    "setting", ["data.where=kind == a", "data.where=kind in [a, b]", "statistics.s=mean(y, kind != a)"]
)
def test_a_level_without_quotes_is_told_to_have_them(setting):
    with pytest.raises(rp.ResampleError, match='put it in quotes: "a"'):
        rp.run(QUIET, "data.formula=y ~ x", setting, data=table())
