"""The config that a result keeps: every value filled in, so that it runs as it is from any folder."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Leaf = TypeVar("Leaf")


class Reference(str):
    """Text whose `${...}` is saved in place of a secret, to be resolved again."""


def mapped(value: Any, kind: type[Leaf], change: Callable[[Leaf], object]) -> Any:
    """A copy of nested dicts and lists, with each leaf of one kind changed."""
    if isinstance(value, dict):
        return {key: mapped(item, kind, change) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, kind, change) for item in value]
    return change(value) if isinstance(value, kind) else value


def flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf of nested dicts, under its dotted key."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def escaped(value: Any) -> Any:
    """A value whose text interpolation gives back as it is."""
    return mapped(value, str, _escaped_text)


def _escaped_text(text: str) -> str:
    if isinstance(text, Reference):
        return str(text)
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text) if "${" in text else text


def saved_tree(configs: list[dict[str, Any]], varied: list[dict[str, str]]) -> dict[str, Any]:
    """A sweep keeps what its jobs share at the top, and lists the rest under `sweep.job`."""
    shared = {key: value for key, value in configs[0].items() if all(job[key] == value for job in configs)}
    if len(configs) == 1:
        return dict(escaped(shared))
    jobs = [
        {"varied": words} | {key: value for key, value in config.items() if key not in shared}
        for config, words in zip(configs, varied, strict=True)
    ]
    return dict(escaped(shared | {"sweep": {"job": jobs}}))
