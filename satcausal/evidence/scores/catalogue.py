"""The scores by name: from a table and the user's options to one local score for each variable."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.data.convert import complete_rows, independent_rows
from satcausal.data.options import label, refuse_overrides
from satcausal.data.table import Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.basis import Basis
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.evidence.scores.auto import automatic_scoring
from satcausal.evidence.scores.checked import CheckedScore
from satcausal.evidence.scores.local import (
    Flat,
    LocalScore,
    ScoreFunction,
    UserScore,
    WithEdgePrior,
)
from satcausal.evidence.scores.mechanisms import Scoring
from satcausal.evidence.scores.named import BAYESIAN, TITLES, NamedScore
from satcausal.evidence.scores.source import TableScores
from satcausal.graphs.network import DiscreteNetwork

MAX_ESS = 1_000_000  # beyond it, rounding breaks the ties among equivalent DAGs
MAX_PENALTY = 1000  # a guard against mistakes: useful multiples of BIC's penalty are far smaller
EdgePrior = float | Mapping[tuple[str, str], float] | None


def _score_name(score: object, has_network: bool) -> str:
    """The score's name in the catalogue. bnlearn's suffixes -g and -cg are ignored: column types decide."""
    name = re.sub("-c?g$", "", score.lower()) if isinstance(score, str) else score
    require_known("score", name, ["auto", *TITLES])
    return "bde" if name == "auto" and has_network else str(name)


def _log_odds(edge_prior: EdgePrior, names: tuple[str, ...]) -> NDArray[np.float64]:
    """`[parent, child]`: the prior log odds of each edge. It is 0 for a pair that a mapping omits."""

    def log_odds(probability: Any) -> float:
        if not (isinstance(probability, Real) and 0 < float(probability) < 1):
            raise InputError(
                f"edge_prior takes probabilities between 0 and 1, not {probability!r}. "
                "Give certain edges as knowledge."
            )
        return math.log(probability) - math.log1p(-float(probability))

    if not isinstance(edge_prior, Mapping):
        return np.full((len(names),) * 2, log_odds(edge_prior))
    matrix, position = np.zeros((len(names),) * 2), {name: at for at, name in enumerate(names)}
    for pair, probability in edge_prior.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"The keys of edge_prior are (source, target) pairs, not {pair!r}.")
        for name in pair:
            require_known("variable", label(name), position)
        matrix[position[label(pair[0])], position[label(pair[1])]] = log_odds(probability)
    return matrix


def _check_options(
    name: str | None, ess: float | None, network: DiscreteNetwork | None, penalty: float | None
) -> None:
    if penalty is not None and name not in ("auto", "bic"):
        raise InputError("penalty applies only to the scores 'auto' and 'bic'. Choose one, or leave it out.")
    if penalty is not None and not (isinstance(penalty, Real) and 0 < float(penalty) <= MAX_PENALTY):
        raise InputError(f"penalty must be a positive number up to {MAX_PENALTY:,}, not {penalty!r}.")
    if ess is not None and name not in BAYESIAN:
        raise InputError(
            "ess applies only to the scores 'bdeu', 'bde' and 'bge'. Choose one, or leave it out."
        )
    if ess is not None and not (isinstance(ess, Real) and 0 < float(ess) <= MAX_ESS):
        raise InputError(f"ess must be a positive number up to {MAX_ESS:,}, not {ess!r}.")
    if network is not None and name != "bde":
        raise InputError("prior_network applies only to score='bde'. Choose that, or leave it out.")


def _own_score(score: object, names: tuple[str, ...]) -> LocalScore | None:
    """The user's function or `LocalScore`; None for the name of a score."""
    if isinstance(score, type) and issubclass(score, LocalScore):
        raise InputError(f"score takes an instance, not a class. Pass {score.__name__}(...).")
    if isinstance(score, LocalScore):
        return CheckedScore(score, names)
    return UserScore(score, names) if callable(score) else None


def table_scores(
    table: Table,
    score: str | ScoreFunction | LocalScore = "auto",
    *,
    max_parents: int | None = None,
    ess: float | None = None,
    prior_network: DiscreteNetwork | None = None,
    edge_prior: EdgePrior = None,
    penalty: float | None = None,
) -> TableScores:
    """The local scores of a table under a named score, or under the user's `score(child, parents)`."""
    own = _own_score(score, table.names)
    name = _score_name(score, prior_network is not None) if own is None else None
    _check_options(name, ess, prior_network, penalty)
    if name != "auto":
        refuse_overrides(table.options, f"the score {name!r}" if name else "your own score")
    loaded = table
    if own is not None:
        uncaused = table.constant | table.past
        by_child: list[LocalScore] = [Flat() if at in uncaused else own for at in range(len(table.names))]
        scoring = Scoring(table.names, by_child, [*table.notes, "Score: your own function."])
    elif name == "auto":
        scoring = automatic_scoring(table, float(penalty or 1))
    else:
        table = independent_rows(complete_rows(table, "This score"), "This score")
        scoring = NamedScore(table, str(name), ess or 1.0, prior_network, float(penalty or 1)).scoring()
    names = scoring.names
    forbidden = np.zeros((len(names),) * 2, bool)
    forbidden[:, [isinstance(local, Flat) for local in scoring.local_scores]] = True
    forbidden[list(table.constant)] = True
    if edge_prior is not None:
        scoring = _with_edge_prior(scoring, _log_odds(edge_prior, names))
    set_from_outside = [*sorted(table.past), *range(len(table.names), len(names))]
    source = TableScores(
        names,
        scoring.local_scores,
        forbidden,
        max_parents,
        notes=scoring.notes,
        score_equivalent=scoring.score_equivalent,
        breaks_ties=scoring.breaks_ties,
        targets=(
            *(each.intervened | each.changed for each in table.environments),
            *(frozenset([node]) for node in set_from_outside),
        ),
    )
    source.isolated = tuple(names[at] for at in sorted(table.constant))
    source.detectable, source.uses_shape = scoring.detectable, scoring.uses_shape
    source.basis = scoring.basis or Basis(as_recorded(loaded, table))
    source.misfit = scoring.misfit
    if edge_prior is not None and name == "auto" and not scoring.score_equivalent:
        source.edge_log_odds = _log_odds(edge_prior, names)
    return source


def _with_edge_prior(scoring: Scoring, log_odds: NDArray[np.float64]) -> Scoring:
    wrapped = {local: WithEdgePrior(local, log_odds) for local in scoring.local_scores}
    return scoring._replace(
        local_scores=[wrapped[local] for local in scoring.local_scores],
        notes=[*scoring.notes, "The score includes the log odds of the edge prior."],
        score_equivalent=scoring.score_equivalent and bool((log_odds == log_odds.T).all()),
    )
