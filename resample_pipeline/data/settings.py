"""The `data` section of a config."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.simulation import Simulation
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.settings import Count, Name, Names, Settings, as_list, explain

TaskType = Literal["regression", "classification"]
Missing = Literal["auto", "drop", "impute", "indicate", "error"]

# Each built-in set's usual target and features. Its rows are builtin/NAME.csv.
BUILT_IN = {
    "auto": ("mpg", ["horsepower"]),
    "titanic": ("Survived", ["Class", "Sex", "Age"]),
    "airline": ("passengers", []),
}
BUILT_IN_TIMES = {"airline": "month"}


class DataSettings(Settings):
    name: str | None = None
    path: Path | None = None
    simulate: Simulation | None = None
    target: Name | None = None
    features: Names | None = None
    exclude: Names = []
    formula: str | None = None
    categorical: Names = []
    task: TaskType | None = None
    positive: Name | None = None
    group: Name | None = None
    time: Name | None = None
    season: Count | None = None
    weights: Name | None = None
    strata: Name | None = None
    exposure: Name | None = None
    absorb: Names = []
    where: str | None = None
    reference: dict[Name, Name] = {}
    missing: Missing = "auto"
    copies: Literal["auto", "keep"] = "auto"
    complete: Names = []  # further columns in which a missing value drops the row
    read: ReadOptions = ReadOptions()
    sample: Count | None = None
    sha256: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_built_in_roles(cls, given: object) -> object:
        if not isinstance(given, dict) or not isinstance(name := given.get("name"), str):
            return given
        if name not in BUILT_IN:
            raise ValueError(f'no built-in set "{name}". {suggest(name, BUILT_IN)} For a file, set data.path.')
        target, features = BUILT_IN[name]
        if name in BUILT_IN_TIMES:
            given = {"time": BUILT_IN_TIMES[name]} | given
        if given.get("formula") or given.get("target", target) != target:
            return given
        return {"target": target, "features": None if given.get("exclude") else features} | given

    @model_validator(mode="before")
    @classmethod
    def _with_simulated_roles(cls, given: object) -> object:
        if not isinstance(given, dict) or given.get("simulate") is None:
            return given
        try:
            roles = Simulation.model_validate(given["simulate"]).roles()
        except ValidationError as error:
            raise ResampleError(explain(error, ("data", "simulate"))) from None
        if given.get("formula"):
            roles.pop("target", None)
        categorical = dict.fromkeys([*as_list(given.get("categorical") or []), *filter(None, [roles.get("group")])])
        return roles | given | {"categorical": list(categorical)}

    @model_validator(mode="after")
    def _says_each_thing_once(self) -> Self:
        if sum(map(bool, (self.name, self.path, self.simulate))) > 1:
            raise ValueError(
                "there is more than one source. Keep name for a built-in set, path for a file, or simulate."
            )
        if self.formula and (self.target or self.features):
            raise ValueError("formula stands in place of target and features. Remove it, or those two.")
        if self.where and self.simulate:
            raise ValueError("where would keep rows that the simulation's truth is not of. Simulate only those.")
        return self

    @property
    def fills_missing(self) -> bool:
        return self.missing in ("impute", "indicate")

    @property
    def file(self) -> Path | None:
        return Path(__file__).parent / "builtin" / f"{self.name}.csv" if self.name else self.path
