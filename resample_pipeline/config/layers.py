"""Experiments, files and overrides as layers of steps, in the order in which they apply."""

import re
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

from resample_pipeline.config.catalogue import GROUPS
from resample_pipeline.config.documents import Document
from resample_pipeline.config.keys import CHOICES, Key, is_within, split_key
from resample_pipeline.config.library import SCHEMA_KEYS, TOP_KEYS, Library
from resample_pipeline.config.limits import check_files, check_jobs
from resample_pipeline.config.options import JOB, Option, documents_at, group_option, names_source, read_option
from resample_pipeline.config.overrides import Override
from resample_pipeline.config.sweeps import Step, step_key, swept_keys
from resample_pipeline.errors import ResampleError, suggest


@dataclass
class Stack:
    """The layers for one choice from each typed group."""

    library: Library
    layers: list[list[Step]] = field(default_factory=list)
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
                is_named = any(names_source(step.options[0].everything(), head) for step in chain(*self.layers))
                self.layers.append([])
                self._append(Step((head,), [group_option(list(run), replaces=is_named)], is_swept=False))
                continue
            for document in run:
                sections = document.sections().items()
                self.add_layer(
                    [Override(key, [value]) for key, value in sections if key not in skipped], document.folder
                )

    def add_layer(self, overrides: list[Override], folder: Path) -> None:
        self.layers.append([])
        for override in overrides:
            dotted, values = override.key, override.values or [None]
            if override.is_group:
                self._add_choice(dotted, values)
            elif dotted.partition(".")[0] != "sweep":
                self._add_step(dotted, values, folder, is_swept=len(values) > 1)
            elif not override.values or (dotted, values) == ("sweep", [None]):
                self._end_sweeps(step_key(dotted.removeprefix("sweep.")) if "." in dotted else ())
            else:
                for key, members in swept_keys(dotted, values[0]):
                    self._add_step(key, members, folder, is_swept=True)

    def _add_choice(self, group: str, names: list[object]) -> None:
        name = self.library.choices[group]
        option = read_option((group,), name, Path(), self.library) if group in GROUPS else Option({})
        varied = {group: option.label or str(name)} if len(names) > 1 else None
        option = replace(option, varied=varied, in_slot=group in self.filled)
        self._append(Step((group,), [option], is_swept=len(names) > 1 and group in GROUPS, start=names.index(name)))

    def _add_step(self, dotted: str, values: list[object], folder: Path, *, is_swept: bool) -> None:
        key = split_key(dotted) if values == [None] else step_key(dotted)
        check_jobs(len(values))
        options = [read_option(key, value, folder, self.library) for value in values]
        self._append(Step(key, options, is_swept))

    def _append(self, step: Step) -> None:
        for layer in self.layers[:-1]:
            layer[:] = [
                earlier.without_words_for(step) if earlier.key == JOB else earlier
                for earlier in layer
                if not (earlier.is_swept and step.overrules(earlier.key))
            ]
        self.layers[-1].append(step)

    def _end_sweeps(self, key: Key) -> None:
        for layer in self.layers:
            layer[:] = [step for step in layer if not (step.is_swept and is_within(step.key, key))]

    def check_keys(self, read: set[str]) -> None:
        """A key that the schema lacks must be a variable: a group of the user's, or a key that something refers to."""
        for step in chain(*self.layers):
            head, dotted = step.key[0], ".".join(step.key)
            if head in SCHEMA_KEYS or head in self.library.choices or (step.key == JOB and step.is_swept):
                continue
            if head in TOP_KEYS:
                raise ResampleError(f'config: no key "{head}". It cannot be set here.')
            references = re.findall(r"\$\{([^{}]*)", repr(self.layers))  # with those that were overridden
            is_variable = head in read or any(reference.partition(".")[0] == head for reference in references)
            is_named = any(step.key[-1] in re.findall(r"[\w-]+", reference) for reference in references)
            if not (dotted in self.packages or (is_variable and is_named)):
                if is_variable or head in self.packages:
                    raise ResampleError(f'config: no key "{dotted}" is referred to, so setting it would do nothing.')
                raise ResampleError(f'config: no key "{head}". {suggest(head, TOP_KEYS)}')
