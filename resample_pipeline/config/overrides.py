"""Command-line overrides, in Hydra's grammar, with text such as formulas and paths taken as typed."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import MOST_POINTS, spelled_out

LIST_KEYS = re.compile(
    r"(seeds|metrics|data\.(features|exclude|categorical|read\.gaps)|model\.(steps|grid\..+)|plots\.show)"
)
# A comma in these is part of the text, and never makes a sweep.
TEXT_KEYS = re.compile(r"data\.(formula|read\.(separator|decimal|date_format))|statistics\..+|tracking\.(uri|run_name)")
HYDRA_COUNTERPARTS = {
    "run": "--out DIR",
    "sweep": "--out DIR",
    "output_subdir": "--out DIR",
    "launcher": "execution.engine and execution.workers",
    "sweeper": "the sweep key",
    "mode": "a comma list, which sweeps by itself",
    "searchpath": "--config-dir",
    "job": "name and tracking.run_name",
}


@dataclass(frozen=True)
class Override:
    key: str
    values: list[Any]  # several make a sweep, and none restores the default


def refuse_hydra_key(key: str) -> None:
    head, _, rest = key.replace("/", ".").partition(".")
    if head == "hydra":
        counterpart = HYDRA_COUNTERPARTS.get(rest.partition(".")[0], "--out for files, and execution for workers")
        raise ResampleError(f"{key}: Hydra's own settings have no effect here. Use {counterpart}.")


def parse_override(text: str) -> Override:
    key, equals, typed = (part.strip(" ") for part in text.partition("="))
    restores, key = key.startswith("~"), key.lstrip("+~")
    refuse_hydra_key(key)
    if not key or not (equals or restores):
        raise ResampleError(
            f'"{text}" is not an override. Write key=value, as in resampling.k=5, with any config file first.'
        )
    if restores:
        return Override(key, [])
    values = _values(key, typed)
    if LIST_KEYS.fullmatch(key) and len(values) > 1 and not any(isinstance(value, list) for value in values):
        return Override(key, [values])
    if key.startswith("sweep.") and len(values) > 1:
        return Override(key, [values])
    return Override(key, values)


def _values(key: str, typed: str) -> list[Any]:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import Transformer
    from hydra.errors import HydraException

    is_quoted = len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\""
    if TEXT_KEYS.fullmatch(key) and not is_quoted and typed != "null":
        return [typed]
    try:
        if isinstance(values := spelled_out(typed), list):
            return values or [[]]
    except ValueError as error:
        raise ResampleError(f"{key}: {error}") from None
    if "\\" in typed and not is_quoted:  # a Windows path, whose backslashes Hydra would read as escapes
        return [typed]
    try:
        override = OverridesParser.create().parse_override(f"key={typed}")
        if not override.is_sweep_override():
            return [override.value()]
        if override.is_discrete_sweep() and "glob(" not in typed:
            return list(islice(override.sweep_iterator(Transformer.encode), MOST_POINTS + 1))
    except (HydraException, RecursionError):
        pass
    return _as_typed(key, typed)


def _as_typed(key: str, typed: str) -> list[Any]:
    """What Hydra's grammar has no room for: accents, brackets and the like, in names or lists of them."""
    if typed.startswith("{") or typed.count("[") != typed.count("]"):
        raise ResampleError(f'{key}: "{typed}" cannot be read. Close each bracket, and put quotes round odd names.')
    is_list = typed.startswith("[") and typed.endswith("]")
    names = [name.strip().strip("'\"") for name in re.split(r",(?![^()]*\))", typed[1:-1] if is_list else typed)]
    return [names] if is_list else names
