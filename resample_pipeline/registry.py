"""Families, schemes and metrics by name: the built-in ones, and those that other packages add by entry point."""

from collections.abc import ItemsView, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import TypeVar, cast

from resample_pipeline.errors import ResampleError

Member = TypeVar("Member", covariant=True)
# What an entry point of each group must be to one of these classes.
KINDS = {
    "models": ("a subclass", ["models.base:Family"]),
    "schemes": (
        "a subclass",
        [
            "schemes.base:SplitScheme",
            "schemes.draw_base:DataDraws",
            "schemes.draw_base:CoefficientDraws",
            "schemes.permutation:Permutation",
        ],
    ),
    "metrics": ("an instance", ["metrics.base:Metric"]),
}


@dataclass(frozen=True, eq=False)
class Registry(Mapping[str, Member]):
    """A member is imported only when it is asked for, as imports are slow. No entry point replaces a built-in one."""

    group: str  # of the entry points, after "resample_pipeline."
    built_in: dict[str, str]  # "module:name", within this package

    def __getitem__(self, name: str) -> Member:
        if name in self.built_in:
            return cast(Member, resolve_name(f"resample_pipeline.{self.built_in[name]}"))
        return cast(Member, self._load(self.added()[name]))

    def _load(self, entry: EntryPoint) -> object:
        subject = f'{entry.group}: "{entry.name}" ({entry.value})'
        fix = f"Mend or uninstall {entry.dist.name if entry.dist else 'its package'}."
        try:
            member = entry.load()
        except Exception as error:
            raise ResampleError(f"{subject} cannot be loaded: {error!r}. {fix}") from None
        relation, kinds = KINDS[self.group]
        bases = tuple(resolve_name(f"resample_pipeline.{kind}") for kind in kinds)
        is_class = isinstance(member, type)
        if is_class != (relation == "a subclass") or not issubclass(member if is_class else type(member), bases):
            raise ResampleError(f"{subject} must be {relation} of {' or '.join(b.__name__ for b in bases)}. {fix}")
        return member if is_class else replace(member, name=entry.name)  # a class gets its name from the config

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.added()

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self.added())

    def __len__(self) -> int:
        return len(self.built_in | self.added())

    def items(self) -> ItemsView[str, Member]:
        """Those that load, so that a broken entry point troubles only whoever asks for it."""
        members = {}
        for name in self:
            with suppress(ResampleError):
                members[name] = self[name]
        return members.items()

    def added(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in _entry_points(self.group) if entry.name not in self.built_in}

    def package_of(self, name: object) -> dict[str, str]:
        """The name and version of the package that adds this member, if one does."""
        entry = None if str(name) in self.built_in else self.added().get(str(name))
        return {entry.dist.name: entry.dist.version} if entry and entry.dist else {}


@cache
def _entry_points(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=f"resample_pipeline.{group}"))
