"""What every section of a config is built from."""

from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Settings(BaseModel):
    """A frozen, typed config section that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def as_list(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def as_text(value: Any) -> Any:
    """A column or class may be called 2020 or true, which YAML does not read as text."""
    return str(value) if isinstance(value, int | float) else value


def registered(registry: Mapping[str, str], name: str) -> Any:
    """The class that a registry gives as "module:Class". It is imported only now, as imports are slow."""
    module, _, attribute = registry[name].partition(":")
    return getattr(import_module(f"resample_pipeline.{module}"), attribute)


Name = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
