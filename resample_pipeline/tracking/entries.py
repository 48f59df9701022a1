"""A result as MLflow's params, metrics and tags."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from resample_pipeline.models.grids import label
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import Json, Result
from resample_pipeline.saving import flattened
from resample_pipeline.tracking.keys import (
    ANSWER,
    DESCRIPTION,
    MOST_KEY_LETTERS,
    REPRODUCES,
    REUSES,
    VERDICT,
    WARNINGS,
    safe_keys,
)
from resample_pipeline.tracking.series import metrics_of

MOST_VALUE_LETTERS, MOST_NAMED_VALUES = 6000, 5


@dataclass(frozen=True)
class Entry:
    status: str
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    tags: dict[str, str]
    datasets: list[tuple[str, str, str, str]]  # name, digest, kind of source, source


def sweep_name(jobs: Sequence[dict[str, str]]) -> str:
    """From what each job varies, much as on the command line: "model=linear,knn k=3,4"."""
    parts = []
    for key in dict.fromkeys(key for varied in jobs for key in varied):
        values = list(dict.fromkeys(varied[key] for varied in jobs if key in varied))
        if len(values) > MOST_NAMED_VALUES:
            values = [*values[: MOST_NAMED_VALUES - 2], "…", values[-1]]
        parts.append(f"{key.rpartition('.')[2]}={','.join(values)}")
    return " ".join(parts)[:MOST_KEY_LETTERS] or "sweep"


def run_name(results: Result) -> str:
    first = results.runs[0]
    given = first.config["tracking"]["run_name"]
    if len(results.runs) > 1:
        return str(given or sweep_name([run.varied for run in results.runs]))[:MOST_KEY_LETTERS]
    return (f"{given} {first.label}" if given and first.varied else given or first.label)[:MOST_KEY_LETTERS]


def entry_of(results: Result, provenance: dict[str, Json], caveat: str, origin: dict[str, str]) -> Entry:
    """`origin` holds the tags that say what it reuses or reproduces."""
    first, is_sweep = results.runs[0], len(results.runs) > 1
    config = {key: value for key, value in results.config.items() if key not in ("sweep", "tracking", "plots")}
    params = dict(flattened(config))
    if first.selected and not is_sweep:
        params["selected"] = label(first.selected.params)
        params.update(flattened(first.selected.params, "selected."))
    is_whole = all(run.status != "failed" for run in results.runs)
    if results.best and is_whole:  # a param cannot change, and a mended job may yet be the best
        params["selected"] = results.best.member
    answer, warnings = answers.of_result(results, caveat), words.warnings(results)
    paragraphs = [*answer, *(f"Warning: {sentence}" for sentence in warnings)]
    tags = {
        ANSWER: answer[0],
        WARNINGS: " ".join(warnings),
        **origin,
        **first.config["tracking"]["tags"],
        **{f"version.{name}": version for name, version in provenance["versions"].items()},
        "mlflow.source.git.commit": provenance["git_commit"],
        "mlflow.runName": f"reproduction of {run_name(results)}" if REPRODUCES in origin else None,
        DESCRIPTION: _description(paragraphs, origin),
    }
    paths = {(run.data.name, run.data.sha256): run.config["data"]["path"] or run.data.name for run in results.runs}
    datasets = [(name[:500], sha[:32], "local", json.dumps({"uri": path})) for (name, sha), path in paths.items()]
    return Entry("FINISHED" if is_whole else "FAILED", _as_text(params), metrics_of(results), _as_text(tags), datasets)


def _description(paragraphs: list[str], origin: dict[str, str]) -> str:
    lines = list(map(_as_markdown, paragraphs))
    if REPRODUCES in origin:
        lines.insert(0, f"A reproduction of {_link(origin[REPRODUCES])}. {_as_markdown(origin[VERDICT])}")
    if REUSES in origin:
        lines.append(f"Reused from {_link(origin[REUSES])}.")
    return "\n\n".join(lines)


def _link(source: str) -> str:
    return f"[run {source[:8]}](#/runs/{source})" if re.fullmatch("[0-9a-f]{32}", source) else _as_markdown(source)


def _as_text(values: dict[str, Json]) -> dict[str, str]:
    keys = safe_keys(values)
    given = {keys[name]: value for name, value in values.items() if value not in (None, "", [])}
    return {key: _text(value)[:MOST_VALUE_LETTERS] for key, value in given.items()}


def _text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_markdown(text: str) -> str:
    """MLflow renders a run's description, and users' names must stay text there."""
    return re.sub(r"[\\`*_\[\]<>&!#|~]|:(?=/)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", text)
