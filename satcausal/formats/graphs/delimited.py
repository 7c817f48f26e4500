"""Graphs as delimited text: lists of edges, and adjacency matrices in four codings."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import EXCERPT_LENGTH, InputError, require_known
from satcausal.formats.graphs.marks import marked_edge, require_names, require_unmarked
from satcausal.formats.parsing import at_line
from satcausal.formats.text import SPREADSHEET_FORMULA
from satcausal.graphs.equivalence import require_kinds
from satcausal.graphs.graph import ARROW, CIRCLE, KINDS, TAIL, Edge, Graph

_END_COLUMNS = (("from", "to"), ("source", "target"), ("cause", "effect"), ("parent", "child"))
_ZERO = re.compile(r"[-+]?0+([.,]0*)?(e[-+]?\d+)?|false", re.IGNORECASE)
MARK_CODES = {"pcalg-pag": {1: CIRCLE, 2: ARROW, 3: TAIL}, "causal-learn": {-1: TAIL, 1: ARROW, 2: CIRCLE}}
_TRANSPOSED = ("pcalg", "causal-learn")  # these codings record a --> b in the entry [b, a]
CODINGS = ("matrix", "pcalg", *MARK_CODES)
# The top left cell names the coding, which the values alone may not show.
_CORNERS = {"matrix": "from/to", "pcalg": "to/from"} | {coding: coding for coding in MARK_CODES}


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without trailing empty ones
    delimited: bool = True  # whether the line has a separator


def _split(text: str, separator: str) -> list[_Row]:
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in cells], len(cells) > 1) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Check the quotation marks.") from None
    return [row for row in rows if any(row.cells)]


def _rows(text: str) -> list[_Row]:
    """The header and the rows below it, without titles, comments above them, or empty last columns."""
    counts = Counter(re.findall("[,;\t]", re.sub('"[^"\n]*"', "", text)))
    rows = _split(text, counts.most_common(1)[0][0] if counts else " ")
    if not rows:
        raise InputError("line 1: The table is empty.")
    filled = [sum(map(bool, row.cells)) for row in rows]
    least = max(2, sorted(filled)[len(filled) // 2] - 1)  # a header may lack one cell of the median row
    headers = (at for at, row in enumerate(rows) if filled[at] >= least or not row.cells[0])
    rows = rows[next(headers, 0) :]
    for row in rows:
        while not row.cells[-1]:
            row.cells.pop()
    return rows


def _name(cell: str) -> str:
    """Remove the apostrophe that `_cell` puts before a name that a spreadsheet would take for a formula."""
    return cell[1:] if re.match(f"'{SPREADSHEET_FORMULA}", cell) else cell


def parse_table(text: str, format: str | None = None) -> Graph:
    """Read "edges" or one of the `CODINGS`. Without a format, the header and the values decide."""
    header, *body = _rows(text)
    titles = [cell.lower() for cell in header.cells]
    ends = next((pair for pair in _END_COLUMNS if set(pair) <= set(titles)), None)
    if format in CODINGS or (format is None and ends is None):
        return _matrix_graph(header, body, format)
    if ends is None:
        raise InputError(f"line {header.line}: A list of edges needs the columns 'from' and 'to'.")
    if format is None and (
        unknown := [title for title in titles if title not in (*ends, "kind", "weight", "")]
    ):
        raise InputError(
            f"line {header.line}: The column {unknown[0]!r} may say which rows are edges. "
            "If every row is one, give the format 'edges'."
        )
    if body and "kind" not in titles and all(len(row.cells) == len(titles) + 1 for row in body):
        titles = ["", *titles]  # R leaves out the title of its row names
        _require_row_names(body)
    return _listed_graph(titles, ends, body)


def frame_graph(frame: Any) -> Graph:
    """Read a DataFrame of edges, by the same rules as a file of them."""
    titles = [str(title).lower() for title in frame.columns]
    if not any(set(pair) <= set(titles) for pair in _END_COLUMNS):
        raise InputError(
            "A DataFrame of edges needs the columns 'from' and 'to'. A matrix does not show which way it "
            "runs: if rows cause columns, give Graph.from_matrices(names, matrix)."
        )
    return parse_table(frame.to_csv(index=False, lineterminator="\n"))


def _require_row_names(body: Sequence[_Row]) -> None:
    for line, cells, _ in body:
        if not cells[0].isdecimal():
            raise InputError(f"line {line}: This row has more cells than the header.")


def _listed_graph(titles: Sequence[str], ends: tuple[str, str], body: Sequence[_Row]) -> Graph:
    """Build the graph from a list of edges. With no `kind` column, a pair listed both ways is undirected."""
    nodes: dict[str, None] = {}
    edges = set()
    for line, cells, delimited in body:
        row = dict(zip(titles, cells, strict=False))
        a, b = (_name(row.get(end, "")) for end in ends)
        with at_line(line):
            alone = delimited and not any(cell for title, cell in row.items() if title not in (ends[0], ""))
            if not a or not (b or alone) or len(cells) > len(titles):
                raise InputError(f"Expected the cells {', '.join(titles)}.")
            if b and not _ZERO.fullmatch(row.get("weight", "")):  # as in a matrix, 0 is no edge
                kind = row.get("kind", "") if "kind" in titles else "-->"
                require_known("edge kind", kind, KINDS)
                edges.add(marked_edge(a, b, *KINDS[kind]))
        nodes |= dict.fromkeys(filter(None, (a, b)))
    if "kind" in titles:
        return Graph(nodes, edges)
    return Graph(nodes, [(a, b, "---" if Edge(b, a) in edges else "-->") for a, b, _ in edges])


def _number(cell: str) -> float:
    try:
        value = float({"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", ".")))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"Expected a number, but found {cell[:EXCERPT_LENGTH]!r}.")
    return value


def _marked_coding(corner: str) -> str | None:
    """The coding that a matrix's top left cell names, if any."""
    plain = re.sub(r"\s*[/\\]\s*", "/", corner.lower())
    return next((coding for coding, mark in _CORNERS.items() if mark == plain), None)


