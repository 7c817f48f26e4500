"""The methods of a study: ours by name, the peers' adapters, and any Python callable."""

import inspect
import random
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib import import_module, invalidate_caches
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

import satcausal
from satcausal.budget import CLOCK
from satcausal.data.table import Table
from satcausal.errors import InputError, require_count, require_known
from satcausal.formats.tables.loading import load_table
from satcausal.records.record import LEAST_SUMMARY_SECONDS
from satcausal.results.exact import ExactResult
from satcausal.studies.cases import Case, Shown, mentions
from satcausal.studies.estimates import ANSWERS, Estimate, as_estimate
from satcausal.studies.method_options import require_options
from satcausal.studies.peers import PEERS

# An exact method gets OWN_SHARE of a run's time limit, so that it stops itself and keeps its best graph. It
# must also leave time for its summary, but never gets less than LEAST_SHARE.
OWN_SHARE, LEAST_SHARE, SUMMARY_SECONDS = 0.9, 0.4, LEAST_SUMMARY_SECONDS + 1
WARM_UP = (slice(200), slice(4))  # the rows and columns of a warm-up run, which must be quick
RECORDED, ABSENT = "recorded", "absent"  # the statuses of a peer with and without a graph for a table
_STUDY_MODULES: set[str] = set()  # the user's modules that were imported for a study


def _is_own_method(name: Any) -> bool:
    is_function = name in dir(satcausal) and name.islower()
    return is_function and getattr(satcausal, name).__module__.startswith("satcausal.methods.")


def import_callable(reference: str, folder: Path) -> Callable[..., Any]:
    """`module:function`, from the study's folder or an installed package. Nothing is evaluated."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", reference):
        raise InputError(f"Name a function as 'module:function', not {reference!r}.")
    name, _, attributes = reference.partition(":")
    earlier = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        module = import_module(name)
        function: Any = reduce(getattr, attributes.split("."), module)
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"Cannot load {reference!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))
    if not callable(function):
        raise InputError(f"{reference!r} is not a function.")
    for key, each in list(sys.modules.items()):  # pickle the folder's code, since workers may lack the folder
        file = Path(getattr(each, "__dict__", {}).get("__file__") or "")
        home = file.parent.parent if file.name == "__init__.py" else file.parent
        if home == folder and file.suffix == ".py" and each is not satcausal:
            cloudpickle.register_pickle_by_value(each)
            if key not in earlier:
                _STUDY_MODULES.add(key)
    return function


def forget_study_modules() -> None:
    """Unload an earlier study's modules, which may have been edited since or share a name with new ones."""
    for key in [key for key in sys.modules if key.partition(".")[0] in _STUDY_MODULES]:
        del sys.modules[key]
    _STUDY_MODULES.clear()
    invalidate_caches()


