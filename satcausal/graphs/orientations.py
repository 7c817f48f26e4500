"""Sum, sample or maximise over the DAGs of an equivalence class, without listing them.

Each connected component of the undirected edges, called a *part* here, is oriented on its own and has one
root. Choosing the root orients some edges, and leaves smaller parts of the same kind (He, Jia and Yu 2015).
The work grows with the number of parts that can arise, at worst exponentially in the largest clique's size.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from random import Random

from satcausal.graphs.bitsets import bits_of, members, reachable, union
from satcausal.graphs.equivalence import Pattern, essential

FamilyWeight = Callable[[int, int], float]  # the log weight of a node with these parents
Part = tuple[int, int]  # its nodes, and the parents that they all have


def connected_parts(links: Sequence[int], nodes: int) -> Iterator[int]:
    while nodes:
        part = reachable(links, nodes & -nodes, nodes) & nodes
        yield part
        nodes ^= part


def log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum(math.exp(each - top) for each in logs)) if top > -math.inf else top


def drawn_position(logs: Sequence[float], random: Random) -> int:
    """Draw an index with probability proportional to `exp(logs[index])`."""
    top = max(logs)
    return random.choices(range(len(logs)), [math.exp(each - top) for each in logs])[0]


class Orientations:
    """The ways to direct the parts of `links`, the undirected edges of an essential graph.

    Parameters
    ----------
    narrowed
        The class with any further arrows that every DAG must have.
    weight
        The log weight of a node with a given set of parents. A DAG's weight is the product over its nodes.
    combine
        `log_sum` for the total weight, or `max` for that of the heaviest DAG.
    roles
        A label for each node. Two nodes with the same label can be swapped without changing any weight.
    """

    def __init__(
        self,
        links: Sequence[int],
        narrowed: Pattern,
        weight: FamilyWeight,
        combine: Callable[[Sequence[float]], float],
        roles: Sequence[Hashable],
    ) -> None:
        self._links, self._narrowed, self._weight = links, narrowed, weight
        self._combine, self._roles = combine, roles
        self._by_root: dict[Part, list[float]] = {}

    def total(self, part: Part) -> float:
        return self._combine(self._root_weights(part))

    def directed(self, part: Part, choose: Callable[[Sequence[float]], int]) -> Iterator[tuple[int, int]]:
        """Each node with its parents. `choose` picks each root, given the log weights of the candidates."""
        nodes, parents = part
        root = list(members(nodes))[choose(self._root_weights(part)) if nodes.bit_count() > 1 else 0]
        yield root, parents
        for smaller in self._parts_after(root, part):
            yield from self.directed(smaller, choose)

    def _root_weights(self, part: Part) -> list[float]:
        """The part's combined log weight with each of its nodes as the root."""
        if part not in self._by_root:
            nodes, narrowed, weights = part[0], self._narrowed, []
            alike: dict[Hashable, float] = {}  # symmetric roots are computed once, which helps large cliques
            for root in members(nodes):
                around = self._links[root] & nodes | 1 << root
                key = around, narrowed.parents[root], narrowed.children[root] & nodes, self._roles[root]
                if key not in alike:
                    alike[key] = self._rooted_weight(root, part)
                weights.append(alike[key])
            self._by_root[part] = weights
        return self._by_root[part]

    def _rooted_weight(self, root: int, part: Part) -> float:
        if self._narrowed.parents[root] & self._links[root] & ~part[1]:
            return -math.inf
        return self._weight(root, part[1]) + sum(map(self.total, self._parts_after(root, part)))

    def _parts_after(self, root: int, part: Part) -> Iterator[Part]:
        """The parts that remain once the root is chosen, by maximum cardinality search.

        The nodes with the most neighbours already placed come next, as any other order would make a collider.
        """
        (nodes, parents), links = part, self._links
        placed, frontier = 1 << root, links[root] & nodes
        while frontier:
            counts = {node: (links[node] & placed).bit_count() for node in members(frontier)}
            most = max(counts.values())
            layer = bits_of(node for node, count in counts.items() if count == most)
            for smaller in connected_parts(links, layer):
                yield smaller, parents | links[smaller.bit_length() - 1] & placed
            placed |= layer
            frontier = (frontier | union(links, layer)) & nodes & ~placed


def heaviest_dag(closed: Pattern, weight: FamilyWeight) -> list[int]:
    """Each node's parents in the heaviest DAG of a class, which may have further arrows."""
    dag = closed.some_dag().parents
    size, whole = len(dag), essential(dag)
    ways = Orientations(whole.undirected, closed, weight, max, range(size))
    for nodes in connected_parts(whole.undirected, (1 << size) - 1):
        part = nodes, whole.parents[nodes.bit_length() - 1]
        if ways.total(part) > -math.inf:  # otherwise any DAG will do
            for node, parents in ways.directed(part, lambda weights: weights.index(max(weights))):
                dag[node] = parents
    return dag
