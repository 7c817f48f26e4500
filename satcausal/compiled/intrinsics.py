"""Operations that Python cannot spell, written in LLVM's intermediate code."""

from typing import Any

import numba
from llvmlite import ir
from numba import extending

intrinsic: Any = extending.intrinsic  # its stubs miss that callers leave out the first argument
STOWED_WORDS = 384  # room for the largest named tuple that is stowed; `stow` asserts that it fits


@intrinsic
def stow(_context: Any, record: Any, memory: Any) -> Any:
    """Store a named tuple in an array of `STOWED_WORDS`, so that a kernel can take it by its address.

    The caller must keep the tuple's arrays alive.
    """

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        assert context.get_abi_sizeof(args[0].type) <= 8 * STOWED_WORDS
        start = context.make_array(memory)(context, builder, args[1]).data
        builder.store(args[0], builder.bitcast(start, args[0].type.as_pointer()))

    return numba.void(record, memory), generate


def fetcher(example: tuple) -> Any:
    """Make a function, for lean kernels, that reads a tuple of this type from where `stow` stored it."""

    def fetch(_context: Any, address: Any) -> Any:
        kind = numba.typeof(example)

        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.load(builder.inttoptr(args[0], context.get_value_type(kind).as_pointer()))

        return kind(address), generate

    return intrinsic(fetch)


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return numba.int64(word), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The position of the lowest set bit in a 64-bit word."""
    return numba.int64(word), lambda _c, builder, _s, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def stopped(_context: Any, flag: Any) -> Any:
    """Whether `Budget.run` has raised its flag. The load is atomic, so it stays inside the loop."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = builder.load_atomic(context.make_array(flag)(context, builder, args[0]).data, "monotonic", 1)
        return builder.icmp_unsigned("!=", value, value.type(0))

    return numba.boolean(flag), generate
