"""A number type for kernels that holds `WIDTH` series side by side, in the lanes of one vector register.

A recursive filter cannot be vectorised along time, and the compiler does not vectorise it across series. With
this type it is written as for one series, with `where` in place of ``if``. Arithmetic and comparisons work on
lanes and plain numbers alike. No lane affects another, so a result does not depend on which series share a
register. The functions here exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 4

_INDEX = ir.IntType(32)
_NUMBERS, _FLAGS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)


class _Vector(types.Type):
    def __init__(self, name: str, register: ir.VectorType) -> None:
        super().__init__(name)
        self.register = register


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.register)


_LANES, _MASK = _Vector("lanes", _NUMBERS), _Vector("mask", _FLAGS)


def _define(
    function: Any, typer: Callable[..., Any], emit: Callable[..., Any], *patterns: tuple[Any, ...]
) -> Any:
    """Teach numba a function, given by name if it is new. This compiles far quicker than ``overload``."""
    if isinstance(name := function, str):

        def function(*_: object) -> None:
            raise TypeError(f"{name} works only inside a kernel.")

        function.__name__ = name
    type_callable(function)(lambda _: typer)
    for pattern in patterns:
        lower_builtin(function, *pattern)(emit)
    return function


def _joined(builder: Any, numbers: list[Any]) -> Any:
    vector = _NUMBERS(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _INDEX(lane))
    return vector


def _on_lanes(work: Callable[..., Any]) -> Callable[..., Any]:
    """``work(builder, *vectors)``, where a plain number is repeated in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, _Vector)
            else _joined(builder, [context.cast(builder, value, kind, types.float64)] * WIDTH)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return work(builder, *vectors)

    return emit


def _unary(function: Any, work: Callable[..., Any]) -> Any:
    return _define(function, lambda x: _LANES if x == _LANES else None, _on_lanes(work), (_LANES,))


def _binary(function: Any, work: Callable[..., Any], result: _Vector = _LANES, of: _Vector = _LANES) -> Any:
    patterns = (of, of), (of, types.Number), (types.Number, of)
    return _define(function, lambda x, y: result if of in (x, y) else None, _on_lanes(work), *patterns)


def _library(name: str) -> Callable[..., Any]:
    def call(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_NUMBERS, [_NUMBERS])
        return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f64", (), kind), [vector])

    return call


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(sign, x, y)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.select(builder.fcmp_ordered(sign, y, x), y, x)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Of ``array[first + lane, ...]`` for each lane. Lanes past the last series repeat it."""
    (array_type, index_type), size = signature.args[:2], context.get_value_type(types.intp)
    array = context.make_array(array_type)(context, builder, arguments[0])
    first, *others = (
        context.cast(builder, builder.extract_value(arguments[1], axis), kind, types.intp)
        for axis, kind in enumerate(index_type)
    )
    last, addresses = builder.sub(builder.extract_value(array.shape, 0), size(1)), []
    for lane in range(WIDTH):
        row = builder.add(first, size(lane))
        place = builder.select(builder.icmp_signed("<", row, last), row, last)
        for axis, index in enumerate(others, 1):
            place = builder.add(builder.mul(place, builder.extract_value(array.shape, axis)), index)
        addresses.append(builder.gep(array.data, [place]))
    return addresses


def _gather(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, addresses = signature.args[0].dtype, _addresses(context, builder, signature, arguments)
    numbers = [context.unpack_value(builder, kind, address) for address in addresses]
    return _joined(builder, [context.cast(builder, number, kind, types.float64) for number in numbers])


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The lanes of a flat array of doubles lie side by side, and one instruction reads them."""
    kind = signature.args[0]
    if kind.ndim > 1 or kind.dtype != types.float64:
        return _gather(context, builder, signature, arguments)
    array = context.make_array(kind)(context, builder, arguments[0])
    first = context.cast(builder, builder.extract_value(arguments[1], 0), signature.args[1][0], types.intp)
    inside = builder.icmp_signed("<=", builder.add(first, first.type(WIDTH)), array.nitems)
    with builder.if_else(inside, likely=True) as (within, at_the_end):
        with within:
            address = builder.bitcast(builder.gep(array.data, [first]), _NUMBERS.as_pointer())
            read = builder.load(address, align=8), builder.block
        with at_the_end:
            gathered = _gather(context, builder, signature, arguments), builder.block
    lanes = builder.phi(_NUMBERS)
    lanes.add_incoming(*read)
    lanes.add_incoming(*gathered)
    return lanes


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, held = signature.args[0].dtype, types.boolean if signature.args[2] == _MASK else types.float64
    addresses = _addresses(context, builder, signature, arguments)
    # Lanes past the last series go first, so that its own lane overwrites them.
    for lane in reversed(range(WIDTH)):
        number = builder.extract_element(arguments[2], _INDEX(lane))
        context.pack_value(builder, kind, context.cast(builder, number, held, kind), addresses[lane])
    return context.get_dummy_value()


