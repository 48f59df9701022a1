"""Experiments, files and overrides as steps, in the order in which they apply. A swept step has several options."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from pathlib import Path

from resample_pipeline.config.catalogue import GROUPS, Catalogue
from resample_pipeline.config.documents import Document
from resample_pipeline.config.keys import CHOICES, is_within, split_key
from resample_pipeline.config.library import SCHEMA_KEYS, TOP_KEYS, Library
from resample_pipeline.config.limits import check_files, check_jobs
from resample_pipeline.config.options import JOB, Option, documents_at, group_option, names_source, read_option
from resample_pipeline.config.overrides import Override
from resample_pipeline.config.sweeps import label_members, step_key, swept_keys
from resample_pipeline.errors import ResampleError, suggest


def stacks_of(source: Document, typed: list[Override], library: Library) -> Iterator["Stack"]:
    """Another group file can bring other files and sweeps, so each choice of them is composed by itself."""
    choosing = [override for override in typed if _is_group(override, library.catalogue)]
    if "defaults" not in source.content and all(override.key in (*GROUPS, "experiment") for override in choosing):
        choosing = [override for override in choosing if override.key == "experiment"]  # no slot can take the others
    groups = {override.key: override for override in choosing}  # the last for each
    names = {key: [None if name is None else str(name) for name in groups[key].values or [None]] for key in groups}
    for address in (f"{key.partition('@')[0]}/{name}" for key in names for name in names[key] if name):
        if not library.find(address):  # which an optional slot would let pass
            raise library.refusal(address)
    check_jobs(math.prod(map(len, names.values())))
    typed = [override for override in typed if override not in choosing or override is groups[override.key]]
    for chosen in product(*names.values()):
        stack = Stack(replace(library, choices=dict(zip(names, chosen, strict=True))) if names else library)
        if "experiment" in names:
            stack.add_choice("experiment", names["experiment"])
        stack.add_source(source)
        stack.layer += 1
        for override in (override for override in typed if override.key != "experiment"):
            if override in choosing:
                stack.add_choice(override.key, names[override.key])
            else:
                stack.add(override.key, override.values, Path())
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


@dataclass
class Stack:
    """The steps for one choice from each typed group. Each file is a layer of them, and so is the command line."""

    library: Library
    steps: list[list[Option]] = field(default_factory=list)
    layer: int = 0
    filled: set[str] = field(default_factory=set)  # the typed groups that have a slot
    packages: set[str] = field(default_factory=set)
    experiments: int = 0

    def add_source(self, source: Document) -> None:
        """A typed group with no slot is appended. An experiment with none comes first, in place of the source's."""
        choices, documents, appended = self.library.choices, [source], list[str]()
        while True:
            if "defaults" in source.content or appended:
                from resample_pipeline.config.defaults import expand

                documents, self.filled = expand(source, self.library, appended)
            waiting = [group for group in choices if group not in (*self.filled, *appended, "experiment")]
            if set(waiting) <= set(GROUPS):
                break
            appended.append(min(waiting, key=lambda group: (group not in GROUPS, group.count("/"))))
        if "experiment" not in self.filled:
            self._add_experiment(choices.get("experiment"))
        self._add_documents(documents, is_hydras="defaults" in source.content)

    def _add_experiment(self, name: object) -> None:
        if name is not None:
            self.experiments += 1
            check_files(self.experiments)
            self._add_documents(documents_at(f"experiment/{name}", self.library), is_hydras=False)

    def _add_documents(self, documents: list[Document], *, is_hydras: bool) -> None:
        for document in documents:
            if document.is_experiment or "experiment" not in self.library.choices:
                self._add_experiment(document.sections().get("experiment"))
        skipped = ("experiment", "hydra") if is_hydras else ("experiment",)
        for head, run in groupby(documents, key=lambda document: (document.package or "").partition(".")[0]):
            self.packages.add(head)
            if head in CHOICES:
                self.layer += 1
                is_named = any(names_source(first.assignments, head) for first, *_ in self.steps)
                self._append([group_option((head,), list(run), replaces=is_named)], is_swept=False)
                continue
            for document in run:
                self.layer += 1
                for key, value in document.sections().items():
                    if key not in skipped:
                        self.add(key, [value], document.folder)

    def add(self, dotted: str, values: list[object], folder: Path) -> None:
        """Several values make a sweep, and none restores the default."""
        if dotted.partition(".")[0] != "sweep":
            self._add_step(dotted, values or [None], folder, is_swept=len(values) > 1)
        elif not values or (dotted, values) == ("sweep", [None]):
            ended = step_key(dotted.removeprefix("sweep.")) if "." in dotted else ()
            self._end_sweeps(lambda swept: is_within(swept.key, ended))
        else:
            for key, members in swept_keys(dotted, values[0]):
                self._add_step(key, members, folder, is_swept=True)

    def add_choice(self, group: str, names: list[str | None]) -> None:
        name = self.library.choices[group]
        option = read_option((group,), name, Path(), self.library) if group in GROUPS else Option((group,), {})
        option.in_slot = group in self.filled
        if len(names) > 1:
            option.place, option.varied = names.index(name), {group: option.label or str(name)}
        self._append([option], is_swept=len(names) > 1 and group in GROUPS)

    def _add_step(self, dotted: str, values: list[object], folder: Path, *, is_swept: bool) -> None:
        key = split_key(dotted) if values == [None] else step_key(dotted)
        check_jobs(len(values))
        options = [read_option(key, value, folder, self.library) for value in values]
        if len(options) > 1:
            label_members(options)
        self._append(options, is_swept=is_swept)

    def _append(self, options: list[Option], *, is_swept: bool) -> None:
        """Setting a key ends an earlier layer's sweep over it."""
        for option in options:
            option.layer, option.is_swept = self.layer, is_swept
        self._end_sweeps(lambda swept: swept.layer < self.layer and options[0].overrules(swept.key))
        self.steps.append(options)

    def _end_sweeps(self, is_ended: Callable[[Option], bool]) -> None:
        self.steps = [step for step in self.steps if not (step[0].is_swept and is_ended(step[0]))]

    def check_keys(self, read: set[str]) -> None:
        """A key that the schema lacks must be a variable: a group of the user's, or a key that something refers to."""
        for option, *_ in self.steps:
            head, dotted = option.key[0], ".".join(option.key)
            if head in SCHEMA_KEYS or head in self.library.choices or (option.key == JOB and option.is_swept):
                continue
            if head in TOP_KEYS:
                raise ResampleError(f'config: no key "{head}". It cannot be set here.')
            references = re.findall(r"\$\{([^{}]*)", repr(self.steps))  # with those that were overridden
            is_variable = head in read or any(reference.partition(".")[0] == head for reference in references)
            is_named = any(option.key[-1] in re.findall(r"[\w-]+", reference) for reference in references)
            if not (dotted in self.packages or (is_variable and is_named)):
                if is_variable or head in self.packages:
                    raise ResampleError(f'config: no key "{dotted}" is referred to, so setting it would do nothing.')
                raise ResampleError(f'config: no key "{head}". {suggest(head, TOP_KEYS)}')
