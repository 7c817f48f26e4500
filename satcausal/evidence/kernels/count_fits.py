"""The score of a categorical child given its parents, and the change from adding each further parent.

A part is one sample of rows, such as an environment or an imputed table. Each part has its own range of words
in the bit vectors. A row that is alone in its cell adds a fixed term, so such cells are counted, not listed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Integers
from satcausal.compiled import fetcher, lean, lean_helper, lean_inline_helper, popcount
from satcausal.evidence.kernels.fits import FIT, REMOVALS, Parents, array_at, nothing
from satcausal.evidence.kernels.sparse_bits import LANES, Bits, U, count_block, select, split
from satcausal.evidence.kernels.terms import cell_term

_LIST, _TABLE = nothing(1, np.int64), nothing(2, np.int64)
PRIOR, COUNT, TERM = range(3)  # the fields of `CountParts.remembered`
IN_CELL, AT_LEVEL = range(2)  # the rows of `CountParts.counts`
JOINT_PRIOR, PARENT_PRIOR, SUM = range(3)  # the rows of `CountParts.by_level`
# A term's slot in `CountParts.remembered` is its count plus about this much over its prior. The reciprocal
# gives different small priors distant slots, and the offset keeps it within an integer's range.
SLOT_SCALE, SLOT_OFFSET = 1e6, 1e-9


class CellTerms(NamedTuple):
    """The settings that turn counts into a score. With the defaults, it is the log-likelihood."""

    table_prior: float = 0.0  # shared out among the cells of a table, as in BDeu
    cell_prior: float = 0.0  # for each cell, as in K2
    penalty: float = 0.0  # for each free parameter
    growth: float = 0.0  # a table's prior is `table_prior` times its number of cells to this power
    size_penalty: float = 0.0  # times the square of a table's number of cells
    weight: float = 1.0  # of the whole fit; below 1 where several imputations are averaged


class CountParts(NamedTuple):
    """The data of all parts. The fields from `lists` on are one thread's scratch space."""

    bits: Bits
    first_word: Integers  # per part, and one past the end
    rows: Integers  # per part
    exclusive: NDArray[np.bool_]  # at most one of these columns is on in a row
    terms: CellTerms
    n_log_n: Floats
    regrets: Floats  # [arity, n]: what fNML takes off for a parents' cell of n rows; otherwise empty
    lists: Integers = _TABLE  # with `edges`, the cells of the parents
    edges: Integers = _LIST
    blocks: Integers = _LIST  # the blocks that hold a candidate's level
    counts: Integers = _TABLE  # per level: its rows in a cell, and its rows at one level of the child
    by_level: Floats = nothing(2)
    remembered: Floats = nothing(2)  # Dirichlet terms, which are far slower to compute than to look up


_NO_BITS = Bits(_TABLE, nothing(3, np.int64), _LIST, _LIST)
_fetch = fetcher(
    CountParts(_NO_BITS, _LIST, _LIST, nothing(1, np.bool_), CellTerms(), nothing(1), nothing(2))
)


@lean_inline_helper
def _term(fits: CountParts, count: int, prior: float) -> float:
    """`cell_term`, from a table or a cache where possible."""
    if not prior:
        return fits.n_log_n[U(count)]
    entry = fits.remembered[U((count + int(SLOT_SCALE / (prior + SLOT_OFFSET))) & (len(fits.remembered) - 1))]
    if entry[PRIOR] != prior or entry[COUNT] != count:
        entry[PRIOR], entry[COUNT], entry[TERM] = prior, count, cell_term(count, prior)
    return entry[TERM]


@lean_inline_helper
def _parent_term(fits: CountParts, count: int, prior: float, arity: int) -> float:
    return _term(fits, count, prior) + (fits.regrets[arity, count] if len(fits.regrets) else 0.0)


@lean_inline_helper
def _arity(fits: CountParts, variable: int) -> int:
    return fits.bits.first_level[variable + 1] - fits.bits.first_level[variable]


