"""A sweep's members in words: each one's label, or as little of it as tells it from the others."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from resample_pipeline.config.keys import PATHS, Key
from resample_pipeline.config.options import DEFAULT
from resample_pipeline.config.steps import Step
from resample_pipeline.usercode import describe

Words = dict[Key, str]


def labels_of(step: Step) -> list[str]:
    """No two are the same."""
    members = [{key: _in_words(key, value) for key, value in own.everything().items()} for own in step.options]
    names = [member.pop(step.key, "") or member.pop((*step.key, "name"), "") for member in members]
    namesakes: dict[str, list[Words]] = defaultdict(list)
    for name, member in zip(names, members, strict=True):
        namesakes[name].append(member)
    shared = {name: set.intersection(*(set(own.items()) for own in same)) for name, same in namesakes.items()}
    labels = [
        option.label or _label(name, member, shared[name] if name or len(namesakes[name]) > 1 else set())
        for option, name, member in zip(step.options, names, members, strict=True)
    ]
    return _numbered(labels)


def _label(name: str, member: Words, shared: set[tuple[Key, str]]) -> str:
    own = ", ".join(
        words if key[-1] in ("name", "path") else f"{key[-1]}={words}"
        for key, words in member.items()
        if (key, words) not in shared
    )
    return f"{name}({own})" if name and own else name or own or "default"


def _in_words(key: Key, value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_in_words((), item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_in_words((), item) for item in value) + "]"
    if key in PATHS and isinstance(value, str):
        return Path(value).name
    return "default" if value is DEFAULT else str(describe(value))


def _numbered(labels: list[str]) -> list[str]:
    counts = Counter(labels)
    return [f"{label} #{place}" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]
