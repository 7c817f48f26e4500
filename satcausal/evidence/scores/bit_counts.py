"""Count the tables of a parent set joined with each of many children, 64 rows to a word.

A cell is a sparse list of words with masks. Sets that differ only in their last member share one partition
into cells. Within a cell, the last member's commonest level is never counted: it is what the others leave.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import inline, jit, popcount, stopped
from satcausal.evidence.counting import Counts, Sets

LANES = 8
U = numba.uint64  # an unsigned index spares the test for negative ones


class Bits(NamedTuple):
    """One bit vector over the rows for each level of each column."""

    by_level: NDArray[np.int64]  # [level, word]
    by_block: NDArray[np.int64]  # [level // LANES, word, level % LANES]
    first_level: NDArray[np.int64]  # per column, and one past the end
    all_rows: NDArray[np.int64]


class Terms(NamedTuple):
    """What a cell of n rows adds: n ln n if its prior is 0, else ln Γ(n + prior) - ln Γ(prior)."""

    kind_of_set: NDArray[np.int64]
    table_of: NDArray[np.int64]  # [kind of set, level of the child]; the last entry is for no child
    priors: NDArray[np.float64]  # per table
    tables: NDArray[np.float64]  # [table, n] for small n
    own: NDArray[np.float64]  # [term, n] for every n: further terms to sum over the parents' cells


class Group(NamedTuple):
    """Sets that differ only in their last column, and what to count for each."""

    heads: NDArray[np.int64]  # per member: that column, its kind, and how many `levels` and `blocks` it has
    levels: NDArray[np.uint64]  # per member: those of its wanted children
    blocks: NDArray[np.int64]  # per member: those that hold these levels
    touched: NDArray[np.bool_]  # per block: whether any member needs it
    sums: NDArray[np.float64]  # per member and entry of `levels`; the own sums follow the last possible one


def bits_of(counts: Counts) -> Bits:
    first_level = np.concatenate([[0], np.cumsum(counts.levels)])
    key = np.zeros(counts.rows, np.int64)
    for column in np.flatnonzero(np.cumsum(np.log2(counts.levels)) < 62):
        key = key * counts.levels[column] + counts.codes[column]
    order = np.argsort(key)  # alike rows side by side make the cells' lists short
    words, blocks = -(-counts.rows // 64), -(-first_level[-1] // LANES)
    packed = np.zeros((blocks * LANES, 8 * words), np.uint8)
    for codes, start, end in zip(counts.codes, first_level, first_level[1:], strict=False):
        is_level = codes[order] == np.arange(end - start, dtype=np.int32)[:, None]
        packed[start:end, : -(-counts.rows // 8)] = np.packbits(is_level, axis=1)
    by_level = packed.view(np.int64)
    by_block = by_level.reshape(blocks, LANES, words).transpose(0, 2, 1).copy()
    return Bits(by_level, by_block, first_level, np.bitwise_or.reduce(by_level[: first_level[1]]))


_intrinsic: Any = intrinsic  # its stubs count the context as an argument


@_intrinsic
def _count_block(_context: Any, by_block: Any, lists: Any, span: Any, block: Any, counts: Any) -> Any:
    """Count the entries `span` of `lists` in one block of levels, with one vector operation an entry."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, entries, out = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1, 4)
        )
        word = ir.IntType(64)
        vector = ir.VectorType(word, LANES)
        count = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.ctpop.v{LANES}i64"
        )

        def lanes(array: Any, index: Any) -> Any:
            place = builder.gep(array.data, [builder.mul(index, word(LANES))])
            return builder.bitcast(place, vector.as_pointer())

        start, end = cgutils.unpack_tuple(builder, args[2])
        offset = builder.mul(args[3], builder.extract_value(bits.shape, 1))
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, end, start=start) as loop:
            entry = builder.gep(entries.data, [builder.mul(loop.index, word(2))])
            mask = builder.insert_element(vector(None), builder.load(builder.gep(entry, [word(1)])), word(0))
            masks = builder.shuffle_vector(mask, mask, ir.VectorType(ir.IntType(32), LANES)(None))
            levels = builder.load(lanes(bits, builder.add(offset, builder.load(entry))), align=8)
            found = builder.call(count, [builder.and_(levels, masks)])
            builder.store(builder.add(builder.load(total), found), total)
        builder.store(builder.load(total), lanes(out, args[3]), align=8)

    return numba.void(by_block, lists, span, block, counts), generate


@inline
def _select(lists: NDArray, start: int, end: int, by_level: NDArray, level: int, at: int) -> int:
    """Copy the rows of one cell that have this level to position `at`; return the copy's end."""
    for entry in range(start, end):
        word = lists[U(entry), 0]
        mask = lists[U(entry), 1] & by_level[U(level), U(word)]
        lists[U(at), 0], lists[U(at), 1] = word, mask
        at += mask != 0
    return at


