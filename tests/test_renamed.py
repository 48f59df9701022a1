"""Nothing depends on a member's name or class: a renamed subclass gives the same results and the same refusals."""

import json
import re
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold
from support import FAMILIES, SPLITS, config, installed, run, table

import resample_pipeline as rp
from resample_pipeline import metrics, models, schemes

BUILT_IN = {"models": models.BUILT_IN, "schemes": schemes.BUILT_IN, "metrics": metrics.BUILT_IN}
AUTO = {"interval": {"method": "auto"}, "assessment": {"method": "auto"}}
AT = {"at": {"one": {"x": 0.5, "z": 9}}}
KINDS = ("pairs", "bayesian", "residual", "wild", "parametric")
DRAWS = [*({"name": "bootstrap", "kind": kind, "draws": 4} for kind in KINDS), {"name": "pseudo_bayes", "draws": 20}]
SCHEMES = {name: scheme for name, (scheme, _) in SPLITS.items()} | {
    "sklearn": {"name": "sklearn", "splitter": KFold(3, shuffle=True)},
    "bootstrap": {"name": "bootstrap", "draws": 20},
    "pseudo_bayes": {"name": "pseudo_bayes", "draws": 20},
    "permutation": {"name": "permutation", "column": "x", "draws": 20},
}


def alias(group, name):
    return f"{group}_{name[::-1]}"


def renamed(group, section):
    return section | {"name": alias(group, section["name"])}


@pytest.fixture(scope="module", autouse=True)
def _renamed(tmp_path_factory):
    entries = {group: {alias(group, name): alias(group, name) for name in names} for group, names in BUILT_IN.items()}
    with installed(Path(__file__).parent / "packages" / "renamed.py", entries, tmp_path_factory.mktemp("renamed")):
        yield


def outcome(*arguments, **sections):
    """The whole result or the refusal as text, in the original names."""
    try:
        tree = rp.run(config(*arguments, **sections), data=table()).to_dict()
        for job in tree["runs"]:
            job.pop("pairing", None)  # a hash of the names
        text = json.dumps(tree, indent=1)
    except rp.ResampleError as error:
        text = f"refused: {error}"
    return re.sub(r"(?:models|schemes|metrics)_(\w+)", lambda match: match[1][::-1], text)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_in_splits(family):
    target, model = FAMILIES[family]
    keys = {"resampling": SPLITS["kfold"][0], "target": target, "group": "site" if family == "mixed" else None, **AUTO}
    original = outcome(model, **keys)
    assert not original.startswith("refused")
    assert outcome(renamed("models", model), **keys) == original


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_in_draws_and_on_data_that_it_may_refuse(family):
    target, model = FAMILIES[family]
    usual = {"resampling": SPLITS["holdout"][0], "target": target, "group": "site" if family == "mixed" else None}
    changes = [{"resampling": scheme, **AT} for scheme in DRAWS]
    changes += [{"resampling": DRAWS[0]}, {"resampling": DRAWS[4], "group": "site"}]
    changes += [{"weights": "w"}, {"target": "y"}, {"target": "label"}, {"group": None}]
    for change in changes:
        assert outcome(renamed("models", model), **usual | change) == outcome(model, **usual | change)


@pytest.mark.parametrize("roles", [{}, {"group": "site"}, {"time": "day"}, {"group": "site", "time": "day"}], ids=str)
@pytest.mark.parametrize("name", schemes.BUILT_IN)
def test_a_scheme(name, roles):
    """In a sweep, so that its jobs are compared."""
    scheme, sweep = SCHEMES[name], {"model": [FAMILIES["linear"][1], FAMILIES["ridge"][1]]}
    keys = {"sweep": sweep if name not in ("pseudo_bayes", "permutation") else {}, "seeds": [1, 2], **AUTO, **roles}
    assert outcome("linear", renamed("schemes", scheme), **keys) == outcome("linear", scheme, **keys)


@pytest.mark.parametrize("scheme", DRAWS, ids=str)
def test_a_scheme_under_uncertainty(scheme):
    original = outcome(uncertainty=scheme)
    assert not original.startswith("refused")
    assert outcome(uncertainty=renamed("schemes", scheme)) == original


@pytest.mark.parametrize("scheme", ["kfold", "loocv", "out_of_bag"])
@pytest.mark.parametrize("name", metrics.BUILT_IN)
def test_a_metric(name, scheme):
    for target in ("count", "label"):
        keys = {"sweep": {"model": ["baseline", FAMILIES["knn"][1]]}, "target": target, **AUTO}
        both = (outcome(None, SCHEMES[scheme], metrics=[given], **keys) for given in (name, alias("metrics", name)))
        assert next(both) == next(both)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_in_predict(family):
    frame, (target, model) = table(), FAMILIES[family]
    configs = (
        config(given, SPLITS["kfold"][0], target=target, group="site") for given in (model, renamed("models", model))
    )
    original, copy = (rp.predict(rp.run(given, data=frame), frame, data=frame) for given in configs)
    assert_frame_equal(copy, original, check_exact=True)


def test_a_renamed_mixed_keeps_its_group_effects():
    frame = table()
    result = rp.run(config(alias("models", "mixed"), SPLITS["kfold"][0], group="site"), data=frame)
    assert rp.predict(result, frame.assign(x=0, z=10), data=frame).prediction.round(9).nunique() == 8


def test_a_renamed_poisson_refuses_the_wild_bootstrap():
    with pytest.raises(rp.ResampleError, match="is for least squares"):
        run(table(), alias("models", "poisson"), {"name": "bootstrap", "kind": "wild"}, target="count")


@pytest.mark.parametrize(
    ("scheme", "distinct"),
    [
        ({"name": "kfold", "k": 5}, 20),
        ({"name": "sklearn", "splitter": KFold(5, shuffle=True)}, 20),
        ({"name": "sklearn", "splitter": KFold(5)}, 5),
    ],
)
def test_four_seeds_give_new_splits_to_any_scheme_that_shuffles(scheme, distinct):
    result = run(table(), "linear", scheme, seeds=[0, 1, 2, 3])
    assert len(result.tables["folds"]()) / result.splitting.repeating_seeds == distinct
