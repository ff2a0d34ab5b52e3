"""A number type for kernels that holds several floats side by side, in the lanes of a vector register.

A recursive filter cannot be vectorised along time, and the compiler does not vectorise it across series or
parameters. With this type it is written as for one of them, with `where` in place of ``if``. Arithmetic and
comparisons work on lanes and plain numbers alike. No lane affects another, and LLVM splits the vectors to
suit any processor. The functions here exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from aodgrid.core.internals import cgutils

_INDEX = ir.IntType(32)


class _Vector(types.Type):
    element: ir.Type

    def __init__(self, width: int) -> None:
        super().__init__(f"{type(self).__name__}{width}")
        self.width = width


class _Lanes(_Vector):
    element = ir.DoubleType()


class _Mask(_Vector):
    element = ir.IntType(1)


@register_model(_Lanes)
@register_model(_Mask)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.width))


def lanes_type(width: int) -> types.Type:
    return _Lanes(width)


def define(function: Any, typer: Any, emit: Callable[..., Any], *patterns: tuple[Any, ...]) -> Any:
    """Teach numba a function, given by name if it is new. This compiles far quicker than ``overload``.

    ``typer`` gives the type of the result from those of the arguments, and ``emit`` writes the instructions
    for arguments that match one of the ``patterns``.
    """
    if isinstance(name := function, str):

        def function(*_: object) -> None:
            raise TypeError(f"{name} works only inside a kernel.")

        function.__name__ = name
    type_callable(function)(lambda _: typer)
    for pattern in patterns:
        lower_builtin(function, *pattern)(emit)
    return function


def _common(x: Any, y: Any) -> Any:
    """The type in which two operands meet: lanes if either is, and else a float or an integer."""
    if isinstance(x, _Vector) or isinstance(y, _Vector):
        return x if isinstance(x, _Vector) else y
    return types.intp if isinstance(x, types.Integer) and isinstance(y, types.Integer) else types.float64


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """A value as the ``wanted`` type. A plain number is repeated in every lane."""
    if isinstance(kind, _Vector) or not isinstance(wanted, _Vector):
        return context.cast(builder, value, kind, wanted)
    blank = context.get_value_type(wanted)(None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, types.float64), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, wanted.width)(None))


def _binary(function: Any, typer: Any, work: Callable[..., Any], *patterns: tuple[Any, ...]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, common = zip(arguments, signature.args, strict=True), _common(*signature.args)
        return work(builder, *(_converted(context, builder, *pair, common) for pair in pairs))

    return define(function, typer, emit, *patterns)


def _unary(function: Any, work: Callable[..., Any]) -> Any:
    return define(
        function,
        lambda x: x if isinstance(x, _Lanes) else None,
        lambda context, builder, signature, arguments: work(builder, *arguments),
        (_Lanes,),
    )


def _lanes_of(x: Any, y: Any) -> Any:
    numbers = isinstance(x, _Lanes | types.Number) and isinstance(y, _Lanes | types.Number)
    return _common(x, y) if numbers and isinstance(_common(x, y), _Lanes) else None


def _mask_of(x: Any, y: Any) -> Any:
    return _Mask(_common(x, y).width) if _lanes_of(x, y) else None


def _arithmetic(instruction: str, builder: Any, x: Any, y: Any) -> Any:
    return getattr(builder, instruction)(x, y, flags=["contract"])


def _compare(sign: str, builder: Any, x: Any, y: Any) -> Any:
    return (builder.icmp_signed if isinstance(x.type, ir.IntType) else builder.fcmp_ordered)(sign, x, y)


def _extreme(sign: str, builder: Any, x: Any, y: Any) -> Any:
    return builder.select(_compare(sign, builder, y, x), y, x)


def _library(name: str, builder: Any, x: Any) -> Any:
    kind, name = ir.FunctionType(x.type, [x.type]), f"llvm.{name}.v{x.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def _quick_log(builder: Any, x: Any) -> Any:
    """``log(m 2ᵉ) = e log 2 + 2 (s + s³/3 + …)``, where ``s = (m - 1) / (m + 1)`` and m is from √½ to √2."""
    add, multiply = partial(_arithmetic, "fadd", builder), partial(_arithmetic, "fmul", builder)
    numbers, words = x.type, ir.VectorType(ir.IntType(64), x.type.count)
    bits = builder.bitcast(x, words)
    # These are the bits of √½. A double's exponent starts at bit 52.
    exponent = builder.ashr(builder.sub(bits, words(0x3FE6A09E667F3BCD)), words(52))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, words(52))), numbers)
    s = builder.fdiv(add(mantissa, numbers(-1.0)), add(mantissa, numbers(1.0)))
    square, series = multiply(s, s), numbers(0.0)
    for power in range(21, 0, -2):
        series = add(multiply(series, square), numbers(2 / power))
    doublings = builder.sitofp(builder.trunc(exponent, ir.VectorType(_INDEX, words.count)), numbers)
    found = add(multiply(doublings, numbers(math.log(2))), multiply(s, series))
    return builder.select(builder.fcmp_ordered("<", x, numbers(math.inf)), found, x)


def _where(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pairs = zip(arguments[1:], signature.args[1:], strict=True)
    return builder.select(
        arguments[0], *(_converted(context, builder, *pair, signature.return_type) for pair in pairs)
    )


def _anywhere(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word = ir.IntType(signature.args[0].width)
    return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], word), word(0))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> list[Any]:
    """Of ``array[first + lane, ...]`` for each lane. Lanes past the last row repeat it."""
    (array_type, index_type), size = signature.args[:2], context.get_value_type(types.intp)
    array = context.make_array(array_type)(context, builder, arguments[0])
    first, *others = (
        context.cast(builder, builder.extract_value(arguments[1], axis), kind, types.intp)
        for axis, kind in enumerate(index_type)
    )
    within, stride = size(0), size(1)
    for axis, index in enumerate(others, 1):
        length = builder.extract_value(array.shape, axis)
        within, stride = builder.add(builder.mul(within, length), index), builder.mul(stride, length)
    start, last = (
        builder.gep(array.data, [within]),
        builder.sub(builder.extract_value(array.shape, 0), size(1)),
    )
    rows = (_extreme("<", builder, builder.add(first, size(lane)), last) for lane in range(width))
    return [builder.gep(start, [builder.mul(row, stride)]) for row in rows]


def _gather(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, lanes = signature.args[0].dtype, context.get_value_type(signature.return_type)(None)
    for lane, address in enumerate(_addresses(context, builder, signature, arguments, lanes.type.count)):
        number = context.cast(builder, context.unpack_value(builder, kind, address), kind, types.float64)
        lanes = builder.insert_element(lanes, number, _INDEX(lane))
    return lanes


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The lanes of a flat array of doubles lie side by side, and one instruction reads them."""
    kind, numbers = signature.args[0], context.get_value_type(signature.return_type)
    if kind.ndim > 1 or kind.dtype != types.float64:
        return _gather(context, builder, signature, arguments)
    array = context.make_array(kind)(context, builder, arguments[0])
    first = context.cast(builder, builder.extract_value(arguments[1], 0), signature.args[1][0], types.intp)
    inside = builder.icmp_signed("<=", builder.add(first, first.type(numbers.count)), array.nitems)
    with builder.if_else(inside, likely=True) as (within, at_the_end):
        with within:
            address = builder.bitcast(builder.gep(array.data, [first]), numbers.as_pointer())
            read = builder.load(address, align=8), builder.block
        with at_the_end:
            gathered = _gather(context, builder, signature, arguments), builder.block
    lanes = builder.phi(numbers)
    lanes.add_incoming(*read)
    lanes.add_incoming(*gathered)
    return lanes


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, lanes = signature.args[0].dtype, signature.args[2]
    held = types.boolean if isinstance(lanes, _Mask) else types.float64
    addresses = _addresses(context, builder, signature, arguments, lanes.width)
    # Lanes past the last row go first, so that its own lane overwrites them.
    for lane in reversed(range(lanes.width)):
        number = builder.extract_element(arguments[2], _INDEX(lane))
        context.pack_value(builder, kind, context.cast(builder, number, held, kind), addresses[lane])
    return context.get_dummy_value()