@lean_inline_helper
def _configurations(fits: CountParts, parents: Parents) -> tuple[float, int]:
    """The numbers of joint values of the ordinary parents and of the exclusive ones. These multiply."""
    ordinary, exclusive = 1.0, 1
    for parent in parents:
        if fits.exclusive[parent]:
            exclusive += 1
        else:
            ordinary *= _arity(fits, parent)
    return ordinary, exclusive


@lean_inline_helper
def _penalty(terms: CellTerms, arity: int, size: float) -> float:
    return terms.penalty * size * (arity - 1) + terms.size_penalty * size**2 * (arity**2 - 1)


@lean_helper
def _priors_and_fixed_terms(
    fits: CountParts, part: int, arity: int, size: float, alone: int
) -> tuple[float, float, float]:
    """For parents with `size` joint values: a cell's prior with and without the child, and the fixed terms.

    The fixed terms are the penalty, the normalising constants, and the rows that are `alone` in their cells.
    """
    terms, fixed = fits.terms, -_penalty(fits.terms, arity, size)
    of_joint = of_parents = terms.table_prior
    if terms.growth:  # only then do the two tables' normalising constants differ
        of_joint, of_parents = of_joint * (size * arity) ** terms.growth, of_parents * size**terms.growth
        fixed += _term(fits, fits.rows[part], of_parents) - _term(fits, fits.rows[part], of_joint)
    joint_prior = of_joint / (size * arity) + terms.cell_prior
    parent_prior = of_parents / size + terms.cell_prior * arity
    each = _term(fits, 1, joint_prior) - _parent_term(fits, 1, parent_prior, arity) if alone else 0.0
    return joint_prior, parent_prior, fixed + alone * each


@lean_helper
def _partition(fits: CountParts, part: int, parents: Parents) -> tuple[int, int]:
    """List the parents' cells that have several rows. Return their number, and the number of lone rows."""
    bits, lists, edges, start = fits.bits, fits.lists, fits.edges, fits.first_word[part]
    edges[0], edges[1] = 0, fits.first_word[part + 1] - start
    for entry in range(edges[1]):
        lists[entry, 0], lists[entry, 1] = start + entry, bits.all_rows[start + entry]
    cells, alone = 1, 0
    for parent in parents:
        levels = bits.first_level[parent], bits.first_level[parent + 1]
        end, singles = split(lists, edges, (0, cells), bits.by_level, levels)
        offset = edges[cells]  # the finer cells move to the front
        for entry in range(edges[end] - offset):
            lists[entry, 0], lists[entry, 1] = lists[U(offset + entry), 0], lists[U(offset + entry), 1]
        for cell in range(end - cells + 1):
            edges[cell] = edges[cells + cell] - offset
        cells, alone = end - cells, alone + singles
    return cells, alone


@lean_helper
def _sum_cells(fits: CountParts, part: int, child: int, size: float, cells: int, alone: int) -> float:
    """The family's fit, from the cells that `_partition` listed."""
    arity, first = _arity(fits, child), fits.bits.first_level[child]
    joint_prior, parent_prior, total = _priors_and_fixed_terms(fits, part, arity, size, alone)
    for cell in range(cells):
        in_cell = 0
        for level in range(first, first + arity):
            count, words = 0, fits.bits.by_level[level]
            for entry in range(U(fits.edges[cell]), U(fits.edges[cell + 1])):
                count += popcount(fits.lists[entry, 1] & words[U(fits.lists[entry, 0])])
            total += _term(fits, count, joint_prior)
            in_cell += count
        total -= _parent_term(fits, in_cell, parent_prior, arity)
    return total


@lean_helper
def _family_fit(fits: CountParts, part: int, child: int, parents: Parents) -> float:
    cells, alone = _partition(fits, part, parents)
    ordinary, exclusive = _configurations(fits, parents)
    return _sum_cells(fits, part, child, ordinary * exclusive, cells, alone)


