"""What made a result: versions, source and git commit."""

import hashlib
import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from resample_pipeline.metrics import METRICS
from resample_pipeline.models import FAMILIES
from resample_pipeline.schemes import SCHEMES

PACKAGES = ("resample-pipeline", "numpy", "scipy", "pandas", "scikit-learn")
BOOSTERS = ("lightgbm", "xgboost", "catboost")


def provenance(configs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Of the jobs with these saved configs."""
    configs, added = list(configs), dict[str, str]()
    for config in configs:
        added |= _added_packages(config)
    boosters = {name: sys.modules[name].__version__ for config in configs for name in _boosters(config["model"] or {})}
    return {"versions": _versions() | boosters | added, "source": _source(), "git_commit": _commit(Path.cwd())}


def _added_packages(config: dict[str, Any]) -> dict[str, str]:
    """Those whose entry points give the job's family, schemes or metrics."""
    packages = FAMILIES.package_of(config["model"]["name"]) if config["model"] else {}
    for name in {config["resampling"]["name"], config["uncertainty"]["name"]} - {"auto", "none"}:
        packages |= SCHEMES.package_of(name)
    for name in config["metrics"] or []:
        packages |= METRICS.package_of(name)
    return packages


def _boosters(model: dict[str, Any]) -> list[str]:
    """Those that the model names. The user's own code may use any that is loaded."""
    parts = [model["estimator"], *model["steps"]] if "estimator" in model else []
    is_users = not all(re.fullmatch(r"[\w.]+", str(part)) for part in parts)
    return [name for name in BOOSTERS if name in sys.modules and (is_users or name in str(model))]


def read_provenance(folder: Path | None) -> dict[str, Any]:
    """Of a stored result. It is unknown where the file is missing or damaged."""
    unknown: dict[str, Any] = {"versions": {}, "source": None, "git_commit": None}
    with suppress(OSError, ValueError, TypeError):
        if folder:
            return unknown | dict(json.loads((folder / "provenance.json").read_text(encoding="utf-8")))
    return unknown


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES} | {"python": platform.python_version()}


@cache
def _source() -> str:
    """A hash of this package's code, which in a checkout changes while the version does not."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _commit(folder: Path) -> str | None:
    """Of the user's project."""
    try:
        found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, check=True, timeout=5)
    except (OSError, subprocess.SubprocessError):
        return None
    return found.stdout.decode().strip()
