"""From a source and overrides to the checked config of each job.

Hydra orders the files (defaults.py). They and the overrides become layers of steps (layers.py), and a step has
several options where it is swept. A job takes one option at each step; these merge (merging.py), and the schema checks.
"""

import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path

from pydantic import BaseModel

from resample_pipeline.config.catalogue import GROUPS, Catalogue
from resample_pipeline.config.documents import Document, read_yaml
from resample_pipeline.config.interpolation import Resolver
from resample_pipeline.config.keys import RawConfig, split_key, value_at
from resample_pipeline.config.layers import Stack
from resample_pipeline.config.library import SCHEMA_KEYS, TOP_KEYS, Library
from resample_pipeline.config.limits import check_jobs, checked_copy
from resample_pipeline.config.merging import completed, merged
from resample_pipeline.config.options import DEFAULT, JOB
from resample_pipeline.config.overrides import Override, is_override, parse_override
from resample_pipeline.config.schema import Config
from resample_pipeline.config.secrets import Secrets
from resample_pipeline.config.sweeps import Taken, labels_of, share_out
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.usercode import HYDRA_LOCK

Source = str | Path | Mapping[str, object] | None


@dataclass(frozen=True)
class Plan:
    config: Config
    varied: dict[str, str]  # the swept keys, each with this job's value in words
    secrets: Secrets = field(default_factory=Secrets, repr=False)  # one for all the plans of a sweep


def compose(
    source: Source, overrides: Sequence[str] = (), config_dir: Path | None = None, *, trust: bool = False
) -> list[Plan]:
    """Later wins: defaults, experiment, file, command line. With `trust`, OmegaConf's resolvers run."""
    if isinstance(source, str) and is_override(source):
        overrides, source = [source, *overrides], None
    if not isinstance(source, str | Path | Mapping | None) or not all(isinstance(text, str) for text in overrides):
        raise ResampleError('A config is a path or a mapping, then overrides such as "seeds=1". Pass a frame as data=.')
    resolver = Resolver(secrets := Secrets(trust))
    with HYDRA_LOCK, secrets.hiding():
        typed = [parse_override(text) for text in overrides]
        document = _document(source, resolver)
        catalogue = Catalogue.around(document.folder, config_dir, is_root="defaults" in document.content)
        stacks = list(_stacks(document, typed, Library(catalogue, secrets)))
        check_jobs(sum(math.prod(len(step.options) for step in chain(*stack.layers)) for stack in stacks))
        plans = _plans(stacks, resolver)
    for override in typed:
        if not override.values and override.key.partition(".")[0] in SCHEMA_KEYS:
            _check_restored(override.key, [plan.config for plan in plans])
    return plans


def _document(source: Source, resolver: Resolver) -> Document:
    if isinstance(source, str | Path):
        return read_yaml(Path(os.path.expanduser(source)))  # noqa: PTH111
    if (omegaconf := sys.modules.get("omegaconf")) and isinstance(source, omegaconf.DictConfig):
        source = resolver.unwrapped(source)
    return Document(checked_copy(source or {}, "config"))


def _stacks(source: Document, typed: list[Override], library: Library) -> Iterator[Stack]:
    """Another group file can bring other files and sweeps, so each choice of them is composed by itself."""
    groups = {override.key: override for override in typed if _is_group(override, library.catalogue)}
    if "defaults" not in source.content and groups.keys() <= {*GROUPS, "experiment"}:  # no slot can take one
        groups = {key: override for key, override in groups.items() if key == "experiment"}
    names = {key: [None if name is None else str(name) for name in groups[key].values or [None]] for key in groups}
    for address in (f"{key.partition('@')[0]}/{name}" for key in names for name in names[key] if name):
        if not library.find(address):  # which an optional slot would let pass
            raise library.refusal(address)
    check_jobs(math.prod(map(len, names.values())))
    choices = {id(groups[key]): Override(key, list(names[key]), is_group=True) for key in groups}
    outdated = [override for override in typed if override.key in groups and _is_group(override, library.catalogue)]
    typed = [choices.get(id(item), item) for item in typed if id(item) in choices or item not in outdated]
    for chosen in product(*names.values()):
        stack = Stack(replace(library, choices=dict(zip(names, chosen, strict=True))) if names else library)
        stack.add_layer([override for override in typed if override.key == "experiment"], Path())
        stack.add_source(source)
        stack.add_layer([override for override in typed if override.key != "experiment"], Path())
        yield stack


def _is_group(override: Override, catalogue: Catalogue) -> bool:
    group = override.key.partition("@")[0]
    if not re.fullmatch(r"\w[\w/-]*", group):
        return False
    if group == "experiment" or (override.key not in TOP_KEYS and catalogue.entries(group)):
        return True
    names = [name for name in override.values if isinstance(name, str) and "${" not in name]
    if not names or names != override.values:
        return False
    return group in GROUPS or any(catalogue.find(f"{group}/{name}") for name in names)


def _plans(stacks: list[Stack], resolver: Resolver) -> list[Plan]:
    jobs = list[tuple[RawConfig, Taken]]()
    for stack in stacks:
        variables = {step.key[0] for step in chain(*stack.layers)} - SCHEMA_KEYS
        by_layer = [product(*([(step, option) for option in step.options] for step in layer)) for layer in stack.layers]
        for taken in product(*by_layer):
            raw = merged(taken)
            config = {key: resolver.resolved(raw, raw[key], (key,)) for key in raw if key not in variables}
            jobs.append((completed(config), list(chain(*taken))))
        stack.check_keys(resolver.read)
    if len(jobs) == 1:
        return [Plan(resolver.secrets.checked(jobs[0][0]), {}, resolver.secrets)]
    steps = [step for stack in stacks for step in chain(*stack.layers)]
    swept = (zip(step.options, labels_of(step), strict=True) for step in steps if len(step.options) > 1)
    labels = {id(option): label for option, label in chain(*swept)}
    if len(stacks) > 1:  # back into the order of typing
        places = {id(option): place for step in steps for place, option in enumerate(step.options, step.start)}
        jobs.sort(key=lambda job: [places[id(option)] for step, option in job[1] if step.is_swept or option.varied])
    share_out(jobs)
    plans: dict[str, Plan] = {}
    for raw, options in jobs:  # members that differ only in a key that they lack are one job
        checked = resolver.secrets.checked(raw)
        plans.setdefault(repr(checked), Plan(checked, _varied(raw, options, labels), resolver.secrets))
    return list(plans.values())


def _varied(config: RawConfig, taken: Taken, labels: dict[int, str]) -> dict[str, str]:
    varied: dict[str, str] = {}
    for step, option in taken:
        if option.varied is not None and (step.key != JOB or id(option) in labels):
            varied |= option.varied
        elif label := labels.get(id(option)):
            is_shared_out = step.key[0] in SCHEMA_KEYS and value_at(config, step.key, DEFAULT) is DEFAULT
            varied |= {} if is_shared_out and label != "default" else {".".join(step.key): label}
    return varied


def _check_restored(dotted: str, sections: list[object]) -> None:
    """`~key` leaves nothing for the schema to refuse, so a misspelling is caught here."""
    for part in split_key(dotted):
        typed = [section for section in sections if isinstance(section, BaseModel)]
        sections = [getattr(section, part) for section in typed if part in type(section).model_fields]
        if typed and not sections:
            raise ResampleError(f'~{dotted}: no key "{part}". {suggest(part, type(typed[0]).model_fields)}')
