"""Read back what `Likelihood.stored` wrote. Compiled code trusts these arrays, so each is checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.likelihood.districts import CHANGED, Moments
from satcausal.evidence.likelihood.equations import Equations
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.graphs.graph import Matrix
from satcausal.graphs.separation import is_acyclic


def _numbers(values: Any, *shape: int) -> NDArray[np.float64]:
    numbers = np.array(values, dtype=float).reshape(shape)
    if not np.isfinite(numbers).all():
        raise ValueError("a number of the likelihood is not finite")
    return numbers


def _positions(values: Any, most: int, *shape: int) -> NDArray[np.int64]:
    numbers = _numbers(values, *shape)
    if ((numbers < 0) | (numbers > most) | (numbers % 1 > 0)).any():
        raise ValueError("a position in the likelihood is out of range")
    return numbers.astype(np.int64)


def _equations(content: Mapping[str, Any], first: NDArray[np.int64], features: int) -> Equations:
    size, terms = len(first) - 1, len(content["prices"])
    equations = Equations(
        _positions(content["lines"], features, size, size),
        _positions(content["first_term"], terms, size + 1),
        _positions(content["factors"], size - 1, terms, 2),
        _positions(content["spans"], features, terms, 2),
        _numbers(content["prices"], terms),
    )
    lines, first_term, sizes = equations.lines, equations.first_term, np.diff(first)
    if (
        first_term[0]
        or first_term[-1] != terms
        or (np.diff(first_term) < 0).any()
        or (lines + sizes > features).any()
        or len(set().union(*map(range, lines.diagonal(), lines.diagonal() + sizes))) < first[-1]
    ):
        raise ValueError("the terms of the likelihood are malformed")
    return equations


def _moments(content: Mapping[str, Any], equations: Mapping[str, Any] | None, size: int) -> Moments:
    regimes, features, interactions = len(content["rows"]), len(content["mean"][0]), len(content["gains"])
    first, rows = _positions(content["first"], features, size + 1), _numbers(content["rows"], regimes)
    has_strays = equations is None and first[-1] != features
    if first[0] or has_strays or (np.diff(first) < 1).any() or (rows <= 0).any():
        raise ValueError("the features or the rows of the likelihood are malformed")
    return Moments(
        _numbers(content["covariance"], regimes, features, features),
        _numbers(content["mean"], regimes, features),
        rows,
        _positions(content["mechanism"], CHANGED, regimes, size),
        first,
        Equations.straight(first) if equations is None else _equations(equations, first, features),
        _positions(content["triples"], size - 1, interactions, 3),
        _numbers(content["gains"], interactions),
    )


def _pilot(values: Any, size: int) -> Matrix:
    pilot = _positions(values, 1, size, size) > 0
    if not is_acyclic(pilot):
        raise ValueError("the pilot of the likelihood has a cycle")
    return pilot


def stored_likelihood(
    content: Mapping[str, Any],
    variables: tuple[str, ...],
    context: tuple[str, ...],
    isolated: tuple[str, ...],
    notes: tuple[str, ...],
    detectable: NDArray[np.float64] | None,
) -> Likelihood:
    """The inverse of `Likelihood.stored`. It raises ValueError for malformed content."""
    size, limit = len(variables), content["max_district"]
    targets = tuple(map(frozenset, content["targets"]))
    edge_costs = _numbers(content["edge_costs"], size, size)
    if (edge_costs < 0).any() or not np.allclose(edge_costs, edge_costs.T):
        raise ValueError("the prices of edges are malformed")
    if not {*context, *isolated}.union(*targets) <= set(variables) or not (
        limit is None or (type(limit) is int and limit > 0)
    ):
        raise ValueError("a name or the limit on districts is malformed")
    moments = _moments(content["moments"], content.get("equations"), size)
    pilot = None if moments.is_linear else _pilot(content["pilot"], size)
    traits = context, isolated, notes, targets, detectable, pilot
    return Likelihood(variables, moments, edge_costs, limit, *traits, uses_shape=not moments.is_linear)
