"""Eight 64-bit values as one numba type. LLVM maps it to whatever vector registers the machine has.

The search's loops are too short for LLVM to vectorise by itself.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike, NDArray

from satcausal.compiled import intrinsic

WIDTH = 8  # fills the widest registers, of 512 bits
_WORDS, _FLOATS = ir.VectorType(ir.IntType(64), WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, _FLOATS if vector.element == types.float64 else _WORDS)


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray:
    """A flat array of 64-bit values whose vectors do not straddle cache lines."""
    padded = np.zeros(size + WIDTH, dtype=dtype)
    return padded[-padded.ctypes.data // 8 % WIDTH :][:size]


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(_Vector(array_type.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index], source_etype=vector)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """The `index`-th vector of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, *args), align=8, typ=vector)

    return _Vector(array.dtype)(array, types.int64), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the `index`-th vector of a contiguous array."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)

    return types.void(array, types.int64, vector), generate


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    """A vector of eight copies."""
    element = types.float64 if isinstance(value, types.Float) else types.int64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, args[0], _INDEX(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, WIDTH)([0] * WIDTH))

    return _Vector(element)(element), generate


@intrinsic
def first(_typing: Any, vector: Any) -> Any:
    return vector.element(vector), lambda _c, builder, _s, args: builder.extract_element(args[0], _INDEX(0))


@intrinsic
def any_set(_typing: Any, words: Any) -> Any:
    """Whether any bit of the vector is set."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.icmp_unsigned("!=", args[0], _WORDS([0] * WIDTH)), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(words), generate


@intrinsic
def where(_typing: Any, bits: Any, chosen: Any, otherwise: Any) -> Any:
    """Elements of `chosen` where the lowest eight bits are set, and of `otherwise` elsewhere."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.bitcast(builder.trunc(args[0], ir.IntType(WIDTH)), _FLAGS), *args[1:])

    return chosen(types.int64, chosen, otherwise), generate


@intrinsic
def total(_typing: Any, floats: Any) -> Any:
    """The sum of the elements, added pairwise."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        terms = [builder.extract_element(args[0], _INDEX(at)) for at in range(WIDTH)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = [builder.fadd(a, b) for a, b in zip(terms[:half], terms[half:], strict=True)]
        return terms[0]

    return types.float64(floats), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    """Make a Python operator apply this LLVM instruction to two vectors."""

    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda _c, builder, _s, args: getattr(builder, instruction)(*args)

    def on_vectors(left: Any, right: Any) -> Any:
        return apply(left, right)

    @overload(symbol, jit_options={"forceinline": True})
    def _choose(left: Any, right: Any) -> Any:
        return on_vectors if isinstance(left, _Vector) else None


for _symbol, _instruction in {
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.add: "fadd",
}.items():
    _define(_symbol, _instruction)
