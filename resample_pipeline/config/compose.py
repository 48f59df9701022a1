"""From a source and overrides to the checked config of each job."""

import math
import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from resample_pipeline.config.catalogue import Catalogue
from resample_pipeline.config.documents import checked_copy
from resample_pipeline.config.layers import CHOICES, DEFAULT, Key, Layers, Option, Step
from resample_pipeline.config.overrides import parse_override
from resample_pipeline.config.schema import REGISTRIES, Config, section_class
from resample_pipeline.errors import ResampleError
from resample_pipeline.usercode import describe

MOST_JOBS = 10_000
MOST_REFERENCES = 30
Source = str | Path | Mapping[str, Any] | None
Tree = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    config: Config
    varied: dict[str, str]  # the swept keys, each with this job's value in words


def compose(source: Source, overrides: Sequence[str] = (), config_dir: Path | None = None) -> list[Plan]:
    """Later wins: defaults, experiment, file, command line."""
    if isinstance(source, str) and re.match(r"~\w|[+\w.]+=", source) and not Path(source).is_file():
        overrides, source = [source, *overrides], None
    parsed = [parse_override(text) for text in overrides]
    file = Path(source).expanduser() if isinstance(source, str | Path) else None
    experiments = [name for override in parsed if override.key == "experiment" for name in override.values]
    plans = []
    for experiment in experiments or [""]:
        layers = Layers(Catalogue((file.parent, Path()) if file else (Path(),), config_dir))
        if experiment:
            layers.add_file(layers.catalogue.find("experiment", experiment))
        if file:
            layers.add_file(file)
        elif isinstance(source, Mapping):
            layers.add_tree(source, Path())
        elif source is not None:
            raise ResampleError(
                f"A config is a path or a mapping, and this is a {type(source).__name__}. Pass a frame as data=."
            )
        layers.add_overrides([override for override in parsed if override.key != "experiment"], Path())
        plans += _plans(layers.steps, {"experiment": experiment} if len(experiments) > 1 else {})
    return plans


def _plans(steps: list[Step], varied: dict[str, str]) -> list[Plan]:
    if (count := math.prod(len(step.options) for step in steps)) > MOST_JOBS:
        raise ResampleError(f"sweep: {count:,} jobs or more is past the limit of {MOST_JOBS:,}. Sweep fewer values.")
    choices = list(product(*(step.options for step in steps)))
    trees = [_with_default_scheme(_interpolated(_apply(steps, options))) for options in choices]
    _share_out(trees)
    plans: dict[str, Plan] = {}
    for tree, options in zip(trees, choices, strict=True):
        config = Config.of(tree)
        words: dict[str, str] = {}
        for step, option in zip(steps, options, strict=True):
            if len(step.options) > 1 and (step.key == ("job",) or _holds(tree, step.key)):
                words |= option.varied or {".".join(step.key): _words(step, option)}
        plans.setdefault(repr(config) if count > 1 else "", Plan(config, varied | words))
    return list(plans.values())


def _apply(steps: list[Step], options: tuple[Option, ...]) -> Tree:
    """Within a layer: choices, then plain settings, then what a sweep's member sets."""
    settings = []
    for step, option in zip(steps, options, strict=True):
        for key, value in option.settings:
            is_swept = len(step.options) > 1
            chooses = key[0] in CHOICES and key[1:] in ((), ("name",), ("path",))
            settings.append(((step.layer, not chooses, is_swept), key, value))
    tree: Tree = {}
    chosen_in: dict[str, int] = {}
    for (layer, _, is_swept), key, value in sorted(settings, key=lambda setting: setting[0]):
        if _replaces(tree, key, value) and (is_swept or chosen_in.get(key[0]) != layer):
            tree[key[0]] = {}
        if key[1:] in (("name",), ("path",)) and value is not None:
            chosen_in[key[0]] = layer
        _set(tree, key, value)
    return tree


def _replaces(tree: Tree, key: Key, value: Any) -> bool:
    """Whether a setting chooses another data set, model or scheme than the one in place."""
    section = tree.get(key[0])
    if key[0] not in CHOICES or not isinstance(section, dict) or value is None:
        return False
    if key[:2] == ("data", "path"):
        return bool(section.get("name") or section.get("simulate"))
    if key[:2] == ("data", "simulate"):
        return bool(section.get("name") or section.get("path"))
    in_place = section.get("name") or section.get("path") or section.get("simulate")
    return key[1:] == ("name",) and bool(in_place) and in_place != value


