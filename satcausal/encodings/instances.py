"""Complete instances for outside solvers, and the check of an assignment. See encodings/files.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from satcausal.arrays import Floats
from satcausal.encodings.cnf import Literals
from satcausal.encodings.district_program import DistrictProgram
from satcausal.encodings.graph_clauses import GraphClauses
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.errors import InputError
from satcausal.graphs.graph import Graph

Values = Floats  # one per variable of the instance
Program = FamilyProgram | DistrictProgram
TOLERANCE = 1e-4  # on integrality; looser than solvers' defaults, since their files also round the values
SHOWN_LITERALS = 20  # of a broken clause in an error, to keep it to about a line


@dataclass(frozen=True, eq=False)
class ClauseInstance:
    """A graph's cost is `offset` plus the weight of the false `soft` literals divided by `scale`."""

    graph: GraphClauses
    soft: dict[int, int]
    scale: float
    literals: Literals  # per weighted fact, "the graph agrees with it"; or per family, "it is chosen"
    offset: float = 0.0
    program: FamilyProgram | None = None

    @property
    def size(self) -> int:
        return self.graph.cnf.variables

    @property
    def counts(self) -> dict[str, int]:
        hard = sum(map(len, self.graph.cnf.blocks))
        return {"variables": self.size, "hard clauses": hard, "soft clauses": len(self.soft)}

    def decode(self, values: Values) -> Graph:
        """The graph of an assignment, which must satisfy every hard clause."""
        true, first = np.append(False, values > 0), 1
        for block in self.graph.cnf.blocks:
            kept = (true[np.abs(block)] == (block > 0)).any(axis=1)
            if not kept.all():
                clause = " ".join(map(str, block[kept.argmin()][:SHOWN_LITERALS]))
                raise InputError(f"the assignment breaks hard clause {first + kept.argmin()} ({clause}).")
            first += len(block)
        return self.graph.decode(np.flatnonzero(true))


@dataclass(frozen=True, eq=False)
class LinearInstance:
    """Minimise `cost @ x + offset`, where each row of `matrix @ x` is =, <= or >= its `limit`.

    The columns are the families or districts, a rank for each variable, and the variables of `knowledge`.
    Ranks are continuous, from 0 to the number of variables less one. All others are binary.
    """

    variables: tuple[str, ...]
    program: Program
    knowledge: GraphClauses | None
    cost: Values
    offset: float
    matrix: csr_array
    sense: NDArray[np.str_]  # per row: E, L or G, as in MPS files
    limit: NDArray[np.int64]
    imset: Sequence[tuple[int, ...]] = ()  # the sets of variables that have the last columns
    scale: float = 1.0

    @property
    def size(self) -> int:
        return len(self.cost)

    @property
    def counts(self) -> dict[str, int]:
        binary = self.size - len(self.ranks)
        return {"columns": self.size, "binary": binary, "rows": len(self.limit), "nonzeros": self.matrix.nnz}

    @property
    def ranks(self) -> range:
        return range(len(self.program.cost), len(self.program.cost) + self.program.size)

    def decode(self, values: Values) -> Graph:
        """The graph of a solution, which must be integral and satisfy every row."""
        nearest = np.rint(values).clip(0, 1)
        nearest[self.ranks] = values[self.ranks].clip(0, self.program.size - 1)
        if not (close := np.abs(values - nearest) <= TOLERANCE).all():
            raise InputError(f"x{close.argmin() + 1} cannot take the value {values[close.argmin()]:g}.")
        excess, room = self.matrix @ nearest - self.limit, min(0.5, TOLERANCE * self.program.size)
        broken = (excess > room) & (self.sense != "G") | (excess < -room) & (self.sense != "L")
        if broken.any():
            raise InputError(f"the assignment breaks the constraint c{broken.argmax() + 1}.")
        choice = np.flatnonzero(nearest[: self.ranks.start])
        return self.program.graph(self.variables, choice)
