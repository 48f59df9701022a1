"""Running a stored result afresh, and saying what has changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resample_pipeline.actions.recorded import differing_keys, saved_plans, with_settings
from resample_pipeline.config.compose import Plan
from resample_pipeline.errors import counted, listed
from resample_pipeline.output.provenance import provenance, read_provenance
from resample_pipeline.results import Results, plain
from resample_pipeline.tracking.lookup import find_results

RUN_NUMBERS = ("curve", "replicates", "selected", "assessment", "fits", "estimates", "study", "error")
SWEEP_NUMBERS = ("comparison", "best", "ensemble")
NAMES = ("run_id", "member")  # which are no part of the numbers
ROUNDING = {"rel_tol": 1e-7, "abs_tol": 1e-14}  # another machine's arithmetic may differ by this much


@dataclass(frozen=True)
class Reproduction:
    agrees: bool  # the data are the same, and so is every number that was saved
    verdict: str
    changes: list[str]
    results: Results  # the fresh ones

    def to_dict(self) -> dict[str, Any]:
        found = {"agrees": self.agrees, "verdict": self.verdict, "changes": self.changes}
        return self.results.to_dict() | {"reproduction": found}


@dataclass(frozen=True)
class Original:
    plans: list[Plan]
    results: Results | None  # none for a config alone
    provenance: dict[str, Any]

    @classmethod
    def find(cls, name: str | Path, overrides: Sequence[str], uri: str | None, *, has_frame: bool) -> "Original":
        file, results = Path(name), None
        file = file / "config.yaml" if file.is_dir() else file
        is_config = file.is_file() and file.suffix.lower() in (".yaml", ".yml")
        if not is_config or (file.name == "config.yaml" and file.with_name("result.json").exists()):
            results = find_results(name, uri)
            assert results.folder
            file = results.folder / "config.yaml"
        plans = saved_plans(file, overrides, has_frame=has_frame)
        plans = [with_settings(plan, "tracking", uri=plan.config.tracking.uri or uri) for plan in plans]
        return cls(plans, results, read_provenance(file.parent))

    def judge(self, fresh: Results) -> Reproduction:
        old = self.results
        hashes = [run.data.sha256 for run in old.runs] if old else [plan.config.data.sha256 for plan in self.plans]
        altered = {run.data.name for run in fresh.runs if any(hashes) and run.data.sha256 not in hashes}
        changes = [f"Data: {name} has changed." for name in sorted(altered)] + list(self._version_changes())
        if not old:
            data = "The data have changed. " if altered else "The data are the same. " if any(hashes) else ""
            verdict = f"{data}No result is saved beside this config, so there are no numbers to compare."
            return Reproduction(not altered and not any(run.error for run in fresh.runs), verdict, changes, fresh)
        if len(old.runs) != len(fresh.runs):
            changes.append(f"Config: {counted(len(old.runs), 'job')} then, and {len(fresh.runs):,} now.")
            return Reproduction(False, "The numbers differ.", changes, fresh)
        pairs = zip(old.runs, fresh.runs, strict=True)
        if keys := dict.fromkeys(key for then, now in pairs for key in differing_keys([then.config, now.config])):
            changes.append(f"Config: {listed(keys)} changed.")
        overall = [name for name in SWEEP_NUMBERS if getattr(old, name)]  # a job that was run in a sweep has none
        then, now = _numbers(old, overall), _numbers(fresh, overall)
        if differing := [key for key in then | now if not _agree(then.get(key), now.get(key))]:
            first = differing[0]
            changes.append(
                f"Result: {len(differing):,} of {counted(len(then | now), 'value')} changed. The first is {first}: "
                f"{then.get(first)} then, and {now.get(first)} now."
            )
            return Reproduction(False, "The numbers differ.", changes, fresh)
        verdict = f"The numbers agree {'exactly' if then == now else 'to rounding'}"
        return Reproduction(not altered, verdict + (", but the data have changed." if altered else "."), changes, fresh)

    def _version_changes(self) -> Iterator[str]:
        now = provenance()
        for name, version in self.provenance["versions"].items():
            if now["versions"].get(name) != version:
                yield f"Version: {name} was {version}, and is {now['versions'].get(name)}."
        if self.provenance["versions"] == now["versions"] and self.provenance["source"] != now["source"]:
            yield "Version: resample-pipeline's own source has changed."


def _numbers(results: Results, overall: list[str]) -> dict[str, Any]:
    """Every value of the result, under a name that says where it is."""
    parts = [
        (f"job {place}'s {name}" if len(results.runs) > 1 else name, getattr(run, name))
        for place, run in enumerate(results.runs, 1)
        for name in RUN_NUMBERS
    ]
    parts += [(name, getattr(results, name)) for name in overall]
    return {key: value for name, part in parts for key, value in _leaves(plain(part), name)}


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key in (key for key in value if key not in NAMES):
            yield from _leaves(value[key], f"{name}.{key}")
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _leaves(item, f"{name}[{place}]")
    elif value is not None:
        yield name, value


def _agree(then: Any, now: Any) -> bool:
    return math.isclose(then, now, **ROUNDING) if isinstance(then, float) and isinstance(now, float) else then == now