@jit
def _split(lists: NDArray, edges: NDArray, cells: tuple, by_level: NDArray, levels: tuple) -> tuple[int, int]:
    """Append the `cells` split by `levels`. Return the end of the new cells, and the rows now alone."""
    new, alone = cells[1], 0
    for cell in range(cells[0], cells[1]):
        for level in range(levels[0], levels[1]):
            start = edges[new]
            end = _select(lists, edges[cell], edges[cell + 1], by_level, level, start)
            if end == start + 1 and popcount(lists[start, 1]) == 1:
                alone += 1
            elif end > start:
                new += 1
                edges[new] = end
    return new, alone


@jit
def _large_term(count: int, prior: float) -> float:
    return math.lgamma(count + prior) - math.lgamma(prior) if prior else count * math.log(count)


@jit
def _count_group(
    bits: Bits, terms: Terms, lists: NDArray, edges: NDArray, cells: tuple, group: Group, members: int
) -> None:
    """Add the cells' terms to the sums of the group's first `members`."""
    by_level, by_block, first_level, _ = bits
    _, table_of, priors, tables, own = terms
    heads, levels, blocks, touched, sums = group
    whole, part, rest = (
        np.zeros(len(by_level), np.int64),
        np.zeros(len(by_level), np.int64),
        np.zeros(len(by_level), np.int64),
    )
    no_child, small, spare = first_level[-1], tables.shape[1], edges[cells[1]]
    for cell in range(cells[0], cells[1]):
        start, end = edges[cell], edges[cell + 1]
        for block in range(len(by_block)):
            if touched[block]:
                _count_block(by_block, lists, (start, end), block, whole)
        for member in range(members):
            column, kind, wanted = heads[member, 0], heads[member, 1], U(heads[member, 2])
            first, last = first_level[column], first_level[column + 1]
            commonest = first
            for level in range(first + 1, last):
                commonest = level if whole[U(level)] > whole[U(commonest)] else commonest
            for at in range(wanted):
                rest[at] = whole[levels[U(member), at]]
            for step in range(first, last + 1):
                size = whole[U(step if step < last else commonest)]
                if size == 0 or step == commonest:
                    continue
                if step < last and wanted:
                    span = spare, _select(lists, start, end, by_level, step, spare)
                    for at in range(U(heads[member, 3])):
                        _count_block(by_block, lists, span, blocks[U(member), at], part)
                for at in range(wanted):
                    child = levels[U(member), at]
                    count, table = part[child] if step < last else rest[at], U(table_of[U(kind), child])
                    rest[at] -= count
                    term = tables[table, U(count)] if count < small else _large_term(count, priors[table])
                    sums[U(member), at] += term
                table = U(table_of[U(kind), U(no_child)])
                term = tables[table, U(size)] if size < small else _large_term(size, priors[table])
                sums[U(member), U(no_child)] += term
                for extra in range(len(own)):
                    sums[U(member), U(no_child + 1 + extra)] += own[extra, U(size)]


@jit
def _enlist(group: Group, member: int, first_level: NDArray, children: NDArray, wanted: NDArray) -> None:
    """List what a member must count. Its column is set already."""
    heads, levels, blocks, touched, _ = group
    count = used = 0
    for level in range(first_level[heads[member, 0]], first_level[heads[member, 0] + 1]):
        touched[level // LANES] = True
    for at in range(len(children)):
        if wanted[at]:
            for level in range(first_level[children[at]], first_level[children[at] + 1]):
                levels[member, count], count = level, count + 1
                if not used or blocks[member, used - 1] != level // LANES:
                    blocks[member, used], touched[level // LANES], used = level // LANES, True, used + 1
    heads[member, 2], heads[member, 3] = count, used


@jit
def sum_tables(
    bits: Bits,
    terms: Terms,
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
        for depth in range(known, stem):
            column, cells = sets[start, depth], (first_cell[depth], first_cell[depth + 1])
            levels = first_level[column], first_level[column + 1]
            first_cell[depth + 2], singles = _split(lists, edges, cells, bits.by_level, levels)
            alone[depth + 1] = alone[depth] + singles
        size, known = 0, stem
        while known == stem and size < most and start + size < len(sets):
            group.heads[size, 0], group.heads[size, 1] = (
                sets[start + size, stem],
                terms.kind_of_set[start + size],
            )
            _enlist(group, size, first_level, children, wanted[start + size])
            size += 1
            known = 0
            while (
                known < stem and start + size < len(sets) and sets[start + size, known] == sets[start, known]
            ):
                known += 1
        _count_group(bits, terms, lists, edges, (first_cell[stem], first_cell[stem + 1]), group, size)
        end = start + size
        _hand_over(
            terms, first_level, group, alone[stem], children, wanted[start:end], joint[start:], own[start:]
        )
        start = end


@jit
def _hand_over(
    terms: Terms,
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
        kind, entry = group.heads[member, 1], 0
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
