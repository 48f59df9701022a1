"""A step gives one key its value or, in a sweep, several. Each member has a label, and takes the settings it can."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from resample_pipeline.config.keys import CHOICES, PATHS, Key, RawConfig, is_within, section_at, split_key, value_at
from resample_pipeline.config.options import DEFAULT, Option
from resample_pipeline.config.schema import REGISTRIES, section_class
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family
from resample_pipeline.models.grids import spelled_out
from resample_pipeline.settings import Settings
from resample_pipeline.usercode import describe

Words = dict[Key, str]


@dataclass(frozen=True)
class Step:
    key: Key
    options: list[Option]
    is_swept: bool
    start: int = 0  # where its options stand in a sweep whose members are composed apart

    def overrules(self, key: Key) -> bool:
        """Whether this step leaves nothing of an earlier sweep over `key`."""
        option = self.options[0]
        chooses_anew = len(key) == 1 and any(leaf[0] == key[0] for leaf in option.chosen)
        return chooses_anew or any(is_within(key, leaf) for leaf in option.everything())

    def without_words_for(self, later: "Step") -> Self:
        """A saved sweep's labels must not name a value that has since been overridden."""

        def current(words: dict[str, str]) -> dict[str, str]:
            return {key: text for key, text in words.items() if not later.overrules(split_key(key))}

        return replace(self, options=[replace(job, varied=job.varied and current(job.varied)) for job in self.options])


Taken = Sequence[tuple[Step, Option]]  # one job's option at each step


def step_key(dotted: str) -> Key:
    """`model.name=knn` is another way to write `model=knn`."""
    key = split_key(dotted)
    return key[:1] if key[0] in CHOICES and key[1:] == ("name",) else key


def swept_keys(dotted: str, given: object) -> Iterator[tuple[str, list[object]]]:
    """The keys and their values under `sweep`, or under a part of it such as `sweep.resampling`."""
    if isinstance(given, dict):
        for name, inner in given.items():
            yield from swept_keys(f"{dotted}.{name}", inner)
        return
    if dotted == "sweep":
        raise ResampleError("sweep: this maps keys to lists of values, as in sweep: {resampling.k: [5, 10]}.")
    try:
        values = spelled_out(given)
    except ValueError as error:
        raise ResampleError(f"{dotted}: {error}") from None
    if values in ([], None):
        raise ResampleError(f"{dotted}: the list is empty. Give at least one value, or remove the key.")
    yield dotted.removeprefix("sweep."), values if isinstance(values, list) else [values]


def labels_of(step: Step) -> list[str]:
    """Each member's label, or as little of it as tells it from the others. No two are the same."""
    members = [{key: _in_words(key, value) for key, value in option.everything().items()} for option in step.options]
    names = [member.pop(step.key, "") or member.pop((*step.key, "name"), "") for member in members]
    namesakes: dict[str, list[Words]] = defaultdict(list)
    for name, member in zip(names, members, strict=True):
        namesakes[name].append(member)
    shared = {name: set.intersection(*(set(words.items()) for words in same)) for name, same in namesakes.items()}
    labels = [
        option.label or _label(name, member, shared[name] if name or len(namesakes[name]) > 1 else set())
        for option, name, member in zip(step.options, names, members, strict=True)
    ]
    counts = Counter(labels)
    return [f"{label} #{place}" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]


def _label(name: str, member: Words, shared: set[tuple[Key, str]]) -> str:
    differences = ", ".join(
        words if key[-1] in ("name", "path", "_target_") else f"{key[-1]}={words}"
        for key, words in member.items()
        if (key, words) not in shared
    )
    return f"{name}({differences})" if name and differences else name or differences or "default"


def _in_words(key: Key, value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_in_words((), item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_in_words((), item) for item in value) + "]"
    if key in PATHS and isinstance(value, str):
        return Path(value).name
    return "default" if value is DEFAULT else str(describe(value))


def share_out(jobs: list[tuple[RawConfig, Taken]]) -> None:
    """A setting beside a sweep goes to the members that have its key. If none has, it stays, to be refused."""
    for name in REGISTRIES:
        named = [(config, taken) for config, taken in jobs if value_at(config, (name, "name"))]
        classes = [section_class(name, value_at(config, (name, "name"))) for config, _ in named]
        members = set(classes)
        for (config, taken), member in zip(named, classes, strict=True):
            # What a member sets along with its name is meant for it alone, so a mistake there is refused.
            naming = [option for step, option in taken if step.is_swept and (name, "name") in option.chosen]
            kept = [key for option in naming if option.varied is None for key in option.settings]
            for key in list(section_keys(config, name)):
                is_anothers = claim(member, key) < 2 and any(
                    claim(other, key) > claim(member, key) for other in members
                )
                if is_anothers and not any(is_within(key, outer) for outer in kept):
                    section_at(config, key[:-1]).pop(key[-1], None)


def section_keys(config: RawConfig, name: str) -> Iterator[Key]:
    """With a model's hyperparameters."""
    for key in section_at(config, (name,)):
        yield (name, key)
        if name == "model" and key in ("grid", "params"):
            yield from ((name, key, inner) for inner in section_at(config, (name, key)))


def claim(member: type[Settings], key: Key) -> int:
    """2 if the member names the key, 1 if it takes any hyperparameter, and else 0."""
    if len(key) > 2 and issubclass(member, Family):
        return (key[2] in member.hyperparameters.model_fields) + member.has_hyperparameter(key[2])
    return 2 * (key[1] in member.model_fields)
