"""Learns prediction intervals from held-out errors (cross-conformal), with a width that follows the noise."""

from dataclasses import replace
from typing import cast

import numpy as np

from resample_pipeline.analysis.adaptive import Jackknife
from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.features import Features
from resample_pipeline.models.noise import NoiseTerms, PredictionIntervals
from resample_pipeline.models.transform import least_possible, on_scale

FOLDS, MOST_ROWS_FOR_SIZE, LEAST_Z = 5, 10_000, 3
FLOOR, PASSES = 0.2, 3  # a share of an error's size by the last pass, so that errors near 0 do not rule the logarithms
# Ridge penalties, in rows, on the terms of the prediction and on those of the features. The simplest come first.
INFINITE = 1e12
PENALTIES = [(INFINITE, INFINITE), (100, INFINITE), (1, INFINITE), (1, 3000), (1, 300), (1, 10)]


def prediction_intervals(
    observed: Floats,
    predicted: Floats,
    features: Features,
    weights: Floats,
    dependence: Dependence,
    level: float,
    rng: np.random.Generator,
    shift: float | None,
) -> PredictionIntervals | None:
    """From rows that were `predicted` while held out. None if they are too few for the level."""
    least, observed, predicted = least_possible(observed), on_scale(observed, shift), on_scale(predicted, shift)
    errors, tail = observed - predicted, (1 - level) / 2
    if (len(errors) + 1) * tail < 1 - 1e-9 or dependence.count < 2:
        return None
    folds, terms = dependence.bundles(FOLDS, rng).row_units, NoiseTerms.of(predicted, features)
    z, sizes = terms(predicted, features), cast(Floats, np.ones(len(errors)))
    # Predictions with no signal vary only with the rows that were left out, and so would give their errors away.
    if not np.corrcoef(observed, predicted)[0, 1] > LEAST_Z / np.sqrt(dependence.count):
        z[:, terms.of_prediction] = 0
    for _ in range(PASSES):
        log_sizes = np.log(np.abs(errors) + (FLOOR * np.mean(np.abs(errors) / sizes) or 1) * sizes)
        slopes, sizes = _fit_sizes(z, log_sizes - log_sizes.mean(), terms.of_prediction, folds, dependence.count, rng)
    low, high = score_ends(errors / sizes, weights, dependence, level)
    return PredictionIntervals(replace(terms, slopes=slopes), low, high, least, level, shift)


def score_ends(scores: Floats, weights: Floats, dependence: Dependence, level: float) -> tuple[float, float]:
    """The quantiles between which a new error over its size falls."""
    order, tail = scores.argsort(), (1 - level) / 2
    ranks = (weights[order].cumsum() - weights[order] / 2 + weights.mean() / 2) / (weights.sum() + weights.mean())
    low, high = np.interp([tail, 1 - tail], ranks, scores[order])
    if not dependence.is_independent:
        # Rows that are worth too few independent ones cannot show their tails. The normal interval then bounds them.
        effective = max(scores.var() / Jackknife.of(scores[None], weights, dependence).variance[0], 3)
        if effective * tail < 1:
            half_width = critical(level, effective - 1) * scores.std() * np.sqrt((effective + 1) / (effective - 1))
            low, high = min(low, scores.mean() - half_width), max(high, scores.mean() + half_width)
    return min(low, 0), max(high, 0)


def _fit_sizes(
    z: Floats, log_sizes: Floats, of_prediction: Mask, folds: Ints, units: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The slopes of the simplest ridge regression that serves, and each row's size by a fit that lacks its unit."""
    is_fitted = rng.random(len(z)) < MOST_ROWS_FOR_SIZE / len(z)
    parts = [(z[rows], log_sizes[rows]) for rows in (is_fitted & (folds == k) for k in range(folds.max() + 1))]
    grams, moments = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])
    # Each fold left out, and then none.
    grams, moments = (np.concatenate([each.sum(0) - each, each.sum(0)[None]]) for each in (grams, moments))
    ridges = [np.diag(np.where(of_prediction, *pair)) for pair in PENALTIES]
    slopes = np.array([np.linalg.solve(grams + ridge, moments[..., None])[..., 0] for ridge in ridges])
    held_out = np.empty((len(ridges), len(z)))
    for fold in range(len(parts)):
        held_out[:, folds == fold] = slopes[:, fold] @ z[folds == fold].T
    losses = np.square(held_out - log_sizes)
    excess = losses - losses[losses.mean(axis=1).argmin()]
    chosen = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(units) / 2))
    return slopes[chosen, -1], np.exp(held_out[chosen])
