"""Which of a table's columns plays which part."""

from dataclasses import dataclass, field, replace
from unicodedata import normalize

import numpy as np

from resample_pipeline.arrays import Mask
from resample_pipeline.data.design import Design
from resample_pipeline.data.expressions import Call, Expression, Variable
from resample_pipeline.data.formula import parse_formula
from resample_pipeline.data.preparing.copies import find_copies
from resample_pipeline.data.preparing.identifiers import names_rows
from resample_pipeline.data.reading.table import Kind, Table, Values
from resample_pipeline.data.settings import DataSettings, Missing
from resample_pipeline.data.subset import Subset
from resample_pipeline.data.time_series.date_parts import DatePart
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.errors import ResampleError, listed

SINGLE_KEYS = ("target", "group", "time", "weights", "strata", "exposure")  # the settings that name one column
LIST_KEYS = ("features", "exclude", "categorical", "complete", "absorb")
COMPARED_LEVELS = 10_000


@dataclass(frozen=True)
class Roles:
    settings: DataSettings  # with the table's own spelling of each name, and the features filled in
    target: Expression | None
    design: Design
    levels: frozenset[str]  # columns to read as levels, whatever they hold
    folds: str | None
    notes: list[str]
    lags: dict[str, Lag]  # the names in use that stand for lags
    unnamed: list[str]  # the columns that default features were taken from: the user gave them no role
    extras: tuple[str, ...] = ()  # columns that statistics and `at` points read
    subset: Subset | None = None
    date_parts: dict[str, DatePart] = field(default_factory=dict)  # as `lags`

    def kept(self, table: Table) -> Mask:
        """The rows that data.where keeps."""
        return self.subset.truth(table) == 1 if self.subset else np.ones(len(table), dtype=bool)

    def also_reading(self, names: list[str]) -> "Roles":
        return replace(self, extras=tuple(dict.fromkeys(names)))

    def feature_kind(self, name: str) -> Kind:
        if name in self.levels or (name in self.settings.absorb and not self._computes_on(name)):
            return "levels"
        return "times" if name == self.settings.time else "values"

    def _computes_on(self, name: str) -> bool:
        return name in (*self.design.features, *self.design.offset_columns, *self.extras)

    def role_kind(self, name: str) -> Kind:
        """As the column is read for its role, which may be another way than as a feature."""
        if name == self.settings.time:
            return "times"
        return "levels" if name in (self.settings.group, self.settings.strata, self.folds) else self.feature_kind(name)

    def read(self, table: Table, name: str, kind: Kind) -> Values:
        """A column of the table, or one that the design derives from it."""
        if lag := self.lags.get(name):
            key = (lag, self.settings.time, self.settings.group, self.settings.where)
            return table.remember(key, lambda: lag.values(self.settings, table))
        if part := self.date_parts.get(name):
            reading = table.training.reading(part.column, "times")
            return table.remember((part,), lambda: part.of(table.times(part.column), reading))
        return table.typed(name, kind)

    @property
    def derived(self) -> dict[str, Lag | DatePart]:
        """The features that follow from a series' times and earlier values. A trend is the time's lag 0."""
        time = self.settings.time
        trend = {time: Lag(time, 0)} if time and self.feature_kind(time) == "times" else {}
        return {**self.lags, **self.date_parts, **trend}

    def source_columns(self) -> list[str]:
        """The table's own columns that are in use."""
        used = [*self.complete_columns(), *self.design.columns]
        used += self.subset.condition.columns() if self.subset else []
        derived = self.derived
        return list(dict.fromkeys(derived[name].column if name in derived else name for name in used))

    def observed_columns(self) -> list[str]:
        """The target's columns, as the table has them."""
        names = self.target.columns() if self.target else []
        return [name for name in names if name not in self.lags] or [self.lags[name].column for name in names]

    def with_design(self, design: Design, lags: dict[str, Lag]) -> "Roles":
        """A model's own design, with any lags that it adds."""
        used = {*design.columns, *(self.target.columns() if self.target else []), *self.settings.complete}
        return replace(
            self, design=design, lags={name: lag for name, lag in (self.lags | lags).items() if name in used}
        )

    def latest_lag(self) -> Lag | None:
        """The shortest lag of the target among the features."""
        targets = self.target.columns() if self.target else []
        lags = [lag for name, lag in self.lags.items() if name in self.design.columns and lag.column in targets]
        return min(lags, key=lambda lag: lag.steps, default=None)

    @property
    def joins_copies(self) -> bool:
        """Predefined folds stand, and simulated rows repeat by chance alone."""
        return self.settings.copies == "auto" and not self.folds and not self.settings.simulate

    def treating_missing(self, missing: Missing) -> "Roles":
        design = replace(self.design, indicates_missing=missing == "indicate")
        return replace(self, settings=self.settings.model_copy(update={"missing": missing}), design=design)

    def essential_columns(self) -> list[str]:
        """The columns in which a missing value always costs its row."""
        settings = self.settings
        return [
            *(self.target.columns() if self.target else []),
            *filter(None, [settings.group, settings.time, settings.weights, settings.strata, self.folds]),
            *self.design.offset_columns,
            *settings.absorb,
            *settings.complete,
            *self.lags,  # a mean in place of the last value would spoil the fit
        ]

    def complete_columns(self) -> list[str]:
        """The columns in which a row may have no missing value."""
        features = [] if self.settings.fills_missing else self.design.columns
        return list(dict.fromkeys([*self.essential_columns(), *features, *self.extras]))


