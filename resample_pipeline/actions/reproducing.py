"""Running a stored result afresh, and saying what has changed."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from resample_pipeline.actions.recorded import NamedRun, differing_keys, with_settings
from resample_pipeline.config.catalogue import SUFFIXES
from resample_pipeline.config.compose import Plan
from resample_pipeline.errors import counted, listed
from resample_pipeline.output.folders.provenance import provenance, read_provenance
from resample_pipeline.output.folders.writing import RUN_TABLES, SWEEP_TABLES
from resample_pipeline.output.results import Results
from resample_pipeline.paths import users_path
from resample_pipeline.results import Json, Result
from resample_pipeline.tracking.keys import REPRODUCES, VERDICT

RUN_NUMBERS = (*RUN_TABLES, "selected", "assessment", "assessments", "naive", "error")
SWEEP_NUMBERS = (*SWEEP_TABLES, "best")
NAMES = ("run_id", "member")  # which are no part of the numbers
PACKAGE = "resample-pipeline"
LIKELY_CAUSE = f" A likely cause: another version of {PACKAGE} made them."
ROUNDING = {"rel_tol": 1e-7, "abs_tol": 1e-14}  # another machine's arithmetic may differ by this much


@dataclass(frozen=True)
class Reproduction:
    """What `reproduce` found.

    agrees: whether the data are the same, and so is every number that was saved.
    verdict, changes: that in a sentence, and a sentence for each change in data, versions, config or numbers.
    results: the fresh `Results`.
    """

    agrees: bool
    verdict: str
    changes: list[str]
    results: Results

    def to_dict(self) -> Json:
        found = {"agrees": self.agrees, "verdict": self.verdict, "changes": self.changes}
        return self.results.to_dict() | {"reproduction": found}


@dataclass(frozen=True)
class Original:
    plans: list[Plan]
    results: Result | None  # none for a config alone
    provenance: Json
    stored: Json  # the results, as they were written

    @classmethod
    def find(cls, named: NamedRun) -> Self:
        if file := _lone_config(named.name):
            return cls(_in_store(named.saved_plans(file), named.uri), None, read_provenance(file.parent), {})
        results = named.results()
        plans = _in_store(named.plans(results), named.uri)
        return cls(plans, results, read_provenance(results.folder), _as_written(results))

    def judge(self, fresh: Result) -> Reproduction:
        old, current = self.results, provenance(run.config for run in fresh.runs)
        hashes = [run.data.sha256 for run in old.runs] if old else [plan.config.data.sha256 for plan in self.plans]
        altered = {run.data.name for run in fresh.runs if any(hashes) and run.data.sha256 not in hashes}
        changes = [f"Data: {name} has changed." for name in sorted(altered)] + list(self._version_changes(current))
        found = partial(Reproduction, changes=changes, results=Results.of(fresh))
        if not old:
            verdict = "No result is saved beside this config, so there are no numbers to compare."
            if any(hashes):
                verdict = f"The data {'have changed' if altered else 'are the same'}. {verdict}"
            return found(agrees=not altered and not any(run.error for run in fresh.runs), verdict=verdict)
        if len(old.runs) != len(fresh.runs):
            changes.append(f"Config: {counted(len(old.runs), 'job')} then, and {len(fresh.runs):,} now.")
            return found(agrees=False, verdict="The numbers differ.")
        pairs = zip(old.runs, fresh.runs, strict=True)
        if keys := dict.fromkeys(key for then, now in pairs for key in differing_keys([then.config, now.config])):
            changes.append(f"Config: {listed(keys)} changed.")
        overall = [name for name in SWEEP_NUMBERS if getattr(old, name)]  # a job that was run in a sweep has none
        then, now = _numbers(self.stored, overall), _numbers(_in_the_shape_of(self.stored, fresh.to_dict()), overall)
        if differing := [key for key in then | now if not _agree(then.get(key), now.get(key))]:
            first = differing[0]
            changes.append(
                f"Result: {len(differing):,} of {counted(len(then | now), 'value')} changed. The first is {first}: "
                f"{then.get(first)} then, and {now.get(first)} now."
            )
            cause = LIKELY_CAUSE if self._is_another_version(current) else ""
            return found(agrees=False, verdict=f"The numbers differ.{cause}")
        verdict = f"The numbers agree {'exactly' if then == now else 'to rounding'}"
        return found(agrees=not altered, verdict=verdict + (", but the data have changed." if altered else "."))

    def tags(self, fresh: Result) -> dict[str, str]:
        """For the fresh run in MLflow."""
        found = self.judge(fresh)
        source = (self.results.run_id or "an untracked result") if self.results else "a saved config"
        return {REPRODUCES: source, VERDICT: " ".join([found.verdict, *found.changes])}

    def _is_another_version(self, current: Json) -> bool:
        then, now = ((facts["versions"].get(PACKAGE), facts["source"]) for facts in (self.provenance, current))
        return any(then) and then != now

    def _version_changes(self, current: Json) -> Iterator[str]:
        then, now = self.provenance["versions"], current["versions"]
        for name, version in then.items():
            if now.get(name, version) != version:
                yield f"Version: {name} was {version}, and is {now[name]}."
        if then.get(PACKAGE) == now[PACKAGE] and self._is_another_version(current):
            yield f"Version: {PACKAGE}'s own source has changed."


def _lone_config(name: Result | str | Path) -> Path | None:
    """The config that `name` points to, unless that is part of a result."""
    if isinstance(name, Result):
        return None
    path = users_path(name)
    file = path / "config.yaml" if path.is_dir() else path
    has_result = file.name == "config.yaml" and file.with_name("result.json").exists()
    return file if file.is_file() and file.suffix.lower() in SUFFIXES and not has_result else None


def _in_store(plans: list[Plan], uri: str | None) -> list[Plan]:
    """A reproduction is logged beside its original, unless an override names another store."""
    return [with_settings(plan, "tracking", uri=plan.config.tracking.uri or uri) for plan in plans]


def _as_written(results: Result) -> Json:
    if not results.folder:
        return results.to_dict()
    return json.loads((results.folder / "result.json").read_text(encoding="utf-8"))


def _in_the_shape_of(stored: Json, fresh: Json) -> Json:
    """`fresh` without the keys that have been added to results since `stored` was written."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        return {key: _in_the_shape_of(stored[key], value) for key, value in fresh.items() if key in stored}
    if isinstance(stored, list) and isinstance(fresh, list):
        return [*map(_in_the_shape_of, stored, fresh), *fresh[len(stored) :]]
    return fresh


def _numbers(result: Json, overall: list[str]) -> Json:
    """Every value of the result, under a name that says where it is."""
    parts = []
    for place, run in enumerate(result["runs"], 1):
        job = f"job {place}'s " if len(result["runs"]) > 1 else ""
        parts += [(job + name, run.get(name)) for name in RUN_NUMBERS]
    parts += [(name, result[name]) for name in overall]
    return {key: value for name, part in parts for key, value in _leaves(part, name)}


def _leaves(value: Json, name: str) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict):
        for key in (key for key in value if key not in NAMES):
            yield from _leaves(value[key], f"{name}.{key}")
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _leaves(item, f"{name}[{place}]")
    elif value is not None:
        yield name, value


def _agree(then: Json, now: Json) -> bool:
    return math.isclose(then, now, **ROUNDING) if isinstance(then, float) and isinstance(now, float) else then == now
