"""Learns prediction intervals from held-out errors (cross-conformal), with a width that follows the noise."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.adaptive import Spread
from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Features
from resample_pipeline.models.noise import NoiseTerms, PredictionIntervals

FOLDS, MOST_ROWS_FOR_SIZE = 5, 10_000
FLOOR = 0.1  # of the mean absolute error, so that errors near 0 do not rule the logarithms
# Ridge penalties, in rows, on the terms of the prediction and on those of the features. The simplest come first.
NONE = 1e12
PENALTIES = [(NONE, NONE), (100, NONE), (1, NONE), (1, 3000), (1, 300), (1, 10)]


def prediction_intervals(
    observed: Floats,
    predicted: Floats,
    features: Features,
    weights: Floats,
    dependence: Dependence,
    level: float,
    rng: np.random.Generator,
) -> PredictionIntervals | None:
    """From rows that were `predicted` while held out. None if they are too few for the level."""
    errors, tail = observed - predicted, (1 - level) / 2
    if (len(errors) + 1) * tail < 1 - 1e-9 or dependence.count < 2:
        return None
    bundles = dependence.bundles(FOLDS, rng)
    folds, terms = bundles.spread(np.arange(bundles.count)), NoiseTerms.of(predicted, features)
    log_sizes = np.log(np.abs(errors) + (FLOOR * np.abs(errors).mean() or 1))
    terms, held_out = _fit_sizes(terms, terms(predicted, features), log_sizes - log_sizes.mean(), folds, rng)
    scores = errors / np.exp(held_out)

    order = scores.argsort()
    ranks = (weights[order].cumsum() - weights[order] / 2 + weights.mean() / 2) / (weights.sum() + weights.mean())
    low, middle, high = np.interp([tail, 0.5, 1 - tail], ranks, scores[order])
    ends = middle + np.array([low - middle, high - middle]) * _allowance(scores, weights, dependence, level)
    return PredictionIntervals(terms, min(ends[0], 0), max(ends[1], 0), 0 if observed.min() >= 0 else -np.inf, level)


def _fit_sizes(
    terms: NoiseTerms, z: Floats, log_sizes: Floats, folds: Ints, rng: np.random.Generator
) -> tuple[NoiseTerms, Floats]:
    """A ridge regression, and each row's size by a fit that lacks its unit. It is as simple as the folds allow."""
    is_fitted = rng.random(len(z)) < MOST_ROWS_FOR_SIZE / len(z)
    parts = [(z[rows], log_sizes[rows]) for rows in (is_fitted & (folds == k) for k in range(folds.max() + 1))]
    grams, moments = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])
    # Each fold left out, and then none.
    grams, moments = (np.concatenate([each.sum(0) - each, each.sum(0)[None]]) for each in (grams, moments))
    ridges = [np.diag(np.where(terms.of_prediction, *pair)) for pair in PENALTIES]
    slopes = np.array([np.linalg.solve(grams + ridge, moments[..., None])[..., 0] for ridge in ridges])
    held_out = np.empty((len(ridges), len(z)))
    for fold in range(len(parts)):
        held_out[:, folds == fold] = slopes[:, fold] @ z[folds == fold].T
    losses = np.square(held_out - log_sizes)
    excess = losses - losses[losses.mean(axis=1).argmin()]
    chosen = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(z)) / 2))
    return replace(terms, slopes=slopes[chosen, -1]), held_out[chosen]


def _allowance(scores: Floats, weights: Floats, dependence: Dependence, level: float) -> float:
    """How much wider a normal prediction interval is for the effective number of rows than for their count."""
    rows = len(scores)
    variance = Spread.of(scores[None], weights, dependence).variance[0]
    effective = float(np.clip(np.nan_to_num(scores.var(ddof=1) / variance, nan=rows), 3, rows))
    few, many = (critical(level, count - 1) * np.sqrt((count + 1) / (count - 1)) for count in (effective, rows))
    return float(few / many)
