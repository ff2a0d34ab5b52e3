import gc

import numpy as np
import pytest
from numba import TypingError

from aodgrid.kernels import compiler
from aodgrid.kernels.jit import inner, lean


def squares_kernel():
    @inner()
    def square(x):
        return x * x

    @inner()
    def doubled_square(x):
        return square(x) + square(-x)

    def fill(values, out):
        for i in range(values.size):
            out[i] = doubled_square(values[i])

    # A closure's cache would never be found again.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("numba.core.dispatcher.Dispatcher.enable_caching", lambda self: None)
        return lean()(fill), square


@pytest.mark.parametrize("overriding", [True, False])
def test_lean_kernels_run_whether_or_not_numba_can_be_overridden(monkeypatch, overriding):
    if not overriding:
        monkeypatch.setattr(compiler, "_can_override", lambda _: False)
    (fill, square), values, out = squares_kernel(), np.arange(-5.0, 32), np.empty(37)
    fill(values, out)
    np.testing.assert_array_equal(out, 2 * values**2)
    # If this fails, a new numba has moved what `compiler` overrides, and compiling takes twice as long.
    (compiled,) = square.overloads.values()
    assert isinstance(compiled.library, compiler._InnerLibrary) == overriding


def test_the_collector_runs_again_after_a_kernel_fails_to_compile():
    with pytest.raises(TypingError):
        squares_kernel()[0]("no array", None)
    assert gc.isenabled()