def _log(builder: Any, x: Any) -> Any:
    """``log(m 2ᵉ) = e log 2 + 2 (s + s³/3 + …)``, where ``s = (m - 1) / (m + 1)`` and m is from √½ to √2.

    LLVM's own logarithm calls the C library for one lane at a time.
    """
    add, multiply = _arithmetic("fadd"), _arithmetic("fmul")
    words = ir.VectorType(ir.IntType(64), WIDTH)
    bits = builder.bitcast(x, words)
    # These are the bits of √½. A double's exponent starts at bit 52.
    exponent = builder.ashr(builder.sub(bits, words(0x3FE6A09E667F3BCD)), words(52))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, words(52))), _NUMBERS)
    s = builder.fdiv(add(builder, mantissa, _NUMBERS(-1.0)), add(builder, mantissa, _NUMBERS(1.0)))
    square, series = multiply(builder, s, s), _NUMBERS(0.0)
    for power in range(21, 0, -2):
        series = add(builder, multiply(builder, series, square), _NUMBERS(2 / power))
    doublings = builder.sitofp(builder.trunc(exponent, ir.VectorType(_INDEX, WIDTH)), _NUMBERS)
    found = add(builder, multiply(builder, doublings, _NUMBERS(math.log(2))), multiply(builder, s, series))
    return builder.select(builder.fcmp_ordered("<", x, _NUMBERS(math.inf)), found, x)


def _fits(array: Any, index: Any) -> bool:
    return bool(array.layout == "C" and array.ndim == len(index))


for _name in ("add", "sub", "mul", "truediv"):
    for _operator in (_name, f"i{_name}"):
        _binary(getattr(operator, _operator), _arithmetic(f"f{_name[-3:]}"))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(getattr(operator, _name), _comparison(_sign), _MASK)
_binary(operator.and_, lambda builder, x, y: builder.and_(x, y), _MASK, _MASK)
_unary(abs, _library("fabs"))

sqrt, exp = (_unary(name, _library(name)) for name in ("sqrt", "exp"))
#: The natural logarithm of NaN, or of a number from 2.3e-308 up.
log = _unary("log", _log)
#: As Python's ``min`` and ``max``: NaN in the first argument stays.
minimum, maximum = _binary("minimum", _extreme("<")), _binary("maximum", _extreme(">"))
#: ``each(number)``: the number in every lane.
each = _define("each", lambda number: _LANES, _on_lanes(lambda _, vector: vector), (types.Number,))
#: ``where(mask, x, y)``, as NumPy's.
where = _define(
    "where",
    lambda mask, x, y: _LANES,
    _on_lanes(lambda builder, mask, x, y: builder.select(mask, x, y)),
    (_MASK, types.Any, types.Any),
)
#: ``anywhere(mask)``: whether it holds in some lane.
anywhere = _define(
    "anywhere",
    lambda mask: types.boolean,
    _on_lanes(
        lambda builder, mask: builder.icmp_unsigned(
            "!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0)
        )
    ),
    (_MASK,),
)
#: ``load(array, (first, ...))``: an entry of each series from ``first`` on, of a C-ordered array.
load = _define(
    "load",
    lambda array, index: _LANES if _fits(array, index) else None,
    _load,
    (types.Array, types.BaseTuple),
)
#: ``store(array, (first, ...), lanes)``: the reverse of `load`.
store = _define(
    "store",
    lambda array, index, lanes: types.none if _fits(array, index) else None,
    _store,
    (types.Array, types.BaseTuple, _Vector),
)
#: ``empty(count)``: a list of lanes without bounds checks. It lies on the stack, so make it outside loops.
empty = _define(
    "empty",
    lambda count: types.CPointer(_LANES),
    lambda context, builder, signature, arguments: builder.alloca(_NUMBERS, arguments[0]),
    (types.Integer,),
)
