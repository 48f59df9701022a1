"""From a finished run back to its plans, wherever its project has moved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from resample_pipeline.config.compose import Plan, compose
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS
from resample_pipeline.results import Json, Result, Run
from resample_pipeline.saving import flattened
from resample_pipeline.tracking.lookup import find_results

# Keys that say where and how a job ran, and decide none of its numbers.
INCIDENTAL = ("name", "tracking.", "execution.", "plots.", "data.path", "data.sha256", "assessment.path")


@dataclass(frozen=True)
class NamedRun:
    """A finished run as the user names it, with all else that they say to take it up again."""

    name: Result | str | Path
    overrides: Sequence[str] = ()
    uri: str | None = None  # of the store that has it
    trust: bool = False
    frame: object = None  # its data, if it was made from a data frame

    def __post_init__(self) -> None:
        if not isinstance(self.name, Result | str | os.PathLike):
            kind = "None" if self.name is None else f"a {type(self.name).__name__}"
            raise ResampleError(f'A run is what rp.run gave, a run id, "last" or a folder, and this is {kind}.')
        if not all(isinstance(text, str) for text in self.overrides):
            raise ResampleError('An override is text, such as "data.path=FILE". Pass the run\'s own frame as data=.')

    def results(self) -> Result:
        return find_results(self.name, self.uri)

    def plans(self, results: Result) -> list[Plan]:
        """One for each job. A result in memory keeps the user's own objects, which its config can only describe."""
        plans = self.saved_plans(results.folder / "config.yaml" if results.folder else results.config)
        if len(plans) != len(results.runs):
            return plans
        return [self._with_objects(plan, run) for plan, run in zip(plans, results.runs, strict=True)]

    def saved_plans(self, saved: Path | Json) -> list[Plan]:
        file = saved if isinstance(saved, Path) else Path()
        return [self._with_data(plan, file) for plan in compose(saved, self.overrides, trust=self.trust)]

    def _with_data(self, plan: Plan, file: Path) -> Plan:
        plan, data = replace(plan, config=_as_it_ran(plan.config)), plan.config.data
        if self.frame is None and not (data.name or data.path or data.simulate):
            raise ResampleError("data: this run was made from a data frame. In Python, pass that frame as data=.")
        for section in ("data", "assessment") if self.frame is None else ("assessment",):
            if (path := getattr(plan.config, section).path) and not path.exists():
                with plan.secrets.hiding():
                    plan = with_settings(plan, section, path=_moved(path, file, section))
        return plan

    def _with_objects(self, plan: Plan, run: Run) -> Plan:
        """A section that an override changes stays as it was composed, but a model still gets its estimator back."""
        changed = {text.lstrip("+~").partition("=")[0].partition(".")[0] for text in self.overrides}
        update = {name: section for name, section in run.objects.items() if name not in changed}
        model, original = plan.config.model, run.objects.get("model")
        if "model" in changed and model and original and original.name == model.name:
            code = {key: value for key, value in original if key not in (*HYPERPARAMETER_SECTIONS, "trials")}
            update["model"] = model.model_copy(update=code)
        return replace(plan, config=plan.config.model_copy(update=update))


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
