"""Lanes of eight floats, so that one filter pass runs eight sets of parameters, and buffers of them.

A filter is a chain of dependent steps that leaves a processor's vector unit idle. With the parameters in lane
0 and a nudged copy in each other lane, the pass that gives the likelihood also gives its derivatives. LLVM
splits the vectors to suit any processor.

Buffers are bare pointers: they have no length and no bounds check, and cost nothing to pass. Kernels write
``np.intp(0)`` where a bare literal would make numba compile the callee a second time.
"""

from typing import Any

import numpy as np
from numba import types

from aodgrid.kernels.simd import Register, define, lanes_type

WIDTH = 8

#: In a kernel: `WIDTH` floats, or a pointer to the first of many floats or lanes.
Lanes = Any
Buffer = Any

_BYTES = 8 * WIDTH

spread, zeros, _ = Register.of(WIDTH)


def _recast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind,), (source,) = signature.args, arguments
    pointer = (
        context.make_array(kind)(context, builder, source).data if isinstance(kind, types.Array) else source
    )
    return builder.bitcast(pointer, context.get_value_type(signature.return_type))


#: ``floats(source)``: a buffer of lanes, or a contiguous float64 array that outlives the result, as floats.
floats = define("floats", lambda source: types.CPointer(types.float64), _recast, (types.Any,))
#: ``as_lanes(buffer)``: the floats of a `workspace` as a buffer of lanes.
as_lanes = define("as_lanes", lambda buffer: types.CPointer(lanes_type(WIDTH)), _recast, (types.CPointer,))
#: ``skip(buffer, count)``: the buffer from its element ``count`` on.
skip = define(
    "skip",
    lambda buffer, count: buffer,
    lambda context, builder, signature, arguments: builder.gep(arguments[0], [arguments[1]]),
    (types.CPointer, types.Integer),
)


def workspace(count: int) -> np.ndarray:
    """An array with room for ``count`` lanes, aligned as vector instructions need."""
    array = np.zeros((count + 1) * WIDTH)
    return array[-array.ctypes.data % _BYTES // 8 :][: count * WIDTH]
