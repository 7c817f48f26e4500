"""An integer program in the CPLEX LP and free MPS formats. Columns are x1, x2, ... and rows c1, c2, ..."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from satcausal.encodings.instances import LinearInstance

TERMS_A_LINE = 6  # some readers stop at 255 characters
_RELATIONS = {"E": "=", "L": "<=", "G": ">="}


def _wrapped(words: list[str]) -> str:
    return "\n ".join(" ".join(words[at : at + TERMS_A_LINE]) for at in range(0, len(words), TERMS_A_LINE))


def _sum(columns: Iterable[int], coefficients: Iterable[float]) -> str:
    terms = zip(columns, coefficients, strict=True)
    return _wrapped([f"{'-' if value < 0 else '+'} {abs(value)!r} x{column + 1}" for column, value in terms])


def lp_chunks(instance: LinearInstance) -> Iterator[bytes]:
    matrix, ranks = instance.matrix, instance.ranks
    # Every column is in the objective, so that readers number them in our order.
    yield f"Minimize\n cost: {_sum(range(instance.size), instance.cost.tolist())}\nSubject To\n".encode()
    for row, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
        total = _sum(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist())
        yield f" c{row + 1}: {total} {_RELATIONS[instance.sense[row]]} {instance.limit[row]}\n".encode()
    bounds = "".join(f" 0 <= x{column + 1} <= {len(ranks) - 1}\n" for column in ranks)
    binaries = _wrapped([f"x{column + 1}" for column in range(instance.size) if column not in ranks])
    yield f"Bounds\n{bounds}Binaries\n {binaries}\nEnd\n".encode()


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def mps_chunks(instance: LinearInstance) -> Iterator[bytes]:
    matrix, ranks = instance.matrix.tocsc(), instance.ranks
    rows = (f" {sense} c{row}" for row, sense in enumerate(instance.sense.tolist(), 1))
    yield _lines(["NAME satcausal FREE", "ROWS", " N cost", *rows, "COLUMNS"])  # CBC needs the word FREE
    binary = False
    for column, cost in enumerate(instance.cost.tolist()):
        if binary == (column in ranks):
            binary = not binary
            yield _lines([f" MARKER 'MARKER' '{'INTORG' if binary else 'INTEND'}'"])
        own = slice(*matrix.indptr[column : column + 2])
        entries = zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True)
        name = f" x{column + 1}"
        yield _lines([f"{name} cost {cost!r}", *(f"{name} c{row + 1} {value}" for row, value in entries)])
    yield _lines([" MARKER 'MARKER' 'INTEND'"] * binary + ["RHS"])
    yield _lines(f" RHS c{row} {limit}" for row, limit in enumerate(instance.limit.tolist(), 1) if limit)
    tops = (f" UP BOUND x{at + 1} {len(ranks) - 1 if at in ranks else 1}" for at in range(instance.size))
    yield _lines(["BOUNDS", *tops, "ENDATA"])
