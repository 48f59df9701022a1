"""What ten times the rows, draws, grid or jobs costs, in time and in a new process's peak memory.

uv run python benchmarks/growth.py
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from timing import QUIET

import resample_pipeline as rp


def measure(rows, config):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(21, rows)).T, columns=["y", *(f"x{k}" for k in range(20))], copy=False)
    config = QUIET | {"data": {"target": "y"}} | config
    rp.run(config, data=frame[:200])
    start = time.perf_counter()
    rp.run(config, data=frame)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def bootstrap(draws, **more):
    return {"resampling": {"name": "bootstrap", "draws": draws}, **more}


def ridge(points):
    return {"model": {"name": "ridge", "grid": {"alpha": f"logspace(0, 6, {points})"}}}


MEDIAN = {"data": {}, "statistics": {"m": "median(y)"}}
PAIRS = {
    "10-fold, 100,000 to 1,000,000 rows by 20": [(10**5, {}), (10**6, {})],
    "LOOCV, the same": [(rows, {"resampling": "loocv"}) for rows in (10**5, 10**6)],
    "1,000 bootstrap draws, the same": [(rows, bootstrap(1000)) for rows in (10**5, 10**6)],
    "Least squares, 1,000 to 10,000 draws of 20,000 rows": [(20_000, bootstrap(draws)) for draws in (1000, 10_000)],
    "A median, the same": [(20_000, bootstrap(draws, **MEDIAN)) for draws in (1000, 10_000)],
    "Ridge, 20 to 200 alphas on 100,000 rows": [(10**5, ridge(points)) for points in (20, 200)],
    "A sweep, 10 to 100 jobs on 20,000 rows": [(20_000, {"sweep": {"seeds": list(range(jobs))}}) for jobs in (10, 100)],
}

if __name__ == "__main__":
    print("| Growth | Seconds | Peak MB |\n|---|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for name, pair in PAIRS.items():
            (short, small), (long, large) = (processes.submit(measure, *case).result() for case in pair)
            print(f"| {name} | {short:.2g} to {long:.2g} | {small:,.0f} to {large:,.0f} |", flush=True)
