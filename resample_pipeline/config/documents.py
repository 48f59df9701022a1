"""Reading and writing YAML. Version 1.2 is used, in which `no`, `on` and `1:30` stay text."""

import io
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from resample_pipeline.config.keys import Tree
from resample_pipeline.config.limits import MOST_BYTES, Budget, checked_copy
from resample_pipeline.errors import ResampleError
from resample_pipeline.saving import escaped

TAG = "tag:yaml.org,2002:"
FOR_A_TABLE = "For a table, set data.path."


def read_yaml(path: Path) -> Tree:
    from ruamel.yaml.error import YAMLError

    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise ResampleError(f"{path.name}: the file is past the limit of {MOST_BYTES:,} bytes. {FOR_A_TABLE}")
        tree = _load(text, Budget(path.name))
    except OSError as error:
        raise ResampleError(f"{path}: the config cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise Budget(path.name).refusal() from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        place = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or "it is not YAML"
        cause = re.sub(r" with value .*", "", cause, flags=re.DOTALL)  # a duplicate key's two values
        raise ResampleError(
            f"{path.name}{f', line {place.line + 1}' if place else ''}: {cause}. A config is YAML saved as UTF-8, "
            "with plain spaces for indents and after colons, each key once, and quotes round text that holds symbols."
        ) from None
    if not isinstance(tree, dict | None):
        raise ResampleError(f"{path.name}: a config holds keys and values, such as `model: knn`. {FOR_A_TABLE}")
    return checked_copy(tree or {}, path.name)


def _load(text: bytes, budget: Budget) -> Any:
    from ruamel.yaml import YAML

    def measure(node: Any, depth: int) -> None:
        """Aliases count each time that they are used, before `<<` can copy them."""
        budget.spend(node.value, depth)
        for item in () if node.id == "scalar" else node.value:
            for child in item if node.id == "mapping" else [item]:
                measure(child, depth + 1)

    budget.skim(text)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _plain_constructor()
    if (root := reader.compose(text)) is None:
        return None
    measure(root, 0)
    return reader.constructor.construct_document(root)


@cache
def _plain_constructor() -> Any:
    """Makes only what JSON has. Dates, and codes such as 007, stay text."""
    from ruamel.yaml.constructor import SafeConstructor

    def integer(constructor: Any, node: Any) -> Any:
        return node.value if re.match(r"0|.*_", node.value) and node.value != "0" else int(node.value)

    known = SafeConstructor.yaml_constructors
    kept = {tag: known[tag] for tag in [None, *(TAG + name for name in ("null", "bool", "float", "str", "seq", "map"))]}
    as_text = dict.fromkeys([TAG + "timestamp", TAG + "value"], known[TAG + "str"])
    return type("Plain", (SafeConstructor,), {"yaml_constructors": kept | as_text | {TAG + "int": integer}})


def to_yaml(tree: Mapping[str, Any]) -> str:
    """Text that `read_yaml` and interpolation turn back into `tree`."""
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output, writer.width = False, 100
    writer.dump(escaped(dict(tree)), text)
    return text.getvalue()