@dataclass(frozen=True)
class Contender:
    """One method with one choice of options."""

    name: str
    method: str | Callable[..., Any]  # a name stands for one of ours or of `PEERS`
    options: Mapping[str, Any]
    bootstrap: int = 0
    ranking: str | None = None  # "margin" or "posterior": how an exact result ranks the ancestral relations
    answer: str = "summary"  # one of `ANSWERS`
    named: bool = False  # whether it sees the variables' true names

    @classmethod
    def checked(cls, name: str, method: Any, options: Mapping[str, Any]) -> Self:
        """Build a contender from a study's block. A bad method or option is refused before any run."""
        options = dict(options)
        own = {key: options.pop(key) for key in ("bootstrap", "ranking", "answer", "named") if key in options}
        contender = cls(name, method, options, **own)
        require_known("answer", contender.answer, ANSWERS)
        if contender.ranking is not None:
            require_known("ranking", contender.ranking, ("margin", "posterior"))
        require_count("bootstrap", contender.bootstrap)
        if not (callable(method) or method in list(PEERS) or _is_own_method(method)):
            require_known("method", method, [*filter(_is_own_method, dir(satcausal)), *PEERS])
        if contender.is_ours and "Result" not in str(
            inspect.signature(contender._function).return_annotation
        ):
            raise InputError(
                f"{method} does not search for a graph. Choose a method such as 'learn' or 'pc'."
            )
        for package in contender.packages:
            try:
                version(package)
            except PackageNotFoundError:
                raise InputError(f"{method} needs {package}. Run: pip install {package}") from None
        require_options(name, method, contender._function, options)
        if contender.bootstrap and "bootstrap" in contender._parameters:
            return replace(contender, options=options | {"bootstrap": contender.bootstrap}, bootstrap=0)
        return contender

    @property
    def is_ours(self) -> bool:
        return isinstance(self.method, str) and self.method not in PEERS

    @property
    def packages(self) -> list[str]:
        return [self.method.partition(".")[0]] if isinstance(self.method, str) and not self.is_ours else []

    @cached_property
    def _function(self) -> Callable[..., Any]:
        if callable(self.method):
            return self.method
        return PEERS.get(self.method) or getattr(satcausal, self.method)

    @cached_property
    def _parameters(self) -> frozenset[str]:
        return frozenset(inspect.signature(self._function).parameters)

    def sees_names(self, case: Case) -> bool:
        return self.named or mentions(self.options, case.names)

    def warm_up(self, case: Case) -> None:
        """Load a named method's libraries on a corner of the data, so that its first run is timed fairly."""
        if isinstance(self.method, str):
            with suppress(Exception):  # the real run will report what is wrong
                as_estimate(self._function(corner := case.data.iloc[WARM_UP]), tuple(corner), self.answer)

    def run(self, case: Case, shown: Shown, seed: int, time_limit: float) -> Estimate:
        """Run the method. With `bootstrap`, ancestral relations are ranked by their mean over resamples."""
        own = min(OWN_SHARE * time_limit, time_limit - SUMMARY_SECONDS)
        deadline = CLOCK.now() + max(own, LEAST_SHARE * time_limit)
        estimate = self._run_once(shown.data, shown, seed, deadline, not self.bootstrap)
        rng, scores = np.random.default_rng([seed, 2]), []
        for _ in range(self.bootstrap):
            resample = shown.data.take(rng.integers(len(shown.data), size=len(shown.data)))
            found = self._run_once(resample.reset_index(drop=True), shown, seed, deadline, False)
            scores += [found.ancestry_scores()] if found.graph else []
        if scores:
            estimate = replace(estimate, ancestry=np.mean(np.array(scores), axis=0))
        return estimate.restored(shown.names, case.names)

    def _run_once(self, data: Any, shown: Shown, seed: int, deadline: float, ranked: bool) -> Estimate:
        offered = {"seed": seed, "time_limit": _left(deadline), **shown.table_options}
        options = {name: value for name, value in offered.items() if name in self._parameters}
        if self.method == "sbcn":
            data = shown.events
        elif self.is_ours:
            options |= shown.table_options
        else:  # outside code may change its input, or use the global random generators
            as_given = not shown.table_options or {"targets", "environment", "lags"} & options.keys()
            data = data.copy() if as_given else _cleaned(load_table(data, **shown.table_options))
            random.seed(seed)
            np.random.seed(seed % 2**32)
        found = self._function(data, **options | dict(self.options))
        estimate = as_estimate(found, tuple(shown.names), self.answer)
        if not (ranked and self.ranking and isinstance(found, ExactResult) and found.graph is not None):
            return estimate
        if self.ranking == "posterior":
            table, column = found.posterior(time_limit=_left(deadline)), "ancestor"
        else:
            table, column = found.ancestors(time_limit=_left(deadline)), "margin"
            estimate = estimate if table["exact"].all() else replace(estimate, status="feasible")
        square = table.pivot(index="source", columns="target", values=column).fillna(0)
        return replace(
            estimate, ancestry=square.loc[list(shown.names), list(shown.names)].to_numpy(dtype=float)
        )


@dataclass(frozen=True)
class RecordedPeer:
    """Another program, which is not run: its graphs come with the data."""

    name: str
    packages: tuple[str, ...] = ()

    def sees_names(self, case: Case) -> bool:
        return False

    def warm_up(self, case: Case) -> None:
        """There is nothing to load."""

    def run(self, case: Case, shown: Shown, seed: int, time_limit: float) -> Estimate:
        if self.name not in case.peers:
            return Estimate(None, status=ABSENT)
        return Estimate(case.peers[self.name].reordered(case.names), status=RECORDED)


def _cleaned(table: Table) -> pd.DataFrame:
    """The variables as our own methods see them."""
    if table.values is None:
        raise InputError("An outside method needs rows of data, not a covariance matrix.")
    frame = pd.DataFrame(table.values, columns=table.names, copy=True)
    for at, (name, levels) in enumerate(zip(table.names, table.levels, strict=True)):
        if levels is not None:
            frame[name] = pd.Categorical.from_codes(
                frame[name].fillna(-1).astype(int), levels, at in table.ordinal
            )
    return frame


def _left(deadline: float) -> float:
    """The seconds until the deadline. A time limit must be positive."""
    return max(deadline - CLOCK.now(), 0.001)
