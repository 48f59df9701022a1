"""The Python interface."""

import warnings
from pathlib import Path
from typing import Any

from resample_pipeline.config.compose import Source, compose
from resample_pipeline.results import Results
from resample_pipeline.runner.prepare import prepare
from resample_pipeline.sweep import Sweep


def run(
    config: Source = None,
    *overrides: str,
    data: Any = None,
    out: str | Path | None = None,
    force: bool = False,
    trust: bool = False,
    config_dir: str | Path | None = None,
) -> Results:
    """Runs a config, which is a YAML file's path or a mapping, with overrides such as "resampling.k=5".

    `data` is a DataFrame to use in place of data.path. `out` is a folder for the files. `force` computes
    jobs that could be reused, and `trust` lets the config name your own code. A refusal raises ResampleError.
    """
    jobs = prepare(compose(config, overrides, Path(config_dir) if config_dir else None), data, trust=trust)
    with Sweep(jobs, warnings.warn, Path(out) if out else None, force) as sweep:
        return sweep.keep(sweep.compute())
