"""Every ready experiment runs, draws its pictures, and shows what it says that it shows."""

import pytest

import resample_pipeline as rp
from resample_pipeline.config.catalogue import Catalogue
from resample_pipeline.output.plots import save_pictures

PICTURES = {
    "airline_forecast": {"forecast", "horizons", "curve"},
    "auto_bootstrap": {"draws", "fan", "coefficients"},
    "auto_polynomial": {"curve", "fit", "splits"},
    "auto_table": {"table", "fit"},
    "bias_variance": {"decomposition", "fit"},
    "cv_bias_variance": {"study"},
    "cv_versus_truth": {"curve", "fit"},
    "ebma_hierarchical": {"comparison", "curve"},
    "future_or_past": {"curve", "splits"},
    "knn_bayes": {"boundary", "decomposition", "curve"},
    "loan_decision": {"curve", "search", "comparison", "classes", "roc", "importance", "segments", "learning_curve"},
    "new_customers": {"curve", "splits"},
    "portfolio": {"draws"},
    "ratio_bootstrap": {"draws"},
    "titanic_pseudo_bayes": {"draws", "coefficients"},
}
FEWER_DATA_SETS = {"bias_variance": 10, "cv_bias_variance": 60, "knn_bayes": 3, "portfolio": 100, "ratio_bootstrap": 40}


def misses(run):
    """The estimate over the truth, at the most flexible point."""
    return run.curve[0].value / run.curve[0].truth


def is_u_shaped(values):
    return min(values) < min(values[0], values[-1])


LESSONS = {
    "airline_forecast": lambda runs: runs[0].horizons[0].value < runs[0].horizons[11].value < runs[0].naive[0].value,
    "bias_variance": lambda runs: is_u_shaped([row.true_error for row in runs[0].study]),
    "cv_bias_variance": lambda runs: runs[0].study[0].estimate_sd > runs[-1].study[0].estimate_sd,
    "cv_versus_truth": lambda runs: runs[0].selected.params["df"] < runs[-1].selected.params["df"],
    "future_or_past": lambda runs: misses(runs[0]) < 0.5 < misses(runs[2]),
    "knn_bayes": lambda runs: all(row.true_error > row.noise for row in runs[0].study),
    "loan_decision": lambda runs: runs[1].selected_points[0].truth < runs[0].selected_points[0].truth,
    "new_customers": lambda runs: 2 * runs[0].curve[0].truth < runs[1].curve[0].truth,
    "portfolio": lambda runs: (
        (runs[0].study[0].truth, runs[0].study[0].true_se) == pytest.approx((0.6, 0.08), abs=0.015)
    ),
    "ratio_bootstrap": lambda runs: runs[0].study[-1].truth == pytest.approx(2 / 0.75),
    "titanic_pseudo_bayes": lambda runs: all(
        few.se > all.se for few, all in zip(*(run.estimates for run in runs), strict=True)
    ),
}


def test_every_experiment_is_tested():
    assert set(Catalogue(()).entries("experiment")) == set(PICTURES)


@pytest.mark.parametrize("name", PICTURES)
def test_experiment(name, tmp_path):
    fewer = [f"study.datasets={FEWER_DATA_SETS[name]}"] if name in FEWER_DATA_SETS else []
    results = rp.run(f"experiment={name}", "tracking=off", *fewer)
    save_pictures(results, tmp_path)
    assert {run.status for run in results.runs} == {"done"}
    assert {path.stem for path in tmp_path.glob("*.png")} == PICTURES[name]
    if name in LESSONS:
        assert LESSONS[name](results.runs)
