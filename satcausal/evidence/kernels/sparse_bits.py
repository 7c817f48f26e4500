"""Count the rows of a cell at every level of many columns, 64 rows to a word and 8 levels to a vector.

A cell is a stretch of `lists`, whose entries are a word's position and the mask of the cell's rows in it.
Cell c runs from `edges[c]` to `edges[c + 1]`.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from satcausal.compiled import intrinsic, lean, lean_inline, popcount
from satcausal.evidence.kernels.dense_bits import level_bits

LANES = 8  # levels in a block: eight words fill a 512-bit vector
MOST_LEVELS = 128  # of a column; with more, counting row by row is faster and needs less memory
SORT_KEY_BITS = 62  # the leading columns are packed into one signed word to sort the rows by
U = numba.uint64  # an unsigned index spares numba's test for negative ones


class Bits(NamedTuple):
    """One bit vector over the rows for each level of each column."""

    by_level: NDArray[np.int64]  # [level, word]
    by_block: NDArray[np.int64]  # [level // LANES, word, level % LANES]
    first_level: NDArray[np.int64]  # per column, and one past the end
    all_rows: NDArray[np.int64]


def bits_of(codes: NDArray[np.int32], levels: NDArray[np.int64]) -> Bits:
    """The bit vectors of these columns. Rows are sorted first, so that a cell's rows share few words."""
    key = np.zeros(codes.shape[1], np.int64)
    for column in np.flatnonzero(np.cumsum(np.log2(levels)) < SORT_KEY_BITS):
        key = key * levels[column] + codes[column]
    by_level, first_level = level_bits(codes.take(np.argsort(key), axis=1), levels, MOST_LEVELS)
    by_level = np.pad(by_level, ((0, -len(by_level) % LANES), (0, 0)))
    by_block = by_level.reshape(len(by_level) // LANES, LANES, -1).transpose(0, 2, 1).copy()
    return Bits(by_level, by_block, first_level, np.bitwise_or.reduce(by_level[: first_level[1]]))


@intrinsic
def count_block(_context: Any, by_block: Any, lists: Any, span: Any, block: Any, counts: Any) -> Any:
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


@lean_inline
def select(lists: NDArray, start: int, end: int, by_level: NDArray, level: int, at: int) -> int:
    """Copy the rows of one cell that have this level to position `at`; return the copy's end."""
    for entry in range(start, end):
        word = lists[U(entry), 0]
        mask = lists[U(entry), 1] & by_level[U(level), U(word)]
        lists[U(at), 0], lists[U(at), 1] = word, mask
        at += mask != 0
    return at


@lean
def split(lists: NDArray, edges: NDArray, cells: tuple, by_level: NDArray, levels: tuple) -> tuple[int, int]:
    """Append the `cells` split by `levels`. Return the end of the new cells, and the number of lone rows.

    A cell of one row cannot split further, so it is counted and not listed.
    """
    new, alone = cells[1], 0
    for cell in range(cells[0], cells[1]):
        for level in range(levels[0], levels[1]):
            start = edges[new]
            end = select(lists, edges[cell], edges[cell + 1], by_level, level, start)
            if end == start + 1 and popcount(lists[start, 1]) == 1:
                alone += 1
            elif end > start:
                new += 1
                edges[new] = end
    return new, alone
