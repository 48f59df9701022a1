"""A first config for a user's file."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from resample_pipeline.config.compose import Plan, compose
from resample_pipeline.config.editor_schema import editor_schema
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.hints import group_like, time_like
from resample_pipeline.data.leaks import series_date
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.roles import assign_roles
from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.saving import escaped

FEW_ROWS = 50  # below this, a forest has little to learn from
BOOSTING_ROWS = 100  # which boosting needs, with leaves of 20
MANY_ROWS = 1000  # from here, a forest takes several times as long as boosting
FEW_COLUMNS, EVENTS_A_COLUMN = 20, 5  # past both, classes separate, and a fit with no penalty is slow and poor
FOLDS = 10
SCHEMA = ".resample/config.schema.json"
SERIES = "neighbouring targets are alike, so models train on the past alone"
HINTS = {
    "group": "looks like groups: rows that share one are then held out together",
    "time": "looks like time: models then train on the past alone",
}


def write_starter(data: Path, target: str, overrides: Sequence[str], out: Path) -> list[str]:
    """Writes the config, and returns what to tell the user."""
    if odd := [text for text in overrides if not text.lstrip("+").startswith("data.read.")]:
        raise ResampleError(f'init takes only data.read settings, and "{odd[0]}" is not one. Add it to the config.')
    plan, *others = compose({"data": escaped({"path": str(data), "target": target})}, overrides)
    if others:
        raise ResampleError("data.read: init takes one value for each setting.")
    settings = plan.config.data
    table = Table.from_file(settings.path or data, settings.read)
    roles = assign_roles(table, settings, None)
    excluded = _unreadable(table, roles.design.columns)
    job = _trial_job(plan, [name for name in roles.design.columns if name not in excluded])
    rows = job.problem.data
    date = series_date(table, [name for name in roles.unnamed if name not in excluded], rows)
    keys = _series_keys(table, rows, date)
    hints = {"group": [] if keys else group_like(table, roles), "time": [] if date else time_like(table, roles)}
    models = ["naive", "autoregression"] if keys else _models(rows, date)

    path = _seen_from(out.absolute().parent, settings.path or data)
    read = settings.read.model_dump(exclude_none=True)
    lines = [
        f"# yaml-language-server: $schema={SCHEMA}",
        f"# Which model predicts {_yaml(rows.target_name)} best? Every key is listed by: resample-pipeline show",
        "data:",
        f"  path: {_yaml(path)}",
        f"  target: {_yaml(rows.target_name)}  # {_describe_target(rows)}",
        *([f"  read: {_yaml(read)}"] if read else []),
        f"  # features: {_yaml(rows.design.columns[:10])}  # default: every column with no other role",
        *([f"  exclude: {_yaml(list(excluded))}  # these cannot be read as they are"] if excluded else []),
        *([f"  time: {_yaml(date)}  # {SERIES}"] if date else []),
        *(f"  group: {_yaml(name)}  # tells the series apart" for name in keys[1:]),
        *(f"  # {role}: {_yaml(name)}  # {HINTS[role]}" for role, names in hints.items() for name in names),
        *(_lag_lines(rows) if date or hints["time"] else []),
        *([] if date else _scheme_lines(rows)),
        *(["resampling: {horizon: 1, step: 1}  # set horizon to how far ahead you forecast"] if keys else []),
        "sweep:",
        f"  model: [{', '.join(models)}]  # each tries its own grid; see: resample-pipeline list models",
    ]
    _write_new(out, "\n".join(lines) + "\n")
    with suppress(OSError):  # the config runs without it
        (schema := out.parent / SCHEMA).parent.mkdir(exist_ok=True)
        schema.write_text(json.dumps(editor_schema()), encoding="utf-8")
    return [
        f"Wrote {out}: {counted(len(rows), 'row')} and {counted(len(rows.design.columns), 'feature')}.",
        *(note for note in roles.notes if keys != [date]),  # which may have taken a series' date for an id
        *(note for note in job.notes if note not in roles.notes),
        *([f'"{date}" is set as data.time: {SERIES}.'] if date else []),
        *(f"Excluded for now. {fault}" for fault in excluded.values()),
        *(f'"{name}" {HINTS[role]}, if you set data.{role}.' for role, names in hints.items() for name in names),
        f"Next: resample-pipeline run {_yaml(str(out))}",
    ]


def _unreadable(table: Table, names: list[str]) -> dict[str, str]:
    faults = {}
    for name in names:
        try:
            table.values(name)
        except ResampleError as error:
            faults[name] = str(error).removeprefix("data: ")
    return faults


def _trial_job(plan: Plan, features: list[str]) -> Job:
    """The data as a run will see them. What a run would refuse is refused now."""
    data = plan.config.data.model_dump(mode="json", exclude_defaults=True) | {"features": features}
    return prepare(compose({"data": escaped(data), "model": "baseline", "resampling": {"k": 2}}))[0]


def _series_keys(table: Table, rows: Dataset, date: str | None) -> list[str]:
    """The date and any label, where the table holds series of numbers and nothing else."""
    others = [name for name in rows.design.columns if name != date]
    if not date or rows.classes or len(others) > 1 or not set(others) <= set(rows.level_codes):
        return []
    return [] if table.frame.duplicated([date, *others]).any() else [date, *others]


def _describe_target(rows: Dataset) -> str:
    if classes := rows.classes:
        return f"{len(classes)} classes"
    return "numbers; if they are codes for classes, list it in categorical"


def _lag_lines(rows: Dataset) -> list[str]:
    name = rows.target_name if rows.target_name.isidentifier() else f"`{rows.target_name}`"
    formula = _yaml(f"{name} ~ lag({name}, 1) + .")
    return [] if rows.classes else [f"  # formula: {formula}  # to forecast: needs time, and replaces target"]


def _scheme_lines(rows: Dataset) -> list[str]:
    if len(rows) < 2 * FOLDS:
        return ["resampling: loocv  # there are few rows, so each is held out in turn"]
    return [f"# resampling: {{name: kfold, k: {FOLDS}}}  # the default; time_series once data.time is set"]


def _models(rows: Dataset, time: str | None) -> list[str]:
    """A yardstick, then models of growing flexibility, as far as the rows can support them."""
    columns = len(rows.design.columns) + sum(int(codes.max()) - 1 for codes in rows.level_codes.values())
    if not columns or rows.design.columns == [time]:
        return ["baseline"]
    has_room = len(rows) > 2 * (columns + 1)
    has_events = not rows.classes or columns <= max(FEW_COLUMNS, np.bincount(rows.target).min() / EVENTS_A_COLUMN)
    is_curve = columns == 1 and not rows.level_codes and not rows.classes
    suits = {
        "baseline": True,
        "logistic" if rows.classes else "linear": has_room and has_events,
        "spline": is_curve and len(rows) >= FEW_ROWS,
        "elastic_net": has_room and columns > 1,
        "ridge": not has_room,  # with few rows to a column, the kind of penalty matters
        "lasso": not has_room,
        "forest": FEW_ROWS <= len(rows) < MANY_ROWS,
        "boosting": len(rows) >= BOOSTING_ROWS,
    }
    return [name for name, is_suited in suits.items() if is_suited]


def _seen_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _yaml(value: Any) -> str:
    """On one line, with quotes round all text that YAML might read as something else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"(?!(?i:null|true|false)$)[A-Za-z][\w./-]*", value):
        return value
    text = json.dumps(escaped(value), ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)


def _write_new(out: Path, text: str) -> None:
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ResampleError(f"{out} exists, and init never overwrites a file. Name another with --out.") from None
    except OSError as error:
        raise ResampleError(f"{out} cannot be written: {error.strerror}. Name another file with --out.") from None
