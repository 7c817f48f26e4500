"""The default score, which is chosen from the table."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.evidence.counting import Counts
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.choice import read
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.reading.shifts import without_shifts
from satcausal.evidence.scores.categories import categorical_scoring
from satcausal.evidence.scores.experiments import with_intervention_nodes
from satcausal.evidence.scores.local import LocalScore, WithEdgePrior
from satcausal.evidence.scores.main_effects import main_effects
from satcausal.evidence.scores.mechanisms import Scoring, score_mechanisms
from satcausal.evidence.scores.mixed import ConditionalGaussian
from satcausal.evidence.scores.named import NamedScore


def automatic_scoring(table: Table, penalty: float) -> Scoring:
    """The notes include the table's. `penalty` multiplies what a link costs."""
    chosen = read(table)
    if chosen.stratified:
        return NamedScore(table, "bic", 1.0, None, penalty).scoring()
    whole = with_intervention_nodes(chosen)
    features, shifted = without_shifts(whole, Features.of(whole)) if table.environments else (None, [])
    if shifted:
        note = f"Levelled the shifts that no declared target explains, in {listed(shifted)}."
        whole = replace(whole, notes=(*whole.notes, note))
    if chosen.counted and not shifted:
        return categorical_scoring(whole, len(table.names), penalty)
    measurements = not any(chosen.levels) and chosen.has_independent_rows
    if features and len(whole.names) > len(table.names) and measurements and not chosen.has_gaps:
        return _by_environment(replace(whole, values=features.values), len(table.names), penalty)
    return _by_main_effects(whole, features, len(table.names), penalty)


def _by_main_effects(table: ReadTable, features: Features | None, measured: int, penalty: float) -> Scoring:
    made: dict[bytes | None, LocalScore] = {}
    samples: list[Sample] = []

    def on_rows(_continuous: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        key = None if rows is None else rows.tobytes()
        if key not in made:
            if rows is None or features is None:
                samples.append(Sample.of(table, features))
            else:
                samples.append(
                    Sample.of(table.with_rows(rows), features._replace(values=features.values[rows]))
                )
            made[key] = main_effects(samples[-1], penalty)
        return made[key]

    scoring = score_mechanisms(table, measured, on_rows, ())
    if not samples:
        return scoring._replace(notes=table.notes)
    largest = max(samples, key=lambda sample: sample.moments.rows)
    notes = [*table.notes, "Score: Gaussian BIC of main effects, with a prior that favours few links."]
    found = {members for sample in samples for members, _ in sample.interactions}
    if found:
        triples = ["×".join(table.names[at] for at in members) for members in sorted(found)]
        notes.append(f"The rows also support these interactions: {listed(triples)}.")
    return scoring._replace(notes=[*notes, *scoring.notes], detectable=largest.detectable)


def _link_surcharge(table: ReadTable, per_parameter: float) -> float:
    """What more a link of one parameter must cost, for chance to pass it seldom enough."""
    return max(float(costs.link_cost(table.rows, level=table.level)) / table.recorded - per_parameter, 0.0)


def _by_environment(table: ReadTable, measured: int, penalty: float) -> Scoring:
    """An unknown target may change its slopes and variance too, so it gets a regression in each stratum."""
    nodes = np.arange(len(table.names)) >= measured
    continuous = ~nodes & ~np.isin(np.arange(len(nodes)), list(table.constant))
    per_parameter = math.log(table.rows) / 2
    surcharge = penalty * _link_surcharge(table, per_parameter)

    def on_rows(_continuous: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        assert table.values is not None
        values = table.values if rows is None else table.values[rows]
        local = ConditionalGaussian(
            values, Counts.of(table, rows), continuous, nodes, penalty * per_parameter
        )
        return WithEdgePrior(local, np.full((len(nodes),) * 2, -surcharge)) if surcharge else local

    notes = [*table.notes, "Score: conditional-Gaussian BIC, with a prior that favours few links."]
    return score_mechanisms(table, measured, on_rows, notes)
