"""From a source and overrides to the checked config of each job.

Hydra orders the files (defaults.py). They and the overrides become steps (layers.py), and a step has
several options where it is swept. A job takes one option at each step; these merge (merging.py), and the schema checks.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from pydantic import BaseModel

from resample_pipeline.config.catalogue import Catalogue
from resample_pipeline.config.documents import Document, read_yaml
from resample_pipeline.config.interpolation import Resolver
from resample_pipeline.config.keys import RawConfig, split_key
from resample_pipeline.config.layers import Stack, stacks_of
from resample_pipeline.config.library import SCHEMA_KEYS, Library
from resample_pipeline.config.limits import check_jobs, checked_copy
from resample_pipeline.config.merging import completed, merged
from resample_pipeline.config.options import JOB
from resample_pipeline.config.overrides import is_override, parse_override
from resample_pipeline.config.schema import Config
from resample_pipeline.config.secrets import Secrets
from resample_pipeline.config.sweeps import Taken, share_out, varied
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.paths import users_path
from resample_pipeline.usercode import HYDRA_LOCK

Source = str | Path | Mapping[str, object] | None


@dataclass(frozen=True)
class Plan:
    config: Config
    varied: dict[str, str]  # the swept keys, each with this job's value in words
    secrets: Secrets = field(default_factory=Secrets, repr=False)  # one for all the plans of a sweep
    is_saved: bool = False  # whether it is one of the jobs that a sweep's saved config lists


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
        stacks = list(stacks_of(document, typed, Library(catalogue, secrets)))
        check_jobs(sum(math.prod(map(len, stack.steps)) for stack in stacks))
        plans = _plans(stacks, resolver)
    for override in typed:
        if not override.values and override.key.partition(".")[0] in SCHEMA_KEYS:
            _check_restored(override.key, [plan.config for plan in plans])
    return plans


def _document(source: Source, resolver: Resolver) -> Document:
    if isinstance(source, str | Path):
        return read_yaml(users_path(source))
    if (omegaconf := sys.modules.get("omegaconf")) and isinstance(source, omegaconf.DictConfig):
        source = resolver.unwrapped(source)
    return Document(checked_copy(source or {}, "config"))


def _plans(stacks: list[Stack], resolver: Resolver) -> list[Plan]:
    jobs = list[tuple[RawConfig, Taken]]()
    for stack in stacks:
        variables = {step[0].key[0] for step in stack.steps} - SCHEMA_KEYS
        for taken in product(*stack.steps):
            raw = merged(taken)
            config = {key: resolver.resolved(raw, raw[key], (key,)) for key in raw if key not in variables}
            jobs.append((completed(config), taken))
        stack.check_keys(resolver.read)
    if len(jobs) == 1:
        return [Plan(resolver.secrets.checked(jobs[0][0]), {}, resolver.secrets)]
    if len(stacks) > 1:  # back into the order of typing
        jobs.sort(key=lambda job: [option.place for option in job[1] if option.place is not None])
    share_out(jobs)
    plans: dict[str, Plan] = {}
    for raw, options in jobs:  # members that differ only in a key that they lack are one job
        checked = resolver.secrets.checked(raw)
        is_saved = any(option.key == JOB and option.varied is not None for option in options)
        plans.setdefault(repr(checked), Plan(checked, varied(raw, options), resolver.secrets, is_saved))
    return list(plans.values())


def _check_restored(dotted: str, sections: list[object]) -> None:
    """`~key` leaves nothing for the schema to refuse, so a misspelling is caught here."""
    for part in split_key(dotted):
        typed = [section for section in sections if isinstance(section, BaseModel)]
        sections = [getattr(section, part) for section in typed if part in type(section).model_fields]
        if typed and not sections:
            raise ResampleError(f'~{dotted}: no key "{part}". {suggest(part, type(typed[0]).model_fields)}')
