"""A first config for a user's file."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from resample_pipeline.config.compose import Plan, compose
from resample_pipeline.config.editor_schema import editor_schema
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.preparing.hints import group_like, time_like
from resample_pipeline.data.preparing.leaks import series_date
from resample_pipeline.data.preparing.roles import assign_roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.saving import escaped

FEW_ROWS = 50  # below this, a forest has little to learn from
BOOSTING_ROWS = 100  # which boosting needs, with leaves of 20
MANY_ROWS = 1000  # from here, a forest takes several times as long as boosting
FEW_COLUMNS, EVENTS_A_COLUMN = 20, 5  # past both, classes separate, and a fit with no penalty is slow and poor
FOLDS, MOST_FEATURES = 10, 10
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
    starter = _Starter.of(plan, plan.config.data.path or data)
    _write_new(out, "\n".join(starter.lines(out)) + "\n")
    with suppress(OSError):  # the config runs without it
        (schema := out.parent / SCHEMA).parent.mkdir(exist_ok=True)
        schema.write_text(json.dumps(editor_schema()), encoding="utf-8")
    return starter.remarks(out)


@dataclass(frozen=True)
class _Starter:
    """What a look at the file finds."""

    path: Path
    read: dict[str, object]  # the options that it was read with
    rows: Dataset
    excluded: dict[str, str]  # the columns that cannot be read, each with its fault
    date: str | None  # along which the target is a series
    series_keys: list[str]
    hints: dict[str, list[str]]  # the columns that look fit for each role
    notes: list[str]

    @classmethod
    def of(cls, plan: Plan, path: Path) -> Self:
        settings = plan.config.data
        table = Table.from_file(path, settings.read)
        roles = assign_roles(table, settings, None)
        excluded = _unreadable(table, roles.design.columns)
        job = _trial_job(plan, [name for name in roles.design.columns if name not in excluded])
        rows = job.problem.data
        date = series_date(table, [name for name in roles.unnamed if name not in excluded], rows)
        keys = _series_keys(table, rows, date)
        hints = {"group": [] if keys else group_like(table, roles), "time": [] if date else time_like(table, roles)}
        notes = [] if keys == [date] else list(roles.notes)  # which may have taken a series' date for an id
        notes += [note for note in job.notes if note not in roles.notes]
        return cls(path, settings.read.model_dump(exclude_none=True), rows, excluded, date, keys, hints, notes)

    def lines(self, out: Path) -> Iterator[str]:
        rows, features = self.rows, self.rows.design.columns
        yield f"# yaml-language-server: $schema={SCHEMA}"
        yield f"# Which model predicts {_yaml(rows.target_name)} best? Every key is listed by: resample-pipeline show"
        yield "data:"
        yield f"  path: {_yaml(_seen_from(out.absolute().parent, self.path))}"
        yield f"  target: {_yaml(rows.target_name)}  # {_describe_target(rows)}"
        if self.read:
            yield f"  read: {_yaml(self.read)}"
        some = f"{MOST_FEATURES} of {len(features):,}; " if len(features) > MOST_FEATURES else ""
        yield f"  # features: {_yaml(features[:MOST_FEATURES])}  # {some}default: every column with no other role"
        if self.excluded:
            yield f"  exclude: {_yaml(list(self.excluded))}  # these cannot be read as they are"
        if self.date:
            yield f"  time: {_yaml(self.date)}  # {SERIES}"
        for name in self.series_keys[1:]:
            yield f"  group: {_yaml(name)}  # tells the series apart"
        for role, names in self.hints.items():
            yield from (f"  # {role}: {_yaml(name)}  # {HINTS[role]}" for name in names)
        if (self.date or self.hints["time"]) and not rows.classes:
            yield f"  # formula: {_yaml(_lag_formula(rows))}  # to forecast: needs time, and replaces target"
        if self.series_keys:
            yield "resampling: {horizon: 1, step: 1}  # set horizon to how far ahead you forecast"
        elif not self.date:
            yield _scheme_line(rows)
        models = ["naive", "autoregression"] if self.series_keys else _models(rows, self.date)
        yield "sweep:"
        yield f"  model: [{', '.join(models)}]  # each tries its own grid; see: resample-pipeline list models"

    def remarks(self, out: Path) -> list[str]:
        hints = [(role, name) for role, names in self.hints.items() for name in names]
        return [
            f"Wrote {out}: {counted(len(self.rows), 'row')} and {counted(len(self.rows.design.columns), 'feature')}.",
            *self.notes,
            *([f'"{self.date}" is set as data.time: {SERIES}.'] if self.date else []),
            *(f"Excluded for now: {fault}" for fault in self.excluded.values()),
            *(f'"{name}" {HINTS[role]}, if you set data.{role}.' for role, name in hints),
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


def _lag_formula(rows: Dataset) -> str:
    name = rows.target_name if rows.target_name.isidentifier() else f"`{rows.target_name}`"
    return f"{name} ~ lag({name}, 1) + ."


def _scheme_line(rows: Dataset) -> str:
    if len(rows) < 2 * FOLDS:
        return "resampling: loocv  # there are few rows, so each is held out in turn"
    return f"# resampling: {{name: kfold, k: {FOLDS}}}  # the default; time_series once data.time is set"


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


def _yaml(value: object) -> str:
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
