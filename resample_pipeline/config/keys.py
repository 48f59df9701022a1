"""What composing must know about keys. Their types and defaults are the schema's."""

from typing import Any

from resample_pipeline.errors import ResampleError

Key = tuple[str, ...]
Tree = dict[str, Any]

CHOICES = ("data", "model", "resampling", "uncertainty")  # the sections that a name chooses
SHORTHANDS = {
    **dict.fromkeys(CHOICES, "name"),
    **dict.fromkeys(["assessment", "interval", "ensemble"], "method"),
    "study": "datasets",
    "plots": "show",
    "tracking": "enabled",
}
PATHS = (("data", "path"), ("assessment", "path"))
# The last part of these sections' keys is the user's own word, which may hold dots: at.small.Sepal.Length.
DEPTHS = {"statistics": 2, "at": 3, "model": 3, "tracking": 3}
HYDRA_COUNTERPARTS = {
    **dict.fromkeys(["run", "sweep", "output_subdir"], "--out DIR"),
    "launcher": "execution.engine and execution.workers",
    "sweeper": "the sweep key",
    "mode": "a comma list, which sweeps by itself",
    "searchpath": "--config-dir",
    "job": "name and tracking.run_name",
}


def split_key(dotted: str) -> Key:
    refuse_hydra_key(dotted)
    return tuple(dotted.split(".", DEPTHS.get(dotted.partition(".")[0], 4) - 1))


def refuse_hydra_key(dotted: str) -> None:
    head, topic, *_ = [*dotted.replace("/", ".").split("."), ""]
    if head == "hydra":
        counterpart = HYDRA_COUNTERPARTS.get(topic, "--out for files, and execution for workers")
        raise ResampleError(f"{dotted}: Hydra's own settings have no effect here. Use {counterpart}.")


def is_whole(key: Key) -> bool:
    """Whether a mapping replaces the one in place. Others merge into it, key by key."""
    return len(key) > 2 or key == ("model", "grid") or (key[0] == "at" and len(key) == 2)


def is_choice(key: Key) -> bool:
    """Whether the key says which data set, model or scheme is meant."""
    return (key[0] in CHOICES and key[1:] == ("name",)) or key == ("data", "path")


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def holds(tree: Any, key: Key) -> bool:
    return not key or (isinstance(tree, dict) and key[0] in tree and holds(tree[key[0]], key[1:]))


def value_at(tree: Any, key: Key) -> Any:
    """None where the tree does not hold the key."""
    for part in key:
        tree = tree.get(part) if isinstance(tree, dict) else None
    return tree
