"""The config that a result keeps: every value filled in, so that it runs as it is from any folder."""

from typing import Any

from resample_pipeline.config.interpolation import escaped


def saved_tree(configs: list[dict[str, Any]], varied: list[dict[str, str]]) -> dict[str, Any]:
    """A sweep keeps what its jobs share at the top, and lists the rest under `sweep.job`."""
    shared = {key: value for key, value in configs[0].items() if all(own[key] == value for own in configs)}
    if len(configs) == 1:
        return dict(escaped(shared))
    jobs = [
        {"varied": words} | {key: value for key, value in own.items() if key not in shared}
        for own, words in zip(configs, varied, strict=True)
    ]
    return dict(escaped(shared | {"sweep": {"job": jobs}}))
