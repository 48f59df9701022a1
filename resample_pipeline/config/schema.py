"""One job's config, typed. Each default is written once: here, or on the model or scheme that owns the key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, field_validator, model_validator

from resample_pipeline.analysis.at_points import Entry
from resample_pipeline.analysis.selection import Rule
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.metrics.decision import DecisionSettings
from resample_pipeline.models import FAMILIES
from resample_pipeline.models.base import Family
from resample_pipeline.models.grids import as_values
from resample_pipeline.registry import Registry
from resample_pipeline.schemes import SCHEMES
from resample_pipeline.schemes.base import Scheme, SplitScheme
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.settings import Name, Names, Settings, Share, as_list, explain
from resample_pipeline.usercode import Code

ErrorInterval = Literal["adaptive", "wald", "corrected_t", "nested"]
DrawInterval = Literal["t", "expanded", "percentile", "basic", "normal", "bca", "studentized", "symmetric"]
Plot = Literal[
    "auto",
    "curve",
    "search",
    "splits",
    "classes",
    "roc",
    "importance",
    "segments",
    "learning_curve",
    "forecast",
    "horizons",
    "fit",
    "fan",
    "draws",
    "coefficients",
    "effects",
    "predictions",
    "table",
    "boundary",
    "decomposition",
    "study",
    "comparison",
]


class NoDraws(Settings):
    name: str = "auto"


# Any scheme that another package adds may be named here too, and `Config` refuses those that hold rows out.
DRAWS = {name: SCHEMES.built_in[name] for name in ("bootstrap", "pseudo_bayes")}
UNCERTAINTY: Registry[type[Settings]] = Registry(
    "schemes", dict.fromkeys(["auto", "none"], "config.schema:NoDraws") | DRAWS
)
# The sections whose `name` chooses a class, and with it their other keys.
REGISTRIES: dict[str, Mapping[str, type[Settings]]] = {
    "model": FAMILIES,
    "resampling": SCHEMES,
    "uncertainty": UNCERTAINTY,
}


class AssessmentSettings(Settings):
    method: Literal["auto", "none", "test", "nested", "bbc"] = "auto"
    fraction: Share | None = None
    path: Path | None = None

    @model_validator(mode="after")
    def _has_one_test_set(self) -> Self:
        if self.fraction and self.path:
            raise ValueError("a test set is a fraction or a path. Keep one.")
        if (self.fraction or self.path) and self.method not in ("auto", "test"):
            raise ValueError(f"fraction and path belong to the method test, and the method is {self.method}.")
        return self

    def resolved(self) -> Self:
        if self.method != "test" and not (self.fraction or self.path):
            return self
        return self.model_copy(update={"method": "test", "fraction": None if self.path else self.fraction or 0.2})


class IntervalSettings(Settings):
    method: Literal["auto", ErrorInterval, DrawInterval] = "auto"
    level: Share = 0.95


class DiagnosticsSettings(Settings):
    importance: bool = False
    segments: Names = []
    learning_curve: bool = False
    permutations: Annotated[int, Field(ge=0, le=10**6)] = 0

    @property
    def are_asked(self) -> bool:
        return any(dict(self).values())


class StudySettings(Settings):
    datasets: Annotated[int, Field(ge=0, le=10**6)] = 0


class EnsembleSettings(Settings):
    method: Literal["none", "ebma"] = "none"
    wisdom: Annotated[float, Field(ge=0, le=1)] = 0


class PlotSettings(Settings):
    show: Annotated[list[Plot], BeforeValidator(as_list)] = ["auto"]
    panels: str | None = None


class TrackingSettings(Settings):
    enabled: bool = True
    uri: str | None = None
    run_name: Name | None = None
    tags: dict[Name, Name] = {}


class ExecutionSettings(Settings):
    engine: Literal["local", "dask"] = "local"
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    address: str | None = None
    fast: bool = True


class Config(Settings):
    name: Annotated[Name, Field(min_length=1, max_length=200)] | None = None
    data: DataSettings = DataSettings()
    model: SerializeAsAny[Family] | None = None
    resampling: SerializeAsAny[Scheme]
    uncertainty: SerializeAsAny[DrawScheme | NoDraws] = NoDraws()
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], BeforeValidator(as_values)] = [0]
    metrics: Annotated[list[Code], BeforeValidator(as_values)] | None = None
    decision: DecisionSettings = DecisionSettings()
    select: Rule = "min"
    assessment: AssessmentSettings = AssessmentSettings()
    diagnostics: DiagnosticsSettings = DiagnosticsSettings()
    interval: IntervalSettings = IntervalSettings()
    statistics: dict[Name, Code] = {}
    effects: bool = False
    at: dict[Name, Entry] = {}
    study: StudySettings = StudySettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    plots: PlotSettings = PlotSettings()
    tracking: TrackingSettings = TrackingSettings()
    execution: ExecutionSettings = ExecutionSettings()

    @field_validator(*REGISTRIES, mode="before")
    @classmethod
    def _choose_class(cls, section: Any, info: Any) -> Any:
        if not isinstance(section, dict):
            return section
        name = str(section.get("name"))
        if info.field_name == "uncertainty" and name in SCHEMES and issubclass(SCHEMES[name], SplitScheme):
            raise ValueError(f"{name} holds rows out, and gives no standard errors. Use bootstrap or pseudo_bayes.")
        return section_class(info.field_name, section.get("name")).model_validate(section)

    @property
    def wants_estimates(self) -> bool:
        return self.uncertainty.name != "none" or not isinstance(self.resampling, SplitScheme)

    @property
    def drawing(self) -> DrawScheme | None:
        """The scheme that gives standard errors, if one is named."""
        return next((part for part in (self.resampling, self.uncertainty) if isinstance(part, DrawScheme)), None)

    @property
    def has_draws(self) -> bool:
        """Whether standard errors are asked for."""
        is_split = isinstance(self.resampling, SplitScheme)
        return not is_split or isinstance(self.uncertainty, DrawScheme) or self.names_quantities

    @property
    def names_quantities(self) -> bool:
        return bool(self.effects or self.at or self.statistics)

    @property
    def files(self) -> list[Path]:
        """Those that hold its rows."""
        return [path for path in (self.data.file, self.assessment.path) if path]

    @classmethod
    def of(cls, tree: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            raise ResampleError(explain(error)) from None


def section_class(section: str, name: object) -> type[Settings]:
    registry = REGISTRIES[section]
    if name is None:
        raise ResampleError(f"{section}.name: say which {section} these settings are for. {suggest('', registry)}")
    if not isinstance(name, str) or name not in registry:
        raise ResampleError(f'{section}: there is no "{name}". {suggest(name, registry)}')
    return registry[name]
