"""What a job wants its user to know. Notes from many fits merge into one sentence for each kind."""

import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack

from resample_pipeline.errors import listed


@dataclass
class Notes:
    """A kind is a sentence of this package's own, with places for the `{names}` involved and their `{count}`."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, kind: str, name: str = "", count: int = 1) -> None:
        if count:
            self.counts[kind, name] += int(count)

    def say(self, sentence: str) -> None:
        """A note that is already whole, and may hold users' text."""
        self.add(sentence.replace("{", "{{").replace("}", "}}"))

    def merge(self, other: "Notes") -> None:
        """Its names are sorted, so that jobs whose fits met them in another order say the same."""
        kinds = list(dict.fromkeys(kind for kind, _ in other.counts))
        for kind, name in sorted(other.counts, key=lambda key: (kinds.index(key[0]), key[1])):
            self.add(kind, name, other.counts[kind, name])

    def __contains__(self, kind: str) -> bool:
        return any(kind == known for known, _ in self.counts)

    def sentences(self) -> list[str]:
        kinds: dict[str, dict[str, int]] = defaultdict(dict)
        for (kind, name), count in self.counts.items():
            kinds[kind][name] = count
        return [kind.format(names=listed(names), count=f"{sum(names.values()):,}") for kind, names in kinds.items()]


def warn_caller(sentence: str) -> None:
    """A Python warning that points at the line which called this package. Its decorators are contextlib's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    within = takewhile(lambda module: module.startswith(("resample_pipeline.", "contextlib")), modules)
    warnings.warn(sentence, stacklevel=len(list(within)) + 1)
