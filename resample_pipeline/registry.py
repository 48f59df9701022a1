"""Families, schemes and metrics by name: the built-in ones, and those that other packages add by entry point."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar, cast

from resample_pipeline.errors import ResampleError

Member = TypeVar("Member")


@dataclass(frozen=True, eq=False)
class Registry(Mapping[str, Member]):
    """A member is imported only when it is asked for, as imports are slow. No entry point replaces a built-in one."""

    group: str  # of the entry points, after "resample_pipeline."
    built_in: dict[str, str]  # "module:name", within this package

    def __getitem__(self, name: str) -> Member:
        if name in self.built_in:
            module, _, attribute = self.built_in[name].partition(":")
            return cast(Member, getattr(import_module(f"resample_pipeline.{module}"), attribute))
        entry = self.added()[name]
        try:
            return cast(Member, entry.load())
        except Exception as error:
            raise ResampleError(f'{self.group}: "{name}" cannot be loaded from {entry.value}: {error!r}.') from None

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.added()

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self.added())

    def __len__(self) -> int:
        return len(self.built_in | self.added())

    def added(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in _entry_points(self.group) if entry.name not in self.built_in}

    def package_of(self, name: object) -> dict[str, str]:
        """The name and version of the package that adds this member, if one does."""
        entry = None if name in self.built_in else self.added().get(str(name))
        return {entry.dist.name: entry.dist.version} if entry and entry.dist else {}


@cache
def _entry_points(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=f"resample_pipeline.{group}"))
