"""numba's pipeline, made to do each piece of work once.

Left alone, numba gives every helper an entry from Python, optimises it and turns it into machine code, and
then does so again inside each caller, at every depth. Here a helper stays as LLVM's intermediate code, and
only the kernel that Python calls is optimised, with all its helpers linked in.

This leans on numba's internals, so `decorators` imports it only on the versions that it was checked with.
"""

import copy
import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.registry import CPUDispatcher
from numba.core.types import CompileResultWAP

from satcausal.compiled.cache import StampedCache


def _optimise_definitions(generator: Any, module: Any, **options: Any) -> None:
    """Optimise each defined function. numba also builds passes for those that are only declared."""
    module.data_layout = generator._data_layout
    for function in module.functions:
        if not function.is_declaration:
            passes, builder = generator._function_pass_manager(**options)
            passes.run(function, builder)


class _HelperLibrary(JITCodeLibrary):
    """Code that is only ever linked into other code."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(copy.copy(generator), name)
        self.codegen.set_env = lambda *_: None  # it would write into machine code, and there is none

    def _optimize_functions(self, module: Any) -> None:
        _optimise_definitions(self.codegen, module, opt=1)  # only enough to shrink what callers must link

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        _optimise_definitions(self.codegen, module)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks the arguments, and is long
                function.attributes.update({"noinline", "optnone"})
        super().add_ir_module(module)


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


# numba hashes only the names of the options, which all flags share, but first works out every value.
_HASH_OF_FLAGS = hash(Flags())


def _same_flags(flags: Any, other: Any) -> bool:
    """Compare quickly. numba rebuilds both sets of options, which takes a tenth of its compile time."""
    return isinstance(other, Flags) and flags._values == other._values


class _Pipeline(Compiler):
    """numba's compiler with these savings. Its global lock keeps them from affecting other code."""

    def compile_extra(self, function: Any) -> Any:
        generator = self.state.targetctx.codegen()
        self.state.library = _KernelLibrary(generator, function.__qualname__)
        self.state.library.enable_object_caching()
        with ExitStack() as settings:
            settings.enter_context(_replaced(generator, "_library_class", _HelperLibrary))
            settings.enter_context(_replaced(Flags, "__eq__", _same_flags))
            settings.enter_context(_replaced(Flags, "__hash__", lambda _: _HASH_OF_FLAGS))
            if gc.isenabled():  # each collection would walk all of numba's and pandas' objects
                gc.disable()
                settings.callback(gc.enable)
            result = super().compile_extra(function)
        for environment in result._find_referenced_environments():  # as numba does on loading from its cache
            generator.set_env(environment.env_name, environment)
        return result


class Kernel(CPUDispatcher):
    """A compiled function. Other kernels that call it get its `helper`, made from the same source."""

    def __init__(self, function: Any, options: dict[str, Any], stamp: str) -> None:
        """Cached code serves only if it was saved with the same `stamp`."""
        entries = {"nopython": True, "no_cfunc_wrapper": options.get("_nrt", True)}  # see `address`
        super().__init__(function, targetoptions=options | entries, pipeline_class=_Pipeline)
        self._stamp = stamp

    def enable_caching(self) -> None:
        self._cache = StampedCache(self.py_func, self._stamp)

    def address(self, signature: Any) -> Any:
        """Return the address of the kernel's entry from C, which only lean kernels have."""
        return CompileResultWAP(self.get_compile_result(signature)).__wrapper_address__()

    @cached_property
    def helper(self) -> Any:
        no_entries = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return CPUDispatcher(self.py_func, targetoptions=self.targetoptions | no_entries)

    def __reduce__(self) -> Any:
        return str(self.py_func.__qualname__)  # pickled by name, as a plain function is

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self.helper)