def _set(tree: Tree, key: Key, value: Any) -> None:
    for part in key[:-1]:
        tree[part] = copy(tree[part]) if isinstance(tree.get(part), dict) else {}
        tree = tree[part]
    if value is DEFAULT:
        tree.pop(key[-1], None)
    elif not (isinstance(value, dict) and not value and len(key) == 1 and key[0] in tree):
        tree[key[-1]] = value


def _holds(tree: Any, key: Key) -> bool:
    return not key or (isinstance(tree, dict) and key[0] in tree and _holds(tree[key[0]], key[1:]))


def _interpolated(tree: Tree) -> Tree:
    """Fills in ${other.key}. Resolvers, such as ${oc.env:...}, could copy a secret into a result."""
    text = repr(describe(tree))
    if "${" not in text:
        return tree
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    for reference in re.findall(r"(?<!\\)\$\{([^}]*)", text.replace("\\\\\\\\", "")):
        if not re.fullmatch(r"[\w.\[\]-]+", reference):
            raise ResampleError(f'"${{{reference}}}": a config may refer only to its own keys, as in ${{data.target}}.')
    if text.count("${") > MOST_REFERENCES:
        raise ResampleError(f"config: more than {MOST_REFERENCES} uses of ${{...}} is past the limit.")
    try:
        filled: Any = OmegaConf.to_container(OmegaConf.create(tree, flags={"allow_objects": True}), resolve=True)
    except OmegaConfBaseException as error:
        raise ResampleError(
            f"{error.full_key}: {str(error).splitlines()[0]}. Only keys that are set can be used."
        ) from None
    return checked_copy(filled, "config")


def _with_default_scheme(tree: Tree) -> Tree:
    data, scheme = tree.get("data"), tree.setdefault("resampling", {})
    if isinstance(scheme, dict) and "name" not in scheme:
        data = data if isinstance(data, dict) else {}
        has_target = any(data.get(key) for key in ("target", "formula", "name", "simulate"))
        in_time = data.get("time") and scheme.get("unit") != "row"
        name = "bootstrap" if tree.get("statistics") and not has_target else "time_series" if in_time else "kfold"
        tree["resampling"] = {"name": name, **scheme}
    return {key: value for key, value in tree.items() if not (key in CHOICES and value == {})}


def _share_out(trees: list[Tree]) -> None:
    """A setting beside a sweep goes to the members that have its key. If none has, it stays, to be refused."""
    for name in REGISTRIES if len(trees) > 1 else ():
        sections = [tree[name] for tree in trees if isinstance(tree.get(name), dict)]
        classes = [section_class(name, section.get("name")) for section in sections]
        members = set(classes)
        for section, own in zip(sections, classes, strict=True):
            for key in [key for key in section if key not in own.model_fields]:
                if any(key in member.model_fields for member in members):
                    del section[key]
            for part in {"grid", "params"} & section.keys() if name == "model" else ():
                if isinstance(section[part], dict):
                    others = [key for key in section[part] if _is_anothers(key, own, members)]
                    section[part] = {key: value for key, value in section[part].items() if key not in others}


def _is_anothers(knob: str, own: Any, members: set[Any]) -> bool:
    if knob in own.knobs.model_fields:
        return False
    is_named = any(knob in member.knobs.model_fields for member in members)
    return is_named or (not own.has_knob(knob) and any(member.has_knob(knob) for member in members))


def _words(step: Step, option: Option) -> str:
    """An option in words: its label, or as little of it as tells it from the step's others."""
    if option.label:
        return option.label
    own = {key[-1]: Path(value).name if key[-1] == "path" else value for key, value in option.settings}
    if len(option.settings) == 1:
        return str(describe(*own.values())).replace("'", "")
    name = own.pop("name", None)
    if name and sum(((*step.key, "name"), name) in other.settings for other in step.options) == 1:
        return str(name)
    shared = {
        key[-1] for key, value in option.settings if all((key, value) in other.settings for other in step.options)
    }
    differing = ", ".join(f"{key}={describe(value)}" for key, value in own.items() if key not in shared).replace(
        "'", ""
    )
    return f"{name}({differing})" if name else differing