def _matrix_rows(header: _Row, body: Sequence[_Row]) -> dict[str, _Row]:
    """Each node's row, in the order of the columns. Rows that have names are matched by them."""
    names = [_name(cell) for cell in header.cells]
    cornered = body and (_marked_coding(names[0]) or body[0].cells[0] in header.cells[1:])
    if len(names) == len(body) + 1 and (cornered or not names[0]):
        names = names[1:]
    if len(names) != len(body) or len(set(names) - {""}) < len(names):
        raise InputError(
            f"line {header.line}: Expected the columns 'from' and 'to', or a square matrix under a row of "
            f"different names; found {len(names)} columns and {len(body)} rows."
        )
    labelled = len(body[0].cells) > len(names)
    labels = [_name(row.cells[0]) for row in body] if labelled else names
    counting = any(labels == [str(at + start) for at in range(len(names))] for start in (0, 1))
    known, rows = dict.fromkeys(names), {}
    for label, row in zip(names if counting and set(labels) != set(names) else labels, body, strict=True):
        with at_line(row.line):
            require_known("node", label, known)
            if label in rows or len(row.cells) != len(names) + labelled:
                raise InputError(f"Expected one row of {len(names)} numbers for {label!r}.")
        rows[label] = _Row(row.line, row.cells[labelled:])
    return {name: rows[name] for name in names}


