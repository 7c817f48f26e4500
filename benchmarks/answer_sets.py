"""Run the 2014 answer-set encoding of Hyttinen, Eberhardt and Järvisalo in clingo, on our facts."""

import random
import time
from pathlib import Path

import clingo

from satcausal.evidence.facts import Facts

PROGRAMS = {
    "dag": "new_wmaxsat_acyclic_sufficient.pl",
    "latent": "new_wmaxsat_acyclic.pl",
    "cyclic": "new_wmaxsat.pl",
}
ANCESTRY = "ancestor(X,Y) :- edge(X,Y). ancestor(X,Y) :- ancestor(X,Z), edge(Z,Y)."


def instance(facts: Facts) -> str:
    """The facts, and a random tree of operations that leads to each, as the authors' own driver makes."""
    size, rng = len(facts.variables), random.Random(0)
    lines, linked, sets = [f"node(1..{size})."], {(0, 0, 0)}, set()
    columns = (facts.x, facts.y, facts.given, facts.intervened, facts.independent, facts.weight)
    for x, y, given, intervened, independent, weight in zip(*(c.tolist() for c in columns), strict=True):
        c, j, m = given, intervened, (1 << size) - 1 & ~(given | 1 << x | 1 << y)
        kind = "indep" if independent else "dep"
        lines.append(f"{kind}({min(x, y) + 1},{max(x, y) + 1},{c},{j},{m},{round(weight)}).")
        while (c, j, m) not in linked:
            linked.add((c, j, m))
            sets |= {c, j, m}
            node = rng.choice([node for node in range(size) if (c or m or j) >> node & 1])
            if c:
                lines.append(f"condition({c ^ 1 << node},{node + 1},{c},{j},{m}).")
                c ^= 1 << node
            elif m:
                lines.append(f"marginalize({c},{j},{m ^ 1 << node},{node + 1},{m}).")
                m ^= 1 << node
            else:
                lines.append(f"intervene({c},{j ^ 1 << node},{node + 1},{j},{m}).")
                j ^= 1 << node
    lines += [f"ismember({each},{node + 1})." for each in sets for node in range(size) if each >> node & 1]
    return "\n".join(lines)


def solve(folder: Path, model: str, program: str, cap: float) -> tuple[float | None, float]:
    """The proven optimum, or None, and the seconds for grounding and solving."""
    started = time.perf_counter()
    control = clingo.Control(["--configuration=crafty", "--warn=none"])
    control.add((folder / PROGRAMS[model]).read_text() + "\n" + program)
    control.ground()
    costs = [float("inf")]
    with control.solve(on_model=lambda answer: costs.append(sum(answer.cost)), async_=True) as handle:
        if not handle.wait(max(0.0, cap - (time.perf_counter() - started))):
            handle.cancel()
            return None, cap
    return costs[-1], time.perf_counter() - started
