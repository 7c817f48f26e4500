"""The Bayesian Interchange Format: discrete networks with their probabilities."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import InputError, require_known
from satcausal.formats.parsing import COMMENTS, Tokens, at_line, in_file
from satcausal.formats.text import PathLike, atomic_writer, read_text
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork

MAX_CELLS = 50_000_000  # over all the tables of a network, which then take 400 MB
MAX_PARENTS = 50  # each is an axis of the table, and NumPy allows only 64
ROUNDING = 0.03  # how far from 1 a row's sum may be, since files often round to two decimals
_WORD = r'[^\s{}()\[\];,|"]+'
# A property is free text. A variable or state of that name is followed by a sign instead.
_PROPERTY = r'property\s+(?=[\w"])(?:"[^"\n]*"|[^";\n])*+;'
States = dict[str, tuple[str, ...]]


class Fitted(Protocol):
    """What `satcausal.fit` returns."""

    @property
    def network(self) -> DiscreteNetwork: ...


class _Row(NamedTuple):
    line: int
    key: str | list[str]  # "table", "default", or the parents' states
    values: list[float]


class _Family(NamedTuple):
    line: int
    child: str
    parents: list[str]
    rows: list[_Row]


def read_bif(path: PathLike) -> DiscreteNetwork:
    """Read a discrete Bayesian network from a BIF file.

    Rows of probabilities are matched by their labels, and are rescaled to sum to 1 if they were rounded.

    Parameters
    ----------
    path
        A file in the Bayesian Interchange Format, with up to 50,000,000 probabilities and 50 parents a node.

    Returns
    -------
    DiscreteNetwork
        Its `graph`, `states` and `tables`.

    Examples
    --------
    >>> import satcausal as sc
    >>> model = sc.fit({"rain": ["no", "no", "no", "yes"]}, sc.Graph(["rain"]))
    >>> sc.write_bif(model, "rain.bif")
    >>> sc.read_bif("rain.bif").tables["rain"].tolist()
    [0.75, 0.25]
    """
    text = read_text(path)
    with in_file(path):
        return parse_bif(text)


def parse_bif(text: str) -> DiscreteNetwork:
    tokens = Tokens(
        text, skip=f"{COMMENTS}|{_PROPERTY}", quoted=r'[^"\n]*', word=_WORD, sign=r"[{}()\[\];,|]"
    )
    if tokens.accept("network"):
        _names(tokens, "{")
        tokens.expect("{")
        tokens.expect("}")
    states: States = {}
    families: dict[str, _Family] = {}
    while tokens.next.kind != "end" or not states:
        line = tokens.next.line
        if tokens.expect("variable", "probability") == "variable":
            name, declared = _variable(tokens)
            repeated, states[name] = name in states, declared
        else:
            family = _family(tokens)
            name = family.child
            repeated, families[name] = name in families, family
        if repeated:
            raise InputError(f"line {line}: {name!r} is defined twice.")
    with at_line(tokens.next.line):
        for name in states:
            if name not in families:
                raise InputError(f"The file ends with no probabilities for {name!r}.")
    return _network(states, list(families.values()))


def _names(tokens: Tokens, *ends: str) -> list[str]:
    """Names up to one of `ends`. Where commas separate them, a name may hold spaces."""
    groups: list[list[str]] = [[]]
    while not tokens.at(*ends):
        if groups[-1] and tokens.accept(","):
            groups.append([])
        groups[-1].append(tokens.name(f"a name or {ends[0]!r}"))
    return groups[0] if len(groups) == 1 else [" ".join(words) for words in groups]


def _variable(tokens: Tokens) -> tuple[str, tuple[str, ...]]:
    """Read `name { type discrete [ n ] { states }; }`."""
    name = tokens.name()
    for text in ("{", "type", "discrete", "["):
        tokens.expect(text)
    line, count = tokens.next.line, tokens.name("the number of states")
    for text in "]{":
        tokens.expect(text)
    states = _names(tokens, "}")
    for text in "};}":
        tokens.expect(text)
    if not states or count != str(len(states)) or len(set(states)) < len(states):
        raise InputError(f"line {line}: {name!r} must list {count} different states, and at least one.")
    return name, tuple(states)


def _family(tokens: Tokens) -> _Family:
    """Read `( child | parents ) { rows }`."""
    line = tokens.next.line
    tokens.expect("(")
    child = tokens.name()
    tokens.accept("|", ",")
    family = _Family(line, child, _names(tokens, ")"), [])
    for text in "){":
        tokens.expect(text)
    while not tokens.accept("}"):
        line = tokens.next.line
        key: str | list[str] = tokens.expect("(", "table", "default")
        if key == "(":
            key = _names(tokens, ")")
            key = [" ".join(key)] if len(family.parents) == 1 else key
            tokens.expect(")")
        family.rows.append(_Row(line, key, _numbers(tokens)))
    return family


def _numbers(tokens: Tokens) -> list[float]:
    values = []
    while not tokens.accept(";"):
        try:
            value = float(tokens.next.text)
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1 + ROUNDING:
            raise tokens.unexpected("a probability or ';'")
        values.append(value)
        tokens.name()
        tokens.accept(",")
    return values


def _network(states: States, families: Sequence[_Family]) -> DiscreteNetwork:
    """Check the declarations against each other, and build the network."""
    cells = 0
    for line, child, parents, _ in families:
        with at_line(line):
            for name in (child, *parents):
                require_known("variable", name, states)
            if len({child, *parents}) <= len(parents):
                raise InputError(f"The table of {child!r} names a variable twice.")
            cells += math.prod(len(states[name]) for name in (child, *parents))
            if cells > MAX_CELLS or len(parents) > MAX_PARENTS:
                raise InputError(f"The limits are {MAX_CELLS:,} probabilities and {MAX_PARENTS} parents.")
    graph = Graph(states, [(parent, family.child) for family in families for parent in family.parents])
    tables = {}
    for family in families:
        axes = [*map(family.parents.index, graph.parents(family.child)), len(family.parents)]
        tables[family.child] = np.ascontiguousarray(_table(family, states).transpose(axes))
    with at_line(families[-1].line):
        return DiscreteNetwork(graph, states, tables)


def _table(family: _Family, states: States) -> NDArray[np.float64]:
    """The probabilities, with the parents' axes in the file's order."""
    shape = tuple(len(states[name]) for name in (*family.parents, family.child))
    table = np.full(shape, np.nan)
    for row in sorted(family.rows, key=lambda row: row.key == "default"):
        with at_line(row.line):
            if row.key == "default":
                table[np.isnan(table[..., 0])] = _distributions(row.values, shape[-1:])
                continue
            place = () if row.key == "table" else _place(row.key, family.parents, states)
            if not np.isnan(table[place]).all():
                raise InputError(f"This row of {family.child!r} was already given.")
            table[place] = _distributions(row.values, table[place].shape)
    for missing in np.argwhere(np.isnan(table))[:1]:
        labels = ", ".join(states[name][i] for name, i in zip(family.parents, missing, strict=False))
        raise InputError(f"line {family.line}: The table of {family.child!r} lacks the row ({labels}).")
    return table


def _place(labels: Sequence[str], parents: Sequence[str], states: States) -> tuple[int, ...]:
    """The index of the row that these states of the parents select."""
    if len(labels) != len(parents):
        raise InputError(f"This row needs a state for each of {len(parents)} parents, not {len(labels)}.")
    for parent, label in zip(parents, labels, strict=True):
        require_known(f"{parent!r} state", label, states[parent])
    return tuple(states[parent].index(label) for parent, label in zip(parents, labels, strict=True))


def _distributions(values: list[float], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Shape the values into rows that sum to 1. In a whole `table`, the child's state changes slowest."""
    if len(values) != math.prod(shape):
        raise InputError(f"Expected {math.prod(shape)} probabilities, but found {len(values)}.")
    rows = np.moveaxis(np.reshape(values, (shape[-1], *shape[:-1])), 0, -1)
    sums = rows.sum(axis=-1, keepdims=True)
    if (abs(sums - 1) > ROUNDING).any():
        raise InputError(f"These probabilities sum to {sums.flat[abs(sums - 1).argmax()]:g}, not to 1.")
    return rows / sums


