"""Hydra turns a defaults list into the files that apply, in order, each with its package.

It is given our files and no search path, so it runs no plugin or callback, and leaves GlobalHydra alone.
"""

import re
from dataclasses import dataclass, field, replace

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import OverrideMetadata, Overrides, _create_defaults_list
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import DictConfig, ListConfig
from omegaconf.errors import OmegaConfBaseException

from resample_pipeline.config.catalogue import GROUPS
from resample_pipeline.config.documents import Document
from resample_pipeline.config.library import TOP_KEYS, Library
from resample_pipeline.config.limits import check_files
from resample_pipeline.errors import ResampleError

ROOT = "<config>"
HYDRA_GROUP = re.compile(r"(\{'(\w+ )*)?/?hydra['/]")  # such an entry is for the user's own Hydra app


def expand(root: Document, library: Library, appended: list[str]) -> tuple[list[Document], set[str]]:
    """The documents, and the typed groups that have a slot. A list that Hydra refuses applies entry by entry."""
    faults = []
    for in_place in (False, True):
        try:
            return _Repository(root, library, appended, in_place).expand()
        except MissingConfigException as error:
            raise library.refusal(str(error.missing_cfg_file)) from None
        except (HydraException, OmegaConfBaseException, ValueError, AssertionError) as error:
            faults.append(" ".join(str(error).split()))
    raise ResampleError(f"defaults: {faults[0] or 'an entry cannot be read. Write each as `- model: knn`.'}")


@dataclass
class _Repository(ConfigRepository):
    root: Document
    library: Library
    appended: list[str]
    in_place: bool
    filled: set[str] = field(default_factory=set)
    sources: list[ConfigSource] = field(default_factory=list)
    loads: int = 0

    def expand(self) -> tuple[list[Document], set[str]]:
        overrides, choices = Overrides(self, []), self.library.choices
        overrides.override_choices.update(choices)
        overrides.override_metadata.update({group: OverrideMetadata(external_override=True) for group in choices})
        for slot in self._create_defaults_list(ROOT, ListConfig([{group: None} for group in self.appended])):
            overrides.append_group_defaults.append(replace(slot, external_append=True))  # type: ignore[arg-type, call-arg]
        entries, _ = _create_defaults_list(self, ROOT, overrides, prepend_hydra=False, skip_missing=False)
        self.filled |= {group for group in choices if overrides.override_metadata.pop(group).used}
        overrides.ensure_overrides_used()
        found = [(self._document(str(entry.config_path)), entry.package) for entry in entries]
        return [replace(document, package=package) for document, package in found if document], self.filled

    def _document(self, address: str) -> Document | None:
        return self.root if address == ROOT else self.library.find(address)

    def config_exists(self, config_path: str) -> bool:
        return self._document(config_path) is not None

    def get_group_options(self, group_name: str, results_filter: object = None) -> list[str]:
        return list(self.library.catalogue.entries(group_name))

    def load_config(self, config_path: str) -> ConfigResult | None:
        self.loads += 1
        check_files((self.loads - 1) // 2)  # Hydra asks twice for each
        if not (document := self._document(config_path)):
            return None
        if not isinstance(listed := document.content.get("defaults") or [], list):
            raise ResampleError("defaults: this is a list of choices, such as `- model: knn`.")
        parent = config_path.rpartition("/")[0]
        entries = [self._entry(entry, parent) for entry in listed if not HYDRA_GROUP.match(str(entry))]
        defaults = self._create_defaults_list(config_path, ListConfig(entries))
        return ConfigResult("", config_path, DictConfig({}), {"package": document.package}, defaults)

    def _entry(self, entry: object, parent: str) -> object:
        if re.search(r"\$\{.*:", str(entry), re.DOTALL):
            self.library.secrets.permit(str(entry))
        if isinstance(entry, dict) and len(entry) == 1:
            [(words, name)] = entry.items()
            return self._group_entry(words, str(name) if isinstance(name, int | float) else name, parent)
        return (
            self._file_entry(entry, parent) if isinstance(entry, str) and "/" in entry and "@" not in entry else entry
        )

    def _group_entry(self, words: str, name: object, parent: str) -> object:
        """A top-level group needs no leading slash."""
        keywords, _, group = words.rpartition(" ")
        if group in TOP_KEYS and not self.library.catalogue.entries(f"{parent}/{group}".lstrip("/")):
            group = f"/{group}"
        if not self.in_place or "optional" in keywords or isinstance(name, list) or name == "???":
            return {f"{keywords} {group}".strip(): name}
        if (key := group.lstrip("/")) in self.library.choices and key not in (*GROUPS, parent.partition("/")[0]):
            self.filled.add(key)
            name = self.library.choices[key]
        path, at, package = group.partition("@")
        return f"{path}/{name}{at}{package}" if name else {group: None}

    def _file_entry(self, entry: str, parent: str) -> str:
        """A file of whole sections, in a folder that is no group of ours, needs no package."""
        if not (document := self.library.find(f"{parent}/{entry}".lstrip("/"))):
            entry = "/" + entry.lstrip("/")
            document = self.library.find(entry[1:])
        if not document or document.package or document.address.partition("/")[0] in TOP_KEYS:
            return entry
        return f"{entry}@_global_" if all(key.partition(".")[0] in TOP_KEYS for key in document.content) else entry
