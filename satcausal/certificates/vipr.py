"""Write a proof in VIPR format (Cheung, Gleixner and Steffy 2017). See encodings/certificates.md."""

import json
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.certificates.search import SCALE, Model
from satcausal.certificates.steps import ABSURD, Assumption, Cases, Premise, Row, Step, Sum, exact
from satcausal.errors import OutOfTime
from satcausal.knowledge.statements import Atom, Compound, Formula, Inseparable, Separated

OUT_OF_TIME = "Time ran out before the certificate was complete. Raise time_limit."


def _formula(formula: Formula) -> list[Any]:
    """A formula as nested lists, in the form that `meaning` reads."""
    if isinstance(formula, Compound):
        return ["between", *formula.bounds, [_formula(part) for part in formula.parts]]
    assert isinstance(formula, Atom)
    sets = [formula.given, formula.intervened] if isinstance(formula, Separated) else []
    return ["adjacent" if isinstance(formula, Inseparable) else formula.word, formula.a, formula.b, *sets]


def _column_names(model: Model) -> Iterator[str]:
    lists = model.program.links
    for family, child in enumerate(model.program.child.tolist()):
        parents = lists.parents[lists.first_parent[family] : lists.first_parent[family + 1]]
        yield f"{child}<-{','.join(map(str, parents.tolist()))}"
    for rule in model.broken_column:
        yield from (f"kept:{rule}", f"broken:{rule}")


def _sparse(indices: Sequence[int] | Indices, values: Sequence[int] | NDArray) -> str:
    pairs = np.empty(2 * len(indices), dtype=object)
    pairs[::2], pairs[1::2] = indices, values
    return " ".join(map(str, [len(indices), *pairs.tolist()]))


def _in_order(last: Step, first: Indices, budget: Budget) -> list[Step]:
    """The steps that the last one rests on, each after those that it needs."""
    needs: dict[Step, Sequence[Step]] = {}
    pending = [last]
    while pending:
        if budget.expired:
            raise OutOfTime(OUT_OF_TIME)
        if (step := pending.pop()) not in needs:
            if isinstance(step, Sum):
                needs[step] = list(exact(step, first).steps)
            else:
                needs[step] = (*step.first, *step.second) if isinstance(step, Cases) else ()
            pending += needs[step]
    return list(TopologicalSorter(needs).static_order())


class _Writer:
    """Numbers the steps of a proof, and writes them as VIPR's sections CON and DER."""

    def __init__(self, model: Model, steps: list[Step]) -> None:
        self.model = model
        self.premises = [step for step in steps if isinstance(step, Premise)]
        self.derived = [step for step in steps if not isinstance(step, Premise)]
        self.width = len(model.scores)
        self.index: dict[Step, int] = {}
        count = self.width + len(model.first) - 1
        for step in (*self.premises, *self.derived):
            count += self._line_count(step)
            self.index[step] = count - 1

    @staticmethod
    def _line_count(step: Step) -> int:
        """A sum is written with whole multipliers, and a second line divides and rounds it."""
        return 2 if isinstance(step, Sum) and step.row is not ABSURD else 1

    def _row(self, label: str, row: Row) -> str:
        is_objective = row.coefficients is self.model.better.row.coefficients
        entries = "OBJ" if is_objective else _sparse(row.columns, row.coefficients)
        return f"{label} {'G' if row.sense > 0 else 'L'} {row.side} {entries}"

    def constraints(self) -> Iterator[str]:
        first = self.model.first.tolist()
        yield f"CON {self.width + len(first) - 1 + len(self.premises)} {self.width}"
        yield from (f"bound:{column} G 0 1 {column} 1" for column in range(self.width))
        for group, (start, end) in enumerate(pairwise(first)):
            yield f"one:{group} E 1 {_sparse(range(start, end), [1] * (end - start))}"
        yield from (self._row(step.label, step.row) for step in self.premises)

    def derivations(self, budget: Budget) -> Iterator[str]:
        yield f"DER {sum(map(self._line_count, self.derived))}"
        for step in self.derived:
            if budget.expired:
                raise OutOfTime(OUT_OF_TIME)
            label = f"step{self.index[step]}"
            if isinstance(step, Sum):
                yield from self._sum(label, step)
            elif isinstance(step, Cases):
                cases = " ".join(str(self.index[each]) for each in (*step.first, *step.second))
                yield f"{self._row(label, step.row)} {{ uns {cases} }} -1"
            else:
                yield f"{self._row(label, step.row)} {{ asm }} -1"

    def _sum(self, label: str, step: Sum) -> Iterator[str]:
        """Write a step as a linear combination and, unless it is a contradiction, a rounding."""
        found, row, at = exact(step, self.model.first), step.row, self.index[step]
        weights = np.append(found.bounds, np.array(found.choices, dtype=found.bounds.dtype))
        used = weights.nonzero()[0]
        indices = [*used.tolist(), *map(self.index.__getitem__, found.steps)]
        reason = f"{{ lin {_sparse(indices, [*weights[used].tolist(), *found.steps.values()])} }} -1"
        if row is ABSURD:
            yield f"{self._row(label, row)} {reason}"
            return
        multiple = row.coefficients.astype(object) * row.sense * found.divisor
        yield f"{self._row(f'step{at - 1}', Row(row.columns, multiple, found.side))} {reason}"
        yield f"{self._row(label, row)} {{ rnd 1 {at - 1} {row.sense}/{found.divisor} }} -1"


def vipr_lines(
    model: Model, refutation: Step, solutions: Mapping[str, Indices], comments: Sequence[str], budget: Budget
) -> Iterator[str]:
    """Yield the file's lines.

    `refutation` refutes `model.better`, and a solution lists its chosen columns.
    """
    best, width = max(int(model.scores[each].sum()) for each in solutions.values()), len(model.scores)
    model.better.row = model.better.row._replace(side=best + 1)
    no_better = Assumption(model.better.row.negated())
    conclusion = Cases(no_better.row, (refutation, model.better), (no_better, no_better))
    writer = _Writer(model, _in_order(conclusion, model.first, budget))
    yield from (f"% {comment}" for comment in comments)
    yield f"% scale {SCALE}"
    yield f"% variables {json.dumps(model.variables)}"
    yield from (f"% rule {json.dumps(_formula(demand.formula))}" for demand in model.demands)
    yield from ("VER 1.0", f"VAR {width}", " ".join(_column_names(model)))
    yield from (f"INT {width}", " ".join(map(str, range(width))))
    yield from ("OBJ max", _sparse(*model.better.row[:2]))
    yield from writer.constraints()
    yield from (f"RTP range {best} {best}", f"SOL {len(solutions)}")
    yield from (f"{name} {_sparse(columns, [1] * len(columns))}" for name, columns in solutions.items())
    yield from writer.derivations(budget)
