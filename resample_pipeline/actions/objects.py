"""A result in memory keeps the user's own objects, which its saved config can only describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from resample_pipeline.config.compose import Plan
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS

Objects = Mapping[str, Any]  # one job's sections that hold them


def with_objects(plans: list[Plan], objects: Sequence[Objects], overrides: Sequence[str]) -> list[Plan]:
    """A section that an override changes stays as it was composed, but a model still gets its estimator back."""
    if len(objects) != len(plans):
        return plans
    changed = {text.lstrip("+~").partition("=")[0].partition(".")[0] for text in overrides}
    restored = []
    for plan, sections in zip(plans, objects, strict=True):
        update = {name: section for name, section in sections.items() if name not in changed}
        model = plan.config.model
        if "model" in changed and model and sections and sections["model"].name == model.name:
            code = {key: value for key, value in sections["model"] if key not in (*HYPERPARAMETER_SECTIONS, "trials")}
            update["model"] = model.model_copy(update=code)
        restored.append(replace(plan, config=plan.config.model_copy(update=update)))
    return restored
