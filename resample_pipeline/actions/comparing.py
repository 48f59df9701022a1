"""Stored runs, paired from their held-out losses."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from resample_pipeline.actions.recorded import NamedRun, differing_keys
from resample_pipeline.analysis.comparison import compare
from resample_pipeline.errors import ResampleError
from resample_pipeline.output.folders.out_folder import OutFolder
from resample_pipeline.output.folders.provenance import read_provenance
from resample_pipeline.results import Result, Run
from resample_pipeline.saving import flattened
from resample_pipeline.workers.host import quiet_arithmetic

MOST_KEYS_IN_A_LABEL = 2


def compare_stored(names: Sequence[Result | str | Path], uri: str | None) -> Result:
    """A sweep stands for its jobs. A run that is named twice, or that another reuses, counts once."""
    stored = [run for name in names for run in NamedRun(name, uri=uri).results().runs]
    found = {run.run_id or (run.folder.resolve() if run.folder else id(run)): run for run in stored}
    for key in [key for key, run in found.items() if run.status == "reused"]:
        reused = found[key]
        if sum((run.config, run.curve) == (reused.config, reused.curve) for run in found.values()) > 1:
            del found[key]
    if len(found) < 2:
        raise ResampleError("compare: name two runs or more, or a sweep. `resample-pipeline list runs` shows them.")
    for run in found.values():
        if run.selected and not {"losses", "folds"} <= run.tables.keys():
            raise ResampleError(f'compare: the held-out losses of "{run.label}" are no longer stored. Run it again.')
    runs = list(found.values())
    runs = _told_apart(runs, [_settings(run, [other for other in runs if other.label == run.label]) for run in runs])
    runs = _told_apart(runs, [_whereabouts(run, place) for place, run in enumerate(runs, 1)])
    with quiet_arithmetic():
        return Result(runs, None, *compare(runs))


def write_comparison(results: Result, out: Path) -> None:
    """As the folder of a sweep of these runs. Their own files stay as they are."""
    sources = [run.folder.resolve() for run in results.runs if run.folder]
    is_a_source = (out / "result.json").exists() and any(path.is_relative_to(out.resolve()) for path in sources)
    if is_a_source or any(map(out.resolve().is_relative_to, sources)):
        raise ResampleError(f"--out: {out} belongs to a run that is compared. Choose another folder.")
    folder = OutFolder(out)
    folder.check([(run.label, run.config) for run in results.runs])
    try:
        with TemporaryDirectory() as record:  # the versions are those that computed the first run, and not today's
            facts = read_provenance(sources[0] if sources else None)
            Path(record, "provenance.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")
            folder.write(replace(results, folder=Path(record)))
    except OSError as error:
        raise ResampleError(f"--out: {error}.") from None


def _settings(run: Run, namesakes: list[Run]) -> str:
    settings, keys = dict(flattened(run.config)), differing_keys([other.config for other in namesakes])
    return " ".join(f"{key.rpartition('.')[2]}={settings.get(key)}" for key in keys[:MOST_KEYS_IN_A_LABEL])


def _whereabouts(run: Run, place: int) -> str:
    if run.run_id:
        return run.run_id[:8]
    return str(run.folder.resolve()) if run.folder else f"#{place}"


def _told_apart(runs: list[Run], endings: list[str]) -> list[Run]:
    uses = Counter(run.label for run in runs)
    return [
        replace(run, label=f"{run.label} {ending}".strip()) if uses[run.label] > 1 else run
        for run, ending in zip(runs, endings, strict=True)
    ]
