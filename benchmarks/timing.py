"""Timing a job beside its peer, in one run and on the same data."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import resample_pipeline as rp

QUIET = {"tracking": {"enabled": False}}


@dataclass
class Workload:
    name: str
    peer_name: str
    goal: float
    frame: pd.DataFrame
    config: dict
    peer: Callable[[], Any]  # returns the numbers that `answer` reads from our result
    answer: Callable[[Any], Any] = lambda results: results.curve["value"]
    tolerance: float = 1e-6  # wider where the two sides draw their own resamples
    new: pd.DataFrame | None = None  # rows to predict, after the run

    def ours(self):
        results = rp.run(QUIET | self.config, data=self.frame)
        return results if self.new is None else rp.predict(results, self.new, data=self.frame)


def best_time(work, budget=3.0, most=15):
    """The least time over as many calls as fit the budget, and the answer."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def peer_time(peer):
    """The peer gets its better setting of one or all BLAS threads. One that takes long runs with one alone."""
    with threadpool_limits(1):
        single, answer = best_time(peer)
    return (single if single > 15 else min(single, best_time(peer)[0])), answer


def peak_megabytes(work):
    """Of the arrays and objects that the call allocates in this process."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def disagreement(ours, theirs):
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    return float(np.max(np.abs(ours - theirs) / np.abs(theirs)))
