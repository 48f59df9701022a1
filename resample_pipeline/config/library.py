"""The documents that a config may name, each read once."""

from dataclasses import dataclass, field, replace

from resample_pipeline.config.catalogue import PACKAGED_GROUPS, Catalogue
from resample_pipeline.config.documents import Document, read_yaml
from resample_pipeline.config.keys import CHOICES
from resample_pipeline.config.schema import REGISTRIES, Config
from resample_pipeline.config.secrets import Secrets
from resample_pipeline.errors import ResampleError, suggest

SCHEMA_KEYS = frozenset(Config.model_fields)
TOP_KEYS = (*Config.model_fields, "defaults", "experiment", "sweep")


@dataclass(frozen=True)
class Library:
    catalogue: Catalogue
    secrets: Secrets
    choices: dict[str, str | None] = field(default_factory=dict)  # the group choices that were typed
    documents: dict[str, Document | None] = field(default_factory=dict)

    def find(self, address: str) -> Document | None:
        if address not in self.documents:
            self.documents[address] = self._read(address)
        return self.documents[address]

    def _read(self, address: str) -> Document | None:
        group, _, name = address.rpartition("/")
        path = self.catalogue.find(address)
        is_built_in = path.parent == PACKAGED_GROUPS / group if path else name in REGISTRIES.get(group, ())
        if group in CHOICES and is_built_in:  # its file only restates its name
            return Document({"name": name}, address=address)
        if not (path := path or self.catalogue.find(f"/{address}")):
            return None
        document = replace(read_yaml(path), address=address)
        return replace(document, package=document.package or "_global_") if document.is_experiment else document

    def refusal(self, address: str) -> ResampleError:
        group, _, name = address.rpartition("/")
        if not (entries := [*self.catalogue.entries(group), *REGISTRIES.get(group, ())]) and group:
            return ResampleError(f'config: there is no group "{group}". {suggest(group, TOP_KEYS)}')
        hint = " For a file, set data.path." if group == "data" else ""
        return ResampleError(f'{group or "defaults"}: there is no "{name}". {suggest(name, entries)}{hint}')