@lean_helper
def _add_cell(fits: CountParts, child: int, cell: int, spare: int, blocks: int) -> None:
    """Add to each candidate level's sum the terms of the rows that have that level in this cell."""
    bits, arity, first = fits.bits, _arity(fits, child), fits.bits.first_level[child]
    in_cell, at_level, sums = fits.counts[IN_CELL], fits.counts[AT_LEVEL], fits.by_level[SUM]
    for value in range(first, first + arity):
        end = select(fits.lists, fits.edges[cell], fits.edges[cell + 1], bits.by_level, value, spare)
        for block in fits.blocks[: blocks if end > spare else 0]:
            count_block(bits.by_block, fits.lists, (spare, end), block, at_level)
            for lane in range(LANES):
                level = U(block * LANES + lane)
                sums[level] += _term(fits, at_level[level], fits.by_level[JOINT_PRIOR, level])
                in_cell[level] += at_level[level]
    for block in fits.blocks[:blocks]:
        for lane in range(LANES):
            level = U(block * LANES + lane)
            sums[level] -= _parent_term(fits, in_cell[level], fits.by_level[PARENT_PRIOR, level], arity)
            in_cell[level] = 0


@lean_helper
def _add_additions(
    fits: CountParts, part: int, child: int, parents: Parents, floor: float, gains: Floats
) -> None:
    """Add each candidate's gain. It skips a candidate if even a perfect fit would not pass `floor`."""
    first_level, by_level, arity = fits.bits.first_level, fits.by_level, _arity(fits, child)
    cells, alone = _partition(fits, part, parents)
    ordinary, exclusive = _configurations(fits, parents)
    own, blocks = _sum_cells(fits, part, child, ordinary * exclusive, cells, alone), 0
    # Under a Dirichlet prior, each cell of the parents that holds a row costs at least this.
    is_dirichlet = fits.terms.table_prior or fits.terms.cell_prior
    per_cell = (1 - fits.terms.growth) * math.log(arity) if is_dirichlet else 0.0
    for v in range(len(gains)):
        if gains[v] == -math.inf:
            continue
        size = ordinary * (exclusive + 1 if fits.exclusive[v] else exclusive * _arity(fits, v))
        if gains[v] - own - per_cell * (cells + alone) - _penalty(fits.terms, arity, size) <= floor:
            gains[v] = -math.inf
            continue
        joint_prior, parent_prior, fixed = _priors_and_fixed_terms(fits, part, arity, size, alone)
        gains[v] += fixed - own
        for level in range(first_level[v], first_level[v + 1]):
            by_level[JOINT_PRIOR, level], by_level[PARENT_PRIOR, level] = joint_prior, parent_prior
            by_level[SUM, level] = 0.0
            if not blocks or fits.blocks[blocks - 1] != level // LANES:
                fits.blocks[blocks] = level // LANES
                blocks += 1
    for cell in range(cells if blocks else 0):
        _add_cell(fits, child, cell, fits.edges[cells], blocks)
    for v in range(len(gains)):
        for level in range(first_level[v], first_level[v + 1] if gains[v] > -math.inf else 0):
            gains[v] += by_level[SUM, level]


@lean
def count_fit(
    state: int, job: int, part: int, child: int, members: Any, count: int, floor: float, out: Any, size: int
) -> float:
    """The function that `kernels.fits` describes, for tables of counts."""
    fits, parents, gains = _fetch(state), array_at(members, count), array_at(out, size)
    weight = fits.terms.weight
    if job == FIT:
        return weight * _family_fit(fits, part, child, parents)
    if job != REMOVALS:
        for v in range(size):
            gains[v] /= weight
        _add_additions(fits, part, child, parents, floor / weight, gains)
        for v in range(size):
            gains[v] *= weight
    return 0.0
