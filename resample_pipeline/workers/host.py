"""The settings of the whole process that a job borrows. Jobs may overlap in threads, so the last one restores them."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from threading import RLock

import numpy as np
from threadpoolctl import ThreadpoolController

FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning)
FALSE_ALARM = "X does not have valid feature names, but LGBM"  # LightGBM 4.6 makes names up, and then misses them
Caught = set[tuple[str, str]]  # warnings, by the name of their category and their message
SklearnConfig = dict[str, object]

caught: ContextVar[Caught | None] = ContextVar("caught", default=None)  # of the job that this thread works for


class _InAJob(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return caught.get() is not None


class JobWarning(Warning, metaclass=_InAJob):
    """In a filter, it stands for every warning in a job's threads, and for none in the host program's."""


def _route(show: Callable[..., None], message: Warning | str, category: type[Warning], *place: object) -> None:
    if str(message).startswith(FALSE_ALARM):
        return
    if (found := caught.get()) is None:
        show(message, category, *place)
    elif not issubclass(category, FOR_PROGRAMMERS):
        found.add((category.__name__, str(message)))


@lru_cache(maxsize=1)
def _controller(_modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


def _libraries(kind: str) -> ThreadpoolController:
    return _controller(len(sys.modules)).select(user_api=kind)


class _Loan(ContextDecorator):
    def __init__(self) -> None:
        self._lock, self._undo = RLock(), ExitStack()
        self._borrowers = self._blas_libraries = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._borrowers:
                self._begin()
            blas = _libraries("blas")
            if len(blas) > self._blas_libraries:  # an import may have loaded another
                self._undo.enter_context(blas.limit(limits=1))
                self._blas_libraries = len(blas)
            self._borrowers += 1

    def _begin(self) -> None:
        self._undo.enter_context(warnings.catch_warnings())
        warnings.showwarning = partial(_route, warnings.showwarning)
        if autologging := sys.modules.get("mlflow.utils.autologging_utils"):  # only the host can have turned it on
            self._undo.enter_context(autologging.disable_autologging())

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._borrowers -= 1
            if not self._borrowers:
                self._blas_libraries = 0
                self._undo.close()


borrowed = _Loan()


@contextmanager
def quiet_arithmetic() -> Iterator[None]:
    """One BLAS thread, which is far faster on small blocks; and NaN without a warning, as it is a value here."""
    with borrowed, _libraries("openmp").limit(limits=1), np.errstate(all="ignore"):
        yield


@contextmanager
def catching_warnings() -> Iterator[Caught]:
    """Those of this thread and of the workers that it starts, whatever the host's filters say."""
    token = caught.set(found := Caught())
    try:
        with borrowed:
            warnings.simplefilter("always", JobWarning)
            yield found
    finally:
        caught.reset(token)


def pass_on(given: Caught) -> None:
    """Adds warnings from another process, or from an earlier attempt, to those of this thread's job."""
    if (found := caught.get()) is not None:
        found.update(given)


def sklearn_config() -> SklearnConfig:
    """It is local to a thread, so workers must be handed it."""
    if "sklearn" not in sys.modules:
        return {}
    import sklearn

    return dict(sklearn.get_config())


def adopt_sklearn_config(config: SklearnConfig) -> None:
    if config:
        import sklearn

        sklearn.set_config(**config)


def start_thread(found: Caught | None, config: SklearnConfig) -> None:
    """Gives a worker thread those settings of its job that belong to one thread."""
    _libraries("openmp").limit(limits=1)
    np.seterr(all="ignore")
    caught.set(found)
    adopt_sklearn_config(config)


@contextmanager
def environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Sets those of these variables that the user has not, for the length of the block."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
