"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from aodgrid.core.caches import spare_cache
from aodgrid.kernels.compiler import lean_compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# numba compiles a kernel again for each literal that it is called with. These casts prevent that.
whole: Any = np.intp
truth: Any = np.bool_

_USUAL: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """``numba.njit`` that releases the GIL, divides like NumPy and caches on disk.

    numba keeps the cache beside the source, or in the user's cache folder where that is read-only. Where both
    are, it goes among the temporary files. numba notices a change only in the kernel's own file, not in
    another file whose kernels it calls.
    """

    def compiled(function: Function) -> Function:
        compile_ = partial(numba.njit, function, **_USUAL, **options)
        # numba raises RuntimeError if it finds no folder to write to.
        with suppress(RuntimeError):
            return cast("Function", compile_(cache=True))
        config: Any = numba.config
        usual = config.CACHE_DIR
        try:
            config.CACHE_DIR = str(spare_cache("numba"))
            return cast("Function", compile_(cache=True))
        except (OSError, RuntimeError):
            return cast("Function", compile_())
        finally:
            config.CACHE_DIR = usual

    return compiled


def lean(*, vectorize: bool = True, **options: Any) -> Callable[[Function], Function]:
    """A `kernel` of plain loops, which compiles much sooner.

    It may make no array and return none, and each variable must keep one type. A kernel that works on lanes
    is in vectors already, and compiles sooner still if the compiler does not try to ``vectorize`` it.
    """
    return kernel(pipeline_class=lean_compiler(inner=False, vectorize=vectorize), _nrt=False, **options)


def inner(**options: Any) -> Callable[[Function], Function]:
    """A function that only `lean` kernels call, and that is compiled and cached as a part of them."""
    options |= _USUAL | {"_nrt": False, "no_cpython_wrapper": True}
    compile_: Any = numba.njit(pipeline_class=lean_compiler(inner=True, vectorize=False), **options)
    return cast("Callable[[Function], Function]", compile_)
