"""What composing must know about keys. Their types and defaults are the schema's."""

from resample_pipeline.errors import ResampleError

Key = tuple[str, ...]
RawConfig = dict[str, object]  # a config or a section, before the schema has checked it

CHOICES = ("data", "model", "resampling", "uncertainty")  # the sections that a name chooses
SHORTHANDS = {
    **dict.fromkeys(CHOICES, "name"),
    **dict.fromkeys(["assessment", "interval", "ensemble"], "method"),
    "study": "datasets",
    "plots": "show",
    "tracking": "enabled",
}
SOURCES = ("name", "path", "simulate", "_target_")  # the keys that say what a section is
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
    return len(key) > 2 or key in (("model", "grid"), ("model", "space")) or (len(key) == 2 and key[0] == "at")


def is_choice(key: Key) -> bool:
    """Whether the key says which data set, model or scheme is meant."""
    return (key[0] in CHOICES and key[1:] == ("name",)) or key in (("data", "path"), ("model", "_target_"))


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def value_at(value: object, key: Key, absent: object = None) -> object:
    for part in key:
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and part in value:
            value = value[part]
        else:
            return absent
    return value


def section_at(config: RawConfig, key: Key) -> RawConfig:
    """Empty where the config holds no mapping."""
    return section if isinstance(section := value_at(config, key), dict) else {}
