"""From a source and overrides to the checked config of each job.

Sources become layers of steps (layers.py), and a step has several options where it is swept. A job takes one
option at each step; these merge into a tree (merging.py), which the schema checks.
"""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from resample_pipeline.config.catalogue import Catalogue
from resample_pipeline.config.interpolation import interpolated
from resample_pipeline.config.keys import Tree, holds, split_key
from resample_pipeline.config.labels import labels_of
from resample_pipeline.config.layers import Layer, Stack
from resample_pipeline.config.limits import Budget, check_jobs
from resample_pipeline.config.merging import Taken, merged, with_default_scheme
from resample_pipeline.config.options import JOB
from resample_pipeline.config.overrides import Override, is_override, parse_override
from resample_pipeline.config.schema import Config
from resample_pipeline.config.sharing import share_out
from resample_pipeline.errors import ResampleError, suggest

Source = str | Path | Mapping[str, Any] | None


@dataclass(frozen=True)
class Plan:
    config: Config
    varied: dict[str, str]  # the swept keys, each with this job's value in words


def compose(source: Source, overrides: Sequence[str] = (), config_dir: Path | None = None) -> list[Plan]:
    """Later wins: defaults, experiment, file, command line."""
    if isinstance(source, str) and is_override(source):
        overrides, source = [source, *overrides], None
    if not isinstance(source, str | Path | Mapping | None) or not all(isinstance(text, str) for text in overrides):
        raise ResampleError('A config is a path or a mapping, then overrides such as "seeds=1". Pass a frame as data=.')
    if isinstance(source, str | Path):
        source = Path(os.path.expanduser(source))  # noqa: PTH111
    typed = [parse_override(text) for text in overrides]
    experiments = next((own.values or [None] for own in reversed(typed) if own.key == "experiment"), [])
    typed = [own for own in typed if own.key != "experiment"]
    catalogue = Catalogue.around(source if isinstance(source, Path) else None, config_dir)

    sweeps = {str(name): _layers(catalogue, [name], source, typed) for name in experiments}
    sweeps = sweeps or {"": _layers(catalogue, [], source, typed)}
    check_jobs(sum(math.prod(len(step.options) for step in chain(*layers)) for layers in sweeps.values()))
    plans = [
        Plan(plan.config, ({"experiment": name} if len(sweeps) > 1 else {}) | plan.varied)
        for name, layers in sweeps.items()
        for plan in _plans(layers)
    ]
    for override in typed:
        if not override.values and override.key.partition(".")[0] != "sweep":
            _check_restored(override.key, [plan.config for plan in plans])
    return plans


def _layers(
    catalogue: Catalogue, experiments: list[Any], source: Path | Mapping[str, Any] | None, typed: list[Override]
) -> list[Layer]:
    """An experiment that is typed stands in place of one that the source names."""
    stack = Stack(catalogue)
    for name in experiments:
        stack.add_experiment(name)
    stack.follows_experiments = not experiments
    if isinstance(source, Path):
        stack.add_file(source)
    elif source:
        stack.add_tree(source, Path())
    stack.add_overrides(typed, Path())
    return stack.layers


def _plans(layers: list[Layer]) -> list[Plan]:
    by_layer = [product(*([(step, option) for option in step.options] for step in layer)) for layer in layers]
    jobs, budget = list[tuple[Tree, Taken]](), Budget("config")
    for taken in product(*by_layer):
        tree = interpolated(merged(taken), _with_defaults, budget)
        jobs.append((with_default_scheme(tree), list(chain(*taken))))
    if len(jobs) == 1:
        return [Plan(Config.of(jobs[0][0]), {})]
    share_out(jobs)
    labels = {
        id(option): label
        for step in chain(*layers)
        if len(step.options) > 1
        for option, label in zip(step.options, labels_of(step), strict=True)
    }
    plans: dict[str, Plan] = {}
    for tree, own in jobs:  # members that differ only in a key that they lack are one job
        config = Config.of(tree)
        plans.setdefault(repr(config), Plan(config, _varied(tree, own, labels)))
    return list(plans.values())


def _varied(tree: Tree, taken: Taken, labels: dict[int, str]) -> dict[str, str]:
    varied: dict[str, str] = {}
    for step, option in taken:
        is_unused = step.key != JOB and not holds(tree, step.key) and labels.get(id(option)) != "default"
        if id(option) in labels and not is_unused:
            varied |= {".".join(step.key): labels[id(option)]} if option.varied is None else option.varied
    return varied


def _with_defaults(tree: Tree) -> Tree:
    try:
        return Config.of(with_default_scheme(tree)).model_dump()
    except ResampleError:
        return {}


def _check_restored(dotted: str, sections: list[Any]) -> None:
    """`~key` leaves nothing for the schema to refuse, so a misspelling is caught here."""
    for part in split_key(dotted):
        typed = [section for section in sections if isinstance(section, BaseModel)]
        sections = [getattr(section, part) for section in typed if part in type(section).model_fields]
        if typed and not sections:
            raise ResampleError(f'~{dotted}: no key "{part}". {suggest(part, type(typed[0]).model_fields)}')
