"""What every section of a config is built from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from resample_pipeline.errors import suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

TYPE_NAME = re.compile(r"bool|int|float|str|none|any|callable|constrained-\w+|[\w-]+\[.*\]|(?:[A-Z][a-z]+){2,}")
KINDS = {  # by the first word of pydantic's name for the fault
    "bool": "be true or false",
    "int": "be a whole number",
    "float": "be a number",
    "string": "be text",
    "path": "be a path",
    **dict.fromkeys(["list", "tuple", "set"], "be a list"),
    **dict.fromkeys(["dict", "model"], "hold keys and values"),
}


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
    faults = _alternatives(error.errors())
    fault = faults[0]
    key = ".".join(part for part in (*section, *fault["loc"]) if isinstance(part, str) and part != "[key]") or "config"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if fault["type"] == "missing":
        return f"{key}: this key is needed. Set it, as in {key}=VALUE."
    first, *others = dict.fromkeys(map(_rule, faults))
    rule = ", or ".join([first, *(other.removeprefix("should be ").removeprefix("should ") for other in others)])
    subject = "a key " if "[key]" in fault["loc"] else ""
    return f"{key}: {subject}{rule}, but is {'empty' if fault['input'] is None else repr(fault['input'])[:100]}."


def _alternatives(faults: list[ErrorDetails]) -> list[ErrorDetails]:
    """The first fault or, where its key takes several types, one for each type that the value comes nearest to.

    Pydantic puts each type's name into the path, where it would pass for a key.
    """
    path = faults[0]["loc"]
    for depth, part in enumerate(path):
        siblings = [fault for fault in faults if fault["loc"][:depth] == path[:depth] and len(fault["loc"]) > depth]
        by_type = {fault["loc"][depth] for fault in siblings}
        if len(by_type) > 1 and all(TYPE_NAME.fullmatch(str(name)) for name in (part, *by_type)):
            nearest = max(siblings, key=_nearness)
            if _nearness(nearest) > (depth + 1, False):
                siblings = [fault for fault in siblings if fault["loc"][depth] == nearest["loc"][depth]]
            bare = [fault.copy() for fault in siblings]
            for fault in bare:
                fault["loc"] = fault["loc"][:depth] + fault["loc"][depth + 1 :]
            return _alternatives(bare) if len(nearest["loc"]) > depth + 1 else bare
    return faults[:1]


def _nearness(fault: ErrorDetails) -> tuple[int, bool]:
    """How far into the value a type got, and whether only a limit stopped it."""
    return len(fault["loc"]), not fault["type"].endswith(("_type", "_parsing", "literal_error", "instance_of"))


def _rule(fault: ErrorDetails) -> str:
    if fault["type"].endswith(("_type", "_parsing", "_from_float")):
        return f"should {KINDS.get(fault['type'].partition('_')[0], 'be another kind of value')}"
    if fault["type"] == "is_instance_of":
        return "should be another kind of value"
    return re.sub(r"^\w+ (?=should)| after validation.*", "", fault["msg"])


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
