"""Four doubles as one numba value, so that a kernel is vectorised by construction.

LLVM's loop vectoriser gives up on short loops, on `exp` and on arrays that might overlap. `Lanes`
take + - * /, comparisons (which give masks) and `abs`, mix with scalars, and become whatever vector
instructions the processor has. Loads and stores are unchecked: pad arrays to a multiple of WIDTH.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 4
type Lanes = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


class MaskType(types.Type):
    def __init__(self) -> None:
        super().__init__("Mask")


_lanes, _mask = LanesType(), MaskType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLAGS))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (_lanes, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)([0] * WIDTH))


def _widening(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return lower


def _binary(operation: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        numeric = all(isinstance(kind, LanesType | types.Number) for kind in (left, right))
        return result if numeric and _lanes in (left, right) else None

    type_callable(operation)(lambda _: typer)
    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(operation, *pair)(_widening(emit))


def _unary(operation: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda x: _lanes if x == _lanes else None)
    lower_builtin(operation, LanesType)(_widening(emit))


def _llvm(builder: Any, name: str, x: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [x])


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, name)(x, y, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(symbol, x, y)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _lanes, _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), _lanes, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _binary(getattr(operator, _name), _mask, _comparison(_symbol))
_unary(operator.neg, lambda builder, x: builder.fneg(x))
_unary(abs, lambda builder, x: _llvm(builder, "fabs", x))


def _fold(builder: Any, x: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for order in [2, 3, 0, 1], [1, 0, 3, 2]:
        x = combine(x, builder.shuffle_vector(x, x, ir.VectorType(_INDEX, WIDTH)(order)))
    return builder.extract_element(x, _INDEX(0))


def _pick(builder: Any, symbol: str, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(symbol, x, y), x, y)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True))
    else:
        pairs = [(values[1], index_kind)]
    indices = [context.cast(builder, value, source, types.intp) for value, source in pairs]
    item = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(item, _DOUBLES.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The WIDTH doubles from `array[index]` on. The index is a number or a tuple."""
    return _lanes(array, index), lambda c, b, s, v: b.load(_pointer(c, b, s, v), align=8)


@intrinsic
def store(_: Any, array: Any, index: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = _widen(context, builder, values[2], signature.args[2])
        builder.store(wide, _pointer(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, index, x), emit


@intrinsic
def splat(_: Any, x: Any) -> Any:
    """A scalar in every lane."""
    return _lanes(x), _widening(lambda builder, x: x)


@intrinsic
def pack(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = _DOUBLES(ir.Undefined)
        for index, value in enumerate(values):
            x = builder.insert_element(x, value, _INDEX(index))
        return x

    return _lanes(*[types.float64] * WIDTH), emit


@intrinsic
def lane(_: Any, x: Any, index: Any) -> Any:
    return types.float64(x, types.int64), lambda c, b, s, v: b.extract_element(*v)


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    return _lanes(mask, x, y), _widening(lambda builder, *values: builder.select(*values))


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    word = ir.IntType(WIDTH)
    emit = _widening(lambda b, mask: b.icmp_unsigned("!=", b.bitcast(mask, word), word(0)))
    return types.boolean(mask), emit


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    return _lanes(x, y), _widening(lambda builder, x, y: _pick(builder, ">", x, y))


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    return _lanes(x, y), _widening(lambda builder, x, y: _pick(builder, "<", x, y))


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _lanes(x), _widening(lambda builder, x: _llvm(builder, "sqrt", x))


@intrinsic
def total(_: Any, x: Any) -> Any:
    return types.float64(x), _widening(lambda builder, x: _fold(builder, x, builder.fadd))


@intrinsic
def largest(_: Any, x: Any) -> Any:
    emit = _widening(lambda b, x: _fold(b, x, lambda p, q: _pick(b, ">", p, q)))
    return types.float64(x), emit


@intrinsic
def shift_bits(_: Any, x: Any, places: Any) -> Any:
    """Each lane's bits moved left, or right if `places` is negative: the way to its exponent."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.args[1].literal_value
        shift = builder.shl if count > 0 else builder.lshr
        moved = shift(builder.bitcast(values[0], _WORDS), _WORDS([abs(count)] * WIDTH))
        return builder.bitcast(moved, _DOUBLES)

    return (_lanes(x, places), emit) if isinstance(places, types.IntegerLiteral) else None


@intrinsic
def merge_bits(_: Any, x: Any, y: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        merged = builder.or_(builder.bitcast(x, _WORDS), builder.bitcast(y, _WORDS))
        return builder.bitcast(merged, _DOUBLES)

    return _lanes(x, y), _widening(emit)
