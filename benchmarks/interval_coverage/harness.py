"""Runs scenarios over simulated data sets, and prints how often each interval holds the truth.

A scenario is a name and a trial. A trial takes a seed, and gives the truth, our interval, its method, and the
interval of the usual practice.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

QUIET = {"tracking": {"enabled": False}, "execution": {"workers": 1}}
NO_INTERVAL = (np.nan, np.nan)


def summary(truths, intervals):
    """An interval that is missing counts as a miss."""
    low, high = np.array(intervals, dtype=float).T
    if np.isnan(low).all():
        return "| | "
    return f"| {np.mean((low <= truths) & (truths <= high)):.1%} | {np.nanmedian(high - low):.3g} "


def main(scenarios, description=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="only scenarios whose name holds one of these")
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    print("| Scenario | Method | Covers | Median width | Usual practice covers | Its width |")
    print("|---|---|--:|--:|--:|--:|")
    seeds = range(options.first_seed, options.first_seed + options.datasets)
    for name, trial in scenarios() if callable(scenarios) else scenarios:
        if not options.words or any(word.lower() in name.lower() for word in options.words):
            truths, ours, methods, usual = zip(
                *Parallel(options.workers, "multiprocessing")(map(delayed(trial), seeds)), strict=True
            )
            method, truths = max(methods, key=methods.count), np.array(truths)
            print(f"| {name} | {method} {summary(truths, ours)}{summary(truths, usual)}|", flush=True)
