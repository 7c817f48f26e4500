"""Handle missing values, assuming that they are missing at random.

Rows that record a column get inverse-probability weights. That needs no model of the column itself, whose
errors could be mistaken for an effect. A covariate is imputed only if dropping its rows would cost too much.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.effects.estimation.imputation import filled_copies
from satcausal.effects.estimation.rows import Rows, as_features
from satcausal.effects.estimation.targets import Approach
from satcausal.effects.estimation.terms import ROWS_PER_TERM, Spline
from satcausal.regression.least_squares import residuals
from satcausal.regression.scaling import standardised

# Each imputed copy is fitted anew, so a large table gets fewer. Rubin's rules allow for their number.
FEWEST_COPIES, MOST_COPIES, CELLS_IN_COPIES = 3, 10, 300_000
MOST_AUXILIARIES = 8  # other columns that are used to predict which rows are incomplete
AUXILIARY_Z = 3  # the z statistic that such a column needs, so that few are chosen by chance
# The share of rows that may be dropped to avoid imputing any covariate, and to avoid imputing a confounder.
SMALL_LOSS, LARGE_LOSS = 0.15, 0.75
# A covariate counts as a confounder if ignoring its missing values could cause this bias, in standard errors.
HARMLESS_BIAS = 0.5


class Completed(NamedTuple):
    copies: list[Rows]  # one, unless something was imputed
    weighted: list[str]  # the covariates whose incomplete rows were left out
    imputed: list[str]
    left_out: int = 0  # rows
    is_modelled: bool = False  # whether the weights differ between rows


def completed(
    rows: Rows, spans: Mapping[str, slice], others: Iterable[Floats], approach: Approach, *, has_levels: bool
) -> Completed:
    """Reweight or impute, so that no value is missing.

    `spans` locate each covariate's features. `others` are the features of the table's other columns.
    """
    essential = [
        as_features(values, categorical=has_levels and name == "cause")
        for name, values in rows.essentials.items()
    ]
    blocks = {name: rows.covariates[:, span] for name, span in spans.items()}
    lacking = {name: absent for name, block in blocks.items() if (absent := _absent(block)).any()}
    steps = [absent for values in rows.essentials.values() if (absent := np.isnan(values)).any()]
    if not lacking and not steps:
        return Completed([rows], [], [])
    auxiliaries = _auxiliaries(others, np.any([*steps, *lacking.values()], axis=0))
    confounding, cheap = _to_reweight(rows, blocks, lacking, essential)
    steps += [lacking[name] for name in confounding]
    steps += [np.any([lacking[name] for name in cheap], axis=0)] if cheap else []
    kept, weights = _recorded(rows, steps, [*essential, *blocks.values(), *auxiliaries], approach)
    imputed, copies = [name for name in lacking if name not in (*confounding, *cheap)], [rows.covariates]
    if imputed:
        values = np.hstack([rows.covariates, *essential, *auxiliaries])
        count = int(np.clip(CELLS_IN_COPIES // values.size, FEWEST_COPIES, MOST_COPIES))
        filled = filled_copies(values, count, np.random.default_rng(approach.seed))
        copies = [copy[:, : rows.covariates.shape[1]] for copy in filled]
    weighted = rows._replace(weights=rows.weights * weights)
    return Completed(
        [weighted._replace(covariates=copy).take(kept) for copy in copies],
        [name for name in lacking if name not in imputed],
        imputed,
        int((~kept).sum()),
        bool(kept.any() and np.ptp(weights[kept]) > 1e-9),
    )


def _absent(block: Floats) -> Flags:
    return np.asarray(np.isnan(block).any(axis=1))


def _auxiliaries(others: Iterable[Floats], incomplete: Flags) -> list[Floats]:
    """The columns that best predict which rows are incomplete, and are mostly recorded in those rows."""
    pattern = standardised(incomplete)[:, 0] / math.sqrt(len(incomplete))
    present = [block for block in others if block.size and _absent(block)[incomplete].mean() < SMALL_LOSS]
    strengths = np.array([np.abs(pattern @ standardised(block)).max() for block in present])
    strongest = np.argsort(-strengths)[:MOST_AUXILIARIES]
    return [standardised(present[at]) for at in strongest if strengths[at] > AUXILIARY_Z]


def _to_reweight(
    rows: Rows, blocks: Mapping[str, Floats], lacking: Mapping[str, Flags], essential: Sequence[Floats]
) -> tuple[list[str], list[str]]:
    """The covariates to handle by weighting: the strong confounders, and those that cost few rows."""
    kept = ~np.any([np.isnan(each) for each in rows.essentials.values()], axis=0)
    whole, outcome = kept.sum(), as_features(rows.outcome)
    biases = {
        name: absent.mean()
        * math.sqrt(whole * _explained(essential[0], blocks[name]) * _explained(outcome, blocks[name]))
        for name, absent in lacking.items()
    }
    confounding, cheap = list[str](), list[str]()
    for name in sorted(lacking, key=lambda name: -biases[name]):
        left = kept & ~lacking[name]
        enough = max((1 - LARGE_LOSS) * whole, ROWS_PER_TERM * rows.covariates.shape[1])
        if biases[name] > HARMLESS_BIAS and left.sum() >= enough:
            confounding.append(name)
        elif left.sum() >= (1 - SMALL_LOSS) * whole:
            cheap.append(name)
        else:
            continue
        kept = left
    return confounding, cheap


def _explained(targets: Floats, block: Floats) -> float:
    """The adjusted R² of the targets on a covariate, which enters as a spline if it is a number."""
    seen = ~(_absent(targets) | _absent(block))
    targets, block = standardised(targets[seen]), block[seen]
    if len(block) < ROWS_PER_TERM or not targets.size:
        return 0.0
    curve = Spline(block[:, 0])(block[:, 0])
    design = np.column_stack([np.ones(len(block)), block, curve])
    left = (residuals(targets, design) ** 2).sum(axis=0).min() / max(len(block) - design.shape[1], 1)
    return max(1 - float(left), 0.0)


def _recorded(
    rows: Rows, steps: Sequence[Flags], blocks: Sequence[Floats], approach: Approach
) -> tuple[Flags, Floats]:
    """The complete rows, and the inverse of each row's probability of being complete.

    Each of `steps` flags the rows that lack something. They are applied from the smallest up, and each is
    predicted from the blocks that are complete in the rows still kept.
    """
    kept, probabilities = np.ones(len(rows.weights), dtype=bool), np.ones(len(rows.weights))
    for absent in sorted(steps, key=np.count_nonzero):
        if absent[kept].any():
            part = rows.take(kept)
            known = [block[kept] for block in blocks if not _absent(block[kept]).any()]
            features = np.hstack([part.covariates[:, :0], *known])
            probabilities[kept] *= approach.learner(features, part).probabilities(~absent[kept])
            kept &= ~absent
    # Weights are truncated at the square root of their number (Ionides 2008), whose bias vanishes with size.
    return kept, 1 / np.maximum(probabilities, kept.mean() / math.sqrt(max(kept.sum(), 1)) or 1)
