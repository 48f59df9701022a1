"""A setting beside a sweep goes to the members that have its key. If none has, it stays, to be refused."""

from collections.abc import Iterator
from typing import Any

from resample_pipeline.config.keys import Key, Tree, is_within, value_at
from resample_pipeline.config.merging import Taken
from resample_pipeline.config.schema import REGISTRIES, section_class


def share_out(jobs: list[tuple[Tree, Taken]]) -> None:
    for name in REGISTRIES:
        named = [(tree, taken) for tree, taken in jobs if value_at(tree, (name, "name"))]
        classes = [section_class(name, tree[name]["name"]) for tree, _ in named]
        members = set(classes)
        for (tree, taken), own in zip(named, classes, strict=True):
            kept = _members_own_keys(name, taken)
            for key in list(_anothers_keys(name, tree[name], own, members)):
                if not any(is_within(key, outer) for outer in kept):
                    del value_at(tree, key[:-1])[key[-1]]


def _members_own_keys(name: str, taken: Taken) -> list[Key]:
    """What a member sets along with its name is meant for it alone, so a mistake there is refused."""
    return [
        key
        for step, option in taken
        if step.is_swept and (name, "name") in option.chosen and option.varied is None
        for key in option.settings
    ]


def _anothers_keys(name: str, section: Tree, own: Any, members: set[Any]) -> Iterator[Key]:
    for key, value in section.items():
        if key not in own.model_fields and any(key in member.model_fields for member in members):
            yield (name, key)
        elif name == "model" and key in ("grid", "params") and isinstance(value, dict):
            yield from ((name, key, knob) for knob in value if _is_anothers_knob(knob, own, members))


def _is_anothers_knob(knob: str, own: Any, members: set[Any]) -> bool:
    """`sklearn` takes any knob, and gets those that no other member names."""
    if knob in own.hyperparameters.model_fields:
        return False
    is_named = any(knob in member.hyperparameters.model_fields for member in members)
    return is_named or (not own.has_hyperparameter(knob) and any(member.has_hyperparameter(knob) for member in members))
