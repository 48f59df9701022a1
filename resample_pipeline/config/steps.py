"""A step gives one key its value or, in a sweep, several."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from resample_pipeline.config.keys import CHOICES, Key, is_within, split_key
from resample_pipeline.config.options import Option
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import spelled_out


@dataclass(frozen=True)
class Step:
    key: Key
    options: list[Option]
    is_swept: bool

    def overrules(self, key: Key) -> bool:
        """Whether this step leaves nothing of an earlier sweep over `key`."""
        option = self.options[0]
        chooses_anew = len(key) == 1 and any(own[0] == key[0] for own in option.chosen)
        return chooses_anew or any(is_within(key, own) for own in option.everything())

    def without_words_for(self, later: "Step") -> Self:
        """A saved sweep's labels must not name a value that has since been overridden."""
        options = [
            replace(own, varied={key: text for key, text in own.varied.items() if not later.overrules(split_key(key))})
            if own.varied
            else own
            for own in self.options
        ]
        return replace(self, options=options)


def step_key(dotted: str) -> Key:
    """`model.name=knn` is another way to write `model=knn`."""
    key = split_key(dotted)
    return key[:1] if key[0] in CHOICES and key[1:] == ("name",) else key


def swept_keys(dotted: str, given: Any) -> Iterator[tuple[str, list[Any]]]:
    """The keys and their values under `sweep`, or under a part of it such as `sweep.resampling`."""
    if isinstance(given, dict):
        for name, inner in given.items():
            yield from swept_keys(f"{dotted}.{name}", inner)
        return
    if dotted == "sweep":
        raise ResampleError("sweep: this maps keys to lists of values, as in sweep: {resampling.k: [5, 10]}.")
    try:
        values = spelled_out(given)
    except ValueError as error:
        raise ResampleError(f"{dotted}: {error}") from None
    if values in ([], None):
        raise ResampleError(f"{dotted}: the list is empty. Give at least one value, or remove the key.")
    yield dotted.removeprefix("sweep."), values if isinstance(values, list) else [values]