def assign_roles(table: Table, settings: DataSettings, folds: str | None) -> Roles:
    """`folds` names the column of fold labels, if the scheme has one."""
    settings = _with_real_names(table, settings)
    folds = folds and table.find(folds, "resampling.column")
    taken = {*(getattr(settings, key) for key in SINGLE_KEYS), *settings.exclude, *settings.absorb, folds}
    levels, notes, unnamed = {*settings.categorical}, list[str](), list[str]()

    def others() -> list[str]:
        unnamed[:] = [name for name in table.columns if name not in taken]
        return _default_features(table, unnamed, levels, notes)

    target, design = None, Design(())
    if settings.formula:
        formula = parse_formula(settings.formula, table.find, others)
        target, design = formula.target, formula.design
        levels.update(formula.categorical)
    elif settings.target:
        target = Expression("data.target", settings.target, Variable(settings.target))
        features = others() if settings.features is None else settings.features
        design = Design.of_columns([name for name in features if name not in settings.exclude])
        settings = settings.model_copy(update={"features": design.columns})
    elif settings.features:
        raise ResampleError("data.target: name the column that data.features should predict.")
    elif settings.absorb or settings.exposure:
        key = "data.absorb" if settings.absorb else "data.exposure"
        raise ResampleError(f"{key}: this is part of a model, and there is none. Set data.target or data.formula.")
    design = _with_exposure(design, settings.exposure).absorbing(settings.absorb)
    levels.update(_standing_alone([*settings.reference], design, target))
    targets = target.columns() if target else []
    used = [*targets, *design.columns]
    lags = {name: lag for name in [*used, *settings.complete] if (lag := Lag.named(name, table))}
    date_parts = {name: part for name in [*used, *settings.complete] if (part := DatePart.named(name, table))}
    if both := set(targets) & set(design.columns) - set(lags):
        key = "data.absorb" if min(both) in settings.absorb else "data.formula" if settings.formula else "data.features"
        raise ResampleError(f'{key}: "{min(both)}" is the target, and would predict itself. Remove it.')
    for name in dict.fromkeys(filter(None, [*used, settings.group])):
        if name in table.columns and (twins := _alike_levels(table, name)):
            notes.append(f'"{name}" has the levels "{twins[0]}" and "{twins[1]}". If they are one, spell them alike.')
    unnamed = [name for name in unnamed if name not in targets]
    subset = Subset.parse(settings.where, table) if settings.where else None
    return Roles(
        settings, target, design, frozenset(levels), folds, notes, lags, unnamed, subset=subset, date_parts=date_parts
    )


def _with_real_names(table: Table, settings: DataSettings) -> DataSettings:
    single = {key: table.find(name, f"data.{key}") for key in SINGLE_KEYS if (name := getattr(settings, key))}
    lists = {
        key: list(dict.fromkeys(_find(table, name, key) for name in names))
        for key in LIST_KEYS
        if (names := getattr(settings, key)) is not None
    }
    reference = {table.find(name, "data.reference"): level for name, level in settings.reference.items()}
    return settings.model_copy(update={**single, **lists, "reference": reference})


def _with_exposure(design: Design, name: str | None) -> Design:
    if not name:
        return design
    if design.offsets:
        raise ResampleError(
            f"data.exposure: the formula has {design.offsets[0].text} too, so the exposure may count twice. Keep "
            "one or, to add them up, write both as offsets."
        )
    return replace(design, offsets=(Expression("data.exposure", name, Call("log", (Variable(name),), name)),))


def _standing_alone(names: list[str], design: Design, target: Expression | None) -> list[str]:
    """Those that are the target or a factor as they are."""
    roots = [factor.root for factor in (*design.factors, target) if factor]
    return [name for name in names if Variable(name) in roots]


def _find(table: Table, name: str, key: str) -> str:
    """A sweep lists a sibling's lags in data.complete."""
    is_derived = Lag.named(name, table) or DatePart.named(name, table)
    return name if key == "complete" and is_derived else table.find(name, f"data.{key}")


def _alike_levels(table: Table, name: str) -> tuple[str, str] | None:
    """The first two that differ only in case, spacing, letter width or a last full stop."""
    seen: dict[str, str] = {}
    for level in table.levels(name).categories[:COMPARED_LEVELS].tolist() if table.is_text(name) else ():
        first = seen.setdefault(" ".join(normalize("NFKC", level).casefold().split()).rstrip("."), level)
        if first != level:
            return first, level
    return None


def _default_features(table: Table, names: list[str], levels: set[str], notes: list[str]) -> list[str]:
    copies = find_copies(table)
    repeated = 0 if copies is None else len(table) - int(copies.max()) - 1
    index = [name for name in names if name in table.saved_index]
    labels = [name for name in names if name not in {*index, *levels} and names_rows(table, name, repeated)]
    for left_out, what in ((index, "a saved row index"), (labels, "an id that names rows")):
        if left_out:
            notes.append(f"Left out of the features as {what}: {listed(left_out)}. data.features overrides this.")
    return [name for name in names if name not in index and name not in labels]
