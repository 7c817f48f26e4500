"""The rule for verdicts, and the basis of a verdict against a link.

A proven margin says which side the evidence favours. Without one, the probability decides that the statement
holds, or fails, in the true graph and all its equivalents. With the default evidence, the favoured side
becomes a verdict only if it is probable, and if the sample had the power to detect any effect that it denies.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.evidence.base import Evidence, Misfit
from satcausal.graphs.graph import Graph, Matrix
from satcausal.knowledge.statements import Ancestor, Atom, Formula, HasEdge, Not, Separated
from satcausal.reasoning.classes import Classes

# The probabilities that a verdict needs: beside a margin, and with none. They were chosen on simulations, so
# that verdicts of each kind are 95% true.
SURE, SURE_WITHOUT_MARGIN = 0.85, 0.95
LARGEST_MISSED = 0.2  # a sample that could miss a larger partial correlation than this refutes nothing


class Verdict(StrEnum):
    """What the evidence says of a statement. Each member equals its name in lower case.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.learn(data).query("edge(Smoking, Inflammation)").verdict == sc.Verdict.SUPPORTED
    True
    """

    SUPPORTED = "supported"
    REFUTED = "refuted"
    UNDETERMINED = "undetermined"


BY_SIGN = (Verdict.UNDETERMINED, Verdict.SUPPORTED, Verdict.REFUTED)  # indexed by 0, 1 or -1


class Basis(StrEnum):
    """Why the evidence speaks against a link or a cause."""

    CONTRARY = "contrary"  # the two are related, but in another way
    UNDETECTED = "undetected"  # the data show no such effect, and would not show a weak one


def likely_sign(probability: ArrayLike, holds_in_class: ArrayLike, fails_in_class: ArrayLike) -> NDArray:
    """The verdict by probability, as an index of `BY_SIGN`."""
    holds = np.minimum(probability, holds_in_class) >= SURE_WITHOUT_MARGIN
    fails = np.minimum(np.subtract(1, probability), fails_in_class) >= SURE_WITHOUT_MARGIN
    return np.asarray(holds.astype(np.int8) - fails)


def needed_probability(misfit: Misfit) -> float:
    """The probability needed beside a margin. A margin assumes the model, so this rises with the misfit."""
    return SURE + misfit.weak_share * (SURE_WITHOUT_MARGIN - SURE)


def is_probable(sign: ArrayLike, probability: ArrayLike, needed: float) -> NDArray[np.bool_]:
    """Whether the side that the sign favours has the probability needed. False for NaN."""
    return np.asarray(np.where(np.greater(sign, 0), probability, np.subtract(1, probability)) >= needed)


def denied_link(statement: Formula, verdict: Verdict) -> Atom | None:
    """The atom, if the verdict says that some link, cause or dependence between two variables is absent."""
    atom = statement.parts[0] if isinstance(statement, Not) else statement
    if verdict is Verdict.UNDETERMINED or not isinstance(atom, Atom):
        return None
    is_true = (verdict is Verdict.SUPPORTED) == (atom is statement)
    return atom if is_true == isinstance(atom, Separated) else None


def against_causing(classes: Classes, graph: Graph) -> Matrix:
    """`[a, b]`: the graph links the two, or its class has b cause a. Otherwise a weak a --> b would fit."""
    shown = classes.of(graph)
    return shown.adjacency | (shown if classes.features.has_classes else graph).ancestry.T


def basis_of(atom: Atom, classes: Classes, graph: Graph) -> Basis:
    """`graph` is the best one without the link."""
    shown = classes.of(graph)
    pair = shown.index(atom.a), shown.index(atom.b)
    if isinstance(atom, Ancestor | HasEdge):
        return Basis.CONTRARY if against_causing(classes, graph)[pair] else Basis.UNDETECTED
    return Basis.CONTRARY if shown.adjacency[pair] and not isinstance(atom, Separated) else Basis.UNDETECTED


def weakest_detectable(evidence: Evidence) -> NDArray[np.float64]:
    """`Evidence.detectable` for every pair; NaN if it is not known."""
    known = np.nan if evidence.detectable is None else evidence.detectable
    return np.broadcast_to(known, (len(evidence.variables),) * 2)


def basis_text(basis: Basis, detectable: float | None) -> str:
    if basis is Basis.CONTRARY:
        return "The evidence points the other way."
    size = "a weak one" if detectable is None else f"one with a partial correlation below {detectable:.2g}"
    return f"No effect was detected; {size} could have been missed."
