"""Eight floats as one value in a kernel, held in SIMD registers.

The recursions loop over a handful of states and a few dozen nodes. numba's own vectoriser spends longer
entering loops that short than running them, so the kernels take eight nodes at a time, explicitly.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

intrinsic: Callable[[Any], Any] = extending.intrinsic  # whose functions lose their first argument

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


@register_jitable
def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _as_lanes(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0)), [0] * WIDTH)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    places = [context.cast(builder, value, kind, types.intp) for value, kind in index]
    first = cgutils.get_item_pointer(context, builder, array_type, array, places)
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The eight floats that start at `array[index]`. The last axis must be contiguous and padded."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return _LANES(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.none(array, index, _LANES), generate


@intrinsic
def add_to(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        before = builder.load(address, align=8, typ=_VECTOR)
        builder.store(builder.fadd(before, args[2], flags=["contract"]), address, align=8)

    return types.none(array, index, _LANES), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One float in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, args: _as_lanes(builder, args[0])


@intrinsic
def at_most_one(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = _VECTOR([1.0] * WIDTH)
        return builder.select(builder.fcmp_ordered("<", args[0], one), args[0], one)

    return _LANES(_LANES), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            low, high = (_shuffle(builder, vector, [*range(at, at + half)]) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_LANES), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    type_callable(operation)(lambda _: lambda left, right: _LANES if (left, right) in pairs else None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*(_as_lanes(builder, arg) for arg in args), flags=["contract"])

    for pair in pairs:
        lower_builtin(operation, *pair)(generate)


for _name, _instruction in {"add": "fadd", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
