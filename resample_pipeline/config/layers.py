"""Experiments, files and overrides as layers of steps, in the order in which they apply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from resample_pipeline.config.catalogue import GROUPS, SUFFIXES, Catalogue
from resample_pipeline.config.documents import read_yaml
from resample_pipeline.config.keys import Key, is_within, refuse_hydra_key, split_key
from resample_pipeline.config.limits import MOST_FILES, check_jobs, checked_copy
from resample_pipeline.config.options import JOB, read_option
from resample_pipeline.config.overrides import Override
from resample_pipeline.config.schema import Config
from resample_pipeline.config.steps import Step, step_key, swept_keys
from resample_pipeline.errors import ResampleError, suggest

Layer = list[Step]


@dataclass
class Stack:
    catalogue: Catalogue
    follows_experiments: bool = True  # false once the command line has chosen one
    layers: list[Layer] = field(default_factory=list)
    open_files: list[Path] = field(default_factory=list)
    files_read: int = 0

    def add_experiment(self, name: Any) -> None:
        if name is not None and self.follows_experiments:
            self.add_file(self.catalogue.find("experiment", name))

    def add_file(self, path: Path) -> None:
        tree = read_yaml(path)
        self.files_read += 1
        if path.resolve() in self.open_files:
            raise ResampleError(f"{path.name}: the file includes itself, through its defaults or experiment.")
        if self.files_read > MOST_FILES:
            raise ResampleError(f"defaults: these include files past the limit of {MOST_FILES} times.")
        self.open_files.append(path.resolve())
        self.add_tree(tree, path.parent)
        self.open_files.pop()

    def add_tree(self, given: Mapping[str, Any], folder: Path) -> None:
        """As in Hydra, a file's own keys apply where its defaults list says `_self_`, or else last."""
        tree = checked_copy(given, "config")
        self.add_experiment(tree.pop("experiment", None))
        defaults = tree.pop("defaults", None) or []
        if not isinstance(defaults, list):
            raise ResampleError("defaults: this is a list of choices, such as `- model: knn`.")
        for entry in defaults if "_self_" in defaults else [*defaults, "_self_"]:
            if entry == "_self_":
                self.add_overrides([Override(key, [value]) for key, value in tree.items()], folder)
            elif isinstance(entry, dict):
                for group, name in entry.items():
                    self._add_default(group, name, folder)
            else:
                self._add_named_file(str(entry), folder)

    def _add_default(self, words: str, name: Any, folder: Path) -> None:
        group = words.rpartition(" ")[2].lstrip("/")  # less Hydra's `override` or `optional`
        refuse_hydra_key(group)
        if group not in (known := [*GROUPS, "experiment", "uncertainty"]):
            raise ResampleError(f'defaults: there is no group "{group}". {suggest(group, known)}')
        if group == "experiment":
            self.add_experiment(name)
        elif name is not None:
            self.add_overrides([Override(group, [name])], folder)

    def _add_named_file(self, entry: str, folder: Path) -> None:
        """A file beside this one, or a group's, as in `model/knn`."""
        group, _, name = entry.strip("/").partition("/")
        names = [entry] if entry.endswith(SUFFIXES) else [entry + suffix for suffix in SUFFIXES]
        if name and group in (*GROUPS, "experiment"):
            self._add_default(group, name, folder)
        else:
            self.add_file(next((folder / own for own in names if (folder / own).is_file()), folder / names[0]))

    def add_overrides(self, overrides: list[Override], folder: Path) -> None:
        """One layer."""
        self.layers.append([])
        for override in overrides:
            dotted, values = override.key, override.values or [None]
            if dotted.partition(".")[0] != "sweep":
                self._add_step(dotted, values, folder, is_swept=len(values) > 1)
            elif not override.values or (dotted, values) == ("sweep", [None]):
                self._end_sweeps(step_key(dotted.removeprefix("sweep.")) if "." in dotted else ())
            else:
                for key, members in swept_keys(dotted, values[0]):
                    self._add_step(key, members, folder, is_swept=True)

    def _add_step(self, dotted: str, values: list[Any], folder: Path, *, is_swept: bool) -> None:
        key = split_key(dotted) if values == [None] else step_key(dotted)
        if key[0] not in Config.model_fields and not (key == JOB and is_swept):
            known = [*Config.model_fields, "defaults", "experiment", "sweep"]
            hint = "It cannot be set here." if key[0] in known else suggest(key[0], known)
            raise ResampleError(f'config: no key "{key[0]}". {hint}')
        check_jobs(len(values))
        step = Step(key, [read_option(key, value, folder, self.catalogue) for value in values], is_swept)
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
