"""The tables, text and figure of a progression model. They use only `details`, so saved results have them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from satcausal.errors import InputError
from satcausal.graphs.graph import Edge
from satcausal.graphs.summary import Summary
from satcausal.progression.model.conditions import NO_LIKELIHOOD
from satcausal.progression.model.pairs import LEVEL
from satcausal.progression.model.patterns import Pattern
from satcausal.progression.views.panel import Panel
from satcausal.reasoning.inquiry import TimeLimit
from satcausal.reasoning.standing import Standing
from satcausal.reasoning.verdicts import SURE
from satcausal.records.record import require_graph
from satcausal.report.text import TENTATIVE, with_notes
from satcausal.results.result import Result

if TYPE_CHECKING:
    from satcausal.report.page import Section
    from satcausal.report.picture import Picture

P_VALUES = ("p_raising", "p_raising_adjusted", "p_priority", "p_priority_adjusted")
CONFIDENCES = {"probability": "probability", "bootstrap": "bootstrap support"}
LEAST_CONFIDENCE = {"probability": SURE, "bootstrap": 0.5}  # what a supported cause must reach
LINK_COLUMNS = ["source", "target", "probability", "reverse_probability"]
EXCLUSION_COLUMNS = ["first", "second", "together", "expected", "p", "p_adjusted"]
LATER_DETAILS = {"burden", "covariates", "other_links", "exclusions"}  # release 0.1.0 saved none of these
FIRM_ODDS = 10  # an arc must be this many times as probable as its reverse, as for a verdict


def _by_pair(rows: Sequence[Mapping[str, Any]], key: str) -> dict[tuple[str, str], float]:
    return {(row["source"], row["target"]): float(row[key]) for row in rows}


def _pairs(table: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(table.iloc[:, 0], table.iloc[:, 1], strict=True))


def with_direction(arcs: pd.DataFrame) -> pd.DataFrame:
    """Add a column for what settles each arc's direction: "known", "clonality", "frequency" or "open"."""
    firm = arcs["priority"] & (arcs["p_priority_adjusted"] <= LEVEL)
    if "reverse_probability" in arcs:
        firm &= ~(FIRM_ODDS * arcs["reverse_probability"] > arcs["probability"])
    known, clonal = arcs["priority"] & arcs["p_priority"].isna(), firm & arcs.get("clonal", False)
    direction = np.select([known, clonal, firm], ["known", "clonality", "frequency"], "open")
    return arcs.drop(columns="clonal", errors="ignore").assign(direction=direction)


class Printed(NamedTuple):
    """A table as text, for the terminal and the report."""

    name: str
    title: str
    cells: dict[str, list[str]]  # by column

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.cells.values(), strict=True))

    def lines(self) -> list[str]:
        widths = [max(map(len, [key, *cells])) for key, cells in self.cells.items()]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in [tuple(self.cells), *self.rows]]
        return [self.title, *(f"  {row}" for row in rows)]


