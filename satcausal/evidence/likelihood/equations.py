"""The regressors in a variable's equation, given its parents, and the penalties of its nonlinear terms.

A curve or a product is one more regressor. An error is then still its variable less a function of the
parents, so in an acyclic graph the Jacobian is 1, and the Gaussian likelihood of the errors stays exact.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Floats
from satcausal.compiled import inline, jit
from satcausal.graphs.linked import CONFOUNDED, FORWARD


class Equations(NamedTuple):
    """The terms of all equations. A term is in use when both its factors are parents of its child.

    A curve has the same variable as both factors.
    """

    lines: NDArray[np.int64]  # [child, variable]: that variable's first feature, on the child's scale
    first_term: NDArray[np.int64]  # per child, and one past the end
    factors: NDArray[np.int64]  # [term, 2]
    spans: NDArray[np.int64]  # [term, 2]: the range of its features
    prices: Floats  # [term]: its penalty. An effect on the variance has no features, and a negative penalty.

    @classmethod
    def straight(cls, first: NDArray[np.int64]) -> Self:
        """Linear equations. `first` holds each variable's first feature, and one past the end."""
        lines, none = np.tile(first[:-1], (len(first) - 1, 1)), np.zeros((0, 2), np.int64)
        return cls(lines, np.zeros_like(first), none, none, np.zeros(0))

    @property
    def children(self) -> NDArray[np.intp]:
        """The child of each term."""
        return np.repeat(np.arange(len(self.lines)), np.diff(self.first_term))


@inline
def _is_in_use(equations: Equations, term: int, edges: NDArray) -> bool:
    return edges[equations.factors[term, 0]] & edges[equations.factors[term, 1]] & FORWARD > 0


@jit
def mark_regressors(equations: Equations, first: NDArray, child: int, edges: NDArray, marks: Flags) -> None:
    """Mark the features of the child's equation. `edges` is its column of a `Linked.state`."""
    for other in range(len(edges)):
        if edges[other] & FORWARD:
            for offset in range(first[other + 1] - first[other]):
                marks[equations.lines[child, other] + offset] = True
    for term in range(equations.first_term[child], equations.first_term[child + 1]):
        if _is_in_use(equations, term, edges):
            for feature in range(equations.spans[term, 0], equations.spans[term, 1]):
                marks[feature] = True


@inline
def price_of_borrowing(equations: Equations, parent: int) -> float:
    """The extra penalty for a child that is also confounded with this parent: that of its costliest term.

    The two edges together can pass on the parent's curves without its noise, as if the child had them too.
    """
    price = 0.0
    for term in range(equations.first_term[parent], equations.first_term[parent + 1]):
        price = max(price, equations.prices[term])
    return price


@inline
def price_of_terms(equations: Equations, child: int, edges: NDArray) -> float:
    """The total penalty of the child's terms in use. `edges` is as for `mark_regressors`."""
    price = 0.0
    for term in range(equations.first_term[child], equations.first_term[child + 1]):
        price += equations.prices[term] * _is_in_use(equations, term, edges)
    for other in range(len(edges) if len(equations.prices) else 0):
        if edges[other] & FORWARD and edges[other] & CONFOUNDED:
            price += price_of_borrowing(equations, other)
    return price
