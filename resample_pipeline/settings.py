"""What every section of a config is built from."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from resample_pipeline.errors import suggest


class Settings(BaseModel):
    """A frozen, typed config section that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in (key for key in given if key not in cls.model_fields):
                owner = f"{given['name']} has " if "name" in given and cls.model_fields.get("name") else ""
                raise ValueError(f'{owner}no key "{key}". {suggest(key, cls.model_fields)}')
        return given

    def with_user_code(self, *, trust: bool) -> Self:
        """With each `module:name` replaced by what it points to."""
        return self

    def holds_user_code(self) -> bool:
        """If so, its config does not settle its results."""
        return False


def explain(error: ValidationError, section: tuple[str, ...] = ()) -> str:
    """The first fault, as the key, the rule and the value received."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in (*section, *fault["loc"]) if not isinstance(part, int)) or "config"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if fault["type"] == "missing":
        return f"{key}: this key is needed. Set it, as in {key}=VALUE."
    rule = "should hold keys and values" if fault["type"] in ("model_type", "dict_type") else fault["msg"]
    return f"{key}: {rule.removeprefix('Input ')}, but is {repr(fault['input'])[:100]}."


def as_list(value: object) -> Sequence[object]:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def as_text(value: object) -> object:
    """A column or class may be called 2020 or true, which YAML does not read as text."""
    return str(value) if isinstance(value, int | float) else value


Name = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Repeats = Annotated[int, Field(ge=1, le=100_000)]
DrawCount = Annotated[int, Field(ge=2, le=10_000_000)]
