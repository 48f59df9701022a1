"""A sweep gives one key several options. Each member has a label, and takes the settings that it can."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from resample_pipeline.config.keys import CHOICES, PATHS, Key, RawConfig, is_within, section_at, split_key, value_at
from resample_pipeline.config.library import SCHEMA_KEYS
from resample_pipeline.config.options import DEFAULT, Option
from resample_pipeline.config.schema import REGISTRIES, section_class
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family
from resample_pipeline.models.grids import spelled_out
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS
from resample_pipeline.settings import Settings
from resample_pipeline.usercode import describe

Words = dict[Key, str]
Taken = Sequence[Option]  # one job's option at each step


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


def label_members(options: list[Option]) -> None:
    """Gives each its place and its label, or as little of it as tells it from the others. No two are the same."""
    swept = options[0].key
    members = [{key: _in_words(key, value) for key, value in option.assignments.items()} for option in options]
    names = [member.pop(swept, "") or member.pop((*swept, "name"), "") for member in members]
    namesakes: dict[str, list[Words]] = defaultdict(list)
    for name, member in zip(names, members, strict=True):
        namesakes[name].append(member)
    shared = {name: set.intersection(*(set(words.items()) for words in same)) for name, same in namesakes.items()}
    labels = [
        option.label or _label(name, member, shared[name] if name or len(namesakes[name]) > 1 else set())
        for option, name, member in zip(options, names, members, strict=True)
    ]
    counts = Counter(labels)
    for place, (option, label) in enumerate(zip(options, labels, strict=True)):
        option.place, option.label = place, f"{label} #{place + 1}" if counts[label] > 1 else label


def varied(config: RawConfig, taken: Taken) -> dict[str, str]:
    """The job's swept keys, in words. One that was shared out or overridden since is not named."""
    words = {}
    for option in taken:
        if option.place is None:
            continue
        is_gone = option.key[0] in SCHEMA_KEYS and value_at(config, option.key, DEFAULT) is DEFAULT
        if option.varied is not None:
            later = [other for other in taken if other.layer > option.layer]
            for key, text in option.varied.items():
                if not any(other.overrules(split_key(key)) for other in later):
                    words[key] = text
        elif option.label == "default" or not is_gone:
            words[".".join(option.key)] = str(option.label)
    return words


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
            naming = [option for option in taken if option.is_swept and (name, "name") in option.chosen]
            kept = [key for option in naming if option.varied is None for key in option.settings]
            for key in list(section_keys(config, name)):
                held = claim(member, key)
                is_anothers = held < 2 and any(claim(other, key) > held for other in members)
                if is_anothers and not any(is_within(key, outer) for outer in kept):
                    section_at(config, key[:-1]).pop(key[-1], None)


def section_keys(config: RawConfig, name: str) -> Iterator[Key]:
    """With a model's hyperparameters."""
    for key in section_at(config, (name,)):
        yield (name, key)
        if name == "model" and key in HYPERPARAMETER_SECTIONS:
            yield from ((name, key, inner) for inner in section_at(config, (name, key)))


def claim(member: type[Settings], key: Key) -> int:
    """2 if the member names the key, 1 if it takes any hyperparameter, and else 0."""
    if len(key) > 2 and issubclass(member, Family):
        return (key[2] in member.hyperparameters.model_fields) + member.has_hyperparameter(key[2])
    return 2 * (key[1] in member.model_fields)
