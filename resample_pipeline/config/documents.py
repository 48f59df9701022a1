"""Reading and writing YAML. Version 1.2 is used, in which `no`, `on` and `1:30` stay text."""

import datetime
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resample_pipeline.errors import ResampleError

MOST_BYTES = 200_000
MOST_VALUES = 100_000
MOST_DEPTH = 20


def read_yaml(path: Path) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        if path.stat().st_size > MOST_BYTES:
            raise ResampleError(
                f"{path.name}: a config is limited to {MOST_BYTES:,} bytes. For a table, set data.path."
            )
        tree = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise ResampleError(f"{path}: the config cannot be read: {error.strerror}.") from None
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        place = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or "it is not YAML"
        raise ResampleError(
            f"{path.name}{f', line {place.line + 1}' if place else ''}: {cause}. "
            "A config is YAML saved as UTF-8, with spaces for indents and each key once."
        ) from None
    if not isinstance(tree, dict | None):
        raise ResampleError(
            f"{path.name}: a config holds keys and values, such as `model: knn`. For a table, set data.path."
        )
    return checked_copy(tree or {}, path.name)


def checked_copy(tree: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Plain dicts and lists with text for keys, within the limits. Aliases count each time that they are used."""
    seen = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal seen
        seen += 1
        if seen > MOST_VALUES or depth > MOST_DEPTH:
            raise ResampleError(f"{source}: a config is limited to {MOST_VALUES:,} values, nested {MOST_DEPTH} deep.")
        if isinstance(value, Mapping):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        return str(value) if isinstance(value, Path | datetime.date) else value

    return dict(copy(tree, 0))


def to_yaml(tree: Mapping[str, Any]) -> str:
    """Text that `read_yaml` and interpolation turn back into `tree`."""
    from ruamel.yaml import YAML

    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        if isinstance(value, list):
            return [escaped(item) for item in value]
        return value.replace("${", r"\${") if isinstance(value, str) else value

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output, writer.width = False, 100
    writer.dump(escaped(dict(tree)), text)
    return text.getvalue()
