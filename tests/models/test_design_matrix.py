"""Rare levels are kept sparse in the fits that iterate, and no number changes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import predictions, run, table

from resample_pipeline.models.numerics import design_matrix
from resample_pipeline.models.numerics.design_matrix import SparseDesignMatrix


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0, 0.02, 0.1, 1]), st.integers(1, 12))
def test_its_products_are_the_plain_ones(seed, share, count):
    rng = np.random.default_rng(seed)
    is_sparse, usual = np.append(False, rng.permutation(29) < 24), rng.normal(size=30)
    departs = (rng.random((60, 30)) < share) | (rng.random((60, 1)) < share) | ~is_sparse
    z = usual + departs * rng.normal(size=(60, 30))
    z[:, 0] = 1
    matrix, theta, weights = SparseDesignMatrix(z, is_sparse, usual[is_sparse]), z[:count], rng.normal(size=(count, 60))
    assert_allclose(matrix.grams(weights), np.einsum("kr,ri,rj->kij", weights, z, z), atol=1e-10)
    for rows in (slice(None), slice(7, 31)):
        assert_allclose(matrix.times(theta, rows), theta @ z[rows].T, atol=1e-10)
        assert_allclose(matrix.sums(weights[:, rows], rows), weights[:, rows] @ z[rows], atol=1e-10)


@pytest.mark.parametrize(
    ("target", "model"),
    [
        ("count", "poisson"),
        ("label", "logistic"),
        ("trio", "logistic"),
        ("label", {"name": "lasso", "grid": {"alpha": [0.003, 0.02]}}),
        ("trio", {"name": "ridge", "grid": {"alpha": [0.003, 0.02]}}),
    ],
)
def test_folds_with_rare_and_missing_levels_are_as_dense_refits(target, model, monkeypatch):
    frame, made, make = table(600), [], SparseDesignMatrix.__init__
    frame["town"] = np.char.add("town ", np.random.default_rng(0).integers(50, size=600).astype(str))
    frame["town"] = frame.town.mask(frame.index % 40 == 0)
    keys = {"target": target, "features": ["x", "z", "town"], "weights": "w", "missing": "indicate"}
    plain = run(frame, model, fast=False, **keys)
    monkeypatch.setattr(design_matrix, "LEAST_SPARSE_CELLS", 0)
    monkeypatch.setattr(SparseDesignMatrix, "__init__", lambda *arguments: made.append(1) or make(*arguments))
    sparse = run(frame, model, **keys)
    assert made
    assert_allclose(predictions(sparse).select_dtypes(float), predictions(plain).select_dtypes(float), atol=1e-5)
