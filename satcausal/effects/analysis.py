"""The whole analysis of one effect: identify it from the graphs, and then estimate it from the table."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.effects import findings, obstacles
from satcausal.effects.assumptions import assumptions
from satcausal.effects.clusters import with_randomised_units
from satcausal.effects.estimation.comparison import Request, comparison_for
from satcausal.effects.estimation.estimates import LEVEL, Estimate, Interval
from satcausal.effects.estimation.estimator import Estimated, Estimator, Instrumented
from satcausal.effects.estimation.learners import Effort
from satcausal.effects.estimation.rows import FEWEST_IN_GROUP, usable_rows
from satcausal.effects.estimation.targets import joined
from satcausal.effects.identification import Identification, backing, identify, instruments
from satcausal.effects.obstacles import Obstacles
from satcausal.effects.question import Question
from satcausal.effects.record import Alternative, EffectRecord, Possibility
from satcausal.effects.sources import DrawnGraph
from satcausal.effects.weighing import NO_SET, SURE, Rival, Set, Weighed
from satcausal.errors import InputError
from satcausal.graphs.adjustment import Criterion

LEAST_OVERLAP = 0.25  # a share of the rows. With less, an estimate would be almost pure extrapolation.
PLAUSIBLE = 0.05  # Another adjustment set is shown if it has at least this probability.
# These bound the number of regressions for one effect.
MOST_ALTERNATIVES = 3  # other sets that are estimated and shown
MOST_RIVALS = 30  # groups of graphs whose sets are checked by linear regression
MOST_POSSIBILITIES = 256  # parent sets of the cause, for the range of an effect that is not identified
MOST_CROSS_FITTED = 8  # With more possible sets than this, all are fitted by linear regression.


def analyse(
    graphs: DrawnGraph,
    question: Question,
    table: Table | None,
    request: Request | None = None,
    proposed: int | None = None,
    *,
    brief: bool = False,
) -> EffectRecord:
    """Identify the effect, and estimate it if there is a table.

    `proposed` is the user's own adjustment set. A `brief` analysis fits no trees and no alternative sets.
    """
    found = identify(graphs, question, proposed)
    record = _from_graphs(graphs, question, found, proposed)
    is_open = found.obstacles is not None and proposed is None
    candidates = instruments(graphs, question, found) if is_open else []
    if table is not None:
        return Measurement(table, question, request or Request(), found, brief).added_to(record, candidates)
    return _instrumented(record, question, *candidates[0]) if candidates else record


def _paths(criterion: Criterion) -> dict[str, Any]:
    paths = (criterion.causal_path(criterion.outcome, first) for first in criterion.starts)
    return {"graph": criterion.shared or criterion.member, "causal_paths": tuple(filter(None, paths))}


def _from_graphs(
    graphs: DrawnGraph, question: Question, found: Identification, proposed: int | None
) -> EffectRecord:
    """The record before any data are used."""
    weighed, chosen = found.weighed, found.chosen
    probability = None
    if chosen is not None and (weighed is None or weighed.probable):
        probability = weighed.validity(chosen) if weighed else 1.0
    record = EffectRecord(
        cause=question.cause,
        outcome=question.outcome,
        identified=True,
        learned=graphs.is_learned,
        settled=weighed is None,
        randomised=question.is_randomised(question.cause),
        adjustment=question.named(chosen or 0),
        proposed=None if proposed is None else question.named(proposed),
        minimal_sets=found.minimal_sets,
        has_path=found.has_path,
        probability=probability,
        weigh_path=partial(graphs.path_probability, question),
        **_paths(found.criterion),
    )
    return _unidentified(record, found.obstacles) if found.obstacles else record


def _unidentified(record: EffectRecord, found: Obstacles) -> EffectRecord:
    return replace(
        record,
        identified=False,
        adjustment=(),
        probability=None if record.proposed is None else record.probability,
        reasons=(*record.reasons, *found.reasons),
        remedies=(*found.remedies, *record.remedies),
        open_paths=(*record.open_paths, *found.paths),
    )


def _identified(record: EffectRecord, **fields: Any) -> EffectRecord:
    """The record with its obstacles removed, once another route has identified the effect."""
    return replace(record, identified=True, reasons=(), remedies=(), open_paths=(), **fields)


def _instrumented(record: EffectRecord, question: Question, node: int, given: int) -> EffectRecord:
    name = question.variables[node]
    chosen = {
        "instrument": name,
        "adjustment": question.named(given),
        "randomised": question.is_randomised(name),
    }
    return _identified(record, has_path=True, minimal_sets=(), **chosen)


class Measurement:
    """The estimation of one effect from one table. Fits are cached by adjustment set."""

    def __init__(
        self, table: Table, question: Question, request: Request, found: Identification, brief: bool
    ) -> None:
        table, units = with_randomised_units(table, question, found.criterion.descendants)
        self.table, self.question, self.found, self._brief = table, question, found, brief
        ends = table.names.index(question.cause), table.names.index(question.outcome)
        self.comparison = comparison_for(table, *ends, request)
        self.estimator = Estimator(self.comparison, randomised=question.is_randomised(question.cause))
        self._fits: dict[tuple[int, Effort], Estimated | None] = {}
        self._dropped = question.bits(units)  # covariates that are left out: these, and any that lack rows
        if units:
            self.estimator.notes.append(
                f"{question.cause} never varies within {listed(units)}, so whole groups count as randomised. "
                "They are not adjusted for, and the standard errors allow for clusters."
            )

    def added_to(self, record: EffectRecord, candidates: list[tuple[int, int]]) -> EffectRecord:
        """The record with its estimates. `candidates` are the instruments, each with its adjustment set."""
        comparison = self.comparison
        words = {name: getattr(comparison, name) for name in ("measure", "compared", "population")}
        record = self._measured(replace(record, **words), candidates)
        if record.rows:
            record = replace(record, assumptions=tuple(assumptions(record, comparison)))
        return replace(record, notes=(*record.notes, *self.estimator.notes))

    def _measured(self, record: EffectRecord, candidates: list[tuple[int, int]]) -> EffectRecord:
        """Try in turn: a known zero, adjustment, an experiment, an instrument, and lastly bounds."""
        found, chosen = self.found, self.found.chosen
        if record.identified and (chosen is None or not (record.learned or record.has_path)):
            return replace(record, estimate=0.0, interval=(0.0, 0.0))
        if chosen is not None and (record.identified or self._rivals_agree(record, chosen)):
            if found.weighed and not record.identified:
                record = _identified(record, **_paths(backing(found.weighed, chosen, found.has_path)))
                record = replace(
                    record, probability=found.weighed.validity(chosen) if found.weighed.probable else None
                )
            return self._adjusted(record, chosen)
        if record.is_proposed_invalid:
            return record
        if self._has_experiment():
            return self._experimental(record)
        if candidates and (record := self._by_instrument(record, candidates)).identified:
            return record
        return self._bounded(record)

    def _fit(self, given: int, effort: Effort = Effort.TREES) -> Estimated | None:
        given, effort = given & ~self._dropped, min(effort, Effort.TERMS) if self._brief else effort
        if (given, effort) not in self._fits:
            self._fits[given, effort] = self.estimator.fit(self.question.named(given), effort)
        return self._fits[given, effort]

    def _estimate_with(self, given: Set, effort: Effort = Effort.TERMS) -> Estimate | None:
        """A quick estimate, without trees, under another set. None if the rows cannot give one."""
        if given is None:
            return Estimate(0.0)
        try:
            estimated = self._fit(given, effort)
        except InputError:  # as when there are too few rows for this set
            return None
        return estimated.fit.effect if estimated else None

    # By adjustment

    def _adjusted(self, record: EffectRecord, chosen: int) -> EffectRecord:
        """Estimate with the chosen set. Poor overlap or unbounded confounding leaves it unidentified."""
        question, weighed = self.question, self.found.weighed
        if record.learned and record.proposed is None:
            record = self._trimmed(record, chosen)
        names, estimated = question.named(chosen & ~self._dropped), self._fit(chosen)
        overlap = estimated.fit.overlap if estimated else None
        if estimated is None or (overlap is not None and overlap < LEAST_OVERLAP):
            for_all = estimated is not None and self.comparison.among is None
            why = obstacles.no_overlap(record.cause, names or ["the subject or environment"], for_all=for_all)
            return replace(_unidentified(record, why), overlap=overlap, minimal_sets=())
        fit, witness = estimated.fit, None
        if weighed and weighed.learned and weighed.needs_witness:
            if (bounded := self._witness(weighed, chosen)) is None:
                return _unidentified(record, obstacles.no_witness(record.cause, record.outcome))
            witness, factor = bounded
            fit = joined([fit], lambda own: own[0]._replace(error=own[0].error * factor))
        return replace(
            record,
            adjustment=names,
            witness=witness,
            sampling_interval=estimated.fit.effect.interval,
            sensitivity=None if record.randomised else findings.sensitivity(fit),
            alternatives=self._alternatives(weighed.rivals(chosen))
            if weighed and weighed.probable and not self._brief
            else (),
            **findings.sizes(self.estimator, fit),
            **findings.described(self.estimator, estimated, names),
        )

    def _trimmed(self, record: EffectRecord, chosen: int) -> EffectRecord:
        """If the rows are few, drop some of the covariates that were included only as a precaution."""
        question, shown = self.question, self.found.criterion
        needed = (shown.most_precise or 0) | shown.parents | chosen & ~question.before
        wanted = chosen & ~self._dropped
        kept = self.estimator.affordable(question.named(wanted), question.named(needed))
        if not (dropped := wanted & ~question.bits(kept)):
            return record
        self._dropped |= dropped
        note = (
            "The rows are too few to adjust for everything, so the most weakly linked were left out: "
            f"{listed(question.named(dropped))}."
        )
        if record.randomised:
            return replace(record, notes=(note,))
        return replace(record, notes=(note,), settled=False, probability=None)

    def _rivals_agree(self, record: EffectRecord, chosen: int) -> bool:
        """Whether the other plausible sets change the estimate so little that its interval probably covers.

        Each rival adds its probability, times the interval's coverage under the bias that it implies.
        """
        weighed = self.found.weighed
        if weighed is None or not weighed.learned or self.question.may_be_confounded:
            return False
        if chosen & self.question.after or (record.is_proposed_invalid and weighed.validity(chosen) < 0.5):
            return False
        covered, rivals = weighed.support(chosen), weighed.rivals(chosen)[:MOST_RIVALS]
        left = sum(rival.weight for rival in rivals)
        if covered + left < SURE or (own := self._estimate_with(chosen, Effort.LINES)) is None:
            return False
        for rival in rivals:
            others = [self._estimate_with(given, Effort.LINES) for given in rival.sets]
            covered += (
                rival.weight
                * min(own.coverage(each.value - own.value) if each else 0 for each in others)
                / LEVEL
            )
            left -= rival.weight
            if covered >= SURE or covered + left < SURE:
                break
        estimated = self._fit(chosen) if covered >= SURE else None
        # Agreement between slopes means little if the effect is nonlinear.
        return bool(estimated and estimated.fit.linearity_pvalue >= findings.LINEARITY_LEVEL)

    def _alternatives(self, rivals: list[Rival]) -> tuple[Alternative, ...]:
        """The estimates under the most probable other adjustment sets."""
        weights = defaultdict[Set, float](float)
        for rival in rivals:
            weights[rival.own] += rival.weight * (rival.own not in (NO_SET, self.found.chosen))
        found = []
        for given, weight in sorted(weights.items(), key=lambda each: -each[1])[:MOST_ALTERNATIVES]:
            if weight >= PLAUSIBLE and (each := self._estimate_with(given)):
                found.append(Alternative(each.value, each.interval, self._names(given), weight))
        return tuple(found)

    def _names(self, given: Set) -> tuple[str, ...] | None:
        return None if given is None else self.question.named(given & ~self._dropped)

    def _witness(self, weighed: Weighed, chosen: int) -> tuple[str, float] | None:
        """The best witness, and the factor that widens the interval to contain the witness's own interval.

        A witness is a variable that acts as an instrument in the probable graphs (see `Weighed.witnesses`).
        Its link with the outcome may exist undetected, so it rules out hidden confounding only as sharply as
        it would estimate the effect as an instrument.
        """
        linear = Estimator(replace(self.comparison, doses=None))
        best = self._strongest(linear, weighed.witnesses(chosen & ~self._dropped))
        own = linear.fit(self.question.named(chosen & ~self._dropped), Effort.LINES)
        if best is None or best[2].interval is None or own is None:
            return None
        effect = own.fit.effect
        reach = max(abs(end - effect.value) for end in best[2].interval)
        return self.question.variables[best[0]], max(1, reach / (effect.critical * effect.error or np.inf))

    # By experiment, or by an instrument

    def _has_experiment(self) -> bool:
        """Whether enough rows come from experiments that set the cause, to more than one value."""
        if not self.table.environments or self.table.values is None:
            return False
        cause = self.comparison.cause
        values = self.table.values[usable_rows(self.table, cause, experimental=True), cause]
        values = values[~np.isnan(values)]
        return len(values) >= 2 * FEWEST_IN_GROUP and bool(values.min() < values.max())

    def _experimental(self, record: EffectRecord) -> EffectRecord:
        note = f"The graph leaves this effect open. It comes from the rows in which {record.cause} was set."
        self.estimator, self._fits = Estimator(self.comparison, experimental=True), {}
        self.found = self.found._replace(weighed=None)
        record = _identified(
            record, has_path=True, probability=None, randomised=True, minimal_sets=(), notes=(note,)
        )
        return self._adjusted(record, 0)

    def _strongest(
        self, estimator: Estimator, candidates: list[tuple[int, int]]
    ) -> tuple[int, int, Instrumented] | None:
        """The instrument with the largest first-stage t statistic, by linear regression."""
        question = self.question
        tried = [
            (
                node,
                given,
                estimator.through(question.variables[node], question.named(given), effort=Effort.LINES),
            )
            for node, given in candidates
        ]
        usable = [(node, given, each) for node, given, each in tried if each]
        return min(
            usable, key=lambda each: abs(each[2].on_cause.error / each[2].on_cause.value), default=None
        )

    def _by_instrument(self, record: EffectRecord, candidates: list[tuple[int, int]]) -> EffectRecord:
        """Estimate with the strongest instrument, or add the reason why it cannot be used."""
        question, comparison = self.question, self.comparison
        best = self._strongest(self.estimator, candidates) if len(candidates) > 1 else None
        node, given = best[:2] if best else candidates[0]
        name, chosen = question.variables[node], _instrumented(record, question, node, given)
        if comparison.among is not None:
            why = f"it gives the effect only in those whose {record.cause} it changes (the compliers)"
            return _unidentified(record, obstacles.not_by_instrument(name, why, "Leave out population."))
        if comparison.levels and len(self.table.levels[comparison.cause] or ()) > 2:
            why = f"it cannot tell the several levels of {record.cause} apart"
            remedy = f"Merge {record.cause} into two levels, or give it the type continuous."
            return _unidentified(record, obstacles.not_by_instrument(name, why, remedy))
        found = self.estimator.through(name, chosen.adjustment, randomised=chosen.randomised)
        if found is None or found.interval is None:
            return _unidentified(record, obstacles.weak_instrument(record.cause, name))
        return replace(
            chosen,
            estimate=found.estimate,
            interval=found.interval,
            sampling_interval=found.interval,
            first_stage=findings.size(found.on_cause),
            sensitivity=None if chosen.randomised else findings.sensitivity(found.on_outcome.fit),
            **findings.described(self.estimator, found.on_outcome, chosen.adjustment),
        )

    # An effect that is not identified

    def _bounded(self, record: EffectRecord) -> EffectRecord:
        """Add the range of the effects that the graphs allow, as in IDA, or else Manski's bounds."""
        sets = self._possible_sets() or []
        effort = Effort.LINES if self._brief or len(sets) > MOST_CROSS_FITTED else Effort.TERMS
        sizes = [self._estimate_with(given, effort) for given in sets]
        if not sets or not all(sizes):
            return replace(record, bounds=self._manski_bounds())
        possible = [
            Possibility(each.value, each.interval, self._names(given))
            for given, each in zip(sets, sizes, strict=True)
            if each
        ]
        possible.sort(key=lambda each: each.estimate)
        return replace(record, possible=tuple(possible), bounds=(possible[0].estimate, possible[-1].estimate))

    def _possible_sets(self) -> list[Set] | None:
        """An adjustment set for each possible effect. None if the effects cannot all be listed."""
        criterion, chosen, weighed = self.found[:3]
        if criterion.may_confound is not None or criterion.shared is None or weighed is None:
            return None
        sets: list[Set] = []
        options = list(islice(self.question.by_parents(criterion.shared), MOST_POSSIBILITIES + 1))
        for _, narrowed in options:
            if narrowed.starts and not narrowed.is_adjustable:
                return None
            sets.append(weighed.nearest(narrowed, chosen) if narrowed.starts else None)
        if weighed.probable and chosen is not None:
            sets += [chosen] * (weighed.validity(chosen) >= PLAUSIBLE)
            sets += [rival.own for rival in weighed.rivals(chosen) if rival.weight >= PLAUSIBLE]
        return (
            [each for each in dict.fromkeys(sets) if each != NO_SET]
            if len(options) <= MOST_POSSIBILITIES
            else None
        )

    def _manski_bounds(self) -> Interval | None:
        """Bounds on a risk difference that assume nothing: the unobserved outcomes may all be 1, or all 0."""
        comparison, request = self.comparison, self.comparison.request
        if (
            comparison.event is None
            or not comparison.levels
            or request.time
            or request.group
            or self.found.criterion.selected
        ):
            return None
        chosen = usable_rows(self.table, comparison.cause) & comparison.chosen()
        if not chosen.any():
            return None
        causes, outcomes = comparison.causes()[chosen], comparison.outcomes()[chosen]
        weights = request.weights.values[chosen] if request.weights else None
        events, others = (
            [
                float(np.average((causes == each) & (outcomes == value), weights=weights))
                for each in comparison.levels
            ]
            for value in (1, 0)
        )
        return events[0] - (1 - others[1]), 1 - others[0] - events[1]
