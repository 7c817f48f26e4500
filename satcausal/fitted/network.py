"""The mechanisms of a DAG with the rows that they were fitted to, and which of them a question needs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from satcausal.arrays import Flags, Floats, Indices
from satcausal.fitted.mechanisms import Family, Frequencies, Mechanism, Rows
from satcausal.fitted.terms import Values
from satcausal.graphs.bitsets import causal_order
from satcausal.threads import one_thread

RESAMPLES = 30  # these give a standard error to within about an eighth
RESAMPLED_ROWS = 10_000  # a longer table's errors are scaled from samples of this size


class Form(NamedTuple):
    """A mechanism whose terms are chosen, and whose parameters are still to be fitted."""

    family: Family
    fit: Callable[[Rows], Mechanism]
    informs: Flags  # for each row of the table, whether the variable followed this mechanism there
    finer_fit: Callable[[Rows], Mechanism] | None = None  # with more basis functions in its curves


class Part(NamedTuple):
    """The piece of a network on which a question about `target` depends. Both lists are in causal order."""

    target: int
    unknown: Sequence[int]  # the target is one of them
    mechanisms: Sequence[Mechanism]  # of the unknown variables, and of their observed children
    states: int  # of the target; 0 for a number


@dataclass(frozen=True, eq=False)
class Network:
    """The mechanisms of all variables. `network[at]` fits one on first use."""

    forms: Sequence[Form]
    values: Floats  # [variable, row], with missing values imputed
    origins: Indices  # for each row, the row of the table that it is a copy of
    groups: Indices | None  # the subject or batch of each row of the table
    copies: int  # imputed copies of the table in `values`
    effective_rows: float  # the effective sample size
    _fitted: dict[int, Mechanism] = field(default_factory=dict, init=False)

    def rows(self, form: Form) -> Rows:
        kept = np.flatnonzero(form.informs[self.origins])
        kept = kept if len(kept) else np.arange(len(self.origins))
        values = {at: self.values[at, kept] for at in form.family.members}
        return Rows(
            values, len(kept), None if self.groups is None else self.groups[self.origins[kept]], self.copies
        )

    def __getitem__(self, variable: int) -> Mechanism:
        if variable not in self._fitted:
            with one_thread("blas"):
                self._fitted[variable] = self.forms[variable].fit(self.rows(self.forms[variable]))
        return self._fitted[variable]

    @cached_property
    def order(self) -> list[int]:
        arrows = np.zeros((len(self.forms),) * 2, bool)
        for child, form in enumerate(self.forms):
            arrows[list(form.family.parents), child] = True
        return causal_order(arrows)

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.forms]
        for child in self.order:
            for parent in self.forms[child].family.parents:
                children[parent].append(child)
        return children

    @cached_property
    def frequencies(self) -> list[Frequencies]:
        return [each for at in range(len(self.forms)) if isinstance(each := self[at], Frequencies)]

    @cached_property
    def has_zeros(self) -> bool:
        return any(each.has_zeros for each in self.frequencies)

    @cached_property
    def finer(self) -> Self:
        return replace(self, forms=[form._replace(fit=form.finer_fit or form.fit) for form in self.forms])

    @cached_property
    def resamples(self) -> list[Self]:
        """The same terms on bootstrap samples of the rows. Each mechanism is fitted when first needed."""
        random, rows = np.random.default_rng(0), len(self.origins)
        size = min(rows // self.copies, RESAMPLED_ROWS)
        drawn = (random.integers(rows, size=size) for _ in range(RESAMPLES))
        return [replace(self, values=self.values[:, at], origins=self.origins[at], copies=1) for at in drawn]

    def standard_error(self, estimate: Callable[[Self], Floats]) -> Floats:
        """The root mean square error of an estimate, for a table of this size.

        The chosen curves smooth away some detail, and the bootstrap cannot show that bias. So the variance is
        taken from undersmoothed curves, and their distance from the chosen ones estimates the bias.
        """
        resamples = self.finer.resamples
        variance = np.ma.masked_invalid([estimate(each) for each in resamples]).var(axis=0, ddof=1)
        share, bias = len(resamples[0].origins) / self.effective_rows, estimate(self) - estimate(self.finer)
        return np.sqrt(np.ma.filled(variance, np.nan) * share + bias**2)

    def draw(self, rows: int, fixed: Values, random: np.random.Generator) -> dict[int, Floats]:
        """Independent rows, by forward sampling (Henrion 1988)."""
        values: dict[int, Floats] = {}
        for at in self.order:
            shares = random.random(rows)  # also where unused, so that an intervention keeps the others' noise
            values[at] = (
                np.broadcast_to(fixed[at], rows) if at in fixed else self[at].quantile(values, shares)
            )
        return values

    def needed(
        self,
        target: int,
        known: Mapping[int, int],
        informed: Mapping[int, int],
        done: Collection[int],
        rows: int,
    ) -> list[int]:
        """For each variable, the rows whose answer depends on its mechanism. Sets of rows are bit sets.

        Those mechanisms belong to ancestors of the target or the evidence, and are joined to the target by
        families that share an unknown variable (Shachter 1998). A variable is `informed` where it has
        evidence, and `known` where that fixes its value.
        """
        matters = [0] * len(self.forms)
        for at in reversed(self.order):
            if at not in done:
                matters[at] = rows if at == target else informed.get(at, 0)
                for child in self.children[at]:
                    matters[at] |= matters[child]
        needed, pending = [0] * len(self.forms), [(target, rows)]
        while pending:
            unknown, reached = pending.pop()
            for child in (unknown, *self.children[unknown]):
                if new := reached & matters[child] & ~needed[child]:
                    needed[child] |= new
                    family = self.forms[child].family.members
                    pending += [(at, lacking) for at in family if (lacking := new & ~known.get(at, 0))]
        return needed

    def part(self, target: int, needed: Iterable[int], known: Collection[int]) -> Part:
        chosen = set(needed)
        ordered = [at for at in self.order if at in chosen]
        unknown = [at for at in ordered if at not in known]
        return Part(target, unknown, [self[at] for at in ordered], self.forms[target].family.states)
