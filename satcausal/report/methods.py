"""A methods paragraph for a paper: what was done, in the past tense, with its references."""

import math
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from satcausal.effects.record import EffectRecord
from satcausal.evidence.reading.record import Reading
from satcausal.knowledge.rules import PROGRESSION_RULES
from satcausal.reasoning.reasoner import Reasoner
from satcausal.reasoning.verdicts import LARGEST_MISSED, SURE_WITHOUT_MARGIN, needed_probability
from satcausal.records.record import Record, Status
from satcausal.report import references
from satcausal.report.effect_methods import effect_sentences
from satcausal.report.references import Source
from satcausal.report.words import NAMES_IN_PROSE, counted, joined

# The key is the kind of evidence for `discover`, the algorithm for `lingam`, and otherwise the method.
APPROACHES: dict[str, tuple[str, *tuple[Source, ...]]] = {
    "facts": (
        "finding the graph that contradicts the least weight of independence tests",
        references.WEIGHTED_TESTS,
    ),
    "likelihood": ("maximising a penalised likelihood of ancestral graphs", references.CONFOUNDED_LIKELIHOOD),
    "learn": ("maximising a score over directed acyclic graphs",),
    "equal_variance": (
        "maximising the BIC of linear models with equal noise variances",
        references.EQUAL_VARIANCES,
    ),
    "non_gaussian": ("maximising a score of linear models with non-Gaussian noise", references.LINGAM),
    "cam": ("maximising a score of causal additive models", references.ADDITIVE_MODELS),
    "anm": ("maximising a score of additive noise models", references.ADDITIVE_NOISE),
    "pnl": ("maximising a score of post-nonlinear models", references.POST_NONLINEAR),
    "sbcn": (
        "fitting a Suppes-Bayes causal network, whose arcs are judged by temporal priority and probability "
        "raising",
        references.SUPPES_BAYES,
    ),
    "pc": ("the order-independent PC algorithm", references.STABLE_PC),
    "sgs": ("the SGS algorithm",),
    "fci": (
        "the FCI+ algorithm with FCI's complete orientation rules, assuming no selection bias",
        references.FCI_PLUS,
        references.FCI,
    ),
    "ges": ("greedy equivalence search", references.GES),
    "gies": ("greedy interventional equivalence search", references.GIES),
    "mmhc": ("max-min hill climbing", references.MMHC),
    "hill_climbing": ("hill climbing over directed acyclic graphs",),
    "order_search": ("local search over causal orders",),
    "known_order": ("selecting each variable's parents in a given causal order",),
    "direct": ("DirectLiNGAM, for linear models with non-Gaussian noise", references.DIRECT_LINGAM),
    "ica": ("ICA-LiNGAM, for linear models with non-Gaussian noise", references.LINGAM),
    "resit": ("regression with subsequent independence tests", references.ADDITIVE_NOISE),
}
MODELS = {
    "dag": "The analysis assumed no hidden confounders and no feedback.",
    "latent": "The analysis allowed hidden confounders, and assumed no feedback.",
    "cyclic": "The analysis allowed hidden confounders and feedback.",
}
PROOFS = {
    Status.OPTIMAL: "The best graph was proven optimal, and we report what all optimal graphs share.",
    Status.FEASIBLE: "The best graph found was not proven optimal.",
}
MISSING = {
    "expectation": "We took values to be missing at random, and used all rows by expectation-maximisation.",
    "donors": "We filled missing values by multiple hot-deck imputation, and discounted the evidence.",
    "testwise": "Each test used the rows that were complete for it.",
    "complete": "We used only the complete rows.",
}
SERIAL = {
    "discounted": "We allowed for serial dependence by the effective sample size.",
    "thinned": "For serial dependence, we used only rows that lay far enough apart.",
    "ignored": "Neighbouring rows resembled each other, which the analysis did not allow for.",
}
MOST_RULES = 6  # A longer list of knowledge statements is only counted.
NAMES_IN_TIER = 12  # Further names are only counted.


