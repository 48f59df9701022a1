"""One job's tree, from the option that it takes at each step."""

from collections.abc import Sequence
from typing import Any

from resample_pipeline.config.keys import Key, Tree, holds, is_choice, value_at
from resample_pipeline.config.options import DEFAULT, Option, Settings
from resample_pipeline.config.schema import section_class
from resample_pipeline.config.steps import Step

Taken = Sequence[tuple[Step, Option]]
SOURCES = ("name", "path", "simulate")
# Ways to say one thing. A later layer's way removes an earlier layer's.
RIVALS: dict[Key, tuple[str, ...]] = {
    ("data", "formula"): ("target", "features"),
    ("data", "target"): ("formula",),
    ("data", "features"): ("formula",),
    ("data", "simulate", "mean"): ("probability",),
    ("data", "simulate", "probability"): ("mean", "noise"),
    ("assessment", "fraction"): ("path",),
    ("assessment", "path"): ("fraction",),
}


def merged(layers: Sequence[Taken]) -> Tree:
    """Within a layer the order of typing does not count: choices come first, and a sweep's members last."""
    tree: Tree = {}
    for layer in layers:
        ordered = [option for _, option in sorted(layer, key=lambda taken: (taken[0].is_swept, len(taken[0].key)))]
        for option in ordered if tree else ():
            _remove_rivals(tree, option.everything())
        for option in ordered:
            _remove_other_choices(tree, option.everything())
            _update(tree, option.chosen)
        for option in ordered:
            _update(tree, option.settings)
    return tree


def _update(tree: Tree, settings: Settings) -> None:
    for key, value in settings.items():
        _set(tree, key, value)


def _set(tree: Tree, key: Key, value: Any) -> None:
    if value is DEFAULT and not holds(tree, key):
        return
    for part in key[:-1]:
        if not isinstance(tree.get(part), dict):
            tree[part] = {}
        tree = tree[part]
    if value is DEFAULT:
        del tree[key[-1]]
    else:
        tree[key[-1]] = _copied(value)


def _copied(value: Any) -> Any:
    """Jobs share their options, so a mapping that later settings may change is the job's own."""
    return {key: _copied(item) for key, item in value.items()} if isinstance(value, dict) else value


def _given(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value is not DEFAULT and value is not None}


def _remove_rivals(tree: Tree, settings: Settings) -> None:
    for key, value in _given(settings).items():
        rivals = [(*key[:-1], name) for name in RIVALS.get(key, ())]
        if key[:2] in (("model", "grid"), ("model", "params")):
            hyperparameters = key[2:] or (value if isinstance(value, dict) else ())
            rivals = [("model", "params" if key[1] == "grid" else "grid", knob) for knob in hyperparameters]
        _update(tree, dict.fromkeys(rivals, DEFAULT))


def _remove_other_choices(tree: Tree, settings: Settings) -> None:
    """Choosing another data set, model or scheme replaces the whole section. Another file keeps its roles."""
    for key, value in _given(settings).items():
        section = tree.get(key[0])
        if not isinstance(section, dict) or not (is_choice(key) or key[:2] == ("data", "simulate")):
            continue
        in_place = {source: section[source] for source in SOURCES if source in section}
        if in_place.keys() - {key[1]} or in_place.get("name", value) != value:
            del tree[key[0]]
        elif not in_place and key[0] == "resampling":
            # Settings that named no scheme were the default's, and stay only if this one has them too.
            own = section_class("resampling", value).model_fields
            default = section_class("resampling", _default_scheme(tree)).model_fields
            tree[key[0]] = {name: item for name, item in section.items() if name in own or name not in default}


def with_default_scheme(tree: Tree) -> Tree:
    """Also drops the sections that are left empty."""
    scheme = tree.get("resampling", {})
    if isinstance(scheme, dict) and "name" not in scheme:
        tree = tree | {"resampling": {"name": _default_scheme(tree), **scheme}}
    return {key: value for key, value in tree.items() if value != {}}


def _default_scheme(tree: Tree) -> str:
    def has(*keys: str) -> bool:
        return any(value_at(tree, tuple(key.split("."))) is not None for key in keys)

    targets = ("data.target", "data.formula", "data.name", "data.simulate.mean", "data.simulate.probability")
    if tree.get("statistics") and not has(*targets):
        return "bootstrap"
    in_time = has("data.time", "data.simulate.ar") and value_at(tree, ("resampling", "unit")) != "row"
    return "time_series" if in_time else "kfold"
