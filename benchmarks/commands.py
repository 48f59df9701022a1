"""Times whole commands, each in a new process and an empty folder: python benchmarks/commands.py"""

import os
import subprocess
import sys
import time
from importlib.resources import files
from tempfile import TemporaryDirectory

JOBS = 200
COMMAND = ["-m", "resample_pipeline"]
LOOCV = ["run", "data=auto", "model=polynomial", "model.grid.degree=range(1,11)", "resampling=loocv"]
SMALL_JOBS = ["run", "data=auto", "model=polynomial", f"sweep.seeds=range(0,{JOBS})"]
PLAIN = ["interval.method=wald", "assessment.method=none"]
PEER = """
import sys
import mlflow
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

auto = pd.read_csv(sys.argv[1])
model = make_pipeline(StandardScaler(), PolynomialFeatures(include_bias=False), LinearRegression())
grid = {"polynomialfeatures__degree": range(1, 11)}
search = GridSearchCV(model, grid, cv=LeaveOneOut(), scoring="neg_mean_squared_error", n_jobs=int(sys.argv[2]))
search.fit(auto[["horsepower"]], auto["mpg"])
mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run():
    mlflow.log_params(search.best_params_)
    for degree, score in enumerate(search.cv_results_["mean_test_score"], 1):
        mlflow.log_metric("mse", -score, step=degree)
        print(f"{-score:.5f}")
"""
# As in an ordinary install, Python keeps its bytecode; and nothing leaves the folder.
ENVIRONMENT = {
    **{
        key: value for key, value in os.environ.items() if key not in ("PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI")
    },
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def timed(arguments, *, times=1, status=0):
    """The least time, and what was printed. Each call makes its own store."""
    seconds = []
    for _ in range(times):
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, encoding="utf-8"
            )
            seconds.append(time.perf_counter() - start)
        assert done.returncode == status, done.stderr
    return min(seconds), done.stdout


def report(name, figure, goal="", is_met=True):
    print(f"{name:52}{figure:>10}  {goal}{'' if is_met else '  MISSED'}", flush=True)
    return is_met


def main():
    met = []
    for name, words, status, most in (
        ("--help", ["--help"], 0, 0.4),
        ("list", ["list"], 0, 0.4),
        ("a refused config", ["run", "data=auto", "data.features=horsepowr"], 2, 1.5),
    ):
        seconds, _ = timed([*COMMAND, *words], times=3, status=status)
        met.append(report(name, f"{seconds:.2f} s", f"under {most} s", seconds < most))

    ours, table = timed([*COMMAND, *LOOCV], times=3)
    auto = str(files("resample_pipeline.data") / "builtin" / "auto.csv")
    peer, errors = min(timed(["-c", PEER, auto, cores]) for cores in ("1", "-1"))
    assert len(errors.split()) == 10
    assert all(error in table for error in errors.split()), "the two curves differ"
    report("Auto's LOOCV, with a new store", f"{ours:.2f} s")
    report("GridSearchCV and MLflow, on one or all cores", f"{peer:.2f} s")
    met.append(report("  ratio", f"{peer / ours:.1f}", "3 or more", peer / ours >= 3))
    report("experiment=auto_polynomial", f"{timed([*COMMAND, 'run', 'experiment=auto_polynomial'])[0]:.2f} s")

    each = timed([*COMMAND, *SMALL_JOBS, *PLAIN], times=3)[0] / JOBS
    met.append(report(f"{JOBS} small jobs with tracking, for each", f"{each:.3f} s", "under 0.1 s", each < 0.1))
    report("  with the default interval and assessment", f"{timed([*COMMAND, *SMALL_JOBS])[0] / JOBS:.3f} s")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
