"""Reading and writing YAML. Version 1.2 is used, in which `no`, `on` and `1:30` stay text."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from resample_pipeline.config.keys import RawConfig
from resample_pipeline.config.limits import MOST_BYTES, Budget, checked_copy
from resample_pipeline.errors import ResampleError

if TYPE_CHECKING:
    from ruamel.yaml.nodes import Node

TAG = "tag:yaml.org,2002:"
FOR_A_TABLE = "For a table, set data.path."

RULES = (
    "A config is YAML saved as UTF-8, with plain spaces for indents and after colons, each key once, and quotes round "
    "text that holds symbols."
)
BACKSLASHES = "Text with backslashes, such as a Windows path, takes single quotes or none."
PACKAGE_HEADER = re.compile(r"(?:\s*#.*\n)*?\s*#\s*@package +(\S+)")


@dataclass(frozen=True)
class Document:
    content: RawConfig
    folder: Path = field(default_factory=Path)  # which its paths are relative to
    address: str = ""  # in its group, as in model/knn
    package: str | None = None  # where its content goes, in Hydra's words

    @property
    def is_experiment(self) -> bool:
        return self.address.startswith("experiment/")

    def sections(self) -> RawConfig:
        """The content, in its package."""
        content = {key: value for key, value in self.content.items() if key != "defaults"}
        for part in reversed(re.findall(r"[^.]+", (self.package or "").removeprefix("_global_"))):
            content = {part: content}
        return content


def read_yaml(path: Path) -> Document:
    from ruamel.yaml.error import YAMLError

    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise ResampleError(f"{path.name}: the file is past the limit of {MOST_BYTES:,} bytes. {FOR_A_TABLE}")
        content = _load(text, path.name)
    except OSError as error:
        raise ResampleError(f"{path}: the config cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise Budget(path.name).refusal() from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        place = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or "it is not YAML"
        cause = re.sub(r" with value .*", "", cause, flags=re.DOTALL)  # a duplicate key's two values
        rule = BACKSLASHES if "escape" in cause else RULES
        raise ResampleError(f"{path.name}{f', line {place.line + 1}' if place else ''}: {cause}. {rule}") from None
    if not isinstance(content, dict | None):
        raise ResampleError(f"{path.name}: a config holds keys and values, such as `model: knn`. {FOR_A_TABLE}")
    header = PACKAGE_HEADER.match(text[:512].decode("utf-8-sig", "replace"))
    package = header[1] if header and header[1] != "_group_" else None
    return Document(checked_copy(content or {}, path.name), path.absolute().parent, package=package)


@lru_cache(maxsize=32)
def _load(text: bytes, name: str) -> object:
    """Remembered, as a program's every run reads the same few files. The caller copies it."""
    from ruamel.yaml import YAML

    budget = Budget(name)

    def measure(node: "Node", depth: int) -> None:
        """Aliases count each time that they are used, before `<<` can copy them."""
        budget.spend(node.value, depth)
        for item in () if isinstance(node.value, str) else node.value:
            for child in item if isinstance(item, tuple) else [item]:
                measure(child, depth + 1)

    budget.skim(text)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _plain_constructor()
    if (root := reader.compose(text)) is None:
        return None
    measure(root, 0)
    return reader.constructor.construct_document(root)


@cache
def _plain_constructor() -> type:
    """Makes only what JSON has. Dates, and codes such as 007, stay text."""
    from ruamel.yaml.constructor import SafeConstructor

    def integer(constructor: object, node: "Node") -> object:
        return node.value if re.match(r"0|.*_", node.value) and node.value != "0" else int(node.value)

    known = SafeConstructor.yaml_constructors
    kept = {tag: known[tag] for tag in [None, *(TAG + name for name in ("null", "bool", "float", "str", "seq", "map"))]}
    as_text = dict.fromkeys([TAG + "timestamp", TAG + "value"], known[TAG + "str"])
    return type("Plain", (SafeConstructor,), {"yaml_constructors": kept | as_text | {TAG + "int": integer}})


def to_yaml(config: Mapping[str, object]) -> str:
    """Text that `read_yaml` turns back into `config`."""
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output, writer.width = False, 100
    writer.dump(dict(config), text)
    return text.getvalue()
