"""From a saved config back to its plans, wherever its project has moved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from resample_pipeline.config.compose import Plan, compose
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError
from resample_pipeline.results import Json
from resample_pipeline.tracking.entries import flattened

# Keys that say where and how a job ran, and decide none of its numbers.
INCIDENTAL = ("name", "tracking.", "execution.", "plots.", "data.path", "data.sha256", "assessment.path")


def saved_plans(saved: Path | Json, overrides: Sequence[str], *, has_frame: bool, trust: bool) -> list[Plan]:
    plans, file = compose(saved, overrides, trust=trust), saved if isinstance(saved, Path) else Path()
    for place, plan in enumerate(plans):
        data = dict(plan.config.data)
        plans[place] = replace(plan, config=_as_it_ran(plan.config))
        if not (has_frame or any(data.get(key) for key in ("name", "path", "simulate"))):
            raise ResampleError("data: this run was made from a data frame. In Python, pass that frame as data=.")
        for section in ("assessment",) if has_frame else ("data", "assessment"):
            if (path := getattr(plan.config, section).path) and not path.exists():
                with plan.secrets.hiding():
                    plans[place] = with_settings(plans[place], section, path=_moved(path, file, section))
    return plans


def _as_it_ran(config: Config) -> Config:
    """A saved config lists every key, so one that lacks `model.encoding` is from when trees took dummies alone."""
    model = config.model
    if config.data.sha256 and model and "encoding" in type(model).model_fields.keys() - model.model_fields_set:
        return config.model_copy(update={"model": model.model_copy(update={"encoding": "dummies"})})
    return config


def with_settings(plan: Plan, section: str, **settings: object) -> Plan:
    changed = getattr(plan.config, section).model_copy(update=settings)
    return replace(plan, config=plan.config.model_copy(update={section: changed}))


def _moved(path: Path, file: Path, section: str) -> Path:
    """Looks for ever shorter ends of the path, here and in the folders around the saved config."""
    parts = PureWindowsPath(path).parts  # which splits at either kind of slash
    homes = [Path.cwd(), *file.absolute().parents]
    candidates = (home.joinpath(*parts[start:]) for start in range(1, len(parts)) for home in homes)
    if found := next(filter(Path.is_file, candidates), None):
        return found
    raise ResampleError(f"{section}.path: {path} is no longer there. Say where it is now, with {section}.path=FILE.")


def differing_keys(configs: list[Json]) -> list[str]:
    """The settings on which some of these configs differ."""
    flat = [dict(flattened(_with_defaults(config))) for config in configs]
    keys = dict.fromkeys(key for config in flat for key in config if not key.startswith(INCIDENTAL))
    return [key for key in keys if any(config.get(key) != flat[0].get(key) for config in flat)]


def _with_defaults(config: Json) -> Json:
    """A config that an earlier version saved lacks the keys that have been added since."""
    try:
        return _as_it_ran(Config.of(config)).model_dump(mode="json")
    except ResampleError:  # one that could no longer run can still be compared
        return config
