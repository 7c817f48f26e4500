"""The one C function through which a `Scorer` reaches any kind of fit, compiled or in Python.

    fit(state, job, part, child, parents, their number, floor, gains, their number)

Calling by address lets a search be compiled once for all scores, and compiles only the fits in use.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from satcausal.compiled import intrinsic, lean, stow

Parents = NDArray[np.int32]
# The jobs. `FIT` returns the family's fit. `ADDITIONS` adds to each finite `gains[v]` the change with v as
# one more parent; a sum that cannot pass `floor` may become minus infinity. `REMOVALS` adds to `gains[j]` the
# change without parent j and returns 1, or returns 0 if it has no quicker way than one `FIT` for each.
FIT, ADDITIONS, REMOVALS = range(3)

_WORD, _REAL = numba.int64, numba.float64
_POINTER: Any = numba.types.CPointer
SIGNATURE = _REAL(_WORD, _WORD, _WORD, _WORD, _POINTER(numba.int32), _WORD, _REAL, _POINTER(_REAL), _WORD)
IN_PYTHON = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * 6, ctypes.c_double, *[ctypes.c_int64] * 2)


@intrinsic
def call_fit(_context: Any, address: Any, arguments: Any) -> Any:
    """Call the function at `address` with a tuple of arguments, in which arrays stand as their addresses."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], at) for at in range(len(arguments))]
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return _REAL(address, arguments), generate


@intrinsic
def array_at(_context: Any, pointer: Any, length: Any) -> Any:
    """`numba.carray`, which lean kernels may not call."""
    kind = pointer.dtype[::1]

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        step = context.get_constant(numba.intp, pointer.dtype.bitwidth // 8)
        context.populate_array(
            array, data=args[0], shape=[args[1]], strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()

    return kind(pointer, length), generate


@lean
def stow_state(state: tuple, memory: NDArray[np.int64]) -> None:
    """Write the tuple into `memory`, whose address is then the `state` argument of a fit."""
    stow(state, memory)


def nothing(dimensions: int, kind: type = np.float64) -> NDArray:
    """An empty array, for a field that is not in use."""
    return np.empty((0,) * dimensions, kind)
