"""Clauses in conjunctive normal form, and Tseitin gates, built an array at a time.

As in DIMACS, a literal is a variable's number, or minus that number for its negation.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Literals = NDArray[np.int32]
TRUE, FALSE = 1, -1  # variable 1 is fixed by a unit clause


class Cnf:
    """`blocks` holds the clauses as arrays of equally long rows. Constants are simplified away."""

    def __init__(self) -> None:
        self.variables = 1
        self.blocks: list[Literals] = [np.array([[TRUE]], dtype=np.int32)]

    def fresh(self, count: int) -> Literals:
        """Allocate `count` new variables."""
        self.variables += count
        return np.arange(self.variables - count + 1, self.variables + 1, dtype=np.int32)

    def clauses(self, first_block: int = 0) -> Iterator[list[int]]:
        for block in self.blocks[first_block:]:
            yield from block.tolist()

    def add(self, *columns: ArrayLike) -> None:
        """One clause for each position of the broadcast columns."""
        self.add_rows(np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, len(columns)))

    def add_rows(self, rows: NDArray) -> None:
        """Add a clause for each row of literals, dropping true clauses and false literals."""
        rows = rows[(rows != TRUE).all(axis=1)].astype(np.int32)
        kept = rows != FALSE
        lengths = kept.sum(axis=1)
        for length in np.flatnonzero(np.bincount(lengths)):
            chosen = lengths == length
            block = rows[chosen][kept[chosen]].reshape(-1, length) if length else np.array([[FALSE]])
            self.blocks.append(block.astype(np.int32, copy=False))

    def gate(
        self, a: ArrayLike, b: ArrayLike, c: ArrayLike = TRUE, d: ArrayLike = FALSE, e: ArrayLike = TRUE
    ) -> Literals:
        """Literals equal to `a or (b and c) or (d and e)`."""
        a, b, c, d, e = np.broadcast_arrays(*(np.asarray(each, dtype=np.int32) for each in (a, b, c, d, e)))
        (b, c), (d, e) = _conjunction(b, c), _conjunction(d, e)
        only_b = (a == FALSE) & (c == TRUE) & (d == FALSE)
        output = np.where(only_b, b, a)
        new = ~only_b & (a != TRUE) & ((b != FALSE) | (d != FALSE))
        output[new] = self.fresh(int(new.sum()))
        a, b, c, d, e, o = (each[new] for each in (a, b, c, d, e, output))
        self.add(-a, o)
        self.add(-b, -c, o)
        self.add(-d, -e, o)
        for first in (b, c):
            for second in (d, e):
                self.add(-o, a, first, second)
        return output

    def any_of(self, literals: Sequence[int] | Literals) -> int:
        """A literal equal to the disjunction of these."""
        inputs = np.asarray(literals, dtype=np.int32)
        output = int(self.fresh(1)[0])
        self.add(-inputs, output)
        self.add_rows(np.append(inputs, -output)[None])
        return output

    def more_than(self, limit: int, literals: Sequence[int] | Literals) -> int:
        """A literal equal to "over `limit` of these are true", by a sequential counter."""
        if limit >= len(literals):
            return FALSE
        at_least = np.array([TRUE] + [FALSE] * (limit + 1), dtype=np.int32)
        for literal in literals:
            at_least[1:] = self.gate(at_least[1:], at_least[:-1], literal)
        return int(at_least[-1])

    def closure(self, steps: Literals) -> Literals:
        """The transitive closure, by Warshall's algorithm: `[a, b]` is true if a path leads from a to b."""
        reach = steps.copy()
        for middle in range(len(steps)):
            others = np.arange(len(steps)) != middle
            block = np.ix_(others, others)
            reach[block] = self.gate(reach[block], reach[others, middle, None], reach[None, middle, others])
        return reach


def _conjunction(first: Literals, second: Literals) -> tuple[Literals, Literals]:
    """The same conjunction with any constant TRUE second, and `(FALSE, TRUE)` if it is false."""
    false, swap = (first == FALSE) | (second == FALSE), first == TRUE
    return np.where(false, FALSE, np.where(swap, second, first)), np.where(false | swap, TRUE, second)
