"""The options of the methods that pass keywords on, so that a study can refuse a wrong one before any run."""

from collections.abc import Callable
from difflib import get_close_matches
from importlib import import_module
from inspect import signature
from typing import Any

import satcausal
from satcausal.data.options import TableOptions
from satcausal.errors import require_known
from satcausal.studies.contenders import Contender

# Where each peer's adapter sends its options.
_PEER_CALLS = {
    "causal-learn.pc": "causallearn.search.ConstraintBased.PC.pc",
    "causal-learn.fci": "causallearn.search.ConstraintBased.FCI.fci",
    "causal-learn.ges": "causallearn.search.ScoreBased.GES.ges",
    "pgmpy.pc": "pgmpy.causal_discovery.PC",
    "pgmpy.ges": "pgmpy.causal_discovery.GES",
    "pgmpy.hill_climbing": "pgmpy.causal_discovery.HillClimbSearch",
}


def _named(function: Callable[..., Any]) -> list[str]:
    return [name for name, each in signature(function).parameters.items() if each.kind != each.VAR_KEYWORD]


def _takes_any(function: Callable[..., Any]) -> bool:
    return len(_named(function)) < len(signature(function).parameters)


def _passed_on(function: Callable[..., Any]) -> list[str]:
    """What one of our methods takes besides its own parameters."""
    if function is satcausal.sbcn:
        from satcausal.formats.events import EventOptions
        from satcausal.methods.sbcn import _prepared

        return [*_named(_prepared)[1:], *EventOptions.__annotations__]
    from satcausal.methods.learn import SCORE_OPTIONS

    of_pc = ("test", "alpha", "max_conditioning") if function.__name__ == "ida" else ()
    scoring = SCORE_OPTIONS if ".greedy." in function.__module__ else ()
    return [*of_pc, *scoring, *TableOptions.__annotations__]


def require_options(contender: Contender) -> None:
    """Only the user knows what their own function does with `**options`, so that is left alone."""
    method, what = contender.method, f"option of {contender.name}"
    if not (isinstance(method, str) and contender.options):
        return
    if contender.is_ours:
        function = getattr(satcausal, method)
        known, open_ended = _named(function)[1:] + _passed_on(function), False
    else:
        module, _, name = _PEER_CALLS[method].rpartition(".")
        function = getattr(import_module(module), name)
        # causal-learn hands unknown keywords to its test, which may ignore them: refuse the near misses.
        known, open_ended = _named(function), _takes_any(function)
    for option in contender.options:
        if not open_ended or get_close_matches(option, known):
            require_known(what, option, known)
