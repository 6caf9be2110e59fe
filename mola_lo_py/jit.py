"""How kernels are compiled and where the result is kept."""

import hashlib
import logging
import os
from collections.abc import Callable
from functools import cache, partial
from inspect import ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Fused multiply-add and reordered sums, but NaN and inf keep their meaning.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_digest_of_module: dict[str, str] = {}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk."""
    decorate = partial(numba.njit, function, nogil=True, **_OPTIONS)
    # Numba fixes a function's cache folder while decorating it; other users of Numba keep theirs.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / _digest(function))
    try:
        return cast(Function, decorate(cache=True))
    except RuntimeError:  # Nowhere is writable, so every process compiles anew.
        return cast(Function, decorate(cache=False))
    finally:
        numba.config.CACHE_DIR = theirs


def inlined(function: Function) -> Function:
    """A small piece that is compiled into the kernels that call it. Called from Python, it stays plain Python."""
    _digest(function)
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@cache
def for_any_layout(function: Callable[..., Any], element: DTypeLike, *others: Any) -> Any:
    """A kernel whose first argument is a 2D array, compiled so that no driver's format compiles anew on the robot."""
    any_layout = numba.types.Array(numba.from_dtype(element), 2, "A", readonly=True, aligned=False)
    return function.compile((any_layout, *others))  # type: ignore[attr-defined]


def cache_folder() -> Path:
    """Outside the installation, which may be read-only."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache) / "mola_lo_py"


def _digest(function: Callable[..., Any]) -> str:
    """Identify a kernel's source, that of the modules it calls into, and the constants it imports.

    Numba alone watches only the kernel's own file, and would run stale code after a callee changed.
    """
    module = function.__module__
    if module not in _digest_of_module:
        values = function.__globals__.values()
        imported = {each.__name__ if ismodule(each) else getattr(each, "__module__", None) for each in values}
        constants = [each for each in values if isinstance(each, int | float | slice)]
        callees = sorted(digest for name, digest in _digest_of_module.items() if name in imported)
        options = repr((callees, constants, sorted(_FAST_MATH), numba.config.BOUNDSCHECK))
        source = Path(function.__code__.co_filename).read_bytes()
        _digest_of_module[module] = hashlib.sha256(source + options.encode()).hexdigest()[:16]
    return _digest_of_module[module]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once. Numba sends this event only when its cache has no answer."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__ in _digest_of_module:
            self.said = True
            log.warning("Compiling kernels: under a minute, and only once if %s is writable.", cache_folder())

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
