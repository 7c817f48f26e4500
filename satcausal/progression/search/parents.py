"""Finds each event's best parents among its candidates by branch and bound, ignoring cycles."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, plain, stopped
from satcausal.evidence.kernels.terms import cell_term, n_log_n_terms
from satcausal.graphs.graph import Matrix

TIE = 1e-7  # scores that differ by less than this differ only by rounding
NEGLIGIBLE = 37.0  # in nats: exp(-37) is below the precision of a 64-bit float
NEVER_STOP = np.zeros(1, np.uint8)


class Choice(NamedTuple):
    """The best parents of every event, as matrices whose rows are causes."""

    arcs: Matrix  # among tied parent sets, the smallest is chosen, and then the first
    always: Matrix  # the arcs in every best parent set
    ever: Matrix  # the arcs in at least one
    score: float
    bound: float  # equal to the score unless the search was stopped
    posterior: NDArray[np.float64] | None = None


class Genotypes(NamedTuple):
    """The distinct rows of a cohort."""

    columns: NDArray[np.uint8]  # events by rows
    weights: NDArray[np.int64]  # the samples that each row stands for
    stratum: NDArray[np.int64]
    strata: int


class Scoring(NamedTuple):
    n_log_n: NDArray[np.float64]
    penalty: float  # for each combination of the parents' values
    ess: float  # BDeu's equivalent sample size for one stratum; 0 for the other scores


class Tables(NamedTuple):
    """The contingency table at each depth of the search, where depth d has the first d parents."""

    cell: NDArray[np.int64]  # depths by rows
    cells: NDArray[np.int64]  # per depth, how many are not empty
    counts: NDArray[np.int64]  # cells by the child's values, at the depth last counted
    renamed: NDArray[np.int64]  # working space: the new cell of each old cell and parent value


class Marks(NamedTuple):
    """One event's column of each matrix in `Choice`, with an entry per candidate parent."""

    best: Matrix
    always: Matrix
    ever: Matrix
    posterior: NDArray[np.float64]


@jit
def _count_strata(data: Genotypes, tables: Tables, child: int) -> None:
    """Fill the table at depth 0, whose cells are the strata."""
    tables.cells[0] = data.strata
    tables.counts[: data.strata] = 0
    for row in range(len(data.weights)):
        tables.cell[0, row] = data.stratum[row]
        tables.counts[data.stratum[row], data.columns[child, row]] += data.weights[row]


@jit
def _split(data: Genotypes, tables: Tables, depth: int, parent: int, child: int) -> None:
    """Split the cells at `depth` by one more parent, and count the child's values in the new cells.

    The shared `kernels.rows.refine` needs a second pass to count, which made wide cohorts 40% slower.
    """
    cell, cells, counts, renamed = tables
    for key in range(2 * cells[depth]):
        renamed[key] = -1
    made = 0
    for row in range(len(data.weights)):
        key = 2 * cell[depth, row] + data.columns[parent, row]
        if renamed[key] < 0:
            renamed[key] = made
            counts[made, 0] = counts[made, 1] = 0
            made += 1
        cell[depth + 1, row] = renamed[key]
        counts[renamed[key], data.columns[child, row]] += data.weights[row]
    cells[depth + 1] = made


@jit
def _loglik(tables: Tables, depth: int, n_log_n: NDArray) -> float:
    loglik = 0.0
    for cell in range(tables.cells[depth]):
        absent, present = tables.counts[cell, 0], tables.counts[cell, 1]
        loglik += n_log_n[absent] + n_log_n[present] - n_log_n[absent + present]
    return loglik


@jit
def _score(tables: Tables, depth: int, scoring: Scoring) -> tuple[float, float]:
    """The score of the family last counted, and a bound on its supersets' (de Campos and Ji 2011)."""
    if scoring.ess == 0:
        return _loglik(tables, depth, scoring.n_log_n) - scoring.penalty * 2.0**depth, 0.0
    prior = scoring.ess * 0.5**depth
    bdeu, filled = 0.0, 0
    for cell in range(tables.cells[depth]):
        absent, present = tables.counts[cell, 0], tables.counts[cell, 1]
        bdeu += (
            cell_term(absent, prior / 2) + cell_term(present, prior / 2) - cell_term(absent + present, prior)
        )
        filled += (absent > 0) + (present > 0)
    return bdeu, -filled * math.log(2)


@jit
def _loglik_given(
    data: Genotypes, tables: Tables, child: int, candidates: NDArray, chosen: NDArray, n_log_n: NDArray
) -> float:
    """The child's maximised log-likelihood given the `chosen` candidates."""
    _count_strata(data, tables, child)
    depth = plain(0)
    for at in range(len(candidates)):
        if chosen[at]:
            _split(data, tables, depth, candidates[at], child)
            depth += 1
    return _loglik(tables, depth, n_log_n)


@jit
def _record(marks: Marks, member: NDArray, score: float, best: float, smaller: bool) -> bool:
    """Update `marks` with a parent set, given the best score so far. Return whether it is now chosen."""
    better, tied, top = score > best + TIE, score >= best - TIE, max(best, score)
    chosen = better or (tied and smaller)
    rescaled, share = math.exp(best - top), math.exp(score - top)
    for at in range(len(member)):
        marks.posterior[at] = marks.posterior[at] * rescaled + member[at] * share
        if chosen:
            marks.best[at] = member[at]
        if better:
            marks.always[at] = marks.ever[at] = member[at]
        elif tied:
            marks.always[at] &= member[at]
            marks.ever[at] |= member[at]
    return chosen


