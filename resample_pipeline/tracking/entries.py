"""A result as MLflow's params, metrics and tags."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from resample_pipeline.models.grids import crossed, label
from resample_pipeline.output import words
from resample_pipeline.results import ErrorStudy, Result, Run

KIND = "resample.kind"  # job or sweep
PARENT, ANSWER = "mlflow.parentRunId", "resample.answer"
MOST_KEY_LETTERS, MOST_VALUE_LETTERS, MOST_TERMS = 200, 6000, 200
Series = Iterator[tuple[str, Any, int]]


@dataclass(frozen=True)
class Entry:
    status: str
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    tags: dict[str, str]
    datasets: list[tuple[str, str, str, str]]  # name, digest, kind of source, source


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """MLflow refuses most symbols in a key. Names that would then collide get a hash of their own."""
    keys = {
        name: re.sub(r"[^\w. -]|\.(?=\.)|^\.", "_", name)[:MOST_KEY_LETTERS].strip().rstrip(".") or "_"
        for name in names
    }
    uses = Counter(keys.values())
    return {name: key if uses[key] == 1 or key == name else f"{key}-{_short_hash(name)}" for name, key in keys.items()}


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def sweep_name(given: str | None, varied: Iterable[str]) -> str:
    return (given or f"sweep over {', '.join(varied)}")[:MOST_KEY_LETTERS]


def run_name(results: Result) -> str:
    first = results.runs[0]
    given = first.config["tracking"]["run_name"]
    if len(results.runs) > 1:
        return sweep_name(given, first.varied)
    return (f"{given} {first.label}" if given and first.varied else given or first.label)[:MOST_KEY_LETTERS]


def entry_of(results: Result, provenance: dict[str, Any]) -> Entry:
    first, is_sweep = results.runs[0], len(results.runs) > 1
    config = {key: value for key, value in results.config.items() if key not in ("sweep", "tracking", "plots")}
    params = dict(flattened(config))
    if first.selected and not is_sweep:
        params |= {
            "selected": label(first.selected.params),
            **dict(flattened(first.selected.params, "selected.")),
        }
    is_whole = all(run.status != "failed" for run in results.runs)
    if results.best and is_whole:  # a param cannot change, and a mended job may yet be the best
        params["selected"] = results.best.member
    tags = {
        **first.config["tracking"]["tags"],
        **{f"version.{name}": version for name, version in provenance["versions"].items()},
        "mlflow.source.git.commit": provenance["git_commit"],
        "mlflow.note.content": _as_markdown(words.headline(results)),
        ANSWER: words.headline(results),
    }
    members = safe_keys(own.member for own in results.ensemble)
    weights = [(f"weight/{members[own.member]}", own.weight, 0) for own in results.ensemble[:MOST_TERMS]]
    series = [*(_sweep_series(results) if is_sweep else _job_series(first)), *weights]
    metrics = [(key, float(value), step) for key, value, step in series if value is not None and math.isfinite(value)]
    sources = {(run.data.name, run.data.sha256): run.config["data"]["path"] or run.data.name for run in results.runs}
    datasets = [
        (name[:500], digest[:32], "local", json.dumps({"uri": path})) for (name, digest), path in sources.items()
    ]
    return Entry("FINISHED" if is_whole else "FAILED", _as_text(params), metrics, _as_text(tags), datasets)


def _as_text(values: dict[str, Any]) -> dict[str, str]:
    keys = safe_keys(values)
    text = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
    return {
        keys[name]: text[name][:MOST_VALUE_LETTERS] for name, value in values.items() if value not in (None, "", [])
    }


def _as_markdown(text: str) -> str:
    """MLflow renders a run's description, and users' names must stay text there."""
    return re.sub(r"[\\`*_\[\]<>&!#|~]|:(?=/)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", text)


def flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _sweep_series(results: Result) -> Series:
    if results.best:
        (metric,) = safe_keys([next(run.curve[0].metric for run in results.runs if run.curve)]).values()
        yield f"assessed/{metric}", results.best.value, 0


def _job_series(run: Run) -> Series:
    """A series steps by the grid's own values where those are whole numbers, and else by place in the grid."""
    grid = (run.config["model"] or {}).get("grid", {})
    points = crossed(grid)
    varying = [key for key, values in grid.items() if len(values) > 1] or list(grid)
    is_whole = len(varying) == 1 and all(type(value) is int and 0 <= value < 2**53 for value in grid[varying[0]])
    steps = {repr(point): point[varying[0]] if is_whole else place for place, point in enumerate(points)}
    for key, name in safe_keys(grid).items():
        for point in points if all(type(value) in (int, float) for value in grid[key]) and not run.error else ():
            yield f"grid/{name}", point[key], steps[repr(point)]
    metrics = safe_keys(point.metric for point in run.selected_points)
    for own in run.curve:
        for stem, value in (("curve", own.value), ("curve_se", own.se), ("train", own.train), ("truth", own.truth)):
            yield f"{stem}/{metrics[own.metric]}", value, steps[repr(own.params)]
    for own in run.selected_points:
        yield f"selected/{metrics[own.metric]}", own.value, 0
        yield f"selected_se/{metrics[own.metric]}", own.se, 0
    if run.assessment:
        yield f"assessed/{metrics[run.assessment.metric]}", run.assessment.value, 0
    for study in run.study:
        if isinstance(study, ErrorStudy):
            measures = {name: value for name, value in vars(study).items() if name != "params"}
            yield from ((f"study/{name}", value, steps[repr(study.params)]) for name, value in measures.items())
    named_first = sorted(run.estimates, key=lambda row: row.kind == "coefficient")
    terms = safe_keys(list(dict.fromkeys(row.term for row in named_first))[:MOST_TERMS])
    for row in run.estimates:
        for stem in ("estimate", "se", "se_model") if row.term in terms else ():
            yield f"{stem}/{terms[row.term]}", getattr(row, stem), steps[repr(row.params)]
