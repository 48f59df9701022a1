"""A result as MLflow's params, metrics and tags."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from resample_pipeline.models.grids import crossed, label
from resample_pipeline.output import answers
from resample_pipeline.results import Assessment, ErrorStudy, Json, Number, Result, Run

KIND = "resample.kind"  # job or sweep
PARENT, ANSWER = "mlflow.parentRunId", "resample.answer"
MOST_KEY_LETTERS, MOST_VALUE_LETTERS, MOST_TERMS = 200, 6000, 200
UNSAFE = re.compile(r"[^\w. -]|\.(?=\.)|^\.")
Series = Iterator[tuple[str, Number, int]]


@dataclass(frozen=True)
class Entry:
    status: str
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    tags: dict[str, str]
    datasets: list[tuple[str, str, str, str]]  # name, digest, kind of source, source


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """MLflow refuses most symbols in a key. Names that would then collide get a hash of their row."""
    keys = {name: UNSAFE.sub("_", name)[:MOST_KEY_LETTERS].strip().rstrip(".") or "_" for name in names}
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


def entry_of(results: Result, provenance: dict[str, Json], caveat: str) -> Entry:
    first, is_sweep = results.runs[0], len(results.runs) > 1
    config = {key: value for key, value in results.config.items() if key not in ("sweep", "tracking", "plots")}
    params = dict(flattened(config))
    if first.selected and not is_sweep:
        params["selected"] = label(first.selected.params)
        params.update(flattened(first.selected.params, "selected."))
    is_whole = all(run.status != "failed" for run in results.runs)
    if results.best and is_whole:  # a param cannot change, and a mended job may yet be the best
        params["selected"] = results.best.member
    answer = answers.of_result(results, caveat)
    tags = {
        **first.config["tracking"]["tags"],
        **{f"version.{name}": version for name, version in provenance["versions"].items()},
        "mlflow.source.git.commit": provenance["git_commit"],
        "mlflow.note.content": _as_markdown("\n\n".join(answer)),
        ANSWER: answer[0],
    }
    members = safe_keys(row.member for row in results.ensemble)
    weights = [(f"weight/{members[row.member]}", row.weight, 0) for row in results.ensemble[:MOST_TERMS]]
    best = answers.best_assessments(results)  # only a sweep has best/, so that no job's figure can pass for it
    series = [*_assessed("best", best), *(_assessed("assessed", best) if is_sweep else _job_series(first)), *weights]
    metrics = [(key, float(value), step) for key, value, step in series if value is not None and math.isfinite(value)]
    paths = {(run.data.name, run.data.sha256): run.config["data"]["path"] or run.data.name for run in results.runs}
    datasets = [(name[:500], sha[:32], "local", json.dumps({"uri": path})) for (name, sha), path in paths.items()]
    return Entry("FINISHED" if is_whole else "FAILED", _as_text(params), metrics, _as_text(tags), datasets)


def _as_text(values: dict[str, Json]) -> dict[str, str]:
    keys = safe_keys(values)
    given = {keys[name]: value for name, value in values.items() if value not in (None, "", [])}
    return {key: _text(value)[:MOST_VALUE_LETTERS] for key, value in given.items()}


def _text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_markdown(text: str) -> str:
    """MLflow renders a run's description, and users' names must stay text there."""
    return re.sub(r"[\\`*_\[\]<>&!#|~]|:(?=/)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", text)


def flattened(tree: dict[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _assessed(stem: str, rows: list[Assessment]) -> Series:
    metrics = safe_keys(row.metric for row in rows)
    for row in rows:
        for ending, value in (("", row.value), ("_low", row.ci_low), ("_high", row.ci_high)):
            yield f"{stem}{ending}/{metrics[row.metric]}", value, 0


def _job_series(run: Run) -> Series:
    """A series steps by the grid's own values where those are whole numbers, and else by place in the grid."""
    grid = (run.config["model"] or {}).get("grid", {})
    candidates = crossed(grid)
    varying = [key for key, values in grid.items() if len(values) > 1] or list(grid)
    is_whole = len(varying) == 1 and all(type(value) is int and 0 <= value < 2**53 for value in grid[varying[0]])
    places = [candidate[varying[0]] for candidate in candidates] if is_whole else range(len(candidates))
    steps = dict(zip(map(repr, candidates), places, strict=True))
    for key, name in safe_keys(grid).items():
        if not run.error and all(type(value) in (int, float) for value in grid[key]):
            yield from ((f"grid/{name}", candidate[key], steps[repr(candidate)]) for candidate in candidates)
    metrics = safe_keys(row.metric for row in run.selected_points)
    for point in run.curve:
        stems = {"curve": point.value, "curve_se": point.se, "train": point.train, "truth": point.truth}
        for stem, value in stems.items():
            yield f"{stem}/{metrics[point.metric]}", value, steps[repr(point.params)]
    for point in run.selected_points:
        yield f"selected/{metrics[point.metric]}", point.value, 0
        yield f"selected_se/{metrics[point.metric]}", point.se, 0
    if run.assessment:
        yield from _assessed("assessed", answers.assessments(run))
    for study in run.study:
        if isinstance(study, ErrorStudy):
            measures = {name: value for name, value in vars(study).items() if name != "params"}
            yield from ((f"study/{name}", value, steps[repr(study.params)]) for name, value in measures.items())
    named_first = sorted(run.estimates, key=lambda row: row.kind == "coefficient")
    terms = safe_keys(list(dict.fromkeys(row.term for row in named_first))[:MOST_TERMS])
    for row in run.estimates:
        for stem in ("estimate", "se", "se_model") if row.term in terms else ():
            yield f"{stem}/{terms[row.term]}", getattr(row, stem), steps[repr(row.params)]
