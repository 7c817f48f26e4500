"""Core-guided MaxSAT on a PySAT solver: the OLL algorithm, as in PySAT's own RC2.

RC2 can be given neither cores nor a cutoff beforehand, and those two are what make these instances easy.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from satcausal.budget import StopFlag

# Stratification: heavy literals are assumed first, which gives heavy cores. The least weight assumed falls
# by this factor at a time. Of the factors tried, this one closed the most optimality gaps.
LEVEL_STEP = 8
SHRINK_CONFLICTS = 30  # per attempt to drop a literal from a core; more cost time and hardly shrank them


class CoreGuided:
    """Seeks a model whose false `soft` literals weigh less than `limit`, and then the lightest.

    A core is a set of literals of which one must be false. It adds its lightest weight to `bound`, subtracts
    that from each member, and gets a counter (a totalizer), whose literal "at most one is false" has that
    weight.
    """

    def __init__(self, oracle: Any, variables: int, soft: Mapping[int, int], limit: float) -> None:
        self._oracle, self._variables, self._soft = oracle, variables, soft
        self.limit, self.bound = limit, 0
        self.model: list[int] | None = None  # it weighs `limit`
        self._weights = dict(soft)
        self._counters: dict[int, tuple[Any, int]] = {}  # by literal: its counter, and how many it allows
        self._pending: list[tuple[list[int], int]] = []  # cores that have no counter yet, with their shares

    def take(self, core: Iterable[int]) -> None:
        """Add a core's lightest weight to the bound. Its counter is added later."""
        literals = sorted(set(core))
        share = min(self._weights.get(literal, 0) for literal in literals)
        if share:
            self.bound += share
            for literal in literals:
                self._weights[literal] -= share
            self._pending.append((literals, share))

    def run(self, stop: StopFlag) -> bool:
        """Search, and return whether it proved that nothing is lighter than `limit`.

        Counters are added only when no further core is found (weight-aware core extraction).
        """
        self._add_counters()
        level = max(self._weights.values(), default=0) / LEVEL_STEP
        while self.bound < self.limit:
            self._harden()
            heavy = [literal for literal, weight in self._weights.items() if weight and weight >= level]
            assumed = sorted(heavy, key=self._weights.__getitem__, reverse=True)
            self._oracle.conf_budget(-1)
            satisfiable = None if stop[0] else self._oracle.solve_limited(assumed, True)
            if satisfiable is None:
                return False
            if not satisfiable:
                core = self._shrunk(self._oracle.get_core() or [])
                if not core:
                    return True
                self.take(core)
                continue
            self._keep(self._oracle.get_model())
            if not self._pending:
                level = (
                    max((weight for weight in self._weights.values() if weight < level), default=0)
                    / LEVEL_STEP
                )
            self._add_counters()
        return True

    def _keep(self, model: list[int]) -> None:
        """Record the model if it is the lightest so far."""
        literals = np.array(list(self._soft))  # a variable that the model leaves out is false
        false = (np.isin(np.abs(literals), model) != (literals > 0)).tolist()
        weight = sum(weight for weight, is_false in zip(self._soft.values(), false, strict=True) if is_false)
        if weight < self.limit:
            self.model, self.limit = model, weight

    def _harden(self) -> None:
        """Require each literal whose falsity alone would raise the bound to the limit."""
        for literal, weight in self._weights.items():
            if weight and self.bound + weight >= self.limit:
                self._oracle.add_clause([literal])
                self._weights[literal] = 0

    def _shrunk(self, core: list[int]) -> list[int]:
        """A smaller core, found by trying to drop each literal, lightest first."""
        untried, needed = sorted(core, key=self._weights.__getitem__, reverse=True), list[int]()
        while untried and len(untried) + len(needed) > 1:
            literal = untried.pop()
            self._oracle.conf_budget(SHRINK_CONFLICTS)
            if self._oracle.solve_limited(needed + untried, True) is False:
                smaller = set(self._oracle.get_core() or ())
                untried = [other for other in untried if other in smaller]
            else:
                needed.append(literal)
        return needed + untried

    def _add_counters(self) -> None:
        """Add a counter for each pending core, and relax the counters whose literals are in it."""
        from pysat.card import ITotalizer

        for core, share in self._pending:
            for counter, allowed in [
                self._counters[literal] for literal in core if literal in self._counters
            ]:
                self._allow(counter, allowed + 1, share)
            if len(core) > 1:
                counter = ITotalizer([-literal for literal in core], 1, self._variables)
                self._oracle.append_formula(counter.cnf.clauses)
                self._variables = counter.top_id
                self._allow(counter, 1, share)
        self._pending.clear()

    def _allow(self, counter: Any, allowed: int, weight: int) -> None:
        """Add weight to the literal "at most `allowed` of the counter's core are false"."""
        if allowed >= len(counter.lits):
            return
        if counter.ubound < allowed:
            known = len(counter.cnf.clauses)
            counter.increase(allowed, self._variables)
            self._oracle.append_formula(counter.cnf.clauses[known:])
            self._variables = counter.top_id
        literal = -counter.rhs[allowed]
        self._weights[literal] = self._weights.get(literal, 0) + weight
        self._counters[literal] = counter, allowed