def _spelled(name: str) -> str:
    """A name as BIF writes it, in quotes if necessary."""
    if '"' in name or not name.isprintable():
        raise InputError(f"BIF cannot hold the name {name!r}. Rename it.")
    return name if re.fullmatch(_WORD, name) and not name.startswith(("//", "/*")) else f'"{name}"'


def _lines(network: DiscreteNetwork) -> Iterator[str]:
    states = {node: [_spelled(state) for state in network.states[node]] for node in network.graph.nodes}
    yield "network unknown {\n}"
    for node, own in states.items():
        yield f"variable {_spelled(node)} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};\n}}"
    for node, own in states.items():
        parents = network.graph.parents(node)
        given = f" | {', '.join(map(_spelled, parents))}" if parents else ""
        yield f"probability ( {_spelled(node)}{given} ) {{"
        # The first parent changes fastest, as readers that ignore the labels expect.
        rows = np.moveaxis(network.tables[node], -1, 0).T.reshape(-1, len(own))
        for labels, row in zip(product(*(states[name] for name in parents[::-1])), rows, strict=True):
            key = f"({', '.join(labels[::-1])})" if parents else "table"
            yield f"  {key} {', '.join(map(repr, row.tolist()))};"
        yield "}"


def write_bif(model: DiscreteNetwork | Fitted | Graph, path: PathLike) -> None:
    """Write a network, or a model fitted to categorical data. A bare graph is refused.

    Parameters
    ----------
    model
        A network from `read_bif`, or a model that `fit` fitted to categorical data.
    path
        The file to write.

    Returns
    -------
    None
        If writing fails, any earlier file at the path is left unchanged.

    Examples
    --------
    >>> import satcausal as sc
    >>> model = sc.fit({"rain": ["no", "no", "no", "yes"]}, sc.Graph(["rain"]))
    >>> sc.write_bif(model, "rain.bif")
    """
    network = getattr(model, "network", model)
    if not isinstance(network, DiscreteNetwork):
        raise InputError("BIF holds probabilities. Give a fitted discrete network, or choose another format.")
    with atomic_writer(path) as stream:
        stream.writelines(f"{line}\n" for line in _lines(network))
