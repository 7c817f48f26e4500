"""Sum a score's terms over the tables of many parent sets, each joined with many children.

Sets that differ only in their last column share a stem, whose partition of the rows into cells is made once.
Within a cell, the counts at the last column's commonest level are found by subtraction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.kernels.rows import Sets
from satcausal.evidence.kernels.sparse_bits import LANES, Bits, U, count_block, select, split
from satcausal.evidence.kernels.terms import cell_term

COLUMN, KIND, LEVELS, BLOCKS = range(4)  # the fields of `Group.heads`


class TermTables(NamedTuple):
    """`cell_term` for the priors of a batch, ready to look up."""

    kind_of_set: NDArray[np.int64]  # sets of one kind have tables of one size, and so the same priors
    table_of: NDArray[np.int64]  # [kind of set, level of the child]; the last entry is for no child
    priors: NDArray[np.float64]  # per table
    tables: NDArray[np.float64]  # [table, n] for small n
    own: NDArray[np.float64]  # [term, n] for every n: further terms to sum over the parents' cells


class Group(NamedTuple):
    """Sets that differ only in their last column, and what to count for each. The sets are its members."""

    heads: NDArray[np.int64]  # per member: that column, its kind, and how many `levels` and `blocks` it has
    levels: NDArray[np.uint64]  # per member: the levels of its wanted children
    blocks: NDArray[np.int64]  # per member: the blocks that hold these levels
    touched: NDArray[np.bool_]  # per block: whether any member needs it
    # Per member, a sum for each entry of `levels`. The last columns hold the sums over the set's own table.
    sums: NDArray[np.float64]


@jit
def _count_group(
    bits: Bits, terms: TermTables, lists: NDArray, edges: NDArray, cells: tuple, group: Group, members: int
) -> None:
    """Add the cells' terms to the sums of the group's first `members`."""
    by_level, by_block, first_level, _ = bits
    _, table_of, priors, tables, own = terms
    heads, levels, blocks, touched, sums = group
    whole = np.zeros(len(by_level), np.int64)  # per level: its rows in the cell
    part = np.zeros(len(by_level), np.int64)  # per level: its rows at one level of the member's column
    rest = np.zeros(len(by_level), np.int64)  # per wanted level: its rows that are not yet counted
    no_child, small, spare = first_level[-1], tables.shape[1], edges[cells[1]]
    for cell in range(cells[0], cells[1]):
        start, end = edges[cell], edges[cell + 1]
        for block in range(len(by_block)):
            if touched[block]:
                count_block(by_block, lists, (start, end), block, whole)
        for member in range(members):
            column, kind, wanted = heads[member, COLUMN], heads[member, KIND], U(heads[member, LEVELS])
            first, last = first_level[column], first_level[column + 1]
            commonest = first
            for level in range(first + 1, last):
                commonest = level if whole[U(level)] > whole[U(commonest)] else commonest
            for at in range(wanted):
                rest[at] = whole[levels[U(member), at]]
            for step in range(first, last + 1):  # the extra step is the commonest level, which takes `rest`
                size = whole[U(step if step < last else commonest)]
                if size == 0 or step == commonest:
                    continue
                if step < last and wanted:
                    span = spare, select(lists, start, end, by_level, step, spare)
                    for at in range(U(heads[member, BLOCKS])):
                        count_block(by_block, lists, span, blocks[U(member), at], part)
                for at in range(wanted):
                    child = levels[U(member), at]
                    count, table = part[child] if step < last else rest[at], U(table_of[U(kind), child])
                    rest[at] -= count
                    term = tables[table, U(count)] if count < small else cell_term(count, priors[table])
                    sums[U(member), at] += term
                table = U(table_of[U(kind), U(no_child)])
                term = tables[table, U(size)] if size < small else cell_term(size, priors[table])
                sums[U(member), U(no_child)] += term
                for extra in range(len(own)):
                    sums[U(member), U(no_child + 1 + extra)] += own[extra, U(size)]


@jit
def _list_levels(group: Group, member: int, first_level: NDArray, children: NDArray, wanted: NDArray) -> None:
    """Fill in a member's `levels` and `blocks`. Its column must be set already."""
    heads, levels, blocks, touched, _ = group
    count = used = 0
    for level in range(first_level[heads[member, COLUMN]], first_level[heads[member, COLUMN] + 1]):
        touched[level // LANES] = True
    for at in range(len(children)):
        if wanted[at]:
            for level in range(first_level[children[at]], first_level[children[at] + 1]):
                levels[member, count], count = level, count + 1
                if not used or blocks[member, used - 1] != level // LANES:
                    blocks[member, used], touched[level // LANES], used = level // LANES, True, used + 1
    heads[member, LEVELS], heads[member, BLOCKS] = count, used


@jit
def sum_tables(
    bits: Bits,
    terms: TermTables,
    sets: Sets,
    children: NDArray,
    wanted: NDArray,
    joint: NDArray,
    own: NDArray,
    stop: StopFlag,
) -> None:
    """Sum the terms over each set's table into `own`, and with each wanted child into `joint`."""
    first_level, rows, stem = bits.first_level, terms.own.shape[1], sets.shape[1] - 1
    no_child = first_level[-1]
    lists, edges = np.empty(((stem + 2) * rows + 1, 2), np.int64), np.empty((stem + 1) * rows + 2, np.int64)
    for word in range(len(bits.all_rows)):
        lists[word, 0], lists[word, 1] = word, bits.all_rows[word]
    edges[0], edges[1] = 0, len(bits.all_rows)
    first_cell, alone = np.zeros(stem + 2, np.int64), np.zeros(stem + 1, np.int64)
    first_cell[1] = 1
    most = len(first_level)
    group = Group(
        np.zeros((most, 4), np.int64),
        np.empty((most, no_child), np.uint64),
        np.empty((most, no_child), np.int64),
        np.zeros(len(bits.by_block), np.bool_),
        np.zeros((most, no_child + own.shape[1])),
    )
    start = known = 0
    while start < len(sets) and not stopped(stop):
        # 1. Partition the rows by the stem. The first `known` columns are as in the last group.
        for depth in range(known, stem):
            column, cells = sets[start, depth], (first_cell[depth], first_cell[depth + 1])
            levels = first_level[column], first_level[column + 1]
            first_cell[depth + 2], singles = split(lists, edges, cells, bits.by_level, levels)
            alone[depth + 1] = alone[depth] + singles
        # 2. Gather the following sets with this stem.
        size, known = 0, stem
        while known == stem and size < most and start + size < len(sets):
            group.heads[size, COLUMN], group.heads[size, KIND] = (
                sets[start + size, stem],
                terms.kind_of_set[start + size],
            )
            _list_levels(group, size, first_level, children, wanted[start + size])
            size += 1
            known = 0
            while (
                known < stem and start + size < len(sets) and sets[start + size, known] == sets[start, known]
            ):
                known += 1
        # 3. Count them together.
        _count_group(bits, terms, lists, edges, (first_cell[stem], first_cell[stem + 1]), group, size)
        end = start + size
        _write_totals(
            terms, first_level, group, alone[stem], children, wanted[start:end], joint[start:], own[start:]
        )
        start = end


@jit
def _write_totals(
    terms: TermTables,
    first_level: NDArray,
    group: Group,
    alone: int,
    children: NDArray,
    wanted: NDArray,
    joint: NDArray,
    own: NDArray,
) -> None:
    """Total the sums by child, add the rows that were alone in their cells, and clear the group."""
    no_child, tables, table_of, sums = first_level[-1], terms.tables, terms.table_of, group.sums
    for member in range(len(wanted)):
        kind, entry = group.heads[member, KIND], 0
        for at in range(len(children)):
            if wanted[member, at]:
                first = first_level[children[at]]
                total = alone * tables[table_of[kind, first], 1]
                for _ in range(first, first_level[children[at] + 1]):
                    total += sums[member, entry]
                    sums[member, entry], entry = 0.0, entry + 1
                joint[member, at] = total
        own[member, 0] = sums[member, no_child] + alone * tables[table_of[kind, no_child], 1]
        for extra in range(len(terms.own)):
            own[member, 1 + extra] = sums[member, no_child + 1 + extra] + alone * terms.own[extra, 1]
        for entry in range(no_child, sums.shape[1]):
            sums[member, entry] = 0.0
    for block in range(len(group.touched)):
        group.touched[block] = False
