"""Digests of everything that a saved row depends on, so that a changed study reuses no stale row."""

import hashlib
import inspect
import os
import platform
import sys
import sysconfig
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from satcausal.fitted.model import Model
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork

PACKAGE = Path(__file__).parent.parent
_INSTALLED = (f"{PACKAGE}{os.sep}", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(_content(parts, set())).encode()).hexdigest()[:16]


def _content(value: Any, seen: set[int]) -> Any:
    """The value as plain data that is the same in every process, which a pickle would not be."""
    if value is None or isinstance(value, str | int | float | Graph):
        return value
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, list | tuple):
        return [_content(each, seen) for each in value]
    if isinstance(value, set | frozenset):
        return _content(sorted(value, key=repr), seen)
    if isinstance(value, dict):
        return _content(sorted(value.items(), key=lambda item: str(item[0])), seen)
    if isinstance(value, FunctionType | ModuleType | type):
        if id(value) in seen:
            return value.__name__
        seen.add(id(value))
    return _content(_parts(value), seen)


def _parts(value: Any) -> Any:
    """The pieces that identify an object, which `_content` then reduces in turn."""
    match value:
        case Path():
            return value.read_bytes() if value.is_file() else str(value)
        case np.ndarray() if value.dtype != object:
            return [value.shape, str(value.dtype), value.tobytes()]
        case pd.DataFrame():
            return [str(value.dtypes.to_dict()), pd.util.hash_pandas_object(value).to_numpy()]
        case DiscreteNetwork():
            return [value.graph, dict(value.states), dict(value.tables)]
        case Model():  # a seeded sample depends on every mechanism
            return [value.graph, value.mechanisms.values, value.sample(100)]
        case partial():
            return [value.func, value.args, value.keywords]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        case FunctionType() | ModuleType() | type():
            return _code(value)
    try:
        return [type(value), cloudpickle.dumps(value)]
    except Exception:  # a lock or a connection has no content to compare
        return [type(value)]


def _code(value: FunctionType | ModuleType | type) -> list[Any]:
    """Identify installed code by its version, and the user's code by its content and references."""
    module = inspect.getmodule(value)
    file = getattr(module, "__file__", None) or ""
    compiled = not isinstance(value, FunctionType) and not file.endswith(".py")
    if module and module.__name__ != "__main__" and (compiled or file.startswith(_INSTALLED)):
        package = sys.modules[module.__name__.partition(".")[0]]
        return [module.__name__, value.__name__, str(vars(package).get("__version__"))]
    if isinstance(value, FunctionType):
        names = sorted(_names(value.__code__))
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        imported_late = [Path(file).with_name(f"{name}.py") for name in names if file]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = [value.__defaults__, value.__kwdefaults__]
        return [value.__code__, defaults, cells, used, [path for path in imported_late if path.is_file()]]
    members = [each for each in vars(value).values() if isinstance(each, FunctionType | ModuleType | type)]
    return [value.__name__, Path(file) if file else None, members]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


@cache
def own_version() -> str:
    """The release, and a digest of the code that computes, since a checkout changes between releases."""
    files = [
        path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in ("cli", "report")
    ]
    return f"{version('satcausal')}+{digest(sorted(files))[:8]}"


def versions(*packages: str) -> str:
    named = [f"{name} {version(name)}" for name in ("numpy", "scipy", *packages)]
    return "; ".join([f"satcausal {own_version()}", f"Python {platform.python_version()}", *named])
