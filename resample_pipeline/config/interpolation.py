"""Fills in `${other.key}`. There are no resolvers: `${oc.env:...}` could copy a secret into a result."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from resample_pipeline.config.keys import Tree, holds, split_key, value_at
from resample_pipeline.config.limits import MOST_DEPTH, Budget
from resample_pipeline.errors import ResampleError
from resample_pipeline.saving import OPENING

REFERENCE = re.compile(OPENING.pattern + r"([^}]*)\}?")


def interpolated(tree: Tree, defaults: Callable[[Tree], Tree], budget: Budget) -> Tree:
    """`defaults` completes a tree, for references to keys that are not set."""
    return dict(_Filler(tree, defaults, budget).fill(tree, ()))


@dataclass(frozen=True)
class _Filler:
    tree: Tree
    defaults: Callable[[Tree], Tree]
    budget: Budget

    def fill(self, value: Any, followed: tuple[str, ...], depth: int = 0) -> Any:
        """`followed` lists the references that led here."""
        if followed:
            self.budget.spend(value, depth)
        if isinstance(value, dict):
            return {key: self.fill(item, followed, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, followed, depth + 1) for item in value]
        if not isinstance(value, str) or "${" not in value:
            return value
        if whole := REFERENCE.fullmatch(value):  # which keeps its type
            return self.follow(whole, followed, depth)
        return REFERENCE.sub(lambda part: str(self.follow(part, followed, depth)), value).replace(r"\${", "${")

    def follow(self, reference: re.Match[str], followed: tuple[str, ...], depth: int) -> Any:
        name, shown = reference[1].strip(), f'"{reference[0][:100]}"'
        if not re.fullmatch(r"\w[\w.\- ]*", name) or not reference[0].endswith("}"):
            raise ResampleError(
                f"{shown}: a config may refer only to its own keys, as in ${{data.target}}. For text, write \\${{."
            )
        if name in followed or len(followed) >= MOST_DEPTH:
            raise ResampleError(f"{shown}: this leads back to itself, or past the limit of {MOST_DEPTH} references.")
        key = split_key(name)
        tree = self.tree if holds(self.tree, key) else self.defaults(_without_references(self.tree))
        if (value := value_at(tree, key)) is None:
            raise ResampleError(f"{shown}: the config has no value for {name}. Set it, or correct the name.")
        return self.fill(value, (*followed, name), depth)


def _without_references(tree: Tree) -> Tree:
    return {
        key: _without_references(value) if isinstance(value, dict) else value
        for key, value in tree.items()
        if isinstance(value, dict) or not OPENING.search(str(value))
    }