class Methods:
    """`text` is the paragraph, and `sources` what it cites."""

    def __init__(self, result: Record | None, effects: Sequence[EffectRecord]) -> None:
        self._cited: set[Source] = set()
        sentences = list(self._graph(result)) if result else []
        sentences += [text for each in effects for text in effect_sentences(each, self._cite)]
        libraries = [f"satcausal {version('satcausal')}"]
        libraries += [f"scikit-learn {version('scikit-learn')}"] * any(each.rows for each in effects)
        self.text = " ".join([*dict.fromkeys(sentences), f"We used {joined(libraries)}."])
        self.sources = sorted(source.full for source in self._cited)

    def __str__(self) -> str:
        return "\n\n".join([self.text, "\n".join(self.sources)]).strip()

    def _cite(self, *sources: Source | None) -> str:
        cited = [source for source in sources if source]
        self._cited.update(cited)
        return f" ({'; '.join(source.short for source in cited)})" if cited else ""

    def _graph(self, result: Record) -> Iterator[str]:
        problem = result.reasoner.problem if result.reasoner else None
        key = problem.evidence.kind if problem and result.method == "discover" else result.method
        key = result.details.get("algorithm", "direct") if key == "lingam" else key
        approach, *sources = APPROACHES.get(key, (f"the method {result.method}",))
        reading = result.reading
        rows = f" from {reading.rows:,} rows" if reading and reading.rows else ""
        subject = f"a causal graph over {len(result.variables):,} variables{rows}"
        yield f"We estimated {subject} by {approach}{self._cite(*sources)}."
        for note in result.notes:  # these hold the only description of the score or the tests
            if note.startswith("Score: "):
                yield f"As the score we took {note.removeprefix('Score: ')}"
            elif note.startswith("Ran "):
                yield f"We ran {note.removeprefix('Ran ')}"
        if reading:
            yield from _reading(reading)
        if problem:
            yield MODELS[problem.model]
        yield from _knowledge(result)
        if result.proviso:
            yield f"The graph is {result.proviso}."
        elif result.status in PROOFS:
            yield PROOFS[result.status]
        if resampled := result.details.get("bootstrap") if result.reasoner is None else None:
            yield f"Edge frequencies are shares of {resampled['replicates']:,} bootstrap resamples."
        if result.reasoner and result.graph:
            yield from self._verdicts(result.reasoner)

    def _verdicts(self, reasoner: Reasoner) -> Iterator[str]:
        """The default rule of `reasoning.verdicts`, with the numbers that it used on this table."""
        evidence, can_sample, misfit = (
            reasoner.problem.evidence,
            reasoner.posterior.can_sample,
            reasoner.misfit,
        )
        margin = f"{evidence.threshold:.2f}" + " nats" * evidence.in_nats
        rule = (
            f"We called a claim supported if the best graph with it beat the best without it by over {margin}"
        )
        if can_sample and evidence.needs_probability:
            yield f"{rule}, and its posterior probability was at least {needed_probability(misfit):.2f}."
            yield (
                "We did not rule out an undetected effect if the sample could have missed a partial "
                f"correlation of {LARGEST_MISSED}."
            )
        else:
            yield f"{rule}."
        if not can_sample:
            return
        yield (
            "Where that margin could not be computed in time, the claim needed a posterior probability of "
            f"{SURE_WITHOUT_MARGIN} of holding in all equivalent graphs."
        )
        if misfit.weak_share:
            yield (
                "To allow for misfit, we fitted an empirical null to the tests of the links that the graph "
                f"lacked{self._cite(references.EMPIRICAL_NULL)}, whose statistics were inflated "
                f"{misfit.inflation:,.1f}-fold. We therefore took each absent link to be an undetected weak "
                f"link with probability {misfit.weak_share:.2f}, and redrew the directions of the sampled "
                "graphs accordingly."
            )


def _reading(reading: Reading) -> Iterator[str]:
    if reading.outliers:
        rows = counted(reading.outliers, "row", "rows")
        yield f"We set aside {rows} with outliers in several columns at once."
    for scale, how in (("ranks", "as rank-based normal scores"), ("log", "as logarithms")):
        if names := reading.on_scale(scale):
            yield f"In this search, {joined(names, NAMES_IN_PROSE)} entered {how}."
    if incomplete := [name for name, column in reading.columns.items() if column.missing]:
        yield f"Values were missing in {joined(incomplete, NAMES_IN_PROSE)}."
    if reading.missing:
        yield MISSING[reading.missing]
    if reading.ordinal == "polychoric":
        yield "Ordinal and binary variables followed a polychoric model of thresholded normal variables."
    if reading.serial:
        yield SERIAL[reading.serial]
    if reading.trends:
        yield f"We allowed for {reading.trends}."
    if reading.subjects:
        yield f"We allowed for the repeated measures of {reading.subjects:,} subjects."
    if reading.shifts:
        yield f"We centred batch shifts in {joined(reading.shifts, NAMES_IN_PROSE)}."
    if reading.terms:
        yield "The graph's model had these departures from linear effects and normal noise."
        yield from reading.term_notes()


def _knowledge(result: Record) -> Iterator[str]:
    if result.tiers:
        tiers = "; ".join(
            f"({at}) {joined(names, NAMES_IN_TIER)}" for at, names in enumerate(result.tiers, 1)
        )
        yield f"Variables were placed in tiers, with causes no later than their effects: {tiers}."
    rules = result.reasoner.problem.knowledge.rules if result.reasoner else ()
    others = [
        text if weight == math.inf else f"{text} with weight {weight:g}"
        for _, weight, text in rules
        if not (result.method == "sbcn" and text.startswith(PROGRESSION_RULES))
        and not (result.tiers and text.startswith(("tiers(", "order(", "addtemporal")) and weight == math.inf)
    ]
    if others:
        listed = joined(others) if len(others) <= MOST_RULES else f"{len(others):,} statements"
        yield f"{'Further background' if result.tiers else 'Background'} knowledge was: {listed}."
