"""What `list` shows."""

from datetime import datetime
from pathlib import Path

from resample_pipeline.config.catalogue import Catalogue, summary
from resample_pipeline.errors import ResampleError, printable, suggest
from resample_pipeline.metrics import MEANINGS, METRICS
from resample_pipeline.models import FAMILIES
from resample_pipeline.registry import Registry
from resample_pipeline.schemes import SCHEMES

GROUPS = ("experiment", "data", "model", "resampling", "metrics", "tracking", "execution")
REGISTRIES: dict[str, Registry[object]] = {"model": FAMILIES, "resampling": SCHEMES, "metrics": METRICS}
ALIASES = {
    "experiments": "experiment",
    "datasets": "data",
    "models": "model",
    "schemes": "resampling",
    "scheme": "resampling",
    "metric": "metrics",
}
MOST_RUNS = 50


def listing(group: str | None, config_dir: Path | None, uri: str | None = None) -> tuple[object, str]:
    """As data, and as text."""
    if group in ("runs", "run"):
        return _runs(uri)
    if group and ALIASES.get(group, group) not in GROUPS:
        raise ResampleError(f'list: there is no group "{group}". {suggest(group, [*GROUPS, *ALIASES, "runs"])}')
    catalogue = Catalogue.around(Path(), config_dir)
    found = {name: _entries(name, catalogue) for name in ([ALIASES.get(group, group)] if group else GROUPS)}
    width = max(len(name) for entries in found.values() for name in entries)
    blocks = [
        f"{heading}=\n" + "\n".join(f"  {name:{width}}  {text}" for name, text in entries.items())
        for heading, entries in found.items()
    ]
    return found, "\n\n".join(blocks)


def _entries(group: str, catalogue: Catalogue) -> dict[str, str]:
    """Each name with its summary. Of all members, only those that other packages add are imported."""
    files = {name: summary(path) for name, path in catalogue.entries(group).items()}
    entries = {name: text[0].upper() + text[1:] for name, text in MEANINGS.items()} if group == "metrics" else files
    added = REGISTRIES[group].added() if group in REGISTRIES else {}
    return entries | {name: _docstring(REGISTRIES[group], name) for name in added if name not in entries}


def _docstring(registry: Registry[object], name: str) -> str:
    """Its first line. A metric's is that of its function."""
    try:
        member = registry[name]
    except ResampleError as error:
        return str(error)
    return (getattr(member, "losses", member).__doc__ or "").strip().partition("\n")[0]


def _runs(uri: str | None) -> tuple[object, str]:
    from resample_pipeline.tracking.location import Location
    from resample_pipeline.tracking.lookup import latest_runs

    database = Location.of(uri).database
    runs = latest_runs(MOST_RUNS, uri) if not database or database.exists() else []
    starts = {run["run_id"]: run["started"] for run in runs}
    runs.sort(key=lambda run: (-starts.get(run["parent"], run["started"]), run["started"]))
    width = max((len(run["name"]) + 2 * bool(run["parent"]) for run in runs), default=0)
    lines = [
        f"{run['run_id'][:8]}  {datetime.fromtimestamp(run['started'] / 1000):%Y-%m-%d %H:%M}  {run['status']:8}  "
        f"{run['experiment']}  {'  ' * bool(run['parent']) + run['name']:{width}}  {run['answer']}"
        for run in runs
    ]
    text = "\n".join(map(printable, lines))
    return {"runs": runs}, text or "There are no runs yet."
