"""The options that each method takes and needs, so that a study can refuse a wrong one before any run."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

from satcausal.data.options import TableOptions
from satcausal.errors import InputError, require_known
from satcausal.options import option_names

# Where each peer's adapter sends its options.
_PEER_CALLS = {
    "causal-learn.pc": "causallearn.search.ConstraintBased.PC.pc",
    "causal-learn.fci": "causallearn.search.ConstraintBased.FCI.fci",
    "causal-learn.ges": "causallearn.search.ScoreBased.GES.ges",
    "pgmpy.pc": "pgmpy.causal_discovery.PC",
    "pgmpy.ges": "pgmpy.causal_discovery.GES",
    "pgmpy.hill_climbing": "pgmpy.causal_discovery.HillClimbSearch",
}


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    """The parameters that can be passed by name."""
    every = signature(function).parameters.values()
    return [each for each in every if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def _takes_any(function: Callable[..., Any]) -> bool:
    return any(each.kind == each.VAR_KEYWORD for each in signature(function).parameters.values())


def require_options(name: str, method: Any, function: Callable[..., Any], options: Collection[str]) -> None:
    """Refuse unknown options, and missing required ones.

    `method` is as the study gives it, and `function` is what will be called with the data.
    """
    data = next(iter(signature(function).parameters), None)
    own = [each for each in _parameters(function) if each.name != data]
    known, checked = [each.name for each in own], list(options)
    if callable(method):  # only the user knows what their function does with **options
        checked = [] if _takes_any(function) else checked
    elif method not in _PEER_CALLS:
        known = [each for each in option_names(function) if each != data]
        known += TableOptions.__annotations__ if _takes_any(function) else []
    elif options:
        module, _, attribute = _PEER_CALLS[method].rpartition(".")
        peer = getattr(import_module(module), attribute)
        known = [each.name for each in _parameters(peer)]
        if _takes_any(peer):  # causal-learn hands unknown keywords to its test: refuse the near misses
            checked = [option for option in options if get_close_matches(option, known)]
    for option in checked:
        require_known(f"option of {name}", option, known)
    given = {"seed", "time_limit", "bootstrap", *TableOptions.__annotations__, *options}
    for each in own:
        if each.default is each.empty and each.name not in given:
            raise InputError(f"{name} needs {each.name}. Set it in its [[methods]] block.")
