"""The decorators that compile a function with numba.

`pipeline` shortens compiling by means of numba's internals, so it serves only the versions that it was
checked with. On any other version, plain `njit` compiles the same functions.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import extending

OLDEST_CHECKED, NEWEST_CHECKED = (0, 63), (0, 68)
IS_CHECKED = OLDEST_CHECKED <= numba.version_info.short <= NEWEST_CHECKED
if IS_CHECKED:
    from satcausal.compiled import pipeline

plain: Any = np.int64  # wrap a literal argument in this, or numba compiles the callee again for that value
SAVE_ERRORS: set[str] = set()  # why compiled code could not be cached in this process
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source_digest() -> str:
    """A hash of every source file of the package.

    numba's own stamp on cached code covers the kernel's file alone, not the helpers and constants compiled
    into it.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def can_cache() -> bool:
    """Whether numba finds a folder in which to keep the package's compiled code."""
    try:
        numba.njit(cache=True)(can_cache)
    except RuntimeError:
        return False
    return True


def _save_if_possible(save: Callable[..., None], *entry: Any) -> None:
    """Save compiled code. On a full disk, note the error and go on with the code in memory."""
    try:
        save(*entry)
    except OSError as error:
        SAVE_ERRORS.add(error.strerror or str(error))


def jit(function: Function, **options: Any) -> Function:
    """Compile on first call and cache on disk. The GIL is released, so `Budget.run` can watch the loop."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    options |= {"nogil": True, "error_model": "numpy"}
    kernel: Any
    if IS_CHECKED:
        kernel = pipeline.Kernel(function, options, _source_digest())
    else:
        function.__qualname__ += f"_{_source_digest()}"  # numba names the files of its cache by this
        kernel = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        kernel.enable_caching()
        with suppress(AttributeError):  # a later numba may name these otherwise
            kernel._cache.save_overload = partial(_save_if_possible, kernel._cache.save_overload)
    return cast(Function, kernel)


def inline(function: Function) -> Function:
    """`jit` for a small helper that LLVM must merge into its callers."""
    return jit(function, forceinline=True)


def lean(function: Function, **options: Any) -> Function:
    """`jit` without reference counts, for a kernel that allocates nothing and takes tuples of arrays."""
    return jit(function, _nrt=False, **options)


def lean_inline(function: Function) -> Function:
    return jit(function, _nrt=False, forceinline=True)


def lean_helper(function: Function, **options: Any) -> Function:
    """`lean` for a function that only other kernels call. It compiles faster, with no entry from Python."""
    register: Any = extending.register_jitable
    return cast(Function, register(_nrt=False, error_model="numpy", **options)(function))


def lean_inline_helper(function: Function) -> Function:
    return lean_helper(function, forceinline=True)


@cache  # it keeps the code alive
def _c_function(kernel: Any, signature: Any) -> Any:
    cfunc: Any = numba.cfunc  # its stubs miss `_nrt`
    compiled = partial(cfunc, signature, _nrt=False, error_model="numpy")
    with suppress(OSError, RuntimeError):  # the cache cannot be written
        return compiled(cache=True)(kernel.py_func)
    return compiled()(kernel.py_func)


def address_of(kernel: Any, signature: Any) -> int:
    """Compile a lean kernel as a C function. A caller that knows only its address need not compile it."""
    return int(kernel.address(signature) if IS_CHECKED else _c_function(kernel, signature).address)
