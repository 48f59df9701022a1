"""Pickling, for a model that holds the user's own code. It also finds out what any model is made of."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import cloudpickle

from resample_pipeline.portable.trusted import PACKAGE

INSTALLED = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Pickled:
    content: bytes
    objects: list[object]  # all that it holds, but for Python's own numbers, text and collections

    @property
    def packages(self) -> set[str]:
        """Those that it needs, as they are imported."""
        modules = {module for value in self.objects for module in _modules_of(value)}
        return {module.__name__.partition(".")[0] for module in modules if not _is_local(module)}


def pickled(value: object) -> Pickled:
    """Code that is not installed goes in whole, without its file's path."""
    objects: list[object] = []
    with ExitStack() as undo:

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, part: object) -> object:
                objects.append(part)
                for module in filter(_is_local, _modules_of(part)):
                    if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                        cloudpickle.register_pickle_by_value(module)
                        undo.callback(cloudpickle.unregister_pickle_by_value, module)
                if isinstance(part, FunctionType):  # or cloudpickle would start them with __file__
                    self.globals_ref.setdefault(id(part.__globals__), {"__name__": part.__module__})
                if isinstance(part, CodeType):
                    return self.dispatch_table[CodeType](part.replace(co_filename=Path(part.co_filename).name))
                if isinstance(part, ModuleType) and _is_local(part):
                    names = {name: item for name, item in vars(part).items() if not name.startswith("__")}
                    return ModuleType, (part.__name__,), names
                return super().reducer_override(part)

        Pickler(file := io.BytesIO()).dump(value)
    return Pickled(file.getvalue(), objects)


def _modules_of(value: object) -> Iterator[ModuleType]:
    if isinstance(value, ModuleType):
        yield value
    elif isinstance(value, type | FunctionType) and value.__module__ in sys.modules:
        yield sys.modules[value.__module__]


def _is_local(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    package = module.__name__.partition(".")[0]
    is_everywhere = package == PACKAGE or package in sys.stdlib_module_names
    return file is not None and not is_everywhere and INSTALLED.isdisjoint(Path(file).parts)