def _fits(array: Any, index: Any) -> bool:
    return bool(array.layout == "C" and array.ndim == len(index))


def _spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _converted(context, builder, arguments[0], signature.args[0], signature.return_type)


def _zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes, (count,) = signature.return_type.dtype, arguments
    buffer = builder.alloca(context.get_value_type(lanes), size=count)
    cgutils.memset(builder, buffer, builder.mul(count, count.type(8 * lanes.width)), 0)
    return buffer


class Register(NamedTuple):
    """The functions that make lanes of one width.

    Attributes
    ----------
    spread : ``spread(number)``, the number in every lane
    zeros : ``zeros(count)``, a buffer of lanes on the stack, without bounds checks. Make none in a loop.
    load : ``load(array, (first, ...))``, an entry from each row of a C-ordered array, from ``first`` on
    """

    spread: Any
    zeros: Any
    load: Any

    @classmethod
    def of(cls, width: int) -> Self:
        lanes, indexed = _Lanes(width), (types.Array, types.BaseTuple)
        return cls(
            define("spread", lambda number: lanes, _spread, (types.Number,)),
            define("zeros", lambda count: types.CPointer(lanes), _zeros, (types.Integer,)),
            define("load", lambda array, index: lanes if _fits(array, index) else None, _load, indexed),
        )


_MIXED = (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)

for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _binary(_operator, _lanes_of, partial(_arithmetic, _instruction), *_MIXED)
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(getattr(operator, _name), _mask_of, partial(_compare, _sign), *_MIXED)
_binary(
    operator.and_,
    lambda x, y: x if isinstance(x, _Mask) and x == y else None,
    lambda builder, x, y: builder.and_(x, y),
    (_Mask, _Mask),
)
_unary(abs, partial(_library, "fabs"))

sqrt, log, exp = (_unary(name, partial(_library, name)) for name in ("sqrt", "log", "exp"))
#: The logarithm of NaN or of a number from 2.3e-308 up, in all lanes at once. `log` takes them one by one.
quick_log = _unary("quick_log", _quick_log)
#: As Python's ``min`` and ``max`` of two, where NaN in the first stays. They take plain numbers too, for
#: which numba would compile a function of its own.
minimum, maximum = (
    _binary(name, _common, partial(_extreme, sign), (types.Any, types.Any))
    for name, sign in (("minimum", "<"), ("maximum", ">"))
)
#: ``where(mask, x, y)``, as NumPy's.
where = define("where", lambda mask, x, y: _Lanes(mask.width), _where, (_Mask, types.Any, types.Any))
#: ``anywhere(mask)``: whether it holds in some lane.
anywhere = define("anywhere", lambda mask: types.boolean, _anywhere, (_Mask,))
#: ``lane(lanes, index)``: the float in one lane.
lane = define(
    "lane",
    lambda lanes, index: types.float64,
    lambda context, builder, signature, arguments: builder.extract_element(*arguments),
    (_Lanes, types.Integer),
)
#: ``store(array, (first, ...), lanes)``: the reverse of `Register.load`.
store = define(
    "store",
    lambda array, index, lanes: types.none if _fits(array, index) else None,
    _store,
    (types.Array, types.BaseTuple, _Vector),
)
