import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import optimal_block_length
from scipy import signal, stats
from support import drawn_rows, run, table

from resample_pipeline.schemes import drawing


def bootstrap(**keys):
    return {"name": "bootstrap", "draws": 40} | keys


@pytest.mark.parametrize("units", [7, 101, 1000])
def test_counts_are_multinomial(units):
    draws = 1_000_000 // units
    counts = drawing.independent(units, draws, None, np.random.default_rng(0)).counts.astype(int)
    assert (counts.sum(axis=1) == units).all()
    chances = np.diff(stats.binom.cdf([-1, 0, 1, 2, 3, 4, units], units, 1 / units))
    assert stats.chisquare(np.bincount(counts.clip(max=5).ravel()), chances * counts.size).pvalue > 0.001
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001
    half = counts[:, : units // 2].sum(axis=1)
    assert half.var() == pytest.approx(stats.binom.var(units, units // 2 / units), rel=4 * np.sqrt(2 / draws))


def test_bayesian_weights_are_dirichlet():
    weights = drawing.dirichlet(6, 5000, np.random.default_rng(0)).counts / 6
    assert stats.kstest(weights[:, 0], stats.beta(1, 5).cdf).pvalue > 0.01


def test_groups_are_drawn_whole_and_one_drawn_twice_counts_twice():
    frame = table()
    for rows in drawn_rows(frame, bootstrap(), group="site"):
        copies = pd.Series(np.bincount(rows, minlength=48)).groupby(frame.site)
        assert (copies.nunique() == 1).all()
        assert copies.first().sum() == 8


def test_stratified_draws_keep_the_size_of_each_class():
    frame = table().assign(label=["rare"] * 5 + ["usual"] * 43)
    assert {(rows < 5).sum() for rows in drawn_rows(frame, bootstrap(stratify=True), target="label")} == {5}


def test_blocks_are_circular_runs_of_times_whatever_the_order_of_rows():
    frame = table(30).assign(day=np.random.default_rng(0).permutation(30))
    times = frame.day.to_numpy()[drawn_rows(frame, bootstrap(kind="block", length=5), time="day")]
    steps = np.diff(times.reshape(-1, 5))
    assert set(steps.ravel()) == {1, -29}


def test_stationary_blocks_end_with_a_constant_chance():
    frame = table(200).assign(day=np.arange(200))
    times = np.array(drawn_rows(frame, bootstrap(kind="stationary", length=5, draws=100), time="day"))
    assert (np.diff(times) % 200 != 1).mean() == pytest.approx(1 / 5, abs=0.01)


@pytest.mark.parametrize("stationary", [True, False])
def test_block_counts_tally_the_times_picked(stationary):
    draws = drawing.blocks(23, 50, 4, np.random.default_rng(0), stationary=stationary)
    assert (draws.counts == [np.bincount(draws.picks(k), minlength=23) for k in range(50)]).all()


@pytest.mark.parametrize(("kind", "name"), [("stationary", "stationary"), ("block", "circular")])
@pytest.mark.parametrize("persistence", [0.3, 0.6, 0.9])
def test_the_default_length_is_archs(kind, name, persistence):
    series = signal.lfilter([1], [1, -persistence], np.random.default_rng(1).normal(size=500))
    frame = pd.DataFrame({"day": np.arange(500), "v": series})
    keys = {"target": None, "features": None, "time": "day", "statistics": {"level": "mean(v)"}}
    length = run(frame, None, bootstrap(kind=kind), **keys).config["resampling"]["length"]
    assert length == pytest.approx(optimal_block_length(series)[name].item(), rel=0.02)


@pytest.mark.parametrize(
    ("roles", "kind"), [({}, "pairs"), ({"group": "site"}, "pairs"), ({"time": "day"}, "stationary")]
)
def test_auto_follows_the_structure(roles, kind):
    assert run(table(), "linear", bootstrap(), **roles).config["resampling"]["kind"] == kind