@jit
def _search(
    data: Genotypes,
    tables: Tables,
    scoring: Scoring,
    child: int,
    candidates: NDArray,
    limit: int,
    slack: float,
    marks: Marks,
    stop: StopFlag,
) -> tuple[float, float]:
    """Search depth first the sets that may score within `slack` of the best. Return that and a bound."""
    count = len(candidates)
    # No set fits better than all the candidates together.
    upper_bound = _loglik_given(data, tables, child, candidates, np.ones(count, np.bool_), scoring.n_log_n)
    member = np.zeros(count, np.bool_)
    path = np.zeros(count + 1, np.int64)  # the candidate tried at each depth
    depth = best_size = plain(0)
    _count_strata(data, tables, child)
    best = _score(tables, depth, scoring)[0]
    total = 1.0  # of exp(score - best) over the sets so far
    while depth >= 0:
        if stopped(stop):
            return best, max(best, upper_bound - 2 * scoring.penalty)
        hopeless = upper_bound - scoring.penalty * 2.0 ** (depth + 1) < best - slack
        if path[depth] == count or depth == limit or hopeless:
            depth -= 1
            if depth >= 0:
                member[path[depth]] = False
                path[depth] += 1
            continue
        _split(data, tables, depth, candidates[path[depth]], child)
        member[path[depth]] = True
        score, supersets = _score(tables, depth + 1, scoring)
        if score >= best - slack:
            if _record(marks, member, score, best, depth + 1 < best_size):
                best_size = depth + 1
            top = max(best, score)
            best, total = top, total * math.exp(best - top) + math.exp(score - top)
        path[depth + 1] = count if supersets < best - slack else path[depth] + 1
        depth += 1
    for at in range(count):
        marks.posterior[at] /= total
    return best, best


@jit
def _saturated(
    data: Genotypes, tables: Tables, n_log_n: NDArray, child: int, candidates: NDArray, marks: Marks
) -> float:
    """With no penalty, all the candidates together are best. Drop those that add nothing, last first."""
    marks.best[:] = True
    marks.ever[:] = True
    best = _loglik_given(data, tables, child, candidates, marks.best, n_log_n)
    for at in range(len(candidates)):
        marks.ever[at] = False
        marks.always[at] = _loglik_given(data, tables, child, candidates, marks.ever, n_log_n) < best - TIE
        marks.ever[at] = True
    for at in range(len(candidates) - 1, -1, -1):
        if not marks.always[at]:
            marks.best[at] = False
            marks.best[at] = _loglik_given(data, tables, child, candidates, marks.best, n_log_n) < best - TIE
    return best


def _distinct(values: Matrix, strata: NDArray[np.int64]) -> Genotypes:
    keys = np.ascontiguousarray(np.hstack([np.packbits(values, axis=1), strata[:, None].view(np.uint8)]))
    _, first, weights = np.unique(keys.view(f"V{keys.shape[1]}"), return_index=True, return_counts=True)
    columns = np.ascontiguousarray(values[first].T, dtype=np.uint8)
    return Genotypes(columns, weights, strata[first], int(strata.max()) + 1)


def best_parents(
    values: Matrix,
    allowed: Matrix,
    score: str,
    *,
    strata: NDArray[np.int64] | None = None,
    max_parents: int | None = None,
    ess: float = 1.0,
    scored: int | None = None,
    posterior: bool = False,
    stop: StopFlag = NEVER_STOP,
) -> Choice:
    """The exact optimum of "loglik", "aic", "bic" or "bdeu". Only the first `scored` columns are effects.

    A constant event scores 0. `strata`, numbered from 0, act as an extra parent of all other events.

    With `posterior`, also each arc's share of exp(score) summed over all parent sets.
    """
    rows, size = values.shape
    data = _distinct(values, np.zeros(rows, np.int64) if strata is None else strata)
    penalty = {"bic": math.log(rows) / 2, "aic": 1.0}.get(score, 0.0) * data.strata
    scoring = Scoring(n_log_n_terms(rows), penalty, ess / data.strata if score == "bdeu" else 0.0)
    distinct = len(data.weights)
    tables = Tables(
        *(
            np.zeros(shape, np.int64)
            for shape in ((size + 1, distinct), size + 1, (distinct, 2), 2 * distinct)
        )
    )
    found, best, bound = _no_marks((size, size)), 0.0, 0.0
    varies = values.sum(axis=0) % rows > 0
    for child in np.flatnonzero(varies[:scored]).tolist():
        candidates = np.flatnonzero(allowed[:, child]).copy()
        limit = len(candidates) if max_parents is None else min(int(max_parents), len(candidates))
        marks = _no_marks(len(candidates))
        if score == "loglik" and limit == len(candidates) and not posterior:
            own = top = _saturated(data, tables, scoring.n_log_n, child, candidates, marks)
        else:
            # There are at most 2^candidates skipped sets, so even their sum is negligible.
            slack = NEGLIGIBLE + len(candidates) * math.log(2) if posterior else TIE
            own, top = _search(data, tables, scoring, child, candidates, limit, slack, marks, stop)
        for matrix, column in zip(found, marks, strict=True):
            matrix[candidates, child] = column
        best, bound = best + own, bound + top
    return Choice(found.best, found.always, found.ever, best, bound, found.posterior if posterior else None)


def _no_marks(shape: int | tuple[int, int]) -> Marks:
    return Marks(np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape))
