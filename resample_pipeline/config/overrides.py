"""Command-line overrides, in Hydra's grammar, with names, formulas and paths taken as typed."""

import os
import re
from dataclasses import dataclass
from itertools import accumulate

from resample_pipeline.config.keys import refuse_hydra_key
from resample_pipeline.config.limits import MOST_DEPTH, MOST_TYPED
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import spelled_out
from resample_pipeline.saving import mapped

# Several values for one of these are that list, and no sweep.
LIST_KEYS = re.compile(
    r"seeds|metrics|data\.(features|exclude|categorical|complete|absorb|read\.gaps)|model\.(steps|(grid|space)\..+)"
    r"|plots(\.show)?|diagnostics\.segments|at\.[^.]+\..+"
)
# These hold text, however much it looks like a number: 1.10, 1e3, inf.
TEXT_KEYS = re.compile(
    r"name|data\.(path|target|features|exclude|categorical|formula|positive|group|time|weights|read\.(sheet|gaps))"
    r"|data\.(strata|exposure|absorb|complete|where|reference\..+)|diagnostics\.segments"
    r"|assessment\.path|resampling\.(column|within)|statistics\..+|tracking\.tags\..+"
)
# And in these even a comma is part of the text.
LITERAL_KEYS = re.compile(r"data\.read\.(separator|decimal|date_format)|tracking\.(uri|run_name)|execution\.address")
# A name or a whole number. Hydra would give it back as it is, but takes a tenth of a second to load.
PLAIN = re.compile(r"(?!(?i:true|false|null|inf|nan)$)[A-Za-z]\w*|0|[1-9]\d*", re.ASCII)
QUOTED = re.compile(r"""(['"])((?:(?!\1).)*)\1""")
# What hides a comma: quotes round a whole value, and backticks.
PIECE = re.compile(r"""(?:^|(?<=[,\[(]))\s*(?:"[^"]*"|'[^']*')|`[^`]*`|.""", re.DOTALL)


@dataclass(frozen=True)
class Override:
    key: str
    values: list[object]  # several make a sweep, and none restores the default


def is_override(text: str) -> bool:
    return bool(re.match(r"~[\w./@]+$|[+~]*[\w./@]+=", text)) and not os.path.isfile(text)  # noqa: PTH113


def parse_override(text: str) -> Override:
    key, equals, typed = _unquoted(text).partition("=")  # cmd.exe leaves single quotes on
    restores, key = key.strip().startswith("~"), key.strip().lstrip("+~")
    refuse_hydra_key(key)
    if not key or not (equals or restores):
        raise ResampleError(
            f'"{text[:100]}" is not an override. Write key=value, as in resampling.k=5, in double quotes if it '
            "holds spaces. A config file ends in .yaml, and a table is given as data.path=FILE."
        )
    if restores:
        return Override(key, [])
    if len(typed) > MOST_TYPED or max(_depths(list(typed)), default=0) > MOST_DEPTH:
        raise ResampleError(f"{key}: this is past the limit of {MOST_TYPED:,} characters, nested {MOST_DEPTH} deep.")
    try:
        values = _values(key.removeprefix("sweep."), typed.strip(" ") or typed)
    except ValueError as error:
        raise ResampleError(f"{key}: {error}") from None
    is_list = LIST_KEYS.fullmatch(key) and not any(isinstance(value, list) for value in values)
    if not values or (len(values) > 1 and (is_list or key.startswith("sweep."))):
        return Override(key, [values])
    return Override(key, values)


def _values(key: str, typed: str) -> list[object]:
    if typed == "null":
        return [None]
    if LITERAL_KEYS.fullmatch(key) or (key.endswith(".path") and os.path.isfile(typed)):  # noqa: PTH113
        return [_unquoted(typed)]
    if TEXT_KEYS.fullmatch(key):
        return _as_typed(choice[1] if (choice := re.fullmatch(r"choice\((.*)\)", typed)) else typed)
    if all(map(PLAIN.fullmatch, words := typed.split(","))):
        return [int(word) if word.isdigit() else word for word in words]
    if "=" not in typed and isinstance(values := spelled_out(typed), list):
        return values
    if key == "model.space":  # Hydra would call a distribution, as a function of its own
        typed = re.sub(r"(?<=:)\s*(\w+\([^()]*\))", r'"\1"', typed)
    return _by_hydra(typed)


def _by_hydra(typed: str) -> list[object]:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import ChoiceSweep, QuotedString, RangeSweep, Sweep
    from hydra.errors import HydraException

    try:
        override = OverridesParser.create().parse_override(f"key={typed}")
    except HydraException:
        if "{" in typed.replace("${", "") or _depths(PIECE.findall(typed))[-1]:
            raise ValueError(f'"{typed}" cannot be read. Close each bracket, and put quotes round odd names.') from None
        return _as_typed(typed)
    match override.value():
        case RangeSweep(start=start, stop=stop, step=step):
            return list(spelled_out(f"range({start}, {stop}, {step})"))
        case ChoiceSweep(list=values):
            return list(mapped(values, QuotedString, lambda quoted: quoted.text))
        case value if isinstance(value, Sweep) or override.is_sweep_override():
            raise ValueError(f'"{typed}" names no values. List them with commas, or use range().')
        case value:
            return [value]


def _as_typed(typed: str) -> list[object]:
    """Texts, or lists of them, between the commas that no bracket or quote hides."""
    pieces, parts = PIECE.findall(typed), [""]
    for piece, depth in zip(pieces, _depths(pieces), strict=True):
        if piece == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [_item(part.strip()) for part in parts]


def _item(text: str) -> object:
    if text.startswith("[") and text.endswith("]"):
        return _as_typed(text[1:-1]) if text[1:-1].strip() else []
    return None if text == "null" else _unquoted(text)


def _unquoted(text: str) -> str:
    return quoted[2] if (quoted := QUOTED.fullmatch(text)) else text


def _depths(pieces: list[str]) -> list[int]:
    """How many brackets are open after each piece."""
    return list(accumulate((piece in ("(", "[", "{")) - (piece in (")", "]", "}")) for piece in pieces))
