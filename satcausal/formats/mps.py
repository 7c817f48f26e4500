"""An integer program in the free MPS format, with the names of the LP file."""

from collections.abc import Iterable, Iterator

from satcausal.encodings.instances import LinearInstance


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