def _coding(values: NDArray[np.float64], marked: str | None, given: str | None) -> str:
    """Decide a matrix's coding: from its corner, the user's option or its values. Refuse an ambiguous one."""
    if marked and given and marked != given:
        raise InputError(f"The top left cell says that the format is {marked!r}, not {given!r}. Change one.")
    if stated := marked or given:
        return stated
    used = set(np.unique(values).tolist()) - {0}
    if used <= {1} and np.array_equal(values, values.T):
        return "matrix"
    if used <= {1}:
        raise InputError(
            "Zeros and ones do not show which way a matrix runs. Give the format: 'matrix' if rows cause "
            "columns, as in networkx, or 'pcalg' if columns cause rows. To settle it for good, run "
            "`satcausal convert FILE --from FORMAT -o edges.csv`, or put from/to or to/from top left."
        )
    fitting = [coding for coding, codes in MARK_CODES.items() if used <= codes.keys()]
    if len(fitting) == 1 and np.array_equal(values != 0, values.T != 0):
        return fitting[0]
    raise InputError(
        "The values do not show how this matrix is coded. Give the format: 'matrix' (rows cause columns), "
        "'pcalg' (columns cause rows), 'pcalg-pag' or 'causal-learn'."
    )


def _matrix_graph(header: _Row, body: Sequence[_Row], coding: str | None) -> Graph:
    rows = _matrix_rows(header, body)
    nodes, numbers = list(rows), []
    for row in rows.values():
        with at_line(row.line):
            numbers.append([_number(cell) for cell in row.cells])
    with at_line(header.line):
        marked = _marked_coding(header.cells[0]) if len(header.cells) > len(nodes) else None
        coding = _coding(np.array(numbers), marked, coding)
    values = np.array(numbers).T if coding in _TRANSPOSED else np.array(numbers)
    edges = []
    for a, b in np.argwhere(values).tolist():
        with at_line(rows[nodes[b if coding in _TRANSPOSED else a]].line):
            edges.append(marked_edge(nodes[a], nodes[b], *_coded_marks(values[b, a], values[a, b], coding)))
    return Graph(nodes, edges)


def _coded_marks(at_a: int, at_b: int, coding: str) -> tuple[int, int]:
    """The marks at the two ends of an edge, from its two entries in the matrix."""
    if coding not in MARK_CODES:
        return TAIL, TAIL if at_a else ARROW
    codes = MARK_CODES[coding]
    if at_a not in codes or at_b not in codes:
        raise InputError(f"The entries {at_b:g} and {at_a:g} are not an edge in the coding {coding!r}.")
    return codes[at_a], codes[at_b]


def _csv(graph: Graph, rows: Iterable[Sequence[object]]) -> str:
    require_names(graph, "A CSV file", r"\A\s|\s\Z")
    require_unmarked(graph, "A CSV file")
    return "".join(",".join(map(_cell, row)) + "\n" for row in rows)


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    text = f"'{value}" if re.match(SPREADSHEET_FORMULA, value) and value not in KINDS else value
    return '"' + text.replace('"', '""') + '"' if re.search('[",; ]', text) else text


def edge_list(graph: Graph) -> str:
    """Write a CSV list of edges. A row with no `to` is an isolated node.

    The column `kind` is left out if every edge is a plain arrow.
    """
    plain = graph.kinds <= {"-->"} and not (graph.directed & graph.directed.T).any()
    alone = [(node, "", "") for node, row in zip(graph.nodes, graph.adjacency, strict=True) if not row.any()]
    return _csv(graph, (row[: 2 if plain else 3] for row in [("from", "to", "kind"), *graph.edges, *alone]))


def matrix_text(graph: Graph, coding: str) -> str:
    """Write a CSV adjacency matrix, whose top left cell names its coding."""
    marks = graph.marks
    if coding in MARK_CODES:
        values = sum(code * (marks == mark) for code, mark in MARK_CODES[coding].items())
    else:
        require_kinds(graph, ["-->", "---"], f"The format {coding!r} holds a DAG or its class")
        values = graph.adjacency & ~graph.directed.T
    rows = np.array(values, dtype=int).T if coding in _TRANSPOSED else np.array(values, dtype=int)
    named = ([node, *row] for node, row in zip(graph.nodes, rows, strict=True))
    return _csv(graph, [[_CORNERS[coding], *graph.nodes], *named])
