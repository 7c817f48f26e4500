"""The table of verdicts on every ancestral relation. It is computed as matrices, since it may be large."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from satcausal.arrays import Floats
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Ancestor
from satcausal.reasoning.answer import Answer
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.probabilities import pair_table
from satcausal.reasoning.sampled import Agreement
from satcausal.reasoning.verdicts import (
    BY_SIGN,
    LARGEST_MISSED,
    Basis,
    against_causing,
    is_probable,
    likely_sign,
    weakest_detectable,
)

if TYPE_CHECKING:
    import pandas as pd


def ancestor_table(
    classes: Classes,
    best: Graph,
    answers: Iterable[Answer],
    probability: Floats | None,
    agreement: Agreement | None,
    needed: float | None,
) -> "pd.DataFrame":
    """Build the table from the `answers` whose margins were sought, and the `probability` of each path.

    With `agreement`, probabilities decide the pairs that have no proven margin. With `needed`, a verdict
    must also have that probability, and the sample must have enough power.
    """
    problem = classes.problem
    size, position = len(problem.variables), {name: at for at, name in enumerate(problem.variables)}
    margin, sign = np.zeros((size, size)), np.zeros((size, size), np.int8)
    if problem.knowledge:
        margin[classes.known.must_reach], margin[~classes.known.may_reach] = math.inf, -math.inf
        sign = np.sign(margin).astype(np.int8)
    exact, is_open = sign != 0, sign == 0
    for answer in answers:
        assert isinstance(answer.statement, Ancestor)
        pair = position[answer.statement.a], position[answer.statement.b]
        if not (answer.is_open and exact[pair]):
            margin[pair], exact[pair], is_open[pair] = answer.margin, answer.exact, answer.is_open
            sign[pair] = (0, 1, -1)[BY_SIGN.index(answer.verdict)]
    if probability is not None and agreement is not None:
        sign = np.where(is_open, likely_sign(probability, *agreement), sign)
    probability = np.where(np.isinf(margin), margin > 0, np.nan if probability is None else probability)
    constant = [position[name] for name in problem.evidence.isolated]
    for matrix, value in ((margin, 0), (sign, 0), (exact, True), (probability, np.nan)):
        matrix[constant] = matrix[:, constant] = value
    denied = (sign < 0) & np.isfinite(margin)
    undetected = denied & ~against_causing(classes, best)
    detectable = np.where(undetected, weakest_detectable(problem.evidence), np.nan)
    if needed is not None:
        stands = is_probable(sign, probability, needed) & ~(detectable > LARGEST_MISSED)
        sign, denied, undetected = sign * stands, denied & stands, undetected & stands
    bases = np.array([None, Basis.CONTRARY.value, Basis.UNDETECTED.value], dtype=object)
    columns = {
        "margin": margin,
        "exact": exact,
        "verdict": np.array([each.value for each in BY_SIGN], dtype=object)[sign],
        "probability": probability,
        "basis": bases[denied.astype(np.int8) + undetected],
        "detectable": detectable,
    }
    return pair_table(problem.variables, columns)
