"""The config that a result keeps: every value filled in, so that it runs as it is from any folder."""

import re
from typing import Any


class Reference(str):
    """Text whose `${...}` is saved in place of a secret, to be resolved again."""


def escaped(value: Any) -> Any:
    """A value whose text interpolation gives back as it is."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    if isinstance(value, Reference):
        return str(value)
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) and "${" in value else value


def saved_tree(configs: list[dict[str, Any]], varied: list[dict[str, str]]) -> dict[str, Any]:
    """A sweep keeps what its jobs share at the top, and lists the rest under `sweep.job`."""
    shared = {key: value for key, value in configs[0].items() if all(job[key] == value for job in configs)}
    if len(configs) == 1:
        return dict(escaped(shared))
    jobs = [
        {"varied": words} | {key: value for key, value in config.items() if key not in shared}
        for config, words in zip(configs, varied, strict=True)
    ]
    return dict(escaped(shared | {"sweep": {"job": jobs}}))
