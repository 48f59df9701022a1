"""One job's config, from the option that it takes at each step."""

from itertools import groupby

from resample_pipeline.config.keys import SOURCES, Key, RawConfig, is_choice, section_at, value_at
from resample_pipeline.config.options import DEFAULT, OBJECTS, Assignments, Option
from resample_pipeline.config.schema import REGISTRIES, section_class
from resample_pipeline.config.sweeps import Taken, claim, section_keys
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS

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


def merged(taken: Taken) -> RawConfig:
    """Within a layer the order of typing does not count: choices come first, and a sweep's members last."""
    config: RawConfig = {}
    in_order = sorted(taken, key=lambda option: (option.layer, option.is_swept, len(option.key)))
    for _, layer in groupby(in_order, key=lambda option: option.layer):
        options = [option for option in layer if not (option.in_slot and _fits(config, option))]
        for option in options if config else ():
            _remove_rivals(config, option.assignments)
        for option in options:
            _remove_other_choices(config, option.assignments)
            _update(config, option.chosen)
        for option in options:
            _update(config, option.settings)
    return config


def _fits(config: RawConfig, option: Option) -> bool:
    """Whether later files left a slot's choice in place, and gave it only keys that it has."""
    if any(value_at(config, key) != value for key, value in option.chosen.items() if is_choice(key)):
        return False
    [section] = option.key
    if not isinstance(name := option.chosen.get((section, "name")), str) or name not in REGISTRIES.get(section, ()):
        return True
    return all(claim(section_class(section, name), key) for key in section_keys(config, section))


def _update(config: RawConfig, assignments: Assignments) -> None:
    for key, value in assignments.items():
        if value is DEFAULT:
            section_at(config, key[:-1]).pop(key[-1], None)
            continue
        section = config
        for part in key[:-1]:
            if not isinstance(inner := section.get(part), dict):
                inner = section[part] = {}
            section = inner
        section[key[-1]] = dict(value) if isinstance(value, dict) else value  # jobs share it, and may set its keys


def _given(assignments: Assignments) -> Assignments:
    return {key: value for key, value in assignments.items() if value is not DEFAULT and value is not None}


def _remove_rivals(config: RawConfig, assignments: Assignments) -> None:
    for key, value in _given(assignments).items():
        rivals = [(*key[:-1], name) for name in RIVALS.get(key, ())]
        if key[:2] in [("model", section) for section in HYPERPARAMETER_SECTIONS]:
            names = key[2:] or (value if isinstance(value, dict) else ())
            rivals = [("model", other, name) for other in HYPERPARAMETER_SECTIONS if other != key[1] for name in names]
        _update(config, dict.fromkeys(rivals, DEFAULT))


def _remove_other_choices(config: RawConfig, assignments: Assignments) -> None:
    """Choosing another data set, model or scheme replaces the whole section. Another file keeps its roles."""
    for key, value in _given(assignments).items():
        if not (is_choice(key) or key[:2] == ("data", "simulate")) or not (section := section_at(config, key[:1])):
            continue
        in_place = {source: section[source] for source in SOURCES if source in section}
        if in_place.keys() - {key[1]} or in_place.get("name", value) != value:
            del config[key[0]]
        elif not in_place and key[0] == "resampling":
            # Settings that named no scheme were the default's, and stay only if this one has them too.
            chosen = section_class("resampling", value).model_fields
            default = section_class("resampling", _default_scheme(config)).model_fields
            config[key[0]] = {name: item for name, item in section.items() if name in chosen or name not in default}


def completed(config: RawConfig) -> RawConfig:
    """With the default scheme, a model's `_target_` as its estimator, and no empty section."""
    scheme, model = config.get("resampling", {}), section_at(config, ("model",))
    if isinstance(scheme, dict) and "name" not in scheme:
        config = config | {"resampling": {"name": _default_scheme(config), **scheme}}
    if "_target_" in model:
        _, name, key = OBJECTS["model"]
        ours = {field: model[field] for field in ("name", "trials", *HYPERPARAMETER_SECTIONS) if field in model}
        arguments = {field: value for field, value in model.items() if field not in ours}
        config = config | {"model": ours | {"name": name, key: arguments}}
    return {key: value for key, value in config.items() if value != {}}


def _default_scheme(config: RawConfig) -> str:
    def has(*keys: str) -> bool:
        return any(value_at(config, tuple(key.split("."))) is not None for key in keys)

    targets = ("data.target", "data.formula", "data.name", "data.simulate.mean", "data.simulate.probability")
    if config.get("statistics") and not has(*targets):
        return "bootstrap"
    in_time = has("data.time", "data.simulate.ar") and value_at(config, ("resampling", "unit")) != "row"
    return "time_series" if in_time else "kfold"