class ProgressionView(Result):
    """What a progression result offers both when it is fresh and when it is loaded from a file."""

    _assumptions = ("Events are never undone, and a cause comes earlier and makes its effect likelier.",)

    @property
    def frequencies(self) -> dict[str, float]:
        """The share of samples that have each event or pattern."""
        return {name: float(self.details["frequencies"][name]) for name in self.variables}

    @property
    def _confidences(self) -> list[str]:
        known = {"probability": self.details["score"] == "auto", "bootstrap": "bootstrap" in self.details}
        return [key for key in CONFIDENCES if known[key]]

    def _rows(self, table: str) -> list[dict[str, Any]]:
        require_graph(self, f"There is no graph, so there are no {table}")
        return list(self.details[table])

    @property
    def arcs(self) -> pd.DataFrame:
        """The arcs of `graph` and their evidence. `direction` is "open" where the order is in doubt."""
        rows = self._rows("arcs")
        reverse = ["reverse_probability"] * ("probability" in self._confidences)
        numbers = [*self._confidences, *reverse, *P_VALUES]
        flags = [key for key in ("mixed", "clonal") if any(key in row for row in rows)]
        table = pd.DataFrame(rows, columns=["source", "target", *numbers, "priority", *flags])
        return with_direction(table.astype(dict.fromkeys(numbers, float) | {"priority": bool}))

    @cached_property
    def standing(self) -> Standing:
        """The supported causes: arcs in every best graph, with enough support and a firm direction."""
        if self.graph is None:
            return Standing((), {})
        arcs, shared = self.arcs, set(self.summary.edges if self.summary.proven else ())
        is_firm = (arcs.direction != "open") & arcs.get("mixed", True)
        for key in self._confidences:
            is_firm &= arcs[key] >= LEAST_CONFIDENCE[key]
        return Standing(tuple(Edge(a, b) for a, b in _pairs(arcs[is_firm]) if (a, b, "-->") in shared), {})

    @property
    def other_links(self) -> pd.DataFrame:
        """Pairs that are probably linked but have no arc.

        Either the probability is split between the two directions, or it favours the rarer event coming
        first.
        """
        require_graph(self)
        return pd.DataFrame(self.details.get("other_links", []), columns=LINK_COLUMNS)

    @property
    def exclusions(self) -> pd.DataFrame:
        """Pairs of events that occur together less often than `expected`, given the common causes."""
        require_graph(self)
        return pd.DataFrame(self.details.get("exclusions", []), columns=EXCLUSION_COLUMNS)

    @property
    def gates(self) -> pd.DataFrame:
        """Each event's likeliest gate, and its observed frequency with the gate open (θ) and shut (ε)."""
        return pd.DataFrame(self._rows("gates")).astype({"theta": float, "epsilon": float})

    @property
    def cross_validation(self) -> pd.DataFrame:
        """The held-out log-likelihood and error of each fold."""
        if "cross_validation" not in self.details:
            raise InputError("No fold was validated. Pass folds=10 to sbcn, with enough time.")
        return pd.DataFrame(self.details["cross_validation"])

    def posterior(self, *, time_limit: TimeLimit = ...) -> pd.DataFrame:
        if self.details["score"] == "prima_facie":
            raise InputError(NO_LIKELIHOOD)
        return super().posterior(time_limit=time_limit)  # type: ignore[misc, no-any-return]

    def heading(self) -> list[str]:
        lines, count = super().heading(), len(self.details["patterns"])
        patterns = f" and {count} pattern{'s' * (count > 1)}" * bool(count)
        events, samples = len(self.variables) - count, self.details["samples"]
        lines[1:2] = [f"Progression model: {events} events{patterns} in {samples:,} samples"]
        if causes := ["burden"] * bool(self.details.get("burden")) + list(self.details.get("covariates", ())):
            lines[1] += f", allowing for {', '.join(causes)}"
        if "cross_validation" in self.details:
            folds = self.cross_validation
            held_out, alone = (
                np.average(folds[key], weights=folds["samples"]) for key in ("loglik", "independent_loglik")
            )
            lines.append(
                f"Held-out log-likelihood per sample: {held_out:.3f} ({alone:.3f} for independent events)"
            )
        return lines

    def _printed_arcs(self) -> Printed:
        arcs, causes = self.arcs, set(self.standing.causes)
        pairs = _pairs(arcs)
        marks = ["-->" if (a, b, "-->") in causes else TENTATIVE for a, b in pairs]
        cells = {"arc": [f"{a} {mark} {b}" for (a, b), mark in zip(pairs, marks, strict=True)]}
        cells |= {key: [f"{value:.2f}" for value in arcs[key]] for key in self._confidences}
        cells["p raising"] = [f"{p:.2g}" for p in arcs.p_raising_adjusted]
        cells["p priority"] = [
            "known" if math.isnan(p) else f"{p:.2g}" + " (reversed)" * (not agrees)
            for p, agrees in zip(arcs.p_priority_adjusted, arcs.priority, strict=True)
        ]
        cells["direction"] = [kind if kind in ("open", "known") else f"by {kind}" for kind in arcs.direction]
        title = "Arcs, with p-values adjusted over all pairs."
        title += " Where the direction is open, either event may be first." * ("open" in cells["direction"])
        title += f" A {TENTATIVE} B is not a supported cause." * (TENTATIVE in marks)
        return Printed("Arcs", title, cells)

    def _printed(self) -> list[Printed]:
        """The tables that have rows."""
        links, apart = self.other_links, self.exclusions
        link_cells = {
            "link": [f"{a}, {b}" for a, b in zip(links.source, links.target, strict=True)],
            "in this order": [f"{value:.2f}" for value in links.probability],
            "in reverse": [f"{value:.2f}" for value in links.reverse_probability],
        }
        apart_cells = {
            "events": [f"{a}, {b}" for a, b in zip(apart["first"], apart["second"], strict=True)],
            "together": [f"{count:,}" for count in apart.together],
            "expected": [f"{count:,.1f}" for count in apart.expected],
            "p": [f"{p:.2g}" for p in apart.p_adjusted],
        }
        tables = [
            self._printed_arcs(),
            Printed(
                "Other links",
                "These may well be linked, but no arc in the order of frequency is probable.",
                link_cells,
            ),
            Printed("Exclusions", "Mutually exclusive, wholly or in part.", apart_cells),
        ]
        return [table for table in tables if table.rows]

    def __str__(self) -> str:
        lines = self.heading()
        if self.graph is not None:
            lines += ["", "No arcs."] * (not self.details["arcs"])
            lines += [line for table in self._printed() for line in ("", *table.lines())]
            listed = set(map(frozenset, _pairs(self.other_links)))
            tied = self.summary.uncertain if self.summary.complete else ()
            ties = [f"  {a}, {b}" for a, b, _ in tied if {a, b} not in listed]
            lines += ["", "Linked in only some of the best graphs:", *ties] * bool(ties)
        return with_notes(lines, self.notes)

    def _panels(self) -> list[Panel]:
        """The panel of the model, and that of the unconstrained Bayesian network if there is one."""
        details, arcs, shares = self.details, self.arcs, {}
        title = f"Progression model, {details['samples']:,} samples"
        title += "" if self.summary.proven else " (not proven)"
        for key in self._confidences[-1:]:
            title, shares = f"{title}; arcs show {CONFIDENCES[key]}", _by_pair(details["arcs"], key)
        model = Panel(
            self.summary,
            title,
            self.frequencies,
            shares,
            patterns={name: Pattern.from_dict(each) for name, each in details["patterns"].items()},
            gates={row["event"]: row["gate"] for row in details["gates"] if details["score"].endswith("mpn")},
            open_arcs=[pair for pair in _pairs(arcs) if Edge(*pair) not in self.standing.causes],
            other_links=_pairs(self.other_links),
            exclusions=_pairs(self.exclusions),
        )
        if not (network := details.get("unconstrained")):
            return [model]
        shares = _by_pair(network.get("bootstrap", []), "bootstrap")
        title = "Bayesian network with no conditions" + "; links show bootstrap support" * bool(shares)
        return [model, Panel(Summary.from_dict(network["summary"]), title, self.frequencies, shares)]

    def _sections(self) -> list["Section"]:
        from satcausal.report.page import Section, listing

        return [
            Section(table.name, [table.title], listings=[listing(table.name, list(table.cells), table.rows)])
            for table in (self._printed() if self.graph else ())
        ]

    def check_details(self) -> None:
        """Use all the details once, so that a damaged file fails while it is being loaded."""
        str(self)
        if self.graph is not None:
            self._panels()
            if 0 < len(LATER_DETAILS & self.details.keys()) < len(LATER_DETAILS):
                raise KeyError(min(LATER_DETAILS - self.details.keys()))

    def _picture(self) -> "Picture":
        from satcausal.progression.views.drawing import progression_drawing
        from satcausal.report.drawing import graph_picture

        if self.graph is None:
            return super()._picture()
        return graph_picture(*(progression_drawing(panel) for panel in self._panels()))
